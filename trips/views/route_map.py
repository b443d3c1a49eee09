"""The coordinates of a trip's outline map, which loads nothing from a third party."""

from typing import NamedTuple

import numpy as np

from trips.repricing import PricedTrip

SIZE, MARGIN = np.array([240, 170]), np.array([45, 32])


class RoutePoint(NamedTuple):
    """A hotel's position in the SVG's view box, and in degrees."""

    number: int
    label: str
    x: int
    y: int
    coordinates: str


def project_route(trip: PricedTrip) -> list[RoutePoint]:
    """Return the equirectangular projection of the hotels that have coordinates."""
    hotels = {
        part.leg: (item["latitude"], item["longitude"])
        for part, _status, item, _total in trip.parts
        if part.kind == "hotel" and item and item["latitude"] is not None
    }
    if not hotels:
        return []
    latitudes, longitudes = np.array(list(hotels.values())).T
    eastings = np.unwrap(longitudes, period=360) * np.cos(np.radians(latitudes.mean()))
    points = np.column_stack([eastings, -latitudes])
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    scale = np.min((SIZE - 2 * MARGIN) / np.maximum(np.ptp(points, axis=0), 1e-6))
    return [
        RoutePoint(leg + 1, trip.itinerary.stops[leg].name, round(x), round(y), f"{north},{east}")
        for (leg, (north, east)), (x, y) in zip(
            hotels.items(), (points * scale + SIZE / 2).tolist(), strict=True
        )
    ]
