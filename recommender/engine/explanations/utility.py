"""Partial utilities of a linear model, by feature and in raw units, with credible intervals."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from recommender.engine.arrays import Floats, thin_rows
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import LocationEncoder, NumericEncoder, TagsEncoder
from recommender.engine.features.types import Items
from recommender.engine.strategies.base import LinearUtilityModel, PosteriorSample, Strategy

QUANTILES = 0.05, 0.5, 0.95
CURVE_POINTS = 60
MAX_DISCRETE_VALUES = 12
"""A feature with at most this many values, such as stars, is plotted only at those values."""
MAX_SAMPLED_ITEMS = 1000
MAX_DRAWS = 1024


class CredibleInterval(NamedTuple):
    """The 90% credible interval and the median of each of several quantities."""

    low: Floats
    median: Floats
    high: Floats

    @classmethod
    def from_draws(cls, draws: Floats) -> Self:
        return cls(*np.quantile(draws, QUANTILES, axis=0))


@dataclass(frozen=True)
class LinearUtility:
    """The linear utility of `taste` or `thesis` in one basis. Other strategies have no weights."""

    strategy: LinearUtilityModel
    basis: Basis

    @classmethod
    def from_strategy(cls, strategy: Strategy, basis: Basis) -> Self | None:
        """Return the utility of `strategy`, or None if it has no weights in `basis`."""
        if isinstance(strategy, LinearUtilityModel) and strategy.get_weight_names(basis):
            return cls(strategy, basis)
        return None

    @property
    def weight_features(self) -> list[str]:
        """The feature that each weight belongs to."""
        return self.strategy.get_weight_features(self.basis)

    def encode(self, items: Items) -> Floats:
        return self.strategy.encode_items(self.basis, items)

    def compute_partial_utility(self, feature: str, items: Items, draws: Floats) -> Floats:
        """Return what `feature` adds to each item's utility, with one row for each draw."""
        feature_mask = np.array(self.weight_features) == feature
        utilities: Floats = draws[:, feature_mask] @ self.encode(items)[:, feature_mask].T
        return utilities

    def compute_contributions(self, items: Items, draws: Floats) -> dict[str, Floats]:
        """Return each feature's contribution to each item's utility, under the posterior mean."""
        mean = draws.mean(axis=0, keepdims=True)
        return {
            name: self.compute_partial_utility(name, items, mean)[0]
            for name in dict.fromkeys(self.weight_features)
        }

    def get_item_biases(self, items: Items) -> Floats:
        return self.strategy.get_item_biases(items)

    def compute_numeric_effect(self, encoder: NumericEncoder, draws: Floats) -> CredibleInterval:
        """Return the partial utility of a numeric feature at the values of `get_value_grid`."""
        values = get_value_grid(encoder).tolist()
        return CredibleInterval.from_draws(
            self.compute_partial_utility(
                encoder.name, Items([""] * len(values), {encoder.name: values}), draws
            )
        )

    def compute_tag_effects(self, encoder: TagsEncoder, draws: Floats) -> CredibleInterval:
        """Return the partial utility of each tag."""
        return CredibleInterval.from_draws(
            draws[:, [self.basis.column_indices[column] for column in encoder.columns]]
        )

    def compute_location_effects(
        self, encoder: LocationEncoder, item_index: ItemIndex, draws: Floats
    ) -> tuple[Floats, Floats]:
        """Return the coordinates of sampled items, and their mean partial utilities."""
        items = sample_items(item_index)
        items = items.take(
            [row for row, location in enumerate(items.column(encoder.name)) if location]
        )
        mean_utilities = self.compute_partial_utility(
            encoder.name, items, draws.mean(axis=0, keepdims=True)
        )[0]
        return np.reshape(items.column(encoder.name), (-1, 2)), mean_utilities


def get_value_grid(encoder: NumericEncoder) -> Floats:
    """Return the raw values at which to evaluate a numeric feature."""
    if len(encoder.knots) <= MAX_DISCRETE_VALUES:
        return np.array(encoder.knots)
    return (np.geomspace if encoder.is_log_scale else np.linspace)(
        encoder.low, encoder.high, CURVE_POINTS
    )


def sample_items(item_index: ItemIndex) -> Items:
    """Return evenly spaced items, so that the cost of inspecting a large scope is bounded."""
    return item_index.items.take(
        range(0, len(item_index), -(-len(item_index) // MAX_SAMPLED_ITEMS) or 1)
    )


def get_posterior_draws(posterior: PosteriorSample) -> Floats:
    """Return draws from the trace, if any: it has more of the visitor's own than `draws`."""
    if posterior.trace is None:
        return posterior.draws
    draws = posterior.trace.reshape(-1, posterior.trace.shape[2])
    return thin_rows(draws, MAX_DRAWS)
