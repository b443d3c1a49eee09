"""Distances between coordinates."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recommender.host import EARTH_RADIUS_KM

KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def compute_distance_km(origin: ArrayLike, target: ArrayLike) -> NDArray[np.float64]:
    """Return great-circle distances between (latitude, longitude) pairs; NaN if one is unknown."""
    start, end = (np.radians(np.asarray(point, dtype=float)) for point in (origin, target))
    terms = np.sin((start - end) / 2) ** 2
    haversine = terms[..., 0] + np.cos(start[..., 0]) * np.cos(end[..., 0]) * terms[..., 1]
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.clip(haversine, 0, 1))))


def compute_centre_distances(
    points: NDArray[np.float64],
    max_km: float,
    centre: ArrayLike | None = None,
    listed_mask: NDArray[np.bool] | bool = True,
) -> NDArray[np.float64]:
    """Return each point's distance from `centre`, or NaN if it is unknown or over `max_km`.

    The default centre is the median of the points in `listed_mask` that have coordinates.
    """
    if centre is None:
        listed_points = points[~np.isnan(points).any(axis=1) & listed_mask]
        centre = np.median(listed_points, axis=0) if len(listed_points) else (np.nan, np.nan)
    distances = compute_distance_km(points, centre).round(3)
    return np.where(distances > max_km, np.nan, distances)
