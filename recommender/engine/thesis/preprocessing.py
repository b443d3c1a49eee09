"""Section 3.1.2: every numeric feature is scaled to [0, 1] by its minimum and maximum."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import NumericEncoder
from recommender.engine.features.types import Items


def get_feature_names(basis: Basis) -> list[str]:
    return [encoder.name for encoder in basis.numeric_encoders]


def scale_index(item_index: ItemIndex) -> Floats:
    columns = [
        _scale_values(encoder, item_index.numeric_values[encoder.name])
        for encoder in item_index.basis.numeric_encoders
    ]
    return np.reshape(columns, (len(columns), len(item_index))).T


def scale_items(basis: Basis, items: Items, origin: Basis | None = None) -> Floats:
    """Scale `items`. Items from another scope use `origin`, to keep their relative values."""
    scaling_basis = basis if origin is None or origin.scope == basis.scope else origin
    encoders = {encoder.name: encoder for encoder in scaling_basis.numeric_encoders}
    rows = np.zeros((len(items), len(basis.numeric_encoders)))
    for column, name in enumerate(get_feature_names(basis)):
        if name in encoders:
            rows[:, column] = _scale_values(encoders[name], items.column(name))
    return rows


def _scale_values(encoder: NumericEncoder, values: Sequence[Any] | Floats) -> Floats:
    """Min-max scale `values`, replacing missing values with the median."""
    raw_values = np.array(values, dtype=float)
    raw_values[np.isnan(raw_values)] = np.interp(0.5, encoder.percentiles, encoder.knots)
    scaled: Floats = np.clip(
        (raw_values - encoder.knots[0]) / (encoder.knots[-1] - encoder.knots[0]), 0, 1
    )
    return scaled
