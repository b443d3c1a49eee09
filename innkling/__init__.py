"""The installed hotel site.

The wheel stores the site's packages in the subdirectory `site`, which is added to `sys.path` only
on import, because a host of the plugin may have its own `config` and `users` packages.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site"))
