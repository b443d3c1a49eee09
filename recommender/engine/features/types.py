"""The feature types that a host declares, and the raw feature values of its items."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite, isnan
from typing import Any, Self

import numpy as np

from recommender.engine.arrays import Floats


@dataclass(frozen=True)
class Number:
    """A numeric feature, such as a price."""

    name: str
    prefer: float = 0.0
    """The prior direction, from -1 (most visitors prefer low values) to 1 (high values)."""
    log: bool = False
    """Whether to use a logarithmic scale, which suits skewed, positive values."""
    budget: bool = False
    """Whether visitors may have an upper limit for the value."""
    learn: bool = True
    """False for a feature that is used only in filters."""
    words: tuple[str, str] | None = None
    """The labels of low and high values, such as ("cheap", "upmarket")."""
    counted_by: str | None = None
    """For an average, such as a rating: the `Number` with its sample size, used for shrinkage."""

    def clean(self, value: Any) -> float | None:
        """Return `value` as a float, or None if it is missing or not finite."""
        return None if value is None or not isfinite(value) else float(value)


@dataclass(frozen=True)
class Tags:
    """A categorical feature: a list of labels, such as amenities, or a single label."""

    name: str

    def clean(self, value: Any) -> list[str] | None:
        """Return the sorted distinct labels of `value`, or None if it is missing."""
        if value is None or value == "":
            return None
        labels = value if isinstance(value, list | tuple | set | frozenset) else [value]
        return sorted({sys.intern(str(label)) for label in labels})


@dataclass(frozen=True)
class Place:
    """A location feature: a (latitude, longitude) pair."""

    name: str

    def clean(self, value: Any) -> list[float] | None:
        """Return `value` as floats, or None if a coordinate is missing or not finite."""
        if value is None or not all(degrees is not None and isfinite(degrees) for degrees in value):
            return None
        return [float(degrees) for degrees in value]


Feature = Number | Tags | Place


class ArrayColumn(Sequence[float | None]):
    """A view of an array as raw values, with None for NaN.

    Conversion is lazy, because a page reads about 30 of several thousand values.
    """

    def __init__(self, array: Floats) -> None:
        self._array = array

    @cached_property
    def values(self) -> list[float | None]:
        values: list[float | None] = self._array.tolist()
        for row in np.flatnonzero(np.isnan(self._array)):
            values[row] = None
        return values

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return self.values[row]
        return None if isnan(value := self._array.item(row)) else value

    def __iter__(self) -> Iterator[float | None]:
        return iter(self.values)

    def __len__(self) -> int:
        return len(self._array)


@dataclass(frozen=True)
class Items:
    """Item keys and a column of JSON-compatible raw values for each feature. None is missing."""

    keys: Sequence[str]
    values: Mapping[str, Sequence[Any]]
    encoded: tuple[str, Floats] | None = field(default=None, compare=False, repr=False)
    """A basis version and these items' design matrix in it, if already computed. Not stored."""

    @classmethod
    def from_rows(cls, features: Sequence[Feature], rows: Iterable[Mapping[str, Any]]) -> Self:
        """Build items from mappings that hold "key" and any of the feature names."""
        keys: list[str] = []
        values: dict[str, list[Any]] = {feature.name: [] for feature in features}
        for row in rows:
            keys.append(str(row["key"]))
            for feature in features:
                values[feature.name].append(feature.clean(row.get(feature.name)))
        return cls(keys, values)

    def __len__(self) -> int:
        return len(self.keys)

    def column(self, name: str) -> Sequence[Any]:
        """Return a feature's values. All are None in a slate that predates the feature."""
        values = self.values.get(name) or [None] * len(self)
        return values.values if isinstance(values, ArrayColumn) else values

    def take(self, rows: Sequence[int]) -> Self:
        """Return the items at the indices `rows`."""
        values = {name: [column[row] for row in rows] for name, column in self.values.items()}
        return type(self)([self.keys[row] for row in rows], values)
