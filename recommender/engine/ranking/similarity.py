"""Content similarity: item vectors whose dot product counts shared features."""

from typing import Any

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import Encoder, LocationEncoder, NumericEncoder

MAX_NUMERIC_DISTANCE = 0.05
"""As a fraction of a numeric feature's encoded range."""
MAX_LOCATION_DISTANCE = 0.5
"""In standard deviations of the scope's locations."""
MIN_JACCARD_INDEX = 0.7


def to_feature_vectors(basis: Basis, rows: Floats) -> Floats:
    """Convert design matrix rows to vectors with a unit-length block for each feature.

    Equal values add 1 to a dot product, and close values a fraction of 1.
    """
    uncentred, blocks = rows + np.array(basis.column_means, dtype=np.float32), []
    for encoder in basis.encoders:
        columns = [
            column for column in encoder.columns if column.kind in ("bump", "tag", "district")
        ]
        block = uncentred[:, [basis.column_indices[column] for column in columns]]
        if not columns:
            # A number with two values has only a slope.
            block = 0.5 + uncentred[:, [basis.column_indices[encoder.columns[0]]]] * [1, -1]
        blocks.append(normalise_rows(block))
    return np.concatenate([np.empty((len(rows), 0)), *blocks], axis=1, dtype=np.float32)


def get_item_vectors(item_index: ItemIndex) -> Floats:
    """Return the feature vectors of all items, which are cached on the index."""
    return item_index.get_derived(
        to_feature_vectors, lambda: to_feature_vectors(item_index.basis, item_index.design_matrix)
    )


def normalise_rows(rows: Floats) -> Floats:
    """Scale rows to unit length. A row that holds only rounding error stays near 0."""
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 0.05)
    return scaled


def find_nearest_items(
    item_index: ItemIndex, row: int, candidate_rows: RowIndices, count: int
) -> RowIndices:
    """Return the `count` rows of `candidate_rows` that are most similar to `row`."""
    item_vectors = get_item_vectors(item_index)
    return candidate_rows[
        get_top_k_indices((item_vectors @ item_vectors[row])[candidate_rows], count)
    ]


def find_shared_features(item_index: ItemIndex, row: int, other_row: int) -> list[str]:
    """Return the features in which both items have similar known values, in catalogue order."""
    pairs = (
        (encoder, item_index.items.column(encoder.name)) for encoder in item_index.basis.encoders
    )
    return [
        encoder.name
        for encoder, values in pairs
        if _are_similar(encoder, values[row], values[other_row])
    ]


def _are_similar(encoder: Encoder, first: Any, second: Any) -> bool:
    if first is None or second is None:
        return False
    if isinstance(encoder, NumericEncoder):
        low, high = sorted(encoder.scale_values(np.array([first, second], dtype=float)).tolist())
        # Encoded values are clipped, so any two outliers would otherwise count as similar.
        return bool(
            first == second or (high - low <= MAX_NUMERIC_DISTANCE and max(-low, high) < 0.7)
        )
    if isinstance(encoder, LocationEncoder):
        return bool(
            np.linalg.norm(np.subtract(first, second) / encoder.scale) <= MAX_LOCATION_DISTANCE
        )
    return len({*first} & {*second}) > MIN_JACCARD_INDEX * len({*first, *second})
