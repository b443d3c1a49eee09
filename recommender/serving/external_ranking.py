"""`rank_external`: the ranking of an operator's candidates from any scopes, at live values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone

from recommender import failures
from recommender.candidates.context import ServingContext, get_catalogue_context
from recommender.candidates.item_cache import get_derived
from recommender.candidates.item_store import LiveValues, StoredItems, get_item_store
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import one_moment
from recommender.digests import compute_digest
from recommender.engine.arrays import Floats, Mask
from recommender.engine.click_model.inputs import CandidateList, ListKind, get_price_feature
from recommender.engine.click_model.model import ScoreContributions
from recommender.engine.click_model.reasons import get_list_reasons
from recommender.engine.ranking.promotions import Promotions, apply_promotions
from recommender.engine.strategies.scoring import score_candidates
from recommender.engine.strategies.upstream import keeps_input_order
from recommender.exceptions import Refusal
from recommender.learning import sessions
from recommender.learning.posteriors import require_finite
from recommender.models import Slate, Visitor
from recommender.serving.results import RankedList, interleave_arms
from recommender.tracking import impressions
from recommender.tracking.provenance import Provenance


class ExternalRanking(NamedTuple):
    """The result of `rank_external`. Each list has an entry for each ranked item, best first."""

    slate: UUID | None
    provenance: Provenance
    indices: list[int]
    """The index of each item in the request."""
    scores: list[float]
    promoted_indices: set[int]
    reasons: list[list[str]]
    """Empty unless they were requested."""


class _ScoredArm(NamedTuple):
    ranking: RankedList
    candidates: CandidateList
    contributions: ScoreContributions
    scores: Floats


@one_moment()
def rank_external(
    catalogue: Catalogue,
    visitor: Visitor | None,
    external_ids: Sequence[str],
    live_values: LiveValues,
    *,
    is_ordered: bool = True,
    is_explained: bool = False,
) -> ExternalRanking:
    """Rank the distinct `external_ids`, and record the list if there is a visitor.

    Unknown, unlisted and blocked items are omitted, and dismissed ones come last.
    """
    context, store = get_catalogue_context(catalogue), get_item_store(catalogue)
    store.preload()
    keys = store.get_keys(external_ids)
    if blocked_keys := set(context.rules.blocks):
        keys = [None if key in blocked_keys else key for key in keys]
    stored, arm_contexts = store.get_items(keys, live_values), context.get_arm_contexts(visitor)
    if not stored.indices:
        return ExternalRanking(None, Provenance(arm_contexts[0].strategy.name), [], [], set(), [])
    kind = ListKind.ORDERED if is_ordered else ListKind.UNORDERED
    timestamp = timezone.now().timestamp()
    candidates = CandidateList(store.features, stored.items, (), timestamp, kind, store.scales)
    not_dismissed = _get_undismissed_mask(catalogue, visitor, stored.items.keys)
    arms = [_score_arm(visitor, arm, candidates, not_dismissed) for arm in arm_contexts]
    ranking, scores = arms[0].ranking, arms[0].scores
    if visitor and len(arms) > 1:
        # The seed is constant until the next event, so that a reload does not shuffle the list.
        rng = np.random.default_rng([visitor.pk, visitor.revision])
        ranking = interleave_arms([arm.ranking for arm in arms], rng)
        # The arms' scores are not comparable.
        scores = -np.argsort(ranking.rows).astype(float)
    if (len(arms) > 1 or not keeps_input_order(ranking.context.strategy)) and (
        promotions := _get_promotions(context, stored)
    ):
        rows, promoted_rows = apply_promotions(np.array(ranking.rows), promotions, not_dismissed)
        ranking = replace(ranking, rows=rows.tolist(), promoted_rows=promoted_rows)
    reasons = []
    if is_explained:
        codes = get_list_reasons(arms[-1].candidates, arms[-1].contributions)
        reasons = [[] if row in ranking.promoted_rows else codes[row] for row in ranking.rows]
    return ExternalRanking(
        _record_ranking(visitor, ranking, stored, live_values, is_ordered) if visitor else None,
        ranking.provenance,
        [stored.indices[row] for row in ranking.rows],
        scores[ranking.rows].round(4).tolist(),
        {stored.indices[row] for row in ranking.promoted_rows},
        reasons,
    )


def _get_undismissed_mask(
    catalogue: Catalogue, visitor: Visitor | None, keys: Sequence[str]
) -> Mask:
    if not (visitor and (dismissed := visitor.dismissed)):
        return np.ones(len(keys), dtype=bool)
    digests = {dismissed[start : start + 16] for start in range(0, len(dismissed), 16)}
    return np.array([compute_digest(catalogue.name, key) not in digests for key in keys])


def _score_arm(
    visitor: Visitor | None, context: ServingContext, candidates: CandidateList, not_dismissed: Mask
) -> _ScoredArm:
    """Rank by one arm's strategy. After a non-database error, rank by popularity."""
    if keeps_input_order(context.strategy):
        rows, zeros = list(range(len(not_dismissed))), np.zeros(len(not_dismissed))
        ranking = RankedList(context, rows, Provenance(context.strategy.name))
        contributions = ScoreContributions(zeros, zeros, zeros, zeros, zeros)
        return _ScoredArm(ranking, candidates, contributions, zeros - rows)
    with failures.capture_errors("Serving a list", reraise=(Refusal,)):
        return _rank_by_scores(visitor, context, candidates, not_dismissed)
    return _rank_by_scores(None, context.with_fallback_strategy(), candidates, not_dismissed)


