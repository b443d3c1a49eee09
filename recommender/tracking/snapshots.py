"""Cached copies of the slates that a visitor's events refer to."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from recommender.candidates.item_store import ItemStore
from recommender.db import serving_queries
from recommender.engine.candidates.filters import Search
from recommender.engine.click_model.inputs import ListKind
from recommender.engine.features.types import Items
from recommender.models import Slate
from recommender.visitors.cache import VisitorCache, estimate_slate_bytes

MAX_SLATE_CACHE_BYTES = 32 * 2**20
MAX_ENCODED_CACHE_BYTES = 16 * 2**20


class SlateSnapshot(NamedTuple):
    """The parts of a slate that learning reads."""

    kind: str
    items: Items
    search: Search
    basis_version: str
    excluded_keys: frozenset[str]
    """The promoted and out-of-scope keys, which `items` omits."""
    timestamp: float
    list_kind: ListKind

    @property
    def is_external(self) -> bool:
        return self.kind in Slate.EXTERNAL_KINDS


# Slates never change, and each click would otherwise read a visitor's earlier ones again.
_slate_cache = VisitorCache[SlateSnapshot](
    MAX_SLATE_CACHE_BYTES, lambda slate: estimate_slate_bytes(slate.items, slate.search)
)
_encoded_cache = VisitorCache[Items](
    MAX_ENCODED_CACHE_BYTES, lambda items: 2 * items.encoded[1].nbytes if items.encoded else 0
)


def load_snapshots(visitor_id: int, slate_ids: Collection[UUID]) -> dict[UUID, SlateSnapshot]:
    """Return the visitor's slates by id, from the cache or else the database."""
    snapshots = {pk: cached for pk in slate_ids if (cached := _slate_cache.get((visitor_id, pk)))}
    if missing_ids := set(slate_ids) - snapshots.keys():
        for slate in serving_queries.find_slates(missing_ids):
            snapshots[slate.pk] = cache_slate(slate)
    return snapshots


def cache_slate(slate: Slate, items: Items | None = None) -> SlateSnapshot:
    """Cache and return a snapshot of `slate`. `items` avoids rebuilding its items."""
    return _slate_cache.put((slate.visitor_id, slate.pk), build_snapshot(slate, items))


def build_snapshot(slate: Slate, items: Items | None = None) -> SlateSnapshot:
    items = items or Items(slate.items, slate.features)
    search = Search(slate.scope, **slate.filters)
    items, excluded_keys = select_training_items(items, slate.promoted, slate.out_of_scope_keys)
    timestamp, list_kind = slate.created_at.timestamp(), _get_list_kind(slate)
    return SlateSnapshot(
        slate.kind, items, search, slate.basis_version, excluded_keys, timestamp, list_kind
    )


def _get_list_kind(slate: Slate) -> ListKind:
    """Return the origin of the slate's order. A re-ranked external list counts as served."""
    if slate.kind not in Slate.EXTERNAL_KINDS:
        return ListKind.SERVED
    positions = list(filter(None, slate.caller_positions or ()))
    if positions != sorted(positions):
        return ListKind.SERVED
    return ListKind.ORDERED if slate.is_ordered else ListKind.UNORDERED


def select_training_items(
    items: Items, promoted: Sequence[str] | None, out_of_scope_keys: Sequence[str] | None
) -> tuple[Items, frozenset[str]]:
    """Return `items` without the promoted and out-of-scope keys, and those keys."""
    if excluded_keys := frozenset([*(promoted or ()), *(out_of_scope_keys or ())]):
        items = items.take([row for row, key in enumerate(items.keys) if key not in excluded_keys])
    return items, excluded_keys


def get_encoded_items(store: ItemStore, visitor_id: int, slate_id: UUID, live: Items) -> Items:
    """Return the listed items of an external slate, with its `live` values applied."""
    return _encoded_cache.of(
        (visitor_id, (slate_id, store.basis.version)),
        lambda: store.get_items(live.keys, live.values).items,
    )
