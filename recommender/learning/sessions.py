"""A visitor's interactions, and their posterior for a caller's list, cached in this process.

Every event invalidates the interactions. The posterior is keyed by the choices instead, so a view
or an impression does not cause it to be sampled again.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recommender.candidates.context import ServingContext
from recommender.catalogues.base import Catalogue
from recommender.engine.candidates.filters import Search
from recommender.engine.click_model.inputs import Interaction
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import PosteriorSample, SamplingMode
from recommender.learning import posteriors
from recommender.learning.posterior_cache import POSTERIOR_OVERHEAD_BYTES, get_posterior
from recommender.models import Visitor
from recommender.tracking import history
from recommender.tracking.provenance import ModelVersion
from recommender.visitors.cache import VisitorCache

MAX_INTERACTION_CACHE_BYTES, MAX_SAMPLE_CACHE_BYTES = 8 * 2**20, 16 * 2**20
INTERACTION_BYTES = 400


class Session(NamedTuple):
    """What a ranking needs to know about a visitor."""

    interactions: Sequence[Interaction]
    posterior: PosteriorSample


class _CachedSession(NamedTuple):
    revision: int
    choices_hash: int
    session: Session


_interaction_cache = VisitorCache[tuple[int, Sequence[Interaction]]](
    MAX_INTERACTION_CACHE_BYTES, lambda entry: INTERACTION_BYTES * len(entry[1])
)
_session_cache = VisitorCache[_CachedSession](
    MAX_SAMPLE_CACHE_BYTES,
    lambda entry: (
        POSTERIOR_OVERHEAD_BYTES
        + entry.session.posterior.draws.nbytes
        + INTERACTION_BYTES * len(entry.session.interactions)
    ),
)


def get_interactions(visitor: Visitor | None, catalogue: Catalogue) -> Sequence[Interaction]:
    """Return the interactions of the visitor's current session, oldest first."""
    if not (visitor and visitor.revision):
        return []
    key = visitor.pk, (visitor.token_hash, catalogue.name)
    entry = _interaction_cache.get(key)
    if entry is None or entry[0] != visitor.revision:
        interactions = history.EventWindow(visitor.pk, catalogue).get_session_interactions()
        entry = _interaction_cache.put(key, (visitor.revision, interactions))
    return entry[1]


def get_session(visitor: Visitor | None, context: ServingContext) -> Session:
    """Return the visitor's interactions and posterior. This writes nothing."""
    if not (visitor and visitor.revision):
        return Session([], _get_prior(context))
    model_version = ModelVersion.from_context(context)
    key: tuple[int, Hashable] = visitor.pk, (visitor.token_hash, context.catalogue, model_version)
    cached = _session_cache.get(key)
    if cached and cached.revision == visitor.revision:
        return cached.session
    choices, window = history.load_history(visitor.pk, context)
    choices_hash = hash(tuple((choice.cache_key, *choice.ratings.items()) for choice in choices))
    if cached and cached.choices_hash == choices_hash and not visitor.has_adjustments:
        posterior = cached.session.posterior
    else:
        posterior = _load_or_sample_posterior(visitor, context, choices)
    session = Session(window.get_session_interactions(), posterior)
    _session_cache.put(key, _CachedSession(visitor.revision, choices_hash, session))
    return session


def _get_prior(context: ServingContext) -> PosteriorSample:
    return get_posterior(None, context, Search(context.scope), np.random.default_rng(0)).sample


def _load_or_sample_posterior(
    visitor: Visitor, context: ServingContext, choices: Sequence[Choice]
) -> PosteriorSample:
    if not (choices or visitor.has_adjustments):
        return _get_prior(context)
    if visitor.processed_revision >= visitor.revision and (
        stored := posteriors.load_current_posterior(visitor, context, Search(context.scope))
    ):
        return stored[0]
    # The fixed seed gives every process the same ranking for the same history.
    evidence = context.strategy.repair(context.item_index, choices)
    sample = evidence.sample(SamplingMode.APPROXIMATE, np.random.default_rng(0))
    sample = posteriors.adjust_sample(visitor, context, sample, np.random.default_rng(0))
    return replace(sample, trace=None)
