"""A slot's options, with utilities and ratings on a scale that all slots share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recommender.engine.arrays import Floats, Mask, RowIndices
from recommender.engine.packages.knapsack import Costs

MAX_COST = 10**14
"""In minor units. Floats represent every integer up to it, and no total overflows."""
EMPTY = -1
"""The `item_ids`, `source_indices` and `rows` of the option that leaves a slot empty."""
EMPTY_UTILITY = -1.0
"""An optional slot stays empty rather than take an item this far below its scope's mean."""
MAX_RATING_DEVIATION = 3.0


class Options(NamedTuple):
    """The ways to fill one slot, as parallel arrays."""

    costs: Costs
    utilities: Floats
    ratings: Floats
    """NaN if unknown."""
    item_ids: NDArray[np.int64]
    """Equal for the same item from two sources."""
    source_indices: RowIndices
    """The index of the search that each came from."""
    rows: RowIndices
    """Rows of that search's item index."""

    def take(self, indices: RowIndices) -> Options:
        return Options._make(column[indices] for column in self)

    @classmethod
    def concatenate(cls, parts: Sequence[Options]) -> Options:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


EMPTY_OPTION = Options._make(
    np.array([value]) for value in (0, EMPTY_UTILITY, np.nan, EMPTY, EMPTY, EMPTY)
)


def build_options(
    amounts: Floats,
    scores: Floats,
    ratings: Floats | None,
    item_ids: NDArray[np.int64],
    eligible_mask: Mask,
    source_index: int = 0,
) -> Options:
    """Return the options of one scope. `amounts` are costs in minor units, before rounding.

    Scores and ratings become z-scores over the whole scope, so that filters do not alter them. An
    item whose amount is unknown, negative or above `MAX_COST` is omitted.
    """
    rows = np.flatnonzero(eligible_mask & (amounts >= 0) & (amounts <= MAX_COST))
    # Costs are rounded up, except for floating-point error, as in 19.99 * 300.
    costs = np.ceil(amounts[rows] * (1 - 8 * np.finfo(float).eps)).astype(np.int64)
    rating_scores = np.full(len(rows), np.nan) if ratings is None else _standardise(ratings)[rows]
    return Options(
        costs,
        _standardise(scores)[rows],
        rating_scores.clip(-MAX_RATING_DEVIATION, MAX_RATING_DEVIATION),
        item_ids[rows],
        np.full(len(rows), source_index),
        rows,
    )


def _standardise(values: Floats) -> Floats:
    values = np.asarray(values, dtype=float)
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return values * 0
    z_scores: Floats = (values - known.mean()) / known.std()
    return z_scores
