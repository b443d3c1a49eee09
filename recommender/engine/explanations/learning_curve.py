"""Posterior diagnostics for the admin: learning curve, cluster membership and convergence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, get_top_k_indices, thin_rows
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.cluster_labels import (
    ClusterSummary,
    describe_cluster,
    get_distinct_labels,
)
from recommender.engine.explanations.utility import (
    CredibleInterval,
    LinearUtility,
    get_posterior_draws,
    sample_items,
)
from recommender.engine.feedback.choices import Choice
from recommender.engine.statistics.convergence import MAX_RHAT, MIN_ESS, compute_rhat
from recommender.engine.strategies.base import Evidence, PosteriorSample, SamplingMode, Strategy
from recommender.engine.taste.prior import ARCHETYPES
from recommender.engine.taste.strategy import TasteEvidence
from recommender.engine.thesis.preprocessing import get_feature_names
from recommender.engine.thesis.strategy import Thesis, ThesisEvidence

MAX_STEPS, MAX_THESIS_STEPS = 25, 7
"""`thesis` gets fewer steps, because each one runs a chain of a million moves."""
DRAWS_PER_STEP = 200
MIN_MEMBERSHIP_PROBABILITY = 0.1


@dataclass(frozen=True)
class LearningCurve:
    """How the posterior changed as choices accumulated."""

    choice_counts: list[int]
    """The number of choices at each step, from none to all."""
    interval_widths: Floats
    """The mean width of the credible interval of an item's rank, as a fraction of all items."""
    top_item_values: dict[str, CredibleInterval]
    """For each numeric feature, its raw value in the visitor's top-ranked item."""


class ClusterMembership(NamedTuple):
    """The probability that a visitor belongs to a cluster."""

    probability: float
    name: str
    description: str = ""


def sample_prior(utility: LinearUtility, item_index: ItemIndex, rng: np.random.Generator) -> Floats:
    return get_posterior_draws(
        _remove_clusters(utility).repair(item_index, []).sample(SamplingMode.FULL, rng)
    )


def _remove_clusters(utility: LinearUtility) -> Strategy:
    """Return the strategy without the clusters of `thesis`, which are not part of its prior."""
    strategy = utility.strategy
    return Thesis(config=strategy.config) if isinstance(strategy, Thesis) else strategy


def compute_learning_curve(
    utility: LinearUtility,
    item_index: ItemIndex,
    choices: Sequence[Choice],
    rng: np.random.Generator,
) -> LearningCurve:
    """Recompute the posterior for evenly spaced prefixes of `choices`."""
    strategy, items = _remove_clusters(utility), sample_items(item_index)
    max_steps = MAX_THESIS_STEPS if isinstance(strategy, Thesis) else MAX_STEPS
    steps = np.unique(np.linspace(0, len(choices), max_steps).round().astype(int)).tolist()
    design_matrix, item_biases = utility.encode(items), utility.get_item_biases(items)
    values = {
        encoder.name: np.array(items.column(encoder.name), dtype=float)
        for encoder in utility.basis.numeric_encoders
    }
    values = {
        name: raw_values for name, raw_values in values.items() if not np.isnan(raw_values).all()
    }
    interval_widths: list[float] = []
    intervals: dict[str, list[CredibleInterval]] = {name: [] for name in values}
    for step in steps:
        draws = get_posterior_draws(
            strategy.repair(item_index, choices[:step]).sample(SamplingMode.APPROXIMATE, rng)
        )
        scores = thin_rows(draws, DRAWS_PER_STEP) @ design_matrix.T
        scores += item_biases
        ranks = CredibleInterval.from_draws(scores.argsort(axis=1).argsort(axis=1) / len(items))
        interval_widths.append(float((ranks.high - ranks.low).mean()))
        for name, raw_values in values.items():
            is_known = ~np.isnan(raw_values)
            intervals[name].append(
                CredibleInterval.from_draws(
                    raw_values[is_known][scores[:, is_known].argmax(axis=1)]
                )
            )
    top_item_values = {
        name: CredibleInterval(*np.transpose(step_intervals))
        for name, step_intervals in intervals.items()
    }
    return LearningCurve(steps, np.array(interval_widths), top_item_values)


def compute_memberships(
    evidence: Evidence, posterior: PosteriorSample, item_index: ItemIndex
) -> list[ClusterMembership]:
    """Return the likely clusters, most probable first. They are numbered from the largest."""
    results = []
    if isinstance(evidence, TasteEvidence):
        prior, hypotheses = evidence.filter_state.prior, evidence.filter_state.hypotheses
        probabilities = np.bincount(
            hypotheses.clusters, hypotheses.probabilities, len(prior.mixture_weights)
        )
        fitted_count = len(probabilities) - len(ARCHETYPES)
        indices = get_top_k_indices(prior.mixture_weights[:fitted_count], fitted_count)
        clusters = [
            ClusterSummary(
                prior.mixture_weights[index],
                describe_cluster(item_index, prior.means[index], prior.covariances[index]),
                item_index.design_matrix @ prior.means[index],
            )
            for index in indices
        ]
        descriptions = get_distinct_labels(item_index, clusters)
        for number, (index, description) in enumerate(zip(indices, descriptions, strict=True), 1):
            results.append(
                ClusterMembership(float(probabilities[index]), f"Cluster {number}", description)
            )
        for name, probability in zip(
            ARCHETYPES, probabilities[fitted_count:].tolist(), strict=True
        ):
            results.append(
                ClusterMembership(probability, name.capitalize(), "a built-in archetype")
            )
    elif isinstance(evidence, ThesisEvidence) and evidence.clusters and evidence.choices:
        centroids, draws = evidence.clusters.centroids, get_posterior_draws(posterior)
        labels = np.linalg.norm(draws[:, None] - centroids, axis=2).argmin(axis=1)
        for index, centroid in enumerate(centroids):
            weights = zip(get_feature_names(item_index.basis), centroid, strict=True)
            description = ", ".join(f"{name} {weight:+.2f}" for name, weight in weights)
            results.append(
                ClusterMembership(
                    float((labels == index).mean()), f"Cluster {index + 1}", description
                )
            )
    results.sort(reverse=True)
    return results[:1] + [
        membership
        for membership in results[1:]
        if membership.probability >= MIN_MEMBERSHIP_PROBABILITY
    ]


def get_convergence_warnings(ess: float | None, r_hat: float | None) -> list[str]:
    """Return a message for each convergence diagnostic that is outside its limit."""
    warnings = []
    if ess is not None and not ess >= MIN_ESS:
        warnings.append(f"ESS is {ess:.0f}, below {MIN_ESS}: too few independent draws.")
    if r_hat is not None and not r_hat <= MAX_RHAT:
        warnings.append(f"R-hat is {r_hat:.2f}, above {MAX_RHAT}: the chains disagree.")
    return warnings


def find_least_converged_weight(trace: Floats) -> int:
    """Return the index of the weight with the highest R-hat."""
    return int(np.argmax([compute_rhat(trace[:, :, [index]]) for index in range(trace.shape[2])]))