def _rank_by_scores(
    visitor: Visitor | None, context: ServingContext, candidates: CandidateList, not_dismissed: Mask
) -> _ScoredArm:
    interactions, posterior = sessions.get_session(visitor, context)
    candidates = replace(candidates, interactions=interactions)
    contributions = score_candidates(context.strategy, candidates, context.item_index, posterior)
    scores = require_finite(contributions.total)
    rows = np.lexsort((-scores, ~not_dismissed)).tolist()
    ranking = RankedList(context, rows, Provenance.from_context(context, posterior))
    return _ScoredArm(ranking, candidates, contributions, scores)


def _get_promotions(context: ServingContext, stored: StoredItems) -> Promotions:
    """Return each item's pin and boost, from the innermost of its scopes that has one."""
    rules_by_scope, catalogue = context.config.get_rules_by_scope(), context.catalogue

    def select_rules(values_by_scope: Mapping[str, Mapping[str, int]]) -> dict[int, int]:
        ruled_keys, selected = set[str]().union(*values_by_scope.values()), {}
        for row, key in enumerate(stored.items.keys):
            if key in ruled_keys:
                get_scopes = get_derived(
                    catalogue, "scopes_holding", lambda: cache(catalogue.scopes_holding)
                )
                values = (values_by_scope.get(scope, {}).get(key) for scope in get_scopes(key))
                # Each scope repeats the default, which must not hide a wider scope's own rule.
                default = values_by_scope[""].get(key)
                value = next((value for value in values if value not in (None, default)), default)
                if value is not None:
                    selected[row] = value
        return selected

    return Promotions(
        select_rules({scope: rules.pins for scope, rules in rules_by_scope.items()}),
        select_rules({scope: rules.boosts for scope, rules in rules_by_scope.items()}),
    )


def _record_ranking(
    visitor: Visitor,
    ranking: RankedList,
    stored: StoredItems,
    live_values: LiveValues,
    is_ordered: bool,
) -> UUID | None:
    context, rows, keys = ranking.context, ranking.rows, stored.items.keys
    indices = [stored.indices[row] for row in rows]
    features = {name: [values[index] for index in indices] for name, values in live_values.items()}
    # The catalogue's price may change before the list is learned from.
    if price_feature := get_price_feature(context.catalogue.features):
        prices = stored.items.column(price_feature)
        live_prices = features.get(price_feature) or [None] * len(rows)
        features[price_feature] = [
            live_price or ((price := prices[row]) and round(price / stored.price_factor, 4))
            for row, live_price in zip(rows, live_prices, strict=True)
        ]
    slate = Slate(
        visitor_id=visitor.pk,
        catalogue=context.catalogue.name,
        kind=Slate.Kind.SERVER,
        scope=Slate.CATALOGUE_SCOPE,
        items=[keys[row] for row in rows],
        features=features,
        strategy=ranking.provenance.strategy,
        fallback=ranking.provenance.fallback,
        promoted=[keys[row] for row in ranking.promoted_rows] or None,
        experiment_id=context.experiment_id,
        arm=context.arm,
        teams="".join(map(ranking.get_team, rows)) if ranking.teams else "",
        population_version=context.population_version,
        caller_positions=[index + 1 for index in indices],
        is_ordered=is_ordered,
    )
    return slate.pk if impressions.store_slate(visitor, slate) else None
