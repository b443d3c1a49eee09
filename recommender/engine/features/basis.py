"""The basis: the columns in which a utility is linear, scaled for one scope and then frozen."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from recommender.engine.arrays import Floats, check_format
from recommender.engine.features.encoders import (
    Column,
    Encoder,
    LocationEncoder,
    NumericEncoder,
    TagsEncoder,
)
from recommender.engine.features.shrinkage import ShrinkageEstimator
from recommender.engine.features.types import Feature, Items, Number, Place, Tags

FORMAT = 1
ENCODER_TYPES: dict[str, type[Encoder]] = {
    "number": NumericEncoder,
    "tags": TagsEncoder,
    "place": LocationEncoder,
}
MIN_REFERENCE_ITEMS = 50
"""A scope with fewer items has unreliable quantiles, and is scaled by a parent scope's items."""


@dataclass(frozen=True, eq=False)
class Basis:
    """An immutable, versioned set of feature encoders."""

    scope: str
    encoders: Sequence[Encoder]
    column_means: list[float]
    """The mean of each column. Centring makes 0 the right imputation for a missing value."""
    shrinkage_estimators: Mapping[str, ShrinkageEstimator] = field(default_factory=dict)
    """By feature name."""

    @classmethod
    def fit(
        cls,
        features: Sequence[Feature],
        items: Items,
        scope: str = "",
        reference_items: Items | None = None,
    ) -> Self:
        """Fit encoders to `reference_items` or `items`, omitting missing and constant features."""
        reference_items = reference_items or items
        encoders: list[Encoder] = []
        column_means: list[float] = []
        estimators = {}
        for feature in features:
            if estimator := ShrinkageEstimator.fit(feature, reference_items):
                estimators[feature.name] = estimator
            # Locations always come from the scope itself: other cities have other districts.
            values = (items if isinstance(feature, Place) else reference_items).column(feature.name)
            if encoder := _fit_encoder(feature, values):
                encoders.append(encoder)
                if estimator:
                    values = estimator.shrink_values(values, reference_items)
                column_means += np.nanmean(encoder.encode(values), axis=0).round(6).tolist()
        return cls(scope, encoders, column_means, estimators)

    @cached_property
    def columns(self) -> list[Column]:
        return [column for encoder in self.encoders for column in encoder.columns]

    @cached_property
    def numeric_encoders(self) -> list[NumericEncoder]:
        return [encoder for encoder in self.encoders if isinstance(encoder, NumericEncoder)]

    @cached_property
    def column_indices(self) -> dict[Column, int]:
        return {column: index for index, column in enumerate(self.columns)}

    @cached_property
    def transferable_columns(self) -> list[Column]:
        """The columns whose weights transfer to another scope."""
        encoders = [
            encoder for encoder in self.encoders if not isinstance(encoder, LocationEncoder)
        ]
        return [column for encoder in encoders for column in encoder.columns]

    def get_ranking_values(self, name: str, items: Items) -> Sequence[Any]:
        """Return a feature's values after any shrinkage. Filters and display use raw values."""
        estimator, values = self.shrinkage_estimators.get(name), items.column(name)
        return estimator.shrink_values(values, items) if estimator else values

    def encode(self, items: Items) -> Floats:
        """Return the centred design matrix, with a row for each item."""
        if items.encoded and items.encoded[0] == self.version:
            return items.encoded[1].copy()
        blocks = [
            encoder.encode(self.get_ranking_values(encoder.name, items))
            for encoder in self.encoders
        ]
        matrix = np.concatenate([np.empty((len(items), 0)), *blocks], axis=1, dtype=np.float32)
        matrix -= self.column_means
        matrix[np.isnan(matrix)] = 0
        return matrix

    def reencode_feature(
        self, design_matrix: Floats, encoder: NumericEncoder, values: Floats, items: Items
    ) -> None:
        """Overwrite one feature's columns of `design_matrix` with the encoding of `values`."""
        start = self.column_indices[encoder.columns[0]]
        columns = slice(start, start + len(encoder.columns))
        is_shrunk = encoder.name in self.shrinkage_estimators
        blocks = encoder.encode_blocks(
            self.get_ranking_values(encoder.name, items) if is_shrunk else values
        )
        encoded = np.empty((len(encoder.columns), len(design_matrix)), dtype=design_matrix.dtype)
        for column, mean, out in zip(
            chain(*blocks), self.column_means[columns], encoded, strict=True
        ):
            np.subtract(column, mean, out=out)
        encoded[:, np.isnan(encoded[0])] = 0
        design_matrix[:, columns] = encoded.T

    def encode_from(self, source_basis: Basis, items: Items) -> Floats:
        """Encode items that were shown under `source_basis`.

        Items from another scope keep that scope's scaling, so "cheap for Paris" stays "cheap".
        """
        if source_basis.scope == self.scope:
            return self.encode(items)
        columns = [
            column for column in source_basis.transferable_columns if column in self.column_indices
        ]
        source_indices = [source_basis.column_indices[column] for column in columns]
        target_indices = [self.column_indices[column] for column in columns]
        matrix = np.zeros((len(items), len(self.columns)), dtype=np.float32)
        matrix[:, target_indices] = source_basis.encode(items)[:, source_indices]
        return matrix

    @cached_property
    def version(self) -> str:
        """A digest of the stored JSON, and so the same in every process."""
        return hashlib.sha256(json.dumps(self.to_json(), sort_keys=True).encode()).hexdigest()[:20]

    def to_json(self) -> dict[str, Any]:
        """Return the stored form. Changing any key, here or in a component, changes `version`."""
        kinds = {encoder_type: kind for kind, encoder_type in ENCODER_TYPES.items()}
        estimators = self.shrinkage_estimators
        return {
            "format": FORMAT,
            "scope": self.scope,
            "terms": [[kinds[type(encoder)], encoder.to_json()] for encoder in self.encoders],
            "average": self.column_means,
            "shrinkers": {name: estimator.to_json() for name, estimator in estimators.items()},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        check_format(stored, FORMAT, "basis")
        encoders = [ENCODER_TYPES[kind].from_json(fields) for kind, fields in stored["terms"]]
        estimators = {
            name: ShrinkageEstimator.from_json(fields)
            for name, fields in stored["shrinkers"].items()
        }
        return cls(stored["scope"], encoders, stored["average"], estimators)


def _fit_encoder(feature: Feature, values: Sequence[Any]) -> Encoder | None:
    match feature:
        case Number():
            return NumericEncoder.fit(feature, values)
        case Tags():
            return TagsEncoder.fit(feature, values)
        case Place():
            return LocationEncoder.fit(feature, values)
