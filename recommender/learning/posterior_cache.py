"""A request's posterior and what derives from it, cached until the visitor's next event."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from recommender import failures
from recommender.candidates.context import ServingContext
from recommender.conf import get_config
from recommender.digests import compute_digest
from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.filters import Search
from recommender.engine.explanations.preferences import Leaning
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import PosteriorSample, SamplingMode
from recommender.engine.taste.adjustments import adjust_preferences
from recommender.engine.taste.strategy import TasteStrategy
from recommender.exceptions import Refusal
from recommender.learning import posteriors
from recommender.learning.posteriors import PosteriorKey, PosteriorUpdate, require_finite
from recommender.models import Posterior, Visitor
from recommender.tracking import history
from recommender.tracking.adjustments import load_adjustments
from recommender.tracking.provenance import ModelVersion, Provenance
from recommender.visitors.cache import ENTRY_OVERHEAD_BYTES, VisitorCache, estimate_slate_bytes

MAX_CACHE_BYTES = 20 * 2**20
MAX_ENTRY_BYTES = 4 * 2**20
POSTERIOR_OVERHEAD_BYTES = 18_000


class PosteriorLookup(NamedTuple):
    """A posterior sample, and the by-products of loading or computing it."""

    sample: PosteriorSample
    shortlist: RowIndices | None = None
    update: PosteriorUpdate | None = None
    """Set if the sample was computed, and the caller should store it."""
    choices: Sequence[Choice] = ()
    """Empty unless they were loaded for the computation."""


class ItemScores(NamedTuple):
    """A score for each row of the item index."""

    scores: Floats
    provenance: Provenance
    update: PosteriorUpdate | None


class Ranking(NamedTuple):
    """All rows of the item index by descending score. Ties are in row order."""

    rows: RowIndices
    scores: Floats
    provenance: Provenance


class _SizedValue(NamedTuple):
    value: Any
    byte_count: int


def _count_bytes(values: Mapping[Hashable, _SizedValue]) -> int:
    return sum(sized_value.byte_count for sized_value in values.values())


_cache = VisitorCache[Mapping[Hashable, _SizedValue]](MAX_CACHE_BYTES, _count_bytes)


class _CacheEntry:
    """The cached values of one visitor revision in one scope. Cold-start visitors share one."""

    def __init__(self, visitor: Visitor | None, context: ServingContext) -> None:
        scope = context.catalogue.name, context.scope
        self.key: tuple[int | None, Hashable] = None, scope
        self.is_stale = False
        if visitor and visitor.revision:
            self.key = visitor.pk, (visitor.token_hash, visitor.revision, scope)
            self.is_stale = visitor.processed_revision < visitor.revision
        self.posterior_version = (
            self.is_stale,
            context.state_version,
            ModelVersion.from_context(context),
        )
        self._context = context

    def compute_scores_version(self, search: Search) -> Hashable:
        """Return the version of the item scores. They depend on the occasion, but on no filter."""
        items_digest = compute_digest(self._context.cache_version, dict(search.occasion))
        return self.posterior_version, items_digest

    def get(self, name: Hashable) -> Any:
        sized_value = (_cache.get(self.key) or {}).get(name)
        return sized_value and sized_value.value

    def put(self, name: Hashable, value: object, byte_count: int) -> None:
        """Add a value, and remove the oldest others until the entry fits `MAX_ENTRY_BYTES`."""
        sized_value = _SizedValue(value, ENTRY_OVERHEAD_BYTES + byte_count)
        # A copy, because other threads may be reading the entry.
        values = {**(_cache.get(self.key) or {}), name: sized_value}
        while len(values) > 1 and _count_bytes(values) > MAX_ENTRY_BYTES:
            del values[next(iter(values))]
        _cache.put(self.key, values)


def get_posterior(
    visitor: Visitor | None, context: ServingContext, search: Search, rng: np.random.Generator
) -> PosteriorLookup:
    """Return the posterior of the visitor's whole history: stored, or else approximate."""
    entry = _CacheEntry(visitor, context)
    if visitor and visitor.revision:
        # An approximate posterior stays in this process if a background update will replace it.
        is_transient = entry.is_stale and get_config().BACKGROUND != "off"
    else:
        # All cold-start visitors share one sample of the prior.
        rng, is_transient = np.random.default_rng(0), True
    shortlist_key = "" if is_transient else posteriors.compute_shortlist_key(context, search)
    name = "posterior", entry.posterior_version, shortlist_key
    lookup: PosteriorLookup | None = entry.get(name)
    if lookup:
        return lookup
    if (
        visitor
        and not is_transient
        and (stored := posteriors.load_current_posterior(visitor, context, search))
    ):
        lookup = PosteriorLookup(*stored)
        entry.put(name, lookup, POSTERIOR_OVERHEAD_BYTES + lookup.sample.draws.nbytes)
        return lookup
    mode = SamplingMode.APPROXIMATE
    update = posteriors.compute_update(visitor, context, search, None, mode, rng)
    if not is_transient:
        # Not cached: if this caller does not store the update, the next one must.
        return PosteriorLookup(update.sample, None, update, update.choices)
    lookup = PosteriorLookup(replace(update.sample, trace=None))
    entry.put(name, lookup, POSTERIOR_OVERHEAD_BYTES + lookup.sample.draws.nbytes)
    return PosteriorLookup(update.sample, choices=update.choices)


