"""Pages of search results, and the items that the filters narrowly exclude."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from recommender.candidates.context import ServingContext, get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.arrays import RowIndices
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.ranking.promotions import apply_promotions
from recommender.learning import posterior_cache
from recommender.models import Slate, Visitor
from recommender.serving import frozen_order
from recommender.serving.frozen_order import FrozenOrder, ItemIds, get_item_ids
from recommender.serving.results import Entry, RankedList, build_entries, serve_list
from recommender.tracking.provenance import Provenance

BEST = "best"


@dataclass(frozen=True)
class Results:
    """A page of search results."""

    slate: UUID | None
    entries: Sequence[Entry]
    count: int
    """The number of matches on all pages."""
    outdated: bool = False
    """Whether the order is `BEST`, and was frozen before the visitor's latest event."""


@dataclass(frozen=True)
class NearMisses:
    """The result of `near_misses`."""

    slate: UUID | None
    entries: Sequence[Entry]
    best_match: Any
    """The description of the top item that passes the filters, or None."""


def browse(
    catalogue: Catalogue,
    visitor: Visitor | None,
    search: Search,
    order: str,
    page: int = 1,
    size: int = 20,
    sorting: int = 0,
) -> Results:
    """Record and return a page of the matches, sorted by "feature", "-feature" or `BEST`.

    A visitor's `BEST` order is frozen until `sorting` changes: see `frozen_order`.
    """
    context = get_serving_context(catalogue, search.scope, search.occasion)
    page_slice = slice((page - 1) * size, page * size)
    if order == BEST:
        return _browse_best(context.for_visitor(visitor), visitor, search, page_slice, sorting)
    rows = context.item_index.get_sorted_rows(search, order)
    ranking = RankedList(context, rows[page_slice].tolist(), Provenance(order))
    picks = serve_list(visitor, ranking, Slate.Kind.SEARCH, search)
    return Results(picks.slate, picks.entries, len(rows))


def _browse_best(
    context: ServingContext, visitor: Visitor | None, search: Search, page: slice, sorting: int
) -> Results:
    item_ids = get_item_ids(context.item_index)
    filter_mask = context.item_index.get_filter_mask(search)
    matching_ids, provenance = item_ids[filter_mask], Provenance(BEST)

    def get_ranked_ids() -> ItemIds:
        nonlocal provenance
        ranking = posterior_cache.get_ranking(visitor, context, search)
        provenance = Provenance(BEST, ranking.provenance.fallback)
        return item_ids[ranking.rows[filter_mask[ranking.rows]]]

    fingerprint = frozen_order.compute_order_fingerprint(
        context.catalogue.name, search.scope, search.filters, sorting, context.experiment_id
    )
    stored_orders = frozen_order.load_orders(visitor, fingerprint) if visitor else []
    existing, stored_order = stored_orders[0] if stored_orders else (None, None)
    if stored_order is None:
        order = _promote_items(context, visitor, search, get_ranked_ids())
    elif page.start == 0:
        # No page precedes this one, so the current rules can apply without causing a repeat.
        order = FrozenOrder(stored_order.get_organic_ids())
        order = order.reconcile(matching_ids, 0, get_ranked_ids)
        order = _promote_items(context, visitor, search, order.item_ids)
    else:
        order = stored_order.reconcile(matching_ids, page.start, get_ranked_ids)
    order, page_ids = order.take_page(page, len(matching_ids))
    rows = _find_rows(context.item_index, page_ids).tolist()
    promoted_rows = [row for row in rows if item_ids[row] in order.promoted]
    ranking = RankedList(context, rows, provenance, promoted_rows=promoted_rows)
    store_order = None
    if visitor and order != stored_order:
        store_order = partial(frozen_order.store_order, visitor, fingerprint, order, existing)
    picks = serve_list(visitor, ranking, Slate.Kind.SEARCH, search, store_order=store_order)
    is_outdated = bool(visitor and existing and existing.revision < visitor.revision)
    return Results(picks.slate, picks.entries, len(matching_ids), is_outdated)


def _promote_items(
    context: ServingContext, visitor: Visitor | None, search: Search, organic_ids: ItemIds
) -> FrozenOrder:
    """Return the order of `organic_ids` under the active pins and boosts."""
    if not context.promotions:
        return FrozenOrder(organic_ids)
    item_ids = get_item_ids(context.item_index)
    organic_rows = _find_rows(context.item_index, organic_ids)
    eligible_mask = context.get_candidates(visitor, search).eligible_mask
    rows, promoted_rows = apply_promotions(organic_rows, context.promotions, eligible_mask)
    positions = {int(item_ids[row]): int(np.argmax(organic_rows == row)) for row in promoted_rows}
    return FrozenOrder(item_ids[rows], positions)


def _find_rows(item_index: ItemIndex, requested_ids: ItemIds) -> RowIndices:
    item_ids = get_item_ids(item_index)
    sorter = item_index.base_index.get_derived("item_id_sorter", item_ids.argsort)
    return sorter[np.searchsorted(item_ids, requested_ids, sorter=sorter)]


def near_misses(
    catalogue: Catalogue,
    visitor: Visitor | None,
    search: Search,
    relaxed: Sequence[Search],
    size: int = 3,
) -> NearMisses:
    """Return the items that match only a `relaxed` search, and would rank in the top `size`."""
    if not relaxed:
        return NearMisses(None, [], None)
    context = get_serving_context(catalogue, search.scope, search.occasion).for_visitor(visitor)
    rows, scores, provenance = posterior_cache.get_ranking(visitor, context, search)
    not_dismissed = context.cached_scope.get_exclusion_mask(visitor.dismissed if visitor else "")
    get_filter_mask = context.item_index.get_filter_mask
    match_mask = get_filter_mask(search) & not_dismissed
    miss_mask = np.any(list(map(get_filter_mask, relaxed)), axis=0) & not_dismissed & ~match_mask
    match_rows, miss_rows = rows[match_mask[rows]][:size], rows[miss_mask[rows]][:size]
    if len(match_rows) == size:
        miss_rows = miss_rows[scores[miss_rows] > scores[match_rows[-1]]]
    # The slate has no filters, because a click on it is no evidence for filters that it fails.
    unfiltered = Search(search.scope, occasion=search.occasion)
    ranking = RankedList(context, miss_rows.tolist(), provenance)
    picks = serve_list(visitor, ranking, Slate.Kind.NEAR, unfiltered)
    top_entries = build_entries(context, search, match_rows[:1].tolist())
    return NearMisses(picks.slate, picks.entries, top_entries[0].item if top_entries else None)
