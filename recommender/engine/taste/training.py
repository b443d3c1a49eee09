"""Fitting of a population by EM, with validation on held-out visitors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.cluster_labels import (
    ClusterSummary,
    describe_cluster,
    summarise_clusters,
)
from recommender.engine.strategies.base import PopulationParameters, VisitorHistory
from recommender.engine.taste.biases import DEFAULT_POSITION_BIASES, LOG_POSITIONS, ClickBiases
from recommender.engine.taste.clustering import ClusterEstimator
from recommender.engine.taste.e_step import SufficientStatistics, TrainingSet, VisitorComparisons
from recommender.engine.taste.population import Population
from recommender.engine.taste.prior import ARCHETYPES, Prior, build_archetype_prior

MIN_VISITORS = 30
MAX_ALTERNATIVES = 150_000
HELD_OUT_FRACTION = 0.2
MIN_ARCHETYPE_FRACTION = 0.1
MAX_ITERATIONS = 15
FINAL_ITERATIONS = 2
TOLERANCE = 0.003
"""EM stops when the log loss changes by less than this. Further iterations only fit noise."""
POSITION_PRECISION = np.linalg.inv(
    0.5**2 * np.outer(LOG_POSITIONS, LOG_POSITIONS) + 0.1**2 * np.eye(len(LOG_POSITIONS))
)
"""The prior of the position biases: nearly linear in the log position, with an unknown slope."""
ITEM_BIAS_STDS = np.array([0.01, 0.05, 0.1, 0.15, 0.22, 0.33, 0.5, 0.75, 1.1, 1.6])
DAMPING = 0.7
"""Clusters and both kinds of bias are updated together, and may each correct the same error."""


def fit_population(
    current: Population, histories: Sequence[VisitorHistory], rng: np.random.Generator
) -> PopulationParameters | None:
    """Return a new population, or None if data is scarce or `current` predicts it better.

    `histories` are oldest first. The newest that `current` was not trained on are held out.
    """
    visitors = _select_visitors(histories, current.click_biases)
    slate_ids = [visitor.history.choices[0].slate_id.hex[:12] for visitor in visitors]
    trained_count = max(
        (
            count
            for count, slate_id in enumerate(slate_ids, 1)
            if slate_id in current.checkpoint_ids
        ),
        default=0,
    )
    split = max(round(len(visitors) * (1 - HELD_OUT_FRACTION)), trained_count)
    if len(visitors) < MIN_VISITORS or len(visitors) - split < MIN_VISITORS * HELD_OUT_FRACTION:
        return None
    training_set, held_out_set = TrainingSet(visitors[:split]), TrainingSet(visitors[split:])
    candidate = _initialise_population(current.click_biases, training_set, rng)
    candidate = _run_em(candidate, training_set, MAX_ITERATIONS)
    current_loss = _compute_log_loss(current, held_out_set)
    new_loss = _compute_log_loss(_scale_archetype_weights(candidate, training_set), held_out_set)
    if not new_loss <= current_loss:
        return None
    del training_set, held_out_set  # Together they need as much memory as the full set.
    full_set = TrainingSet(visitors)
    population = _scale_archetype_weights(_run_em(candidate, full_set, FINAL_ITERATIONS), full_set)
    population = replace(population, checkpoint_ids=slate_ids[-20:])
    ((item_index, _),) = Counter(visitor.history.item_index for visitor in visitors).most_common(1)
    losses = {"before": round(current_loss, 4), "after": round(new_loss, 4)}
    return (
        population.to_json() | {"held_out": losses} | _summarise_population(population, item_index)
    )


def _select_visitors(
    histories: Sequence[VisitorHistory], click_biases: ClickBiases
) -> list[VisitorComparisons]:
    """Return the newest visitors who chose from a slate, within a bound on time and memory."""
    visitors, alternative_count = [], 0
    for history in reversed(histories):
        visitor = VisitorComparisons.from_history(history, click_biases)
        alternative_count += sum(
            comparison.alternative_count for comparison, _ in visitor.comparisons
        )
        if alternative_count > MAX_ALTERNATIVES:
            break
        if visitor.comparisons:
            visitors.append(visitor)
    return visitors[::-1]


def _scale_archetype_weights(population: Population, dataset: TrainingSet) -> Population:
    """Down-weight the archetypes, which have strong preferences, if the clicks show weak ones."""
    assert population.clusters
    weights, means = population.clusters.mixture_weights, population.clusters.means
    deviations = means - weights @ means
    within_covariance = np.tensordot(weights, population.clusters.covariances, 1)
    covariance = within_covariance + (deviations.T * weights) @ deviations
    utility_variance = float(np.vdot(covariance, dataset.item_covariance))
    scale = max(utility_variance**2 / (utility_variance**2 + 1), 0.02)
    scaled_weights = {name: scale * weight for name, weight in population.archetype_weights.items()}
    return replace(population, archetype_weights=scaled_weights)


def _summarise_population(population: Population, item_index: ItemIndex) -> PopulationParameters:
    assert population.clusters
    prior = population.build_prior(item_index.basis.columns, item_index.basis.numeric_encoders)
    weights = population.clusters.mixture_weights.tolist()
    clusters = (
        ClusterSummary(
            weight, describe_cluster(item_index, mean, covariance), item_index.design_matrix @ mean
        )
        for weight, mean, covariance in zip(weights, prior.means, prior.covariances, strict=False)
    )
    return summarise_clusters(item_index, clusters)


def _compute_log_loss(population: Population, dataset: TrainingSet) -> float:
    """Return the mean log loss, predicting each choice from that visitor's earlier ones."""
    prior = population.build_prior(dataset.columns, dataset.encoders)
    return dataset.get_log_loss(dataset.run_e_step(prior, population.click_biases))


