"""The parameters learned from all visitors: preference clusters and click biases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from recommender.engine.arrays import check_format, from_base64, to_base64
from recommender.engine.click_model.model import ClickModel
from recommender.engine.features.encoders import Column, NumericEncoder
from recommender.engine.strategies.base import PopulationParameters
from recommender.engine.taste.biases import ClickBiases
from recommender.engine.taste.prior import ARCHETYPES, Prior, build_archetype_prior

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Population:
    """The `taste` strategy's population model. The default has only the archetypes."""

    columns: Sequence[Column] = ()
    """Named, so that the clusters transfer to another scope and to a new basis."""
    clusters: Prior | None = None
    click_biases: ClickBiases = field(default_factory=ClickBiases)
    archetype_weights: Mapping[str, float] = field(default_factory=dict)
    """The mixture weight that each archetype keeps, for visitors whom no cluster covers."""
    checkpoint_ids: Sequence[str] = ()
    """A slate id prefix for each of the last training visitors. Later visitors can be held out."""

    def build_prior(self, columns: Sequence[Column], encoders: Sequence[NumericEncoder]) -> Prior:
        """Return a mixture over `columns`: the clusters, followed by the archetypes."""
        archetypes = build_archetype_prior(columns, encoders)
        if self.clusters is None:
            return archetypes
        column_indices = {column: index for index, column in enumerate(self.columns)}
        targets = np.flatnonzero([column in column_indices for column in columns])
        sources = np.array([column_indices[columns[index]] for index in targets.tolist()], np.intp)
        # In a column that was absent from the training data, a cluster follows the first archetype.
        cluster_count = len(self.clusters.mixture_weights)
        means = archetypes.means[:1].repeat(cluster_count, axis=0)
        covariances = archetypes.covariances[:1].repeat(cluster_count, axis=0)
        covariances[:, targets] = covariances[:, :, targets] = 0
        means[:, targets] = self.clusters.means[:, sources]
        fitted_covariances = self.clusters.covariances[:, sources[:, None], sources]
        covariances[:, targets[:, None], targets] = fitted_covariances
        archetype_weights = np.array(
            [
                self.archetype_weights.get(name, archetype.mixture_weight)
                for name, archetype in ARCHETYPES.items()
            ]
        )
        return Prior(
            np.concatenate(
                [(1 - archetype_weights.sum()) * self.clusters.mixture_weights, archetype_weights]
            ),
            np.concatenate([means, archetypes.means]),
            np.concatenate([covariances, archetypes.covariances]),
        )

    def to_json(self) -> PopulationParameters:
        assert self.clusters
        click_model = self.click_biases.click_model
        return {
            "format": FORMAT,
            "columns": [list(column) for column in self.columns],
            "shares": self.clusters.mixture_weights.tolist(),
            "means": to_base64(self.clusters.means),
            "covariances": to_base64(self.clusters.covariances),
            "reserves": dict(self.archetype_weights),
            "newest": list(self.checkpoint_ids),
            "positions": self.click_biases.position_biases.round(4).tolist(),
            "appeal": dict(self.click_biases.item_biases),
        } | ({"click_model": click_model.to_json()} if click_model.weights else {})

    @classmethod
    def from_json(cls, stored: PopulationParameters) -> Self:
        check_format(stored, FORMAT, "taste population")
        click_model = (
            ClickModel.from_json(stored["click_model"]) if "click_model" in stored else ClickModel()
        )
        if "click_model" in stored and "means" not in stored:
            return cls(click_biases=ClickBiases(click_model=click_model))
        means, covariances = from_base64(stored["means"]), from_base64(stored["covariances"])
        return cls(
            [Column(*column) for column in stored["columns"]],
            Prior(np.array(stored["shares"]), means, covariances),
            ClickBiases(np.array(stored["positions"]), stored["appeal"], click_model),
            stored["reserves"],
            stored["newest"],
        )
