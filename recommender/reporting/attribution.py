"""Decomposition of a slate's scores, under the posterior of the time when it was shown."""

from dataclasses import dataclass, field, replace

import numpy as np

from recommender.candidates.item_store import get_item_store
from recommender.catalogues.registry import CATALOGUES
from recommender.engine.arrays import Floats
from recommender.engine.candidates.filters import Search
from recommender.engine.click_model.inputs import CandidateList, ListKind, get_price_feature
from recommender.engine.features.types import Items
from recommender.engine.strategies import baselines
from recommender.engine.strategies.base import is_rating_based
from recommender.engine.strategies.hybrid import HybridStrategy
from recommender.engine.strategies.scoring import score_candidates
from recommender.engine.strategies.upstream import UpstreamStrategy
from recommender.engine.taste.strategy import TasteStrategy
from recommender.models import Population, Slate
from recommender.reporting.reconstruction import (
    Reconstruction,
    ReconstructionError,
    collect_warnings,
    reconstruct_posterior,
)
from recommender.serving.search import BEST
from recommender.tracking.provenance import Provenance

GROUP_LABELS = "Examination", "Session", "Utility", "Item bias", "Taste"
"""For the fields of `ScoreContributions`."""
ROUNDING_TOLERANCE = 0.001
MAX_ATTRIBUTED_ITEMS = 20
"""Only this many leading items of a slate are attributed to a liked item."""


@dataclass
class Explanation:
    """One strategy's scores for a slate. Each array has one entry for each item of the slate."""

    strategy: str
    arm: str = ""
    is_strategy_assumed: bool = False
    """Whether the slate records no strategy, so that the catalogue's current one is used."""
    warnings: list[str] = field(default_factory=list)
    choice_count: int = 0
    scores: Floats | None = None
    contributions: dict[str, Floats] = field(default_factory=dict)
    """By feature name. With `extra_terms`, they sum to `scores`."""
    extra_terms: dict[str, Floats] = field(default_factory=dict)
    """Terms that belong to no feature, by display label."""
    ranks: list[int] = field(default_factory=list)
    candidate_count: int = 0
    """The number of items ranked: the slate's, and the current ones that match its filters."""
    source_keys: dict[str, str] = field(default_factory=dict)
    """For each item key, the liked item that contributes most to its score."""


def get_strategy_names(slate: Slate) -> dict[str, str]:
    """Return the strategy that ordered `slate`, by arm. The result is empty if it is unknown."""
    experiment, fallback = slate.experiment, slate.fallback or {}
    if slate.kind in Slate.EXTERNAL_KINDS and slate.strategy == UpstreamStrategy.name:
        return {}
    if slate.teams:
        return experiment.arms if experiment else {}
    if slate.kind == Slate.Kind.LINK:
        return {}
    if slate.kind == Slate.Kind.SEARCH and slate.strategy != BEST:
        return {"": baselines.SORT_PREFIX + slate.strategy}
    if _is_error_fallback(slate):
        return {slate.arm: "popular" if slate.strategy == BEST else slate.strategy}
    # A strategy that lacks evidence falls back internally, with its own population.
    if name := fallback.get("from") or (slate.strategy != BEST and slate.strategy):
        return {slate.arm: name}
    if experiment and slate.arm:
        return {slate.arm: experiment.arms[slate.arm]}
    populations = Population.objects.filter(pk=slate.population_version)
    if name := populations.values_list("strategy", flat=True).first():
        return {slate.arm: name}
    catalogue = CATALOGUES.get(slate.catalogue)
    return {slate.arm: catalogue.strategy_name} if catalogue else {}


def explain_slate(slate: Slate, arm: str, strategy_name: str) -> Explanation:
    """Return one strategy's scores for `slate`, or only warnings if reconstruction fails."""
    explanation, population_version = Explanation(strategy_name, arm), slate.population_version
    if slate.teams and arm == "B":
        population_version = _get_latest_population_version(slate, strategy_name)
        if population_version:
            explanation.warnings.append(
                "A slate records only arm A's population. This uses population "
                f"{population_version}, the newest that arm B had by then."
            )
    elif _is_error_fallback(slate):
        population_version = 0
    explanation.is_strategy_assumed = slate.strategy in (BEST, "") and not (
        slate.fallback or population_version or (slate.experiment_id and arm)
    )
    with collect_warnings(explanation.warnings):
        reconstruction = reconstruct_posterior(
            slate, strategy_name, population_version, before=slate.created_at
        )
        explanation.warnings += reconstruction.warnings
        # A copy, so that an error leaves no partial scores.
        add_scores = _add_group_scores if slate.kind in Slate.EXTERNAL_KINDS else _add_scores
        return add_scores(replace(explanation), reconstruction, slate)
    return explanation


def _is_error_fallback(slate: Slate) -> bool:
    return not slate.teams and Provenance(slate.strategy, slate.fallback).is_failure


