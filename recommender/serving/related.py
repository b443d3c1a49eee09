"""The similar and co-viewed items of one item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.arrays import Floats, get_top_k_indices
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.ranking.similarity import find_nearest_items, find_shared_features
from recommender.models import CoViewedItems, Visitor
from recommender.serving.results import Entry, build_entries

CO_VIEWED_REASON = "together::"
CANDIDATES_PER_POSITION = 3


@runtime_checkable
class ItemDistanceModel(Protocol):
    """A strategy with learned item distances, by which similar items are reranked."""

    def compute_distances(self, item_index: ItemIndex, row: int) -> Floats: ...


@dataclass(frozen=True)
class Related:
    """The result of `related`."""

    similar: Sequence[Entry]
    """Each has an "alike:feature:" reason for every feature in which it is close."""
    also_opened: Sequence[Entry]


def related(
    catalogue: Catalogue, visitor: Visitor | None, key: str, search: Search, size: int = 4
) -> Related:
    """Return the items related to `key` that match `search` and are not dismissed.

    No slate is recorded.
    """
    context = get_serving_context(catalogue, search.scope, search.occasion)
    item_index, strategy = context.item_index, context.strategy
    if (source_row := item_index.row_by_key.get(key)) is None:
        return Related([], [])
    eligible_mask = context.get_candidates(visitor, search).eligible_mask
    eligible_mask = eligible_mask & ~item_index.make_mask([source_row])
    nearest_rows = find_nearest_items(
        item_index, source_row, np.flatnonzero(eligible_mask), CANDIDATES_PER_POSITION * size
    )
    if isinstance(strategy, ItemDistanceModel) and len(nearest_rows):
        distances = strategy.compute_distances(item_index, source_row)[nearest_rows]
        nearest_rows = nearest_rows[get_top_k_indices(-distances, size)]
    similar_rows = nearest_rows[:size].tolist()
    reasons = [
        [f"alike:{name}:" for name in find_shared_features(item_index, source_row, row)]
        for row in similar_rows
    ]

    co_viewed = CoViewedItems.objects.filter(catalogue=catalogue.name, item=key)
    rows = map(item_index.row_by_key.get, co_viewed.values_list("keys", flat=True).first() or [])
    co_viewed_rows = [row for row in rows if row is not None and eligible_mask[row]][:size]
    return Related(
        build_entries(context, search, similar_rows, reasons),
        build_entries(context, search, co_viewed_rows, [[CO_VIEWED_REASON]] * len(co_viewed_rows)),
    )
