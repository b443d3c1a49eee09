"""Matrix factorisation by alternating least squares, on ratings centred by item."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, from_base64, to_base64
from recommender.engine.collaborative.matrix import BIAS_PSEUDO_COUNT, Json, RatingMatrix

ALS_ITERATIONS = 3
VALIDATION_FRACTION = 0.1
MIN_RELATIVE_IMPROVEMENT = 0.002
"""The relative reduction in validation error that a higher rank must achieve."""


def solve_least_squares(
    ratings: RatingMatrix, targets: Floats, fixed_factors: Floats, ridge: Floats
) -> Floats:
    """Return each user's ridge regression weights for `targets`, given the items' factors."""
    size = fixed_factors.shape[1]
    upper = np.triu_indices(size)
    triangle_index = np.zeros((size, size), dtype=np.intp)
    triangle_index[upper] = triangle_index[upper[::-1]] = np.arange(len(upper[0]))
    products = np.multiply(fixed_factors[:, upper[0]], fixed_factors[:, upper[1]], order="C")
    indicator = ratings.to_sparse(np.ones(len(ratings), dtype=fixed_factors.dtype))
    sums = ratings.to_sparse(targets.astype(fixed_factors.dtype)) @ fixed_factors
    batch_size = 4_000_000 // size**2  # Bounds the memory of the normal equations.
    for start in range(0, len(sums), batch_size):
        batch = slice(start, start + batch_size)
        grams = ((indicator if batch_size >= len(sums) else indicator[batch]) @ products)[
            :, triangle_index
        ]
        sums[batch] = np.linalg.solve(grams + np.diag(ridge), sums[batch, :, None])[..., 0]
    return np.asarray(sums)


@dataclass(frozen=True, eq=False)
class AlsModel:
    """A biased latent factor model."""

    ranks: ClassVar[tuple[int, ...]] = 2, 4, 8, 16, 32
    ridge: ClassVar[float] = 10
    """The L2 penalty on factors, for standardised ratings."""

    mean: float
    std: float
    scale: tuple[float, float]
    items: Floats
    """One row for each item: its bias, then its factors."""
    users: Floats | None = None
    """The same for each user. It is not stored."""

    @classmethod
    def fit(cls, ratings: RatingMatrix, rng: np.random.Generator) -> Self:
        """Fit a model, doubling the rank while the validation error improves."""
        mean, std = float(ratings.values.mean()), float(ratings.values.std()) or 1
        biases = (ratings.compute_item_biases() / std).astype(np.float32)
        model = cls(mean, std, ratings.scale, biases[:, None])
        validation_mask = rng.random(len(ratings)) < VALIDATION_FRACTION
        training, validation, best_error = (
            ratings.take(~validation_mask),
            ratings.take(validation_mask),
            np.inf,
        )
        for rank in cls.ranks:
            candidate = model._increase_rank(rank, rng)._run_als(training)
            error = np.linalg.norm(
                candidate.predict(validation.users, validation.items) - validation.values
            )
            if error >= best_error * (1 - MIN_RELATIVE_IMPROVEMENT):
                break
            model, best_error = candidate, float(error)
        return model._run_als(ratings)

    def _increase_rank(self, rank: int, rng: np.random.Generator) -> Self:
        new_factors = rng.normal(0, 0.3, (len(self.items), rank + 1 - self.items.shape[1]))
        return replace(self, items=np.hstack([self.items, new_factors], dtype=np.float32))

    def _run_als(self, ratings: RatingMatrix) -> Self:
        standardised = ((ratings.values - self.mean) / self.std).astype(np.float32)
        items = self.items
        for _ in range(ALS_ITERATIONS):
            users = self._solve_factors(ratings, standardised, items)
            items = self._solve_factors(ratings.transposed, standardised, users)
        return replace(self, items=items, users=users)

    def _solve_factors(
        self, ratings: RatingMatrix, standardised: Floats, other_factors: Floats
    ) -> Floats:
        """Solve for one side's biases (column 0) and factors, with `other_factors` fixed."""
        fixed_factors = other_factors.copy()
        fixed_factors[:, 0] = 1
        ridge = np.array(
            [BIAS_PSEUDO_COUNT] + [self.ridge] * (fixed_factors.shape[1] - 1), dtype=np.float32
        )
        return solve_least_squares(
            ratings, standardised - other_factors[:, 0][ratings.items], fixed_factors, ridge
        )

    def predict(self, users: RowIndices, items: RowIndices) -> Floats:
        assert self.users is not None
        user_factors, item_factors = self.users[users], self.items[items]
        standardised = (
            user_factors[:, 0]
            + item_factors[:, 0]
            + np.einsum("ij,ij->i", user_factors[:, 1:], item_factors[:, 1:])
        )
        predictions: Floats = np.clip(
            self.mean + self.std * standardised.astype(float), *self.scale
        )
        return predictions

    def fold_in(self, items: RowIndices, values: Floats) -> tuple[Floats, Floats]:
        user_ratings = RatingMatrix(
            np.zeros_like(items), np.arange(len(items)), values, (1, len(items))
        )
        (user,) = self._solve_factors(
            user_ratings, (values - self.mean) / self.std, self.items[items]
        )
        baseline = self.mean + self.std * (user[0] + self.items[:, 0])
        return baseline, self.std * (self.items[:, 1:] @ user[1:])

    def compute_distances(self, item: int) -> Floats:
        """Return the Euclidean distance from the factors of `item` to those of every item."""
        distances: Floats = np.linalg.norm(self.items[:, 1:] - self.items[item, 1:], axis=1)
        return distances

    def to_json(self) -> Json:
        return {"numbers": [self.mean, self.std, *self.scale], "items": to_base64(self.items)}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        mean, std, low, high = stored["numbers"]
        return cls(mean, std, (low, high), from_base64(stored["items"]))
