"""Generation of hotel rows."""

from typing import Any

import numpy as np

from hotels.demo.cities import PARIS, City
from hotels.demo.names import generate_names
from hotels.geo import KM_PER_DEGREE, compute_distance_km

STAR_PROBABILITIES = [0.06, 0.18, 0.40, 0.29, 0.07]
CAPACITY_PROBABILITIES = [0.55, 0.10, 0.25, 0.04, 0.06]
# The log-odds that a three-star hotel has each amenity, and what one more star adds.
AMENITY_LOG_ODDS = {
    "wifi": (2.4, 0.5),
    "lift": (0.6, 0.8),
    "breakfast": (0.5, 0.6),
    "air conditioning": (0.2, 1.0),
    "bar": (-0.4, 0.9),
    "pets allowed": (-0.5, 0.1),
    "parking": (-0.8, 0.4),
    "kitchen": (-0.7, -0.4),
    "restaurant": (-1.0, 1.0),
    "gym": (-1.4, 1.1),
    "spa": (-2.4, 1.3),
    "pool": (-2.7, 1.1),
}


def generate_hotel_rows(seed: int, size: int, city: City = PARIS) -> list[dict[str, Any]]:
    """Return `size` generated hotels, keyed by the importer's column names. Uses no database."""
    rng = np.random.default_rng(seed)
    district_indices = rng.integers(len(city.districts), size=size)
    district_parameters = np.array(list(city.districts.values()))[district_indices]
    east, north = (district_parameters[:, :2] + rng.normal(0, city.spread_km, (size, 2))).T
    offset_degrees = (
        np.column_stack([north, east / np.cos(np.radians(city.centre[0]))]) / KM_PER_DEGREE
    )
    coordinates = (offset_degrees + city.centre).round(5)

    stars = rng.choice(np.arange(1, 6), size, p=STAR_PROBABILITIES)
    capacities = rng.choice(np.arange(2, 7), size, p=CAPACITY_PROBABILITIES)
    centred_stars = stars - 3
    # The exponential term gives prices their long tail of suites.
    price_premium = rng.exponential(0.2, size) * np.where(stars == 5, 2, 1) - 0.2
    log_price = (
        0.26 * centred_stars + 0.08 * (capacities - 3) + price_premium + rng.normal(0, 0.17, size)
    )
    price = city.median_price * district_parameters[:, 2] * np.exp(log_price)
    rating = np.clip(10 - rng.gamma(1.2, 0.7, size) * np.exp(-0.2 * centred_stars), 2, 10)
    intercepts, slopes = np.array(list(AMENITY_LOG_ODDS.values())).T
    amenity_mask = (
        rng.logistic(size=(size, len(intercepts))) < intercepts + slopes * centred_stars[:, None]
    )

    districts = list(city.districts)
    columns = {
        "id": [f"sample-{city.name.lower()}-{index + 1}" for index in range(size)],
        "name": generate_names(rng, size),
        "city": [city.name] * size,
        "district": [districts[index] for index in district_indices],
        "price": price.round().astype(int).tolist(),
        "currency": ["EUR"] * size,
        "stars": stars.tolist(),
        "rating": rating.round(1).tolist(),
        "review_count": np.ceil(rng.lognormal(5 + 0.2 * centred_stars, 1.1)).astype(int).tolist(),
        "distance_km": compute_distance_km(coordinates, city.centre).round(3).tolist(),
        "latitude": coordinates[:, 0].tolist(),
        "longitude": coordinates[:, 1].tolist(),
        "max_guests": capacities.tolist(),
        "amenities": [
            [name for name, is_offered in zip(AMENITY_LOG_ODDS, row, strict=True) if is_offered]
            for row in amenity_mask.tolist()
        ],
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
