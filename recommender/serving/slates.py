"""`recommend`: a small personalised slate."""

from collections.abc import Collection

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.candidates.filters import Search
from recommender.models import Slate, Visitor
from recommender.serving.adjustments import explain_requests, restrict_to_requests
from recommender.serving.results import Picks, build_entries, serve_list
from recommender.serving.slate_builder import SlateBuilder
from recommender.tracking.adjustments import load_adjustments
from recommender.tracking.impressions import compute_fingerprint, find_reusable_slate

MAX_SLATE_SIZE = 50


def recommend(
    catalogue: Catalogue,
    visitor: Visitor | None,
    search: Search,
    size: int = 7,
    *,
    reuse: bool = False,
    most_opened: int | None = None,
    explained: bool = False,
    among: Collection[str] | None = None,
) -> Picks:
    """Select and record a slate that reflects all the visitor's events.

    `reuse` returns the same slate until the next event. `most_opened` limits the number of items
    that the visitor has clicked. `explained` adds the reason codes of `explanations.reasons`.
    `among` restricts the candidates to those keys.
    """
    context = get_serving_context(catalogue, search.scope, search.occasion)
    mask, row_by_key = None, context.item_index.row_by_key
    if among is not None:
        mask = context.item_index.make_mask([row_by_key[key] for key in among if key in row_by_key])
    # Selection is random, so the fingerprint is of the request and not of the resulting list.
    options = size, most_opened, explained, None if mask is None else mask.tobytes().hex()
    fingerprint = compute_fingerprint(context, search, visitor and visitor.revision, options)
    if visitor and reuse and (slate := find_reusable_slate(visitor, fingerprint)):
        rows = [row_by_key[key] for key in slate.items]
        entries = build_entries(context, search, rows, slate.reasons, slate.promoted or ())
        return Picks(slate.pk, slate.strategy, entries, slate.fallback)
    adjustments = load_adjustments(visitor, context)
    if requests := adjustments.requests if adjustments else ():
        candidates = context.get_candidates(visitor, search, size)
        eligible_mask = (
            candidates.eligible_mask if mask is None else candidates.eligible_mask & mask
        )
        mask = restrict_to_requests(requests, eligible_mask, size)
    ranking = SlateBuilder(context, visitor, search, size, most_opened, explained, mask).build()
    if requests and explained:
        ranking = explain_requests(ranking, requests)
    kind = Slate.Kind.PICKS
    return serve_list(visitor, ranking, kind, search, reuse=False, fingerprint=fingerprint)
