"""The values and locations of the items that a posterior ranks highest, with their uncertainty."""

from dataclasses import dataclass

import numpy as np

from recommender.engine.arrays import Floats, thin_rows
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.encoders import LocationEncoder

MAX_SAMPLED_ITEMS = 1000
TOP_ITEMS_PER_DRAW = 5
COVERAGES = 0.5, 0.9
OUTLINE_POINTS = 36
MIN_AXIS_FRACTION = 0.1
"""The lowest standard deviation of an area, as a fraction of the scope's."""


@dataclass(frozen=True)
class FavouredRange:
    """The central intervals of a numeric feature among the top items of all draws."""

    feature: str
    likely: list[float]
    """It covers 50% of them."""
    possible: list[float]
    """It covers 90% of them."""
    scope: list[float]
    """The 0.5th and 99.5th percentiles of the whole scope."""


@dataclass(frozen=True)
class FavouredArea:
    """Ellipses around the top items of all draws, as lists of [latitude, longitude]."""

    feature: str
    likely: list[list[float]]
    possible: list[list[float]]


def compute_favoured_ranges(
    item_index: ItemIndex, draws: Floats
) -> tuple[list[FavouredRange], list[FavouredArea]]:
    """Return a range for each numeric feature of the basis, and an area for each location."""
    rows = thin_rows(np.arange(len(item_index)), MAX_SAMPLED_ITEMS)
    count = min(TOP_ITEMS_PER_DRAW, len(rows))
    utilities = draws @ item_index.design_matrix[rows].T
    top_rows = rows[np.argpartition(utilities, -count)[:, -count:].ravel()]
    ranges, areas = [], []
    for encoder in item_index.basis.numeric_encoders:
        values = item_index.numeric_values[encoder.name][top_rows]
        if len(values := values[~np.isnan(values)]):
            likely, possible = (
                np.quantile(values, [(1 - coverage) / 2, (1 + coverage) / 2]).round(2).tolist()
                for coverage in COVERAGES
            )
            scope = [round(encoder.low, 2), round(encoder.high, 2)]
            ranges.append(FavouredRange(encoder.name, likely, possible, scope))
    for location_encoder in item_index.basis.encoders:
        if isinstance(location_encoder, LocationEncoder):
            locations = item_index.items.column(location_encoder.name)
            if len(points := [locations[row] for row in top_rows.tolist() if locations[row]]) > 2:
                areas.append(_fit_area(location_encoder, np.array(points)))
    return ranges, areas


def _fit_area(encoder: LocationEncoder, points: Floats) -> FavouredArea:
    """Return the ellipses of equal Mahalanobis distance that have the `COVERAGES` of `points`."""
    centre = points.mean(axis=0)
    min_variances = (MIN_AXIS_FRACTION * np.array(encoder.scale)) ** 2
    factor = np.linalg.cholesky(np.cov(points.T) + np.diag(min_variances))
    distances = np.linalg.norm(np.linalg.solve(factor, (points - centre).T), axis=0)
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    outline = (factor @ [np.cos(angles), np.sin(angles)]).T
    likely, possible = (
        (centre + max(radius, 0.5) * outline).round(5).tolist()
        for radius in np.quantile(distances, COVERAGES)
    )
    return FavouredArea(encoder.name, likely, possible)