def _initialise_population(
    click_biases: ClickBiases, dataset: TrainingSet, rng: np.random.Generator
) -> Population:
    archetypes = build_archetype_prior(dataset.columns, dataset.encoders)
    statistics = dataset.run_e_step(archetypes, click_biases)
    estimator = ClusterEstimator(dataset.columns, archetypes)
    clusters = estimator.initialise_clusters(archetypes, statistics, dataset.item_covariance, rng)
    # The clusters replace an archetype that fits these visitors. One that does not is the only
    # model of a rare type of visitor. Any archetype gets some members at random, hence the square.
    coverage = np.minimum(statistics.memberships.mean(axis=0) / archetypes.mixture_weights, 1) ** 2
    weights = archetypes.mixture_weights * np.maximum(1 - coverage, MIN_ARCHETYPE_FRACTION)
    archetype_weights = dict(zip(ARCHETYPES, weights.tolist(), strict=True))
    return Population(dataset.columns, clusters, click_biases, archetype_weights)


def _run_em(population: Population, dataset: TrainingSet, max_iterations: int) -> Population:
    archetypes = build_archetype_prior(dataset.columns, dataset.encoders)
    estimator, previous_loss = ClusterEstimator(dataset.columns, archetypes), np.inf
    for _ in range(max_iterations):
        assert population.clusters
        count = len(population.clusters.mixture_weights)
        prior = population.build_prior(dataset.columns, dataset.encoders)
        statistics = dataset.run_e_step(prior, population.click_biases)
        clusters = Prior(
            prior.mixture_weights[:count], prior.means[:count], prior.covariances[:count]
        )
        population = Population(
            dataset.columns,
            estimator.update_clusters(clusters, statistics),
            _update_click_biases(population.click_biases, statistics, dataset.keys),
            population.archetype_weights,
        )
        loss = dataset.get_log_loss(statistics)
        if abs(previous_loss - loss) < TOLERANCE:
            break
        previous_loss = loss
    return population


def _update_click_biases(
    biases: ClickBiases, statistics: SufficientStatistics, keys: Sequence[str]
) -> ClickBiases:
    """Take one damped Newton step for the position biases, and one for the item biases."""
    prior_gradients = POSITION_PRECISION @ (biases.position_biases - DEFAULT_POSITION_BIASES)
    gradients = statistics.position_gradients - prior_gradients
    step = np.linalg.solve(statistics.position_curvatures + POSITION_PRECISION, gradients)
    item_biases = _update_item_biases(biases.get_residual_biases(keys), statistics)
    return ClickBiases(
        biases.position_biases + DAMPING * np.clip(step, -1, 1),
        {
            key: round(bias, 3)
            for key, bias in zip(keys, item_biases.tolist(), strict=True)
            if abs(bias) >= 0.005
        },
        biases.click_model,
    )


def _update_item_biases(biases: Floats, statistics: SufficientStatistics) -> Floats:
    """Step to estimates shrunk towards 0, under the prior of the highest marginal likelihood."""
    curvatures = np.maximum(statistics.item_curvatures, np.abs(statistics.item_gradients) / 3)
    information = statistics.item_gradients + curvatures * biases
    precisions = curvatures + ITEM_BIAS_STDS[:, None] ** -2
    log_evidence = information**2 / precisions - np.log(precisions * ITEM_BIAS_STDS[:, None] ** 2)
    estimates = information / precisions[log_evidence.sum(axis=1).argmax()]
    new_biases: Floats = biases + DAMPING * (estimates - biases)
    return new_biases
