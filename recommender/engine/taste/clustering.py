"""Clustering of visitors' posteriors: k-means initialisation, and a Gaussian mixture's M step.

A few clicks constrain few of the weights, so standard EM needs hundreds of iterations. This M step
scales each covariance by the observed scatter of the posterior means over the expected scatter
(MacKay, 1992), which converges in a few.
"""

from collections.abc import Sequence

import numpy as np

from recommender.engine.arrays import Floats, fit_k_means, resample_indices
from recommender.engine.features.encoders import LOCATION_KINDS, Column
from recommender.engine.taste.e_step import SufficientStatistics
from recommender.engine.taste.prior import Prior

VISITORS_PER_CLUSTER = 60
MAX_CLUSTERS = 10
MIN_CLUSTER_SIZE = 4
K_MEANS_SAMPLE_SIZE, K_MEANS_ITERATIONS = 500, 30
MEAN_PSEUDO_COUNT = 8
"""Pseudo-members at a cluster's current mean. With few iterations, this regularises the mean."""
COVARIANCE_PSEUDO_COUNT = 15
"""Pseudo-members with independent weights, which suppress spurious correlations."""
MEAN_VARIANCE_FRACTIONS = {"bump": 0.05, "tag": 0.02, "radial": 0.002}
"""By column kind: the variance of a cluster's mean, as a fraction of one visitor's."""
MIN_WEIGHT_STD, MAX_WEIGHT_STD = 0.02, 40