def run_with_fallback[Result](
    visitor: Visitor | None,
    context: ServingContext,
    search: Search,
    operation: Callable[[ServingContext, PosteriorLookup], Result],
    rng: np.random.Generator | None = None,
) -> Result:
    """Return `operation(context, posterior)`. After an error, retry with the `popular` strategy.

    Database errors and `Refusal` propagate. Without `rng`, sampling is deterministic.
    """
    with failures.capture_errors("Serving a list", reraise=(Refusal,)):
        lookup = get_posterior(visitor, context, search, rng or np.random.default_rng(0))
        return operation(context, lookup)
    # The cached or stored posterior may be corrupt. The next request computes another.
    _cache.discard(_CacheEntry(visitor, context).key)
    if visitor:
        Posterior.objects.filter(**PosteriorKey.from_context(context, visitor)._asdict()).delete()
    empty_sample = PosteriorSample(np.empty((1, 0), dtype=np.float32), 0)
    return operation(context.with_fallback_strategy(), PosteriorLookup(empty_sample))


def score_items(visitor: Visitor | None, context: ServingContext, search: Search) -> ItemScores:
    """Score the whole item index for the visitor, or by popularity after an error."""
    return run_with_fallback(visitor, context, search, _compute_scores)


def _compute_scores(context: ServingContext, lookup: PosteriorLookup) -> ItemScores:
    scores = require_finite(context.strategy.score_index(context.item_index, lookup.sample))
    return ItemScores(scores, Provenance.from_context(context, lookup.sample), lookup.update)


def get_ranking(visitor: Visitor | None, context: ServingContext, search: Search) -> Ranking:
    """Return the visitor's ranking of the whole item index, regardless of the filters."""
    entry = _CacheEntry(visitor, context)
    name = "ranking", entry.compute_scores_version(search)
    ranking: Ranking | None = entry.get(name)
    if ranking is None:
        scores, provenance, _ = score_items(visitor, context, search)
        ranking = Ranking(argsort_descending(scores), scores, provenance)
        if not provenance.is_failure:
            entry.put(name, ranking, ranking.rows.nbytes + scores.nbytes)
    return ranking


def get_preferences(
    visitor: Visitor, context: ServingContext, search: Search, lookup: PosteriorLookup
) -> Sequence[Leaning]:
    """Return the preferences that the strategy infers from `lookup` and the visitor's choices."""
    entry = _CacheEntry(visitor, context)
    name = "preferences", entry.compute_scores_version(search)
    preferences: Sequence[Leaning] | None = entry.get(name)
    if preferences is None:
        item_index, choices = context.item_index, get_choices(visitor, context, lookup)
        preferences = context.strategy.infer_preferences(item_index, lookup.sample, choices)
        if isinstance(context.strategy, TasteStrategy) and (
            adjustments := load_adjustments(visitor, context)
        ):
            preferences = adjust_preferences(
                adjustments, preferences, item_index, lookup.sample.draws, choices
            )
        entry.put(name, preferences, sum(preference.item_mask.nbytes for preference in preferences))
    return preferences


def get_choices(
    visitor: Visitor, context: ServingContext, lookup: PosteriorLookup
) -> Sequence[Choice]:
    """Return the visitor's choices. They are cached for all occasions."""
    entry, name = _CacheEntry(visitor, context), ("choices", context.item_index.basis.version)
    choices: Sequence[Choice] | None = entry.get(name)
    if choices is None:
        choices = lookup.choices or history.load_choices(visitor.pk, context)
        entry.put(name, choices, sum(map(_estimate_choice_bytes, choices)))
    return choices


def _estimate_choice_bytes(choice: Choice) -> int:
    return ENTRY_OVERHEAD_BYTES + estimate_slate_bytes(choice.shown_items, choice.search)


def argsort_descending(scores: Floats) -> RowIndices:
    """Return `np.argsort(-scores, kind="stable")`, by two unstable sorts, which are faster."""
    rows = np.argsort(-scores)
    sorted_scores = scores[rows]
    ranks = np.cumsum(sorted_scores != np.roll(sorted_scores, 1))
    stable_rows: RowIndices = np.sort(ranks * len(rows) + rows) % max(1, len(rows))
    return stable_rows
