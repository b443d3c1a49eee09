"""User-based and item-based k-nearest neighbours. Each is the other on the transposed matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from recommender.engine.arrays import Floats, RowIndices, from_base64, get_top_k_indices, to_base64
from recommender.engine.collaborative.matrix import BIAS_PSEUDO_COUNT, Json, RatingMatrix

BLOCK_CELLS = 2_000_000
"""Weights are computed in blocks of rows, so that memory is never quadratic in users."""


@dataclass(frozen=True)
class NeighbourConfig:
    """The hyperparameters of neighbourhood models."""

    neighbour_count: int = 40
    threshold: float = 0.0
    """Only neighbours with a greater weight count."""
    prior_overlap: float = 50.0
    """The number of co-ratings at which a correlation is shrunk by half."""
    damping: float = 0.25
    """The weight of a pseudo-neighbour whose deviation from the baseline is 0."""
    use_raw_means: bool = False
    """Whether to centre by the row mean alone, with no shrinkage and no column bias."""
    max_stored_neighbours: int = 300


DEFAULT_CONFIG = NeighbourConfig()
AS_TAUGHT = NeighbourConfig(threshold=-2, prior_overlap=0, damping=0, use_raw_means=True)


class CentredRatings:
    """Ratings minus their baseline. Similarity is between rows, which are called users here."""

    def __init__(self, ratings: RatingMatrix, config: NeighbourConfig) -> None:
        self.ratings, self.config = ratings, config
        offsets = (
            np.zeros(ratings.shape[1]) if config.use_raw_means else ratings.compute_item_biases()
        )
        self.column_means = ratings.values.mean() + offsets
        self.row_means, self.deviations = self.centre(ratings)

    def centre(self, ratings: RatingMatrix) -> tuple[Floats, Floats]:
        """Return the row means of `ratings`, and each rating's deviation from its baseline."""
        residuals = ratings.values - self.column_means[ratings.items]
        means = ratings.compute_user_means(
            residuals, 0 if self.config.use_raw_means else BIAS_PSEUDO_COUNT
        )
        return means, residuals - means[ratings.users]

    @cached_property
    def by_column(self) -> csr_array:
        return self.ratings.transposed.to_sparse(self.deviations)

    @cached_property
    def _column_powers(self) -> list[csr_array]:
        return _compute_powers(self.by_column)

    def compute_pearson(self, rows: csr_array) -> csr_array:
        """Return the shrunk correlation of `rows` with every row, over co-rated columns."""
        (x_ones, x, xx), (y_ones, y, yy) = _compute_powers(rows), self._column_powers
        weights: csr_array = x_ones @ y_ones
        count, sum_x, sum_y = weights.data, (x @ y_ones).data, (x_ones @ y).data
        covariance = (x @ y).data - sum_x * sum_y / count
        variation_x = (xx @ y_ones).data - sum_x**2 / count
        variation_y = (x_ones @ yy).data - sum_y**2 / count
        # The variance of a constant row is rounding error, so its correlation is set to 0.
        has_variance = np.minimum(variation_x / sum_x**2, variation_y / sum_y**2) * count > 1e-12
        shrinkage = has_variance * count / (count + self.config.prior_overlap)
        weights.data = (
            shrinkage * covariance / np.sqrt(np.where(has_variance, variation_x * variation_y, 1))
        )
        return weights

    def split_blocks(self, rows: RowIndices) -> Iterator[RowIndices]:
        size = max(BLOCK_CELLS // self.ratings.shape[0], 1)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def compute_lifts(self, weights: Floats, rows: RowIndices, columns: RowIndices) -> Floats:
        """Return, for each (row, column) pair, the mean deviation of the nearest raters."""
        by_column, lifts = self.by_column, np.zeros(len(rows))
        starts, counts = by_column.indptr[columns], np.diff(by_column.indptr)[columns]
        # Batch columns with similar rater counts, to minimise padding.
        bands = np.ceil(2 * np.log2(counts + 1))
        for band in np.unique(bands[counts > 0]):
            band_indices = np.flatnonzero(bands == band)
            offsets = np.arange(counts[band_indices].max())
            for batch in np.array_split(
                band_indices, len(band_indices) * len(offsets) // BLOCK_CELLS + 1
            ):
                entry_indices = np.minimum(starts[batch, None] + offsets, by_column.nnz - 1)
                neighbour_weights = weights[rows[batch, None], by_column.indices[entry_indices]]
                neighbour_weights *= offsets < counts[batch, None]
                lifts[batch] = compute_neighbour_mean(
                    neighbour_weights, by_column.data[entry_indices], self.config
                )
        return lifts

    def predict(
        self, rows: RowIndices, columns: RowIndices, weights: csr_array | None = None
    ) -> Floats:
        """Predict each (row, column) pair. Without `weights`, compute those of `rows`."""
        predictions: Floats = self.row_means[rows] + self.column_means[columns]
        sparse_deviations, order = self.ratings.to_sparse(self.deviations), np.argsort(rows)
        ordered = rows[order]
        for block in self.split_blocks(np.unique(rows)):
            pairs = order[slice(*np.searchsorted(ordered, [block[0], block[-1] + 1]))]
            neighbour_weights = (
                self.compute_pearson(sparse_deviations[block])
                if weights is None
                else weights[block]
            ).toarray()
            neighbour_weights[np.arange(len(block)), block] = 0
            block_rows = np.searchsorted(block, rows[pairs])
            predictions[pairs] += self.compute_lifts(
                neighbour_weights.astype(np.float32), block_rows, columns[pairs]
            )
        return np.clip(predictions, *self.ratings.scale)


def _compute_powers(to_sparse: csr_array) -> list[csr_array]:
    """Return the elementwise powers 0, 1 and 2, after a shift that preserves correlations.

    SciPy drops the zeros of a product. Positive entries produce none, so all products of these
    matrices have the same sparsity pattern, and their `data` arrays are aligned.
    """
    values = to_sparse.data - to_sparse.data.min(initial=0) + 1
    layout = to_sparse.indices, to_sparse.indptr
    return [csr_array((values**power, *layout), shape=to_sparse.shape) for power in range(3)]


def compute_neighbour_mean(weights: Floats, deviations: Floats, config: NeighbourConfig) -> Floats:
    """Return each row's weighted mean over its nearest neighbours, ignoring zero weights."""
    ranked = np.where((weights > config.threshold) & (weights != 0), weights, -np.inf)
    is_neighbour = np.isfinite(ranked)
    if weights.shape[1] > config.neighbour_count:
        is_neighbour &= (
            ranked
            >= np.partition(ranked, -config.neighbour_count)[:, -config.neighbour_count, None]
        )
    weights = weights * is_neighbour
    total = np.abs(weights).sum(axis=1) + config.damping
    means: Floats = (weights * deviations).sum(axis=1) / np.maximum(total, 1e-12)
    return means


class UserKnnModel:
    """Finds neighbours at prediction time, because one new rating can change all of them."""

    def __init__(self, ratings: RatingMatrix, config: NeighbourConfig = DEFAULT_CONFIG) -> None:
        self.centred = CentredRatings(ratings, config)

    @classmethod
    def fit(cls, ratings: RatingMatrix, rng: np.random.Generator) -> Self:
        return cls(ratings)

    def predict(self, users: RowIndices, items: RowIndices) -> Floats:
        return self.centred.predict(users, items)

    def fold_in(self, items: RowIndices, values: Floats) -> tuple[Floats, Floats]:
        centred, all_items = self.centred, np.arange(self.centred.ratings.shape[1])
        user_ratings = RatingMatrix(np.zeros_like(items), items, values, (1, len(all_items)))
        (mean,), deviations = centred.centre(user_ratings)
        weights = centred.compute_pearson(user_ratings.to_sparse(deviations)).toarray()
        return mean + centred.column_means, centred.compute_lifts(
            weights, np.zeros_like(all_items), all_items
        )

    def to_json(self) -> Json:
        return self.centred.ratings.to_json()

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(RatingMatrix.from_json(stored))


@dataclass(frozen=True, eq=False)
class ItemKnnModel:
    """Precomputes each item's neighbours, because item correlations are stable."""

    means: Floats
    links: RatingMatrix
    """Triples of an item, a neighbour and their weight."""
    config: NeighbourConfig = DEFAULT_CONFIG
    centred: CentredRatings | None = None
    """The training ratings. They are not stored."""

    @classmethod
    def fit(
        cls,
        ratings: RatingMatrix,
        rng: np.random.Generator,
        config: NeighbourConfig = DEFAULT_CONFIG,
    ) -> Self:
        centred, count = CentredRatings(ratings.transposed, config), ratings.shape[1]
        sparse_deviations, neighbour_lists = centred.ratings.to_sparse(centred.deviations), []
        for block in centred.split_blocks(np.arange(count)):
            weights = centred.compute_pearson(sparse_deviations[block])
            for item, start, end in zip(block, weights.indptr, weights.indptr[1:], strict=False):
                other_items, neighbour_weights = weights.indices[start:end], weights.data[start:end]
                eligible = np.flatnonzero(
                    (neighbour_weights > config.threshold)
                    & (neighbour_weights != 0)
                    & (other_items != item)
                )
                best = eligible[
                    get_top_k_indices(neighbour_weights[eligible], config.max_stored_neighbours)
                ]
                neighbour_lists.append(
                    (np.full(len(best), item), other_items[best], neighbour_weights[best])
                )
        items, neighbours, values = map(np.concatenate, zip(*neighbour_lists, strict=True))
        links = RatingMatrix(items, neighbours, values, (count, count))
        return cls(ratings.values.mean() + centred.row_means, links, config, centred)

    @cached_property
    def weights(self) -> csr_array:
        return self.links.to_sparse(self.links.values)

    def predict(self, users: RowIndices, items: RowIndices) -> Floats:
        assert self.centred
        return self.centred.predict(items, users, self.weights)

    def fold_in(self, items: RowIndices, values: Floats) -> tuple[Floats, Floats]:
        residuals = values - self.means[items]
        user_bias = (
            0
            if self.config.use_raw_means
            else residuals.sum() / (len(residuals) + BIAS_PSEUDO_COUNT)
        )
        neighbour_weights = self.weights[:, items].toarray()
        return self.means + user_bias, compute_neighbour_mean(
            neighbour_weights, residuals - user_bias, self.config
        )

    def to_json(self) -> Json:
        return {"means": to_base64(self.means), "links": self.links.to_json()}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(from_base64(stored["means"]), RatingMatrix.from_json(stored["links"]))