class ClusterEstimator:
    """Estimates the mixture's clusters, with a hyperprior on their means from the archetypes."""

    def __init__(self, columns: Sequence[Column], archetypes: Prior) -> None:
        groups = [(column.feature, column.kind) for column in columns]
        self.group_averager = np.array([[a == b for b in groups] for a in groups], dtype=float)
        self.group_averager /= self.group_averager.sum(axis=1)
        """Multiplying by this matrix averages over the columns of one feature and kind."""
        self.location_mask = np.array([column.kind in LOCATION_KINDS for column in columns])
        self.scope_specific_mask = np.array([kind in ("axis", "district") for _, kind in groups])
        self.hyperprior_mean = archetypes.mixture_weights @ archetypes.means
        variances = np.diagonal(archetypes.covariances, axis1=1, axis2=2)
        deviations = archetypes.means - self.hyperprior_mean
        self.hyperprior_variances = archetypes.mixture_weights @ (variances + deviations**2)
        self.hyperprior_mean *= [kind not in MEAN_VARIANCE_FRACTIONS for _, kind in groups]
        self.hyperprior_variances *= [MEAN_VARIANCE_FRACTIONS.get(kind, 1) for _, kind in groups]

    def initialise_clusters(
        self,
        prior: Prior,
        statistics: SufficientStatistics,
        item_covariance: Floats,
        rng: np.random.Generator,
    ) -> Prior:
        """Keep the clusters of `prior` that have members, and split the large ones by k-means.

        `item_covariance` is the metric, so that two visitors are close when their utilities are.
        """
        eigenvalues, eigenvectors = np.linalg.eigh(item_covariance)
        projection = (
            ~self.location_mask[:, None] * eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
        )
        # Merge archetypes that coincide because the items lack the feature that separates them.
        _, first, inverse = np.unique(prior.means, axis=0, return_index=True, return_inverse=True)
        merge_matrix = first[inverse][:, None] == np.arange(len(inverse))
        memberships = statistics.memberships @ merge_matrix
        covariance_sums = np.tensordot(merge_matrix.T, statistics.covariance_sums, 1)
        sizes = memberships.sum(axis=0)
        target_size = max(VISITORS_PER_CLUSTER, len(statistics.means) / MAX_CLUSTERS)
        components: list[tuple[float, Floats, Floats]] = []
        for cluster in _get_populated_clusters(sizes):
            size = sizes[cluster]
            split_count = int(size / target_size + 0.5)
            if split_count < 2:
                components.append((size, prior.means[cluster], prior.covariances[cluster]))
                continue
            visitors = resample_indices(memberships[:, cluster], K_MEANS_SAMPLE_SIZE, rng)
            means = statistics.means[visitors, cluster]
            _, labels = fit_k_means(means @ projection, split_count, K_MEANS_ITERATIONS, rng)
            groups = [means[labels == label] for label in np.unique(labels)]
            residuals = np.concatenate([group - group.mean(axis=0) for group in groups])
            covariance = covariance_sums[cluster] / size + residuals.T @ residuals / len(residuals)
            components += [
                (size * len(group) / K_MEANS_SAMPLE_SIZE, group.mean(axis=0), covariance)
                for group in groups
            ]
        components.sort(key=lambda component: -component[0])
        return self._build_mixture(*zip(*components[:MAX_CLUSTERS], strict=True))

    def update_clusters(self, clusters: Prior, statistics: SufficientStatistics) -> Prior:
        """Run one M step, dropping depleted clusters. `clusters` come first in `statistics`."""
        sizes = statistics.memberships.sum(axis=0)[: len(clusters.mixture_weights)]
        indices = _get_populated_clusters(sizes)
        updates = [self._update_cluster(clusters, statistics, index) for index in indices]
        return self._build_mixture(sizes[indices] + 1e-9, *zip(*updates, strict=True))

    def _update_cluster(
        self, clusters: Prior, statistics: SufficientStatistics, cluster: int
    ) -> tuple[Floats, Floats]:
        """Return the new mean and covariance of the cluster with the index `cluster`."""
        mean, covariance = clusters.means[cluster], clusters.covariances[cluster].astype(float)
        factor = np.linalg.cholesky(covariance)
        whitener, identity = np.linalg.inv(factor), np.eye(len(mean))
        # These are in whitened coordinates, where the cluster is standard normal.
        memberships = statistics.memberships[:, cluster]
        size = memberships.sum() + 1e-9
        residuals = (statistics.means[:, cluster] - mean) @ whitener.T
        gradient = memberships @ residuals
        observed_scatter = (residuals.T * memberships) @ residuals - np.outer(
            gradient, gradient
        ) / size
        covariance_sum = whitener @ statistics.covariance_sums[cluster] @ whitener.T
        expected_scatter = _compute_matrix_power(size * identity - covariance_sum, 1)

        scaled_precision = factor.T / self.hyperprior_variances
        hyperprior_gradient = scaled_precision @ (self.hyperprior_mean - mean)
        mean = mean + factor @ np.linalg.solve(
            expected_scatter + scaled_precision @ factor + MEAN_PSEUDO_COUNT * identity,
            gradient + hyperprior_gradient,
        )

        # Shrinkage barely lets a weakly measured variance change, so each group of columns is also
        # rescaled as a whole, by the fraction of the step that shrinkage suppresses.
        observed, expected = (
            np.maximum(np.vecdot(factor @ scatter, whitener.T) @ self.group_averager, 0)
            for scatter in (observed_scatter, expected_scatter)
        )
        smoothing, pseudo_count = 3 * np.diagonal(self.group_averager), COVARIANCE_PSEUDO_COUNT
        ratios = np.clip((observed + smoothing) / (expected + smoothing), 1 / 4, 4)
        scales = ratios ** (0.5 * pseudo_count / (pseudo_count + expected))

        shrinkage_target = (whitener * (np.diagonal(covariance) @ self.group_averager)) @ whitener.T
        gain = factor @ _compute_matrix_power(expected_scatter + pseudo_count * identity, -0.5)
        covariance = gain @ (observed_scatter + pseudo_count * shrinkage_target) @ gain.T
        return mean, covariance * np.outer(scales, scales)

    def _build_mixture(
        self,
        sizes: Sequence[float] | Floats,
        means: Sequence[Floats],
        covariances: Sequence[Floats],
    ) -> Prior:
        """Return a mixture with bounded variances that is valid in every scope.

        Locations differ by scope, so a cluster keeps how much location matters, but not which.
        """
        transferable_mask = np.outer(~self.location_mask, ~self.location_mask)
        bounded_covariances = []
        for covariance in covariances:
            location_variances = self.location_mask * (
                np.diagonal(covariance) @ self.group_averager
            )
            covariance = covariance * transferable_mask + np.diag(location_variances)
            deviations = np.sqrt(np.diagonal(covariance))
            scales = np.minimum(MAX_WEIGHT_STD / deviations, 1)
            deficits = np.maximum(MIN_WEIGHT_STD**2 - deviations**2, 0)
            bounded_covariances.append(covariance * np.outer(scales, scales) + np.diag(deficits))
        return Prior(
            np.array(sizes) / np.sum(sizes),
            np.array(means, dtype=np.float32) * ~self.scope_specific_mask,
            np.array(bounded_covariances, dtype=np.float32),
        )


def _get_populated_clusters(sizes: Floats) -> list[int]:
    """Return the indices of clusters of at least `MIN_CLUSTER_SIZE`, or else of the largest."""
    return np.flatnonzero(sizes >= min(MIN_CLUSTER_SIZE, float(sizes.max()))).tolist()


def _compute_matrix_power(matrix: Floats, exponent: float) -> Floats:
    """Return a power of a symmetric matrix, clipping negative eigenvalues as noise."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    power: Floats = (eigenvectors * np.maximum(eigenvalues, 1e-9) ** exponent) @ eigenvectors.T
    return power
