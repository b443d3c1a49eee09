"""The geometry of the profile's price chart and area map, which the template draws as SVG."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hotels.presentation.formatting import format_money
from hotels.presentation.profile import format_range
from recommender.host import FavouredArea, FavouredRange, PreferenceProfile

MAP_SIZE = np.array([400, 260])
MAX_MAP_DOTS = 600
MAP_MARGIN = 1.1


def build_price_chart(
    favoured: FavouredRange, opened_prices: Sequence[float], currency: str
) -> dict[str, Any]:
    """Return positions on a logarithmic axis, as SVG percentages, and the axis's labels."""
    prices = [*favoured.scope, *favoured.possible, *opened_prices]
    limits = np.log1p([min(prices), max(prices)])

    def get_percent(price: float) -> float:
        return float(np.interp(np.log1p(price), limits, [2, 98]))

    def build_band(low: float, high: float) -> dict[str, str]:
        return {
            "x": f"{get_percent(low):.1f}%",
            "width": f"{max(get_percent(high) - get_percent(low), 0.5):.1f}%",
            "text": format_range(*(format_money(round(price), currency) for price in (low, high))),
        }

    return {
        "likely": build_band(*favoured.likely),
        "possible": build_band(*favoured.possible),
        "opened": [f"{get_percent(price):.1f}%" for price in opened_prices],
        "ticks": [
            format_money(round(price), currency)
            for price in np.expm1(np.linspace(limits[0], limits[1], 3))
        ],
    }


def build_area_chart(favoured: FavouredArea, profile: PreferenceProfile) -> dict[str, Any]:
    """Return the area, the scope's hotels and the opened ones, in an equirectangular projection."""
    locations = list(filter(None, profile.item_index.items.column(favoured.feature)))
    hotels = np.array(locations[:: len(locations) // MAX_MAP_DOTS + 1])
    opened = profile.get_opened_values(favoured.feature)
    points = np.array([*np.quantile(hotels, [0.02, 0.98], axis=0), *favoured.possible, *opened])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    aspect = np.array([np.cos(np.radians(centre[0])), -1])
    scale = 1 / (MAP_MARGIN * np.abs(np.ptp(points, axis=0)[::-1] * aspect / MAP_SIZE).max())

    def project(coordinates: Any) -> list[str]:
        offsets = (np.reshape(coordinates, (-1, 2)) - centre)[:, ::-1]
        return [f"{x:.0f},{y:.0f}" for x, y in offsets * aspect * scale + MAP_SIZE / 2]

    return {
        "likely": " ".join(project(favoured.likely)),
        "possible": " ".join(project(favoured.possible)),
        # A path of zero-length segments with round caps is far shorter than a circle for each.
        "hotels": "".join(f"M{point}h0" for point in project(hotels)),
        "opened": "".join(f"M{point}h0" for point in project(opened)),
        "coordinates": {"likely": favoured.likely, "possible": favoured.possible, "opened": opened},
    }
