"""Geographic filters on the coordinates of a `Place` feature."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recommender.engine.arrays import Mask

EARTH_RADIUS_KM = 6371.0
MAX_MERCATOR_LATITUDE = 85.0511
type Doubles = NDArray[np.float64]


class Locations:
    """The coordinates of an index's items. A missing location is NaN, and fails every filter."""

    def __init__(self, points: Sequence[Sequence[float] | None]) -> None:
        pairs = np.array([point or (np.nan, np.nan) for point in points], dtype=float)
        self.latitudes, self.longitudes = pairs.reshape(-1, 2).T.copy()
        self.known_mask: Mask = ~np.isnan(self.latitudes)
        self._unit_vectors = _compute_unit_vectors(self.latitudes, self.longitudes)

    @cached_property
    def mercator_coordinates(self) -> tuple[Doubles, Doubles]:
        """The Web Mercator x and y of the items, from 0 to 1."""
        phi = np.radians(self.latitudes.clip(-MAX_MERCATOR_LATITUDE, MAX_MERCATOR_LATITUDE))
        return 0.5 + self.longitudes / 360, 0.5 - np.arcsinh(np.tan(phi)) / (2 * np.pi)

    def compute_cosines(self, latitude: float, longitude: float) -> Doubles:
        """Return the cosine of each item's angular distance from a point."""
        return _compute_unit_vectors(latitude, longitude) @ self._unit_vectors

    def match_circle(self, latitude: float, longitude: float, radius_km: float) -> Mask:
        """Return the mask of the items within the great-circle distance `radius_km` of a point."""
        min_cosine: float = np.cos(min(radius_km / EARTH_RADIUS_KM, np.pi))
        return self.compute_cosines(latitude, longitude) >= min_cosine

    def match_box(self, west: float, south: float, east: float, north: float) -> Mask:
        """Return the mask of the items in a box. It crosses the antimeridian if `west > east`."""
        combine = np.logical_and if west <= east else np.logical_or
        mask: Mask = combine(self.longitudes >= west, self.longitudes <= east)
        mask &= (self.latitudes >= south) & (self.latitudes <= north)
        return mask


def _compute_unit_vectors(latitudes: Doubles | float, longitudes: Doubles | float) -> Doubles:
    phi, theta = np.radians(latitudes), np.radians(longitudes)
    return np.array([np.cos(phi) * np.cos(theta), np.cos(phi) * np.sin(theta), np.sin(phi)])
