"""Shrinkage of averages, such as ratings, that are weak evidence when based on few reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from recommender.engine.features.types import Feature, Items, Number

PRIOR_REVIEW_COUNT = 10


@dataclass(frozen=True)
class ShrinkageEstimator:
    """Shrinks an average towards the scope's mean, in proportion to its uncertainty."""

    count_feature: str
    mean: float
    """The mean of all reviews."""
    uncertainty_penalty: float
    """The standard deviation between items, with the sign of the feature's `prefer`."""
    median_count: float

    @classmethod
    def fit(cls, feature: Feature, items: Items) -> Self | None:
        """Return an estimator for `feature`, or None if no item has a positive count."""
        if not isinstance(feature, Number) or not feature.counted_by:
            return None
        pairs = np.array([items.column(feature.name), items.column(feature.counted_by)], float)
        values, counts = pairs[:, ~np.isnan(pairs).any(axis=0)]
        if not (counts > 0).any():
            return None
        counts = counts.clip(0)
        mean, penalty = (
            np.average(values, weights=counts),
            np.sign(feature.prefer) * values.std(),
        )
        return cls(feature.counted_by, float(mean), float(penalty), float(np.median(counts)))

    def shrink_values(self, values: Sequence[Any], items: Items) -> list[float]:
        """Return each posterior mean minus one standard deviation. Missing values become NaN.

        The mean alone would still favour a single perfect review wherever most items rate well.
        """
        raw_values, counts = np.array([values, items.column(self.count_feature)], dtype=float)
        counts = np.where(np.isnan(counts), self.median_count, np.maximum(counts, 0))
        prior_weights = PRIOR_REVIEW_COUNT / (counts + PRIOR_REVIEW_COUNT)
        means = raw_values + prior_weights * (self.mean - raw_values)
        # The penalty is relative to the median count, so that values stay on the raw scale.
        median_weight = PRIOR_REVIEW_COUNT / (self.median_count + PRIOR_REVIEW_COUNT)
        penalties = self.uncertainty_penalty * (np.sqrt(prior_weights) - np.sqrt(median_weight))
        return list((means - penalties).tolist())

    def to_json(self) -> dict[str, Any]:
        return {
            "counted_by": self.count_feature,
            "usual": self.mean,
            "caution": self.uncertainty_penalty,
            "usual_count": self.median_count,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["counted_by"], stored["usual"], stored["caution"], stored["usual_count"])
