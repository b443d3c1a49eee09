"""The prior over a visitor's weights: a mixture of Gaussians, initially of built-in archetypes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.features.encoders import Column, NumericEncoder


@dataclass(frozen=True, eq=False)
class Prior:
    """A Gaussian mixture. The first axis of each array is the component."""

    mixture_weights: Floats
    means: Floats
    covariances: Floats

    @cached_property
    def mean(self) -> Floats:
        """The mean of the whole mixture."""
        return (self.mixture_weights @ self.means).astype(np.float32)

    @cached_property
    def factors(self) -> Floats:
        """Cholesky factors: `z @ factor + mean` is a draw, for a standard normal z."""
        return np.linalg.cholesky(self.covariances.astype(float)).mT.astype(np.float32, order="C")

    @cached_property
    def whiteners(self) -> Floats:
        """Inverse factors: `(weights - mean) @ whitener` is standard normal."""
        return np.linalg.inv(self.factors.astype(float)).astype(np.float32)


@dataclass(frozen=True)
class Archetype:
    """A type of visitor: a (mean, standard deviation) in logits for each value of `Column.kind`."""

    mixture_weight: float
    slope: tuple[float, float] = (6, 5)
    """The mean is multiplied by the feature's `prefer`."""
    square: tuple[float, float] = (1, 2)
    bump: tuple[float, float] = (0, 0.3)
    hinge: tuple[float, float] = (0, 0.3)
    tag: tuple[float, float] = (0.05, 0.15)
    axis: tuple[float, float] = (0, 0.1)
    radial: tuple[float, float] = (0, 0.05)
    district: tuple[float, float] = (0, 0.15)
    active_hinges: tuple[str, ...] = ()
    """The labels of the hinge columns that correspond to this visitor's budget."""

    def get_moments(
        self, column: Column, encoders: Sequence[NumericEncoder]
    ) -> tuple[float, float]:
        """Return the mean and standard deviation of the weight of `column`."""
        if column.kind == "hinge" and column.label in self.active_hinges:
            return 4, 4
        mean, deviation = getattr(self, column.kind)
        if column.kind != "slope":
            return mean, deviation
        encoder = next(encoder for encoder in encoders if encoder.name == column.feature)
        # A visitor with a budget is nearly indifferent to prices within it.
        return (
            1 if self.active_hinges and encoder.hinge_knots else mean
        ) * encoder.prior_direction, deviation


# The names are stored in populations, as the keys of "reserves".
ARCHETYPES = {
    "more is better": Archetype(0.16),
    "ideal point": Archetype(0.29, slope=(6, 7), square=(11, 4), bump=(0, 0.7)),
    "easy-going": Archetype(
        0.02,
        slope=(0.5, 0.5),
        square=(0, 0.5),
        bump=(0, 0.05),
        hinge=(0, 0.05),
        tag=(0, 0.05),
        axis=(0, 0.02),
        district=(0, 0.05),
    ),
    "exacting": Archetype(0.14, slope=(10, 17), square=(28, 7), bump=(0, 2)),
    "low budget": Archetype(0.05, slope=(3, 2), active_hinges=("1", "2", "3")),
    "middle budget": Archetype(0.05, slope=(3, 2), active_hinges=("4", "5", "6")),
    "high budget": Archetype(0.05, slope=(3, 2), active_hinges=("7", "8", "9")),
    "must-have tags": Archetype(0.1, slope=(3, 3), tag=(1, 2.2)),
    "favourite district": Archetype(
        0.14, slope=(3, 3), axis=(0, 7), radial=(5, 2), district=(0, 3.5)
    ),
}
IMPORTANCE_STD = 0.4
"""The relative standard deviation of a feature's importance, which scales slope and square."""


def build_archetype_prior(columns: Sequence[Column], encoders: Sequence[NumericEncoder]) -> Prior:
    """Return the mixture of `ARCHETYPES` over `columns`."""
    archetypes = ARCHETYPES.values()
    moments = np.array(
        [archetype.get_moments(column, encoders) for archetype in archetypes for column in columns],
        dtype=np.float32,
    ).reshape(len(archetypes), len(columns), 2)
    means, deviations = moments[:, :, 0].copy(), moments[:, :, 1]
    features = np.array([column.feature for column in columns])
    loadings = IMPORTANCE_STD * means * [column.kind in ("slope", "square") for column in columns]
    covariances = loadings[:, :, None] * loadings[:, None, :] * (features[:, None] == features)
    covariances = covariances + deviations[:, :, None] ** 2 * np.eye(len(columns))
    mixture_weights = np.array([archetype.mixture_weight for archetype in archetypes])
    return Prior(mixture_weights, means, covariances.astype(np.float32))
