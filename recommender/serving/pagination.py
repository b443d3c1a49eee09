"""Pagination of a host's keys in a personalised order that is stable from page to page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from uuid import UUID

import numpy as np
from django.db import transaction

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import one_moment
from recommender.engine.candidates.filters import Search
from recommender.engine.ranking.promotions import apply_promotions
from recommender.learning import posterior_cache
from recommender.models import Slate, Visitor
from recommender.serving import frozen_order
from recommender.serving.frozen_order import FrozenOrder, get_item_ids
from recommender.serving.reranking import split_by_scope
from recommender.serving.results import Entry, RankedList, serve_list
from recommender.serving.session_scores import score_session
from recommender.visitors.lifecycle import lock_visitor

# A host's list has no identifier, so it is recognised by the Jaccard similarity of its items.
MIN_SIMILARITY_TO_CONTINUE = 0.25
MIN_SIMILARITY_TO_REPLACE = 0.9


@one_moment()
def rank_page(
    catalogue: Catalogue,
    visitor: Visitor | None,
    keys: Sequence[str],
    occasion: Mapping[str, str],
    scope: str | None,
    page: slice,
) -> list[tuple[Entry, UUID | None]]:
    """Rank all `keys`, and return the entries of `page`, each with its slate's id.

    The first page freezes the order for the later ones: see `frozen_order`. Only the page's items
    are recorded, in one slate for each scope.
    """
    keys = sorted(set(keys))
    keys_by_scope = split_by_scope(catalogue, keys, scope)
    searches = [Search(name, occasion=occasion) for name in keys_by_scope]
    rankings = [
        _rank_scope(catalogue, visitor, search, keys_by_scope[search.scope]) for search in searches
    ]
    # Scores are not comparable between scopes, so scopes are merged by percentile.
    percentiles, promoted, rows_by_scope = dict[int, float](), dict[int, int](), []
    for ranking in rankings:
        item_ids = get_item_ids(ranking.context.item_index)
        row_by_id = dict(zip(item_ids[ranking.rows].tolist(), ranking.rows, strict=True))
        rows_by_scope.append(row_by_id)
        percentiles |= {id_: index / len(row_by_id) for index, id_ in enumerate(row_by_id)}
        # The first page always ranks again, so organic positions are never read.
        promoted |= {int(item_ids[row]): 0 for row in ranking.promoted_rows}
    ranked_ids = np.array(sorted(percentiles, key=percentiles.__getitem__), dtype=np.int64)
    order = FrozenOrder(ranked_ids, promoted)
    if visitor:
        experiment_id = rankings[0].context.experiment_id if rankings else None
        fingerprint = frozen_order.compute_order_fingerprint(
            "pagination", catalogue.name, scope, dict(occasion), experiment_id
        )
        order = _freeze_order(visitor, fingerprint, order, page, len(keys))
    page_ids = order.take_page(page, len(keys))[1].tolist()

    entries_by_id = {}
    for search, ranking, row_by_id in zip(searches, rankings, rows_by_scope, strict=True):
        rows = [row_by_id[id_] for id_ in page_ids if id_ in row_by_id]
        promoted_rows = [row_by_id[id_] for id_ in order.promoted if id_ in row_by_id]
        page_ranking = replace(ranking, rows=rows, promoted_rows=promoted_rows)
        picks = serve_list(visitor, page_ranking, Slate.Kind.SEARCH, search)
        for entry in picks.entries:
            entries_by_id[frozen_order.compute_item_id(entry.key)] = entry, picks.slate
    return [entries_by_id[id_] for id_ in page_ids if id_ in entries_by_id]


def _rank_scope(
    catalogue: Catalogue, visitor: Visitor | None, search: Search, keys: Sequence[str]
) -> RankedList:
    """Rank the available `keys` of one scope, with dismissed items last. Record nothing."""
    context = get_serving_context(catalogue, search.scope, search.occasion).for_visitor(visitor)
    item_index = context.item_index
    rows, scores, provenance = posterior_cache.get_ranking(visitor, context, search)
    requested_mask = item_index.make_mask(
        [item_index.row_by_key[key] for key in item_index.row_by_key.keys() & keys]
    )
    rows = rows[(requested_mask & item_index.available)[rows]]
    not_dismissed = context.cached_scope.get_exclusion_mask(visitor.dismissed if visitor else "")
    scores = scores[rows] + score_session(visitor, context, rows, provenance)
    rows = rows[np.lexsort((-scores, ~not_dismissed[rows]))]
    rows, promoted_rows = apply_promotions(rows, context.promotions, not_dismissed)
    return RankedList(context, rows.tolist(), provenance, promoted_rows=promoted_rows)


def _freeze_order(
    visitor: Visitor, fingerprint: str, current_order: FrozenOrder, page: slice, total_count: int
) -> FrozenOrder:
    """Store and return `current_order`, or for a later page the stored order of the same list."""
    item_ids, order = current_order.item_ids, current_order
    existing, stored_order = None, None
    min_similarity = MIN_SIMILARITY_TO_CONTINUE if page.start else MIN_SIMILARITY_TO_REPLACE
    for ranking, candidate in frozen_order.load_orders(visitor, fingerprint):
        common_count = int(np.isin(candidate.item_ids, item_ids).sum())
        union_count = len(candidate.item_ids) + len(item_ids) - common_count
        # The newest of the most similar orders is selected.
        if (similarity := common_count / union_count if union_count else 1) >= min_similarity:
            existing, stored_order, min_similarity = ranking, candidate, similarity
    if stored_order and page.start:
        order = stored_order.reconcile(item_ids, page.start, lambda: item_ids)
        order, _ = order.take_page(page, total_count)
    if order != stored_order:
        with transaction.atomic():
            lock_visitor(visitor)
            if existing and not page.start:
                existing.delete()  # A new row restarts the expiry period.
                existing = None
            frozen_order.store_order(visitor, fingerprint, order, existing)
    return order
