"""The signal that invalidates the cached catalogue."""

from django.dispatch import Signal

hotels_changed = Signal()
"""Send it in the writing transaction. It takes the optional arguments of `Catalogue.changed`.

With `names_changed=False`, the search box keeps its index.
"""
