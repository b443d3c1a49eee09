"""Traits: the binary properties of items, such as a low price, that a statement can name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from recommender.engine.arrays import Floats, Mask, thin_rows
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import NumericEncoder, TagsEncoder
from recommender.engine.features.types import Items

LOCALITY = "locality"
TAIL_FRACTIONS = 0.4, 0.34, 0.27, 0.2, 0.13, 0.06
"""The fractions of a scope that are tested as low or high. The first one defines the trait."""
NEAR_RATIOS = 1.25, 1.12
"""The ratios to a target value that are tested as near. The first one defines the trait."""
NEAR_PERCENTILES = np.linspace(0.2, 0.9, 15)
NARROW_LOG_PRIOR, NEAR_LOG_PRIOR = -0.2, -1.0
"""Narrower widths and near amounts are numerous, and would use up the error rate of the others."""
MAX_LOCALITIES = 96
MAX_SAMPLED_ITEMS = 500

type ItemRows = tuple[Basis, Items, Sequence[int]]
"""Some rows of a slate, with the basis under which it was shown."""


class Trait(NamedTuple):
    """A property that an item has or lacks."""

    kind: str
    """One of "low", "high", "near" (an amount of a budget feature), "tag" and "area"."""
    feature: str
    label: str = ""

    @classmethod
    def from_code(cls, code: str) -> Self:
        return cls(*code.split(":", 2))

    @property
    def code(self) -> str:
        return ":".join(self)

    @property
    def subject(self) -> tuple[str, ...]:
        """The trait's identity. It excludes a "near" amount, which changes with each click."""
        return self[:2] if self.kind == "near" else self[:]

    def is_implied_by(self, search: Search) -> bool:
        """Return whether a filter of `search` requests this trait."""
        has_minimum, has_maximum = self.feature in search.at_least, self.feature in search.at_most
        return {
            "low": has_maximum and not has_minimum,
            "high": has_minimum and not has_maximum,
            "near": has_minimum and has_maximum,
            "tag": self.label in search.tags.get(self.feature, ()),
            "area": self.label == search.locality,
        }[self.kind]

    def get_mask(self, item_index: ItemIndex) -> Mask:
        """Return the items that have the trait. None has it if the scope lacks the feature."""
        if self.kind == "area":
            return item_index.make_mask(item_index.rows_by_locality.get(self.label, []))
        if self.kind == "tag":
            rows_by_tag = item_index.rows_by_tag.get(self.feature, {})
            return item_index.make_mask(rows_by_tag.get(self.label, []))
        if (encoder := find_numeric_encoder(item_index.basis, self.feature)) is None:
            return item_index.make_mask([])
        # Comparing raw values is much faster than converting a whole scope to percentiles.
        bounds = self.get_intervals(encoder)[0]
        low, high = np.interp(bounds, encoder.percentiles, encoder.knots, -np.inf, np.inf)
        values = item_index.numeric_values[self.feature]
        mask: Mask = (low < values) & (values < high)
        return mask

    def get_intervals(self, encoder: NumericEncoder) -> list[Sequence[float]]:
        """Return the open percentile interval of each tested width, widest first."""
        if self.kind == "low":
            return [(-1, fraction) for fraction in TAIL_FRACTIONS]
        if self.kind == "high":
            return [(1 - fraction, 2) for fraction in TAIL_FRACTIONS]
        bounds = float(self.label) * np.array([(1 / ratio, ratio) for ratio in NEAR_RATIOS])
        return list(np.interp(bounds, encoder.knots, encoder.percentiles, -1, 2))


def find_numeric_encoder(basis: Basis, name: str) -> NumericEncoder | None:
    return next((encoder for encoder in basis.numeric_encoders if encoder.name == name), None)


