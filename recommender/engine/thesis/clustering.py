"""Section 3.5: k-means over other visitors' samples, for cold-start visitors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from recommender.engine.arrays import Floats, RowIndices, check_format, fit_k_means
from recommender.engine.strategies.base import PopulationParameters

FORMAT = 1
MAX_SAMPLES_PER_CLUSTER = 200
"""Members are sampled uniformly, so a uniform subsample of each cluster is sufficient."""
K_MEANS_ITERATIONS = 100


@dataclass(frozen=True)
class Clusters:
    """Clusters of weight samples, with one column for each feature."""

    features: Sequence[str]
    centroids: Floats
    """In descending order of cluster size."""
    members: Sequence[Floats]

    @classmethod
    def fit(
        cls, features: Sequence[str], samples: Floats, count: int, rng: np.random.Generator
    ) -> Self:
        centroids, labels = fit_k_means(samples, count, K_MEANS_ITERATIONS, rng)
        sizes = np.bincount(labels)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        members = [
            rng.permutation(samples[labels == label])[:MAX_SAMPLES_PER_CLUSTER] for label in order
        ]
        return cls(features, centroids[order], members)

    def project(self, features: Sequence[str]) -> Self | None:
        """Return the clusters in the columns `features`, or None if no feature is shared."""
        if not set(features) & set(self.features):
            return None
        members = [align_columns(samples, self.features, features) for samples in self.members]
        return type(self)(features, align_columns(self.centroids, self.features, features), members)

    def compute_fractions(self, samples: Floats) -> list[float]:
        """Return the fraction of `samples` that is nearest to each centroid."""
        labels, _ = scipy.cluster.vq.vq(samples, self.centroids)
        return [float(np.mean(labels == label)) for label in range(len(self.centroids))]

    def sample_majority_cluster(
        self, samples: Floats, count: int, rng: np.random.Generator
    ) -> Floats:
        """Draw `count` members of the cluster that contains most of `samples`."""
        labels, _ = scipy.cluster.vq.vq(samples, self.centroids)
        members = self.members[int(np.bincount(labels).argmax())]
        return rng.choice(members, count, replace=count > len(members))

    def select_top_items(self, features: Floats, count: int) -> RowIndices:
        """Return `count` rows, taking each centroid's best remaining item in turn."""
        utilities = self.centroids @ features.T
        rows = np.empty(min(count, len(features)), dtype=np.intp)
        for position in range(len(rows)):
            rows[position] = utilities[position % len(utilities)].argmax()
            utilities[:, rows[position]] = -np.inf
        return rows

    def to_json(self) -> PopulationParameters:
        return {
            "format": FORMAT,
            "features": list(self.features),
            "centroids": self.centroids.round(4).tolist(),
            "members": [samples.round(4).tolist() for samples in self.members],
        }

    @classmethod
    def from_json(cls, stored: PopulationParameters) -> Self:
        check_format(stored, FORMAT, "thesis population")
        members = [np.array(samples) for samples in stored["members"]]
        return cls(stored["features"], np.array(stored["centroids"]), members)


def align_columns(
    weights: Floats, source_names: Sequence[str], target_names: Sequence[str]
) -> Floats:
    """Reorder columns to `target_names`. A missing column is 0, the prior mean."""
    selector = np.array(
        [[name == target_name for target_name in target_names] for name in source_names],
        dtype=float,
    )
    aligned: Floats = weights @ selector.reshape(len(source_names), len(target_names))
    return aligned
