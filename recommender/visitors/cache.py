"""Process-level caches of visitor data: sized in bytes, and evicted when a visitor is deleted."""

from collections.abc import Callable, Hashable
from typing import Any

import orjson
from django.db.models.signals import post_delete

from recommender.engine.cache import Kept
from recommender.engine.candidates.filters import Search
from recommender.engine.features.types import Items
from recommender.models import Visitor

ENTRY_OVERHEAD_BYTES = 2000
MEMORY_BYTES_PER_JSON_BYTE = 8
"""Approximate size of decoded Python objects, relative to their JSON."""


class VisitorCache[Value](Kept[tuple[int | None, Hashable], Value]):
    """An LRU cache whose keys start with a visitor id, or with None for shared entries."""

    def __init__(self, max_bytes: int, get_size: Callable[[Value], int]) -> None:
        super().__init__(max_bytes, lambda value: ENTRY_OVERHEAD_BYTES + get_size(value))
        post_delete.connect(self._evict_visitor, Visitor)

    def _evict_visitor(self, instance: Visitor, **_: Any) -> None:
        visitor_id = instance.pk
        self.evict(lambda key: key[0] == visitor_id)


def estimate_slate_bytes(items: Items, search: Search) -> int:
    """Return the approximate memory size of a slate's items and search.

    It extrapolates from the first item, because encoding 1,000 items would slow a ranking down.
    """
    first_item = [items.keys[:1], *(column[:1] for column in items.values.values())]
    json_bytes = len(items) * count_json_bytes(first_item) + count_json_bytes(search.filters)
    return MEMORY_BYTES_PER_JSON_BYTE * json_bytes


def count_json_bytes(value: Any) -> int:
    """Return the length of `value` as UTF-8 JSON."""
    return len(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))
