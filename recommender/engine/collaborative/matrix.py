"""A sparse rating matrix, and the protocols of rating predictors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from recommender.engine.arrays import Floats, RowIndices, from_base64, to_base64

Json = dict[str, Any]
BIAS_PSEUDO_COUNT = 5.0
"""The number of average ratings by which a user's or an item's bias is shrunk."""


@dataclass(frozen=True, eq=False)
class RatingMatrix:
    """Ratings in coordinate format, at most one for each user and item. 0 is a valid rating."""

    users: RowIndices
    items: RowIndices
    values: Floats
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, selection: Any) -> Self:
        return type(self)(
            self.users[selection], self.items[selection], self.values[selection], self.shape
        )

    @cached_property
    def transposed(self) -> Self:
        return type(self)(self.items, self.users, self.values, self.shape[::-1])

    def to_sparse(self, values: Floats) -> csr_array:
        """Return a user-by-item matrix with `values` in place of the ratings. Zeros are stored."""
        order, columns, starts = self._layout
        return csr_array((values[order], columns, starts), shape=self.shape)

    @cached_property
    def _layout(self) -> tuple[Any, Any, Any]:
        positions = csr_array((np.arange(len(self)), (self.users, self.items)), shape=self.shape)
        return positions.data, positions.indices.astype(np.int32), positions.indptr.astype(np.int32)

    @cached_property
    def scale(self) -> tuple[float, float]:
        return float(self.values.min()), float(self.values.max())

    def compute_user_means(self, values: Floats, pseudo_count: float) -> Floats:
        """Return each user's mean of `values`, shrunk towards 0 by `pseudo_count`."""
        counts = np.bincount(self.users, minlength=self.shape[0])
        sums = np.bincount(self.users, values, self.shape[0])
        means: Floats = sums / np.maximum(counts + pseudo_count, 1)
        return means

    def compute_item_biases(self) -> Floats:
        """Return each item's offset from the global mean, adjusted for user biases."""
        centred, by_item = self.values - self.values.mean(), self.transposed
        item_biases = by_item.compute_user_means(centred, BIAS_PSEUDO_COUNT)
        user_biases = self.compute_user_means(centred - item_biases[self.items], BIAS_PSEUDO_COUNT)
        return by_item.compute_user_means(centred - user_biases[self.users], BIAS_PSEUDO_COUNT)

    def to_json(self) -> Json:
        indices = np.array([self.users, self.items], dtype=np.int32)
        values = self.values.astype(np.float32)
        return {
            "indices": to_base64(indices),
            "values": to_base64(values),
            "shape": list(self.shape),
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        users, items = from_base64(stored["indices"]).astype(np.intp)
        return cls(
            users, items, from_base64(stored["values"]).astype(float), tuple(stored["shape"])
        )


class FoldInModel(Protocol):
    """A serialisable model that can score a user on whom it was not fitted."""

    @classmethod
    def fit(cls, ratings: RatingMatrix, rng: np.random.Generator) -> Self: ...

    def fold_in(self, items: RowIndices, values: Floats) -> tuple[Floats, Floats]:
        """Return every item's baseline and lift for a new user with these ratings."""

    def to_json(self) -> Json:
        """Serialise the parameters that `fold_in` needs."""

    @classmethod
    def from_json(cls, stored: Json) -> Self: ...


class Predictor(FoldInModel, Protocol):
    """A model whose baseline and lift sum to a rating."""

    def predict(self, users: RowIndices, items: RowIndices) -> Floats:
        """Predict ratings of training users, clipped to the rating scale. Valid after `fit`."""
