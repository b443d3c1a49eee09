"""Short unkeyed digests."""

import hashlib
import json
from typing import Any


def compute_digest(*parts: Any) -> str:
    """Return 16 hexadecimal digits for `parts`. Stored data depends on the exact result."""
    text = json.dumps(parts, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
