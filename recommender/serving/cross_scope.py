"""`score_across_scopes`: scores on one scale for the items of several scopes."""

from collections.abc import Callable, Collection

import numpy as np

from recommender.candidates.assignment import get_serving_config
from recommender.candidates.context import ServingContext, get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import edition_of, get_catalogue_state
from recommender.engine.arrays import Floats
from recommender.engine.candidates.filters import Search
from recommender.engine.features.types import Items
from recommender.exceptions import Refusal
from recommender.learning import posterior_cache
from recommender.models import Visitor
from recommender.serving.profile import get_latest_scope
from recommender.visitors.cache import VisitorCache

MAX_CACHE_BYTES = 4 * 2**20

_cache = VisitorCache[Floats](MAX_CACHE_BYTES, lambda scores: scores.nbytes)


def score_across_scopes(
    catalogue: Catalogue, visitor: Visitor, load_items: Callable[[str], Items]
) -> Floats | None:
    """Score `load_items(scope)` with the posterior in the scope of the visitor's latest event.

    Return None if there is no such scope. `load_items` must depend only on that scope and on the
    catalogue's version, and must express its items in that scope's units. Nothing is recorded.
    """
    if (scope := get_latest_scope(catalogue, visitor)) is None:
        return None
    try:
        context = get_serving_context(catalogue, scope).for_visitor(visitor)
    except Refusal:
        return None  # The host has removed the scope.

    def compute_scores(context: ServingContext, lookup: posterior_cache.PosteriorLookup) -> Floats:
        scores = context.strategy.score_items(context.item_index, lookup.sample, load_items(scope))
        return np.asarray(scores)

    visitor_version = visitor.token_hash, visitor.revision, visitor.processed_revision
    version = visitor_version, context.state_version, context.strategy.name, edition_of(catalogue)
    return _cache.of(
        (visitor.pk, (catalogue.name, scope, version)),
        lambda: posterior_cache.run_with_fallback(visitor, context, Search(scope), compute_scores),
    )


def get_blocked_keys(catalogue: Catalogue, scope: str) -> Collection[str]:
    """Return the keys that staff rules block in `scope`, without loading its items."""
    config = get_serving_config(catalogue, get_catalogue_state(catalogue))
    return config.get_active_rules(scope).blocks