def compute_contrast(item_index: ItemIndex, mask: Mask) -> Floats | None:
    """Return the mean encoding within `mask` minus that outside it, or None if either is empty."""
    groups = [thin_rows(np.flatnonzero(side), MAX_SAMPLED_ITEMS // 2) for side in (mask, ~mask)]
    if not all(map(len, groups)):
        return None
    inside, outside = (item_index.design_matrix[rows].mean(axis=0) for rows in groups)
    contrast: Floats = inside - outside
    return contrast


class TraitEncoder:
    """Encodes items as a Boolean matrix, with a column for each trait and tested width."""

    def __init__(self, item_index: ItemIndex) -> None:
        self._basis = item_index.basis
        self._row_by_key, self._localities = item_index.row_by_key, item_index.localities
        numeric_columns: list[tuple[Any, ...]] = [
            (trait, index, *interval)
            for index, encoder in enumerate(self._basis.numeric_encoders)
            for trait in _iter_numeric_traits(encoder)
            for interval in trait.get_intervals(encoder)
        ]
        self._feature_indices = np.array([column[1] for column in numeric_columns], dtype=np.intp)
        self._lows, self._highs = np.reshape([column[2:] for column in numeric_columns], (-1, 2)).T
        self.traits: list[Trait] = [column[0] for column in numeric_columns]
        """The trait of each column."""
        self._near_columns = np.flatnonzero([trait.kind == "near" for trait in self.traits])
        self._label_columns: dict[str, dict[str, int]] = {}
        for encoder in self._basis.encoders:
            if isinstance(encoder, TagsEncoder):
                self._label_columns[encoder.name] = self._add_columns(
                    "tag", encoder.name, encoder.labels
                )
        common_localities = Counter(filter(None, self._localities)).most_common(MAX_LOCALITIES)
        self._locality_columns = self._add_columns(
            "area", LOCALITY, [locality for locality, _ in common_localities]
        )
        self.log_priors = np.array(
            [
                NARROW_LOG_PRIOR * step + NEAR_LOG_PRIOR * (trait.kind == "near")
                for trait, columns in groupby(self.traits)
                for step, _ in enumerate(columns)
            ],
            dtype=np.float32,
        )
        """Each column's log prior weight, relative to that of a tag."""
        self._sampled_rows = thin_rows(np.arange(len(item_index)), MAX_SAMPLED_ITEMS)
        self._sample = self.encode([(self._basis, item_index.items, self._sampled_rows.tolist())])

    def _add_columns(self, kind: str, feature: str, labels: Sequence[str]) -> dict[str, int]:
        columns = {label: column for column, label in enumerate(labels, len(self.traits))}
        self.traits += [Trait(kind, feature, label) for label in labels]
        return columns

    def encode(self, groups: Sequence[ItemRows]) -> Mask:
        """Return the matrix of the concatenated `groups`, from the values that were shown."""
        keys = [items.keys[row] for _, items, rows in groups for row in rows]
        matrix = np.zeros((len(keys), len(self.traits)), dtype=bool)
        percentiles = np.full((len(keys), len(self._basis.numeric_encoders)), np.nan)
        row_bases = [basis for basis, _, rows in groups for _ in rows]
        basis_masks = {
            basis: np.array([other is basis for other in row_bases]) for basis in set(row_bases)
        }
        for index, encoder in enumerate(self._basis.numeric_encoders):
            values = np.array(_gather_values(groups, encoder.name), dtype=float)
            for basis, mask in basis_masks.items():
                if source := find_numeric_encoder(basis, encoder.name):
                    percentiles[mask, index] = _compute_percentiles(source, values[mask])
        self._fill_numeric_columns(matrix, percentiles)
        for basis, mask in basis_masks.items():
            if basis.scope != self._basis.scope:
                # An amount from another scope may be in another currency.
                matrix[np.ix_(mask, self._near_columns)] = False
        cells = [
            row * len(self.traits) + columns[label]
            for name, columns in self._label_columns.items()
            for row, labels in enumerate(_gather_values(groups, name))
            for label in labels or ()
            if label in columns
        ]
        for row, key in enumerate(keys if self._locality_columns else ()):
            if key in self._row_by_key:
                column = self._locality_columns.get(self._localities[self._row_by_key[key]])
                cells += [] if column is None else [row * len(self.traits) + column]
        matrix.ravel()[cells] = True
        return matrix

    def encode_sample(self, item_index: ItemIndex) -> Mask:
        """Return the matrix of `thin_rows` of the scope, with the overrides of `item_index`."""
        if item_index is item_index.base_index:
            return self._sample
        percentiles = np.empty((len(self._sample), len(self._basis.numeric_encoders)))
        for index, encoder in enumerate(self._basis.numeric_encoders):
            values = item_index.numeric_values[encoder.name][self._sampled_rows]
            percentiles[:, index] = _compute_percentiles(encoder, values)
        matrix = self._sample.copy()
        self._fill_numeric_columns(matrix, percentiles)
        return matrix

    def _fill_numeric_columns(self, matrix: Mask, percentiles: Floats) -> None:
        values = percentiles[:, self._feature_indices]
        matrix[:, : len(self._lows)] = (self._lows < values) & (values < self._highs)


def _iter_numeric_traits(encoder: NumericEncoder) -> Iterator[Trait]:
    yield Trait("low", encoder.name)
    yield Trait("high", encoder.name)
    if encoder.hinge_knots:
        amounts = np.interp(NEAR_PERCENTILES, encoder.percentiles, encoder.knots)
        for amount in dict.fromkeys(float(f"{amount:.2g}") for amount in amounts):
            yield Trait("near", encoder.name, f"{amount:.12g}")


def _compute_percentiles(encoder: NumericEncoder, values: Floats) -> Floats:
    percentiles: Floats = np.interp(values, encoder.knots, encoder.percentiles)
    return percentiles


def _gather_values(groups: Sequence[ItemRows], name: str) -> list[Any]:
    """Return the raw values of the feature `name`, concatenated over `groups`."""
    return [
        column[row] for _, items, rows in groups for column in [items.column(name)] for row in rows
    ]
