"""Encoders from raw feature values to basis columns. Missing values become NaN."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.features.types import Number, Place, Tags

RBF_PERCENTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
RBF_WIDTH = 0.15
HINGE_PERCENTILES = np.linspace(0.1, 0.9, 9)
HINGE_WIDTH = 0.25
MAX_TAGS = 48
"""A round costs more with each column. `taste` learns the other labels for each visitor."""
LOCATION_RBF_CENTRES = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3)]) * 0.7
LOCATION_RBF_WIDTH = 0.5
LOCATION_KINDS = "axis", "radial", "district"


class Column(NamedTuple):
    """The identity of a weight. It is the same in every scope, except for location columns."""

    feature: str
    kind: str
    """Stored in populations. "bump" and "district" are radial basis functions (RBFs)."""
    label: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass(frozen=True)
class NumericEncoder:
    """Encodes a number as a slope, a concave square, RBFs of its percentile, and budget hinges."""

    name: str
    prior_direction: float
    is_log_scale: bool
    low: float
    high: float
    """The 0.5th and 99.5th percentiles, so that an outlier does not compress the other values."""
    knots: list[float]
    percentiles: list[float]
    """Distinct values in ascending order, and the percentile of each, from 0 to 1."""
    hinge_knots: list[float]

    @classmethod
    def fit(cls, feature: Number, values: Sequence[Any]) -> Self | None:
        """Return an encoder scaled to `values`, or None if the feature is unused or constant."""
        observed = np.sort(np.array([value for value in values if value is not None]))
        if not feature.learn or not len(observed) or observed[0] == observed[-1]:
            return None
        low, high = np.quantile(observed, [0.005, 0.995])
        if low == high:
            low, high = observed[0], observed[-1]
        knots = np.unique(np.quantile(observed, np.linspace(0, 1, 41), method="nearest"))
        rank_sums = np.searchsorted(observed, knots) + np.searchsorted(observed, knots, "right")
        hinge_knots = np.quantile(observed, HINGE_PERCENTILES)
        return cls(
            feature.name,
            feature.prefer,
            bool(feature.log and low > 0),
            float(low),
            float(high),
            knots.tolist(),
            (rank_sums / (2 * len(observed))).tolist(),
            hinge_knots.tolist() if feature.budget and hinge_knots[0] > 0 else [],
        )

    @cached_property
    def columns(self) -> list[Column]:
        columns = [Column(self.name, "slope")]
        if len(self.knots) > 2:
            columns.append(Column(self.name, "square"))
            columns += _make_numbered_columns(self.name, "bump", len(RBF_PERCENTILES))
        return columns + _make_numbered_columns(self.name, "hinge", len(self.hinge_knots))

    def encode(self, values: Sequence[Any] | Floats) -> Floats:
        """Return the encoding, with a row for each value."""
        return np.concatenate(self.encode_blocks(values)).T.copy()

    def scale_values(self, raw_values: Floats) -> Floats:
        """Return the slope column: `low` maps to -0.5 and `high` to 0.5, clipped to ±0.7."""
        if self.is_log_scale:
            scaled = np.log(np.maximum(raw_values / self.low, 1e-9)) / np.log(self.high / self.low)
        else:
            scaled = (raw_values - self.low) / (self.high - self.low)
        slopes: Floats = np.minimum(np.maximum(scaled - 0.5, -0.7), 0.7)
        return slopes

    def encode_blocks(self, values: Sequence[Any] | Floats) -> list[Floats]:
        """Return the transposed encoding in blocks, because NumPy is slow along short rows."""
        raw_values = np.array(values, dtype=float)[None]
        slope = self.scale_values(raw_values)
        blocks = [slope]
        # Computed in place, because new dates re-encode a whole scope's prices within a request.
        if len(self.knots) > 2:
            rbfs = np.interp(raw_values, self.knots, self.percentiles) - RBF_PERCENTILES[:, None]
            rbfs *= rbfs
            rbfs /= -2 * RBF_WIDTH**2
            blocks += [-(slope**2), np.exp(rbfs, out=rbfs)]
        if self.hinge_knots:
            hinges = raw_values / np.array(self.hinge_knots)[:, None]
            np.subtract(1, hinges, out=hinges)
            hinges /= HINGE_WIDTH
            blocks.append(hinges.clip(-1, 0, out=hinges))
        return blocks

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "prefer": self.prior_direction,
            "log": self.is_log_scale,
            "low": self.low,
            "high": self.high,
            "knots": self.knots,
            "ranks": self.percentiles,
            "ceilings": self.hinge_knots,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        keys = "name", "prefer", "log", "low", "high", "knots", "ranks", "ceilings"
        return cls(*(stored[key] for key in keys))


@dataclass(frozen=True)
class TagsEncoder:
    """Encodes tags as an indicator column for each common label."""

    name: str
    labels: list[str]

    @classmethod
    def fit(cls, feature: Tags, values: Sequence[Any]) -> Self | None:
        """Return an encoder for the labels that at least 1% of the items have, but not all."""
        observed = [labels for labels in values if labels is not None]
        counts = Counter(label for labels in observed for label in labels)
        eligible = [tag for tag in counts if len(observed) / 100 <= counts[tag] < len(observed)]
        top_labels = sorted(eligible, key=lambda label: (-counts[label], label))[:MAX_TAGS]
        return cls(feature.name, sorted(top_labels)) if top_labels else None

    @cached_property
    def columns(self) -> list[Column]:
        return [Column(self.name, "tag", label) for label in self.labels]

    def encode(self, values: Sequence[Any]) -> Floats:
        """Return the encoding, with a row for each value."""
        missing_row = [np.nan] * len(self.labels)
        rows = [
            missing_row if labels is None else [label in labels for label in self.labels]
            for labels in values
        ]
        return np.array(rows, dtype=float).reshape(len(values), len(self.labels))

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "labels": self.labels}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["name"], stored["labels"])


@dataclass(frozen=True)
class LocationEncoder:
    """Encodes a location as a quadratic, whose maximum can be anywhere, and a grid of RBFs."""

    name: str
    centre: list[float]
    scale: list[float]
    """Standard deviations in degrees, estimated from the quartiles to be robust to outliers."""

    @classmethod
    def fit(cls, feature: Place, values: Sequence[Any]) -> Self | None:
        """Return an encoder scaled to `values`, or None if their interquartile range is zero."""
        observed = np.array([location for location in values if location is not None])
        if not len(observed):
            return None
        lower, centre, upper = np.quantile(observed, [0.25, 0.5, 0.75], axis=0)
        scale = (upper - lower) / 1.349
        if not scale.any():
            return None
        return cls(feature.name, centre.tolist(), np.maximum(scale, scale.max() / 4).tolist())

    @cached_property
    def columns(self) -> list[Column]:
        axes = [Column(self.name, "axis", "north"), Column(self.name, "axis", "east")]
        rbfs = _make_numbered_columns(self.name, "district", len(LOCATION_RBF_CENTRES))
        return [*axes, Column(self.name, "radial"), *rbfs]

    def encode(self, values: Sequence[Any]) -> Floats:
        """Return the encoding, with a row for each value."""
        locations = np.array([location or (np.nan, np.nan) for location in values]).reshape(-1, 2)
        axes = np.minimum(np.maximum((locations - self.centre) / self.scale, -3), 3)
        radial = (axes**2).sum(axis=1, keepdims=True) / -2
        centres = LOCATION_RBF_CENTRES
        exponents = radial + axes @ centres.T - (centres**2).sum(axis=1) / 2
        return np.concatenate([axes, radial, np.exp(exponents / LOCATION_RBF_WIDTH**2)], axis=1)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "centre": self.centre, "spread": self.scale}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["name"], stored["centre"], stored["spread"])


Encoder = NumericEncoder | TagsEncoder | LocationEncoder


def _make_numbered_columns(feature_name: str, kind: str, count: int) -> list[Column]:
    return [Column(feature_name, kind, str(number)) for number in range(1, count + 1)]
