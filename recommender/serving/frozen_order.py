"""Stored result orders, which hold while the visitor clicks and while the catalogue changes.

An item that stops matching leaves a gap if it is before the requested page, so that the items
which the visitor has yet to see cannot move onto a page that they have passed. Later gaps are
closed, so that pages stay full. Hosts derive the page count from the number of matches, so the
last page also takes the items that the gaps have pushed past it.
"""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from django.utils import timezone
from numpy.typing import NDArray

from recommender.db import serving_queries
from recommender.digests import compute_digest
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.ranking.promotions import insert_promoted_rows
from recommender.models import CachedRanking, Visitor
from recommender.tracking.impressions import SLATE_REUSE_PERIOD

FORMAT = 2
"""Part of each fingerprint, so that an order in another format is never read."""
MAX_RANKINGS_PER_VISITOR = 30
_HEADER = struct.Struct("<4Q")
_MIN_DIGEST_ID = 2**62

type ItemIds = NDArray[np.int64]


def get_item_ids(item_index: ItemIndex) -> ItemIds:
    """Return an integer for each row that depends only on the item's key."""
    keys = item_index.items.keys
    return item_index.base_index.get_derived(
        "item_ids", lambda: np.fromiter(map(compute_item_id, keys), np.int64, len(keys))
    )


def compute_item_id(key: str) -> int:
    """Return an integer key's own value, which compresses well, or else a 48-bit digest."""
    if len(key) <= 18 and key.isascii() and key.isdigit() and key[0] != "0":
        return int(key)
    return _MIN_DIGEST_ID + int(compute_digest(key)[:12], 16)


@dataclass(frozen=True, eq=False)
class FrozenOrder:
    """Item ids in display order, including gaps: the ids of items that no longer match."""

    item_ids: ItemIds
    promoted: dict[int, int] = field(default_factory=dict)
    """The organic position of each promoted item, by id."""
    overflow_stop: int = 0
    overflow_count: int = 0
    """The number of extra items on the page that ends at the offset `overflow_stop`."""

    def __eq__(self, other: Any) -> bool:
        return (
            isinstance(other, FrozenOrder)
            and np.array_equal(self.item_ids, other.item_ids)
            and (self.promoted, self.overflow_stop, self.overflow_count)
            == (other.promoted, other.overflow_stop, other.overflow_count)
        )

    def get_organic_ids(self) -> ItemIds:
        """Return the ids in their order before promotions."""
        if not self.promoted:
            return self.item_ids
        positions = dict(sorted(self.promoted.items(), key=lambda pair: pair[1]))
        other_ids = self.item_ids[~np.isin(self.item_ids, list(positions))]
        return insert_promoted_rows(other_ids, positions)

    def reconcile(
        self, matching_ids: ItemIds, offset: int, get_ranked_ids: Callable[[], ItemIds]
    ) -> Self:
        """Return the order with new matches appended, and the gaps from `offset` on closed."""
        retained_mask = np.isin(self.item_ids, matching_ids)
        has_new_matches = np.count_nonzero(retained_mask) < len(matching_ids)
        retained_mask[: self._get_index(offset)] = True
        item_ids = self.item_ids[retained_mask]
        if has_new_matches:
            ranked_ids = get_ranked_ids()
            item_ids = np.append(item_ids, ranked_ids[~np.isin(ranked_ids, item_ids)])
        promoted = {id_: position for id_, position in self.promoted.items() if id_ in item_ids}
        return replace(self, item_ids=item_ids, promoted=promoted)

    def take_page(self, page: slice, total_count: int) -> tuple[Self, ItemIds]:
        """Return the order to store and the ids on `page`, of a list of `total_count` items."""
        start, stop = self._get_index(page.start), self._get_index(page.stop)
        if page.stop < total_count or len(self.item_ids) <= stop:
            return self, self.item_ids[start:stop]
        # The overflow is stored, so that a request for a further page does not repeat it.
        overflow_count = len(self.item_ids) - page.stop
        order = replace(self, overflow_stop=page.stop, overflow_count=overflow_count)
        return order, self.item_ids[start:]

    def _get_index(self, offset: int) -> int:
        return offset + self.overflow_count if offset >= self.overflow_stop else offset

    def to_bytes(self) -> bytes:
        """Serialise as the permutation that sorts the ids, and their compressed differences."""
        count = len(self.item_ids)
        sorter = np.argsort(self.item_ids)
        differences = np.diff(self.item_ids[sorter], prepend=0).astype("<i8")
        # Grouping the bytes by significance turns the high ones into long runs of zeros.
        byte_planes = differences.view(np.uint8).reshape(count, 8).T
        return b"".join(
            [
                _HEADER.pack(count, len(self.promoted), self.overflow_stop, self.overflow_count),
                np.array(list(self.promoted.items()), dtype="<i8").tobytes(),
                sorter.astype(_get_index_dtype(count)).tobytes(),
                zlib.compress(byte_planes.tobytes(), 1),
            ]
        )

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        count, promoted_count, overflow_stop, overflow_count = _HEADER.unpack_from(data)
        promoted = np.frombuffer(data, "<i8", 2 * promoted_count, _HEADER.size)
        offset = _HEADER.size + promoted.nbytes
        sorter = np.frombuffer(data, _get_index_dtype(count), count, offset)
        byte_planes = np.frombuffer(zlib.decompress(data[offset + sorter.nbytes :]), np.uint8)
        item_ids = np.empty(count, dtype=np.int64)
        item_ids[sorter] = byte_planes.reshape(8, count).T.copy().view("<i8").cumsum()
        return cls(item_ids, dict(promoted.reshape(-1, 2).tolist()), overflow_stop, overflow_count)


def _get_index_dtype(count: int) -> np.dtype[Any]:
    return np.min_scalar_type(count).newbyteorder("<")


def compute_order_fingerprint(*parts: object) -> str:
    """Return a fingerprint of a list's request. `parts` must not depend on the items or rules."""
    return compute_digest(FORMAT, parts)


def load_orders(visitor: Visitor, fingerprint: str) -> list[tuple[CachedRanking, FrozenOrder]]:
    """Return the visitor's unexpired orders with `fingerprint`, oldest first."""
    since = timezone.now() - SLATE_REUSE_PERIOD
    rankings = serving_queries.find_recent_rankings(since, visitor.pk, fingerprint)
    return [(ranking, FrozenOrder.from_bytes(ranking.rows)) for ranking in rankings]


def store_order(
    visitor: Visitor, fingerprint: str, order: FrozenOrder, existing: CachedRanking | None
) -> None:
    """Update `existing` to `order`, or insert a row. The caller must have locked the visitor."""
    if existing:
        CachedRanking.objects.filter(pk=existing.pk).update(rows=order.to_bytes())
    else:
        serving_queries.delete_old_rankings(MAX_RANKINGS_PER_VISITOR, visitor.pk)
        serving_queries.insert_ranking(visitor, fingerprint, order.to_bytes())
