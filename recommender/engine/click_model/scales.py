"""Catalogue-wide quantiles of numeric features, which put all scopes on one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.features.shrinkage import ShrinkageEstimator
from recommender.engine.features.types import Feature, Items, Number

MAX_KNOTS = 101


@dataclass(frozen=True, eq=False)
class QuantileScale:
    """A piecewise linear map from a feature's values to their mid-rank quantiles."""

    knots: Floats
    quantiles: Floats
    shrinkage: ShrinkageEstimator | None = None

    @classmethod
    def fit(cls, feature: Number, items: Items) -> Self:
        """Return the scale of `feature` in `items`. It is constant if no value is known."""
        shrinkage = ShrinkageEstimator.fit(feature, items)
        values = _get_values(feature.name, items, shrinkage)
        knots = observed = np.sort(values[~np.isnan(values)])
        if not len(observed):
            return cls(np.zeros(1), np.full(1, 0.5))
        if len(observed) > MAX_KNOTS:
            knots = np.unique(observed[np.linspace(0, len(observed) - 1, MAX_KNOTS).astype(int)])
        rank_sums = observed.searchsorted(knots) + observed.searchsorted(knots, "right")
        return cls(knots, rank_sums / (2 * len(observed)), shrinkage)

    def get_quantiles(self, name: str, items: Items) -> Floats:
        """Return the quantile of each item's feature `name`, or NaN if it is missing."""
        values = _get_values(name, items, self.shrinkage)
        # np.interp does not propagate NaN when there is one knot.
        quantiles: Floats = np.interp(values, self.knots, self.quantiles) + 0 * values
        return quantiles

    def to_json(self) -> dict[str, Any]:
        return {
            "knots": self.knots.tolist(),
            "quantiles": self.quantiles.tolist(),
            "shrinkage": self.shrinkage and self.shrinkage.to_json(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        shrinkage = stored["shrinkage"] and ShrinkageEstimator.from_json(stored["shrinkage"])
        return cls(np.array(stored["knots"]), np.array(stored["quantiles"]), shrinkage)


def get_learned_numbers(features: Sequence[Feature]) -> list[Number]:
    return [feature for feature in features if isinstance(feature, Number) and feature.learn]


def _get_values(name: str, items: Items, shrinkage: ShrinkageEstimator | None) -> Floats:
    values = items.column(name)
    return np.array(shrinkage.shrink_values(values, items) if shrinkage else values, dtype=float)