def _get_latest_population_version(slate: Slate, strategy_name: str) -> int:
    populations = Population.objects.filter(
        catalogue=slate.catalogue, strategy=strategy_name, created_at__lte=slate.created_at
    )
    return populations.order_by("pk").values_list("pk", flat=True).last() or 0


def _add_group_scores(
    explanation: Explanation, reconstruction: Reconstruction, slate: Slate
) -> Explanation:
    """Score an external list in the caller's order, with each group of terms centred."""
    catalogue, count = reconstruction.context.catalogue, len(slate.items)
    store, positions = get_item_store(catalogue), slate.caller_positions or range(1, count + 1)
    order = np.argsort([position or np.inf for position in positions], kind="stable")
    live = Items(slate.items, slate.features).take(order.tolist())
    items, indices, _ = store.get_items(live.keys, live.values)
    if not indices:
        raise ReconstructionError(f"None of these {catalogue.item_name}s is listed any more.")
    if len(indices) < count:
        explanation.warnings.append("Items that are no longer listed are shown with scores of 0.")
    candidates = CandidateList(
        store.features,
        items,
        reconstruction.events.get_session_interactions(),
        slate.created_at.timestamp(),
        ListKind.ORDERED if slate.is_ordered else ListKind.UNORDERED,
        store.scales,
    )
    strategy, groups = reconstruction.strategy, np.zeros((len(GROUP_LABELS), count))
    logits = np.array(
        score_candidates(strategy, candidates, reconstruction.item_index, reconstruction.posterior)
    )
    groups[:, order[indices]] = logits - logits.mean(axis=1, keepdims=True)
    if isinstance(strategy, TasteStrategy):
        explanation.extra_terms = dict(zip(GROUP_LABELS, groups, strict=True))
    explanation.scores = scores = groups.sum(axis=0)
    explanation.choice_count, explanation.candidate_count = len(reconstruction.choices), count
    explanation.ranks = (1 + count - np.sort(scores).searchsorted(scores, "right")).tolist()
    return explanation


def _compute_session_term(reconstruction: Reconstruction, slate: Slate) -> Floats | None:
    """Return the session logits that a re-ranking added, if any."""
    strategy, items = reconstruction.strategy, Items(slate.items, slate.features)
    if slate.kind != Slate.Kind.RANKING or not isinstance(strategy, TasteStrategy):
        return None
    if not (interactions := reconstruction.events.get_session_interactions()):
        return None
    price_feature = get_price_feature(reconstruction.item_index.features)
    prices = np.array(items.column(price_feature), dtype=float) if price_feature else None
    click_model = strategy.population.click_biases.click_model
    return click_model.score_session(items.keys, prices, interactions, slate.created_at.timestamp())


def _add_scores(
    explanation: Explanation, reconstruction: Reconstruction, slate: Slate
) -> Explanation:
    strategy, item_index = reconstruction.strategy, reconstruction.item_index
    posterior, items = reconstruction.posterior, Items(slate.items, slate.features)
    explanation.choice_count = len(reconstruction.choices)
    explanation.scores = scores = strategy.score_items(item_index, posterior, items)
    if utility := reconstruction.utility:
        explanation.contributions = utility.compute_contributions(items, posterior.draws)
        item_bias = utility.get_item_biases(items)
        residual = scores - item_bias - sum(explanation.contributions.values())
        residual_label = "Crowd" if isinstance(strategy, HybridStrategy) else "Other"
        explanation.extra_terms = {
            label: term
            for label, term in (("Own appeal", item_bias), (residual_label, residual))
            if (abs(term) > ROUNDING_TOLERANCE).any()
        }
    try:
        eligible_mask = item_index.get_filter_mask(Search(slate.scope, **slate.filters))
    except KeyError:  # The host has removed a feature that the slate was filtered by.
        eligible_mask = item_index.available
    row_by_key = item_index.row_by_key
    slate_mask = item_index.make_mask([row_by_key[key] for key in slate.items if key in row_by_key])
    other_scores = strategy.score_index(item_index, posterior)[eligible_mask & ~slate_mask]
    all_scores = np.sort(np.concatenate([other_scores, scores]))
    explanation.candidate_count = len(all_scores)
    explanation.ranks = (1 + len(all_scores) - all_scores.searchsorted(scores, "right")).tolist()
    if (session := _compute_session_term(reconstruction, slate)) is not None:
        explanation.extra_terms["Session"], explanation.scores = session, scores + session
    if is_rating_based(strategy):
        keys = [key for key in slate.items[:MAX_ATTRIBUTED_ITEMS] if key in row_by_key]
        sources = strategy.get_source_items(
            item_index, posterior, [row_by_key[key] for key in keys]
        )
        explanation.source_keys = {
            key: source for key, source in zip(keys, sources, strict=True) if source
        }
    return explanation
