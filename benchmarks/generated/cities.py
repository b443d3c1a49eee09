"""Paris and many smaller cities, with hotels from the demo's generator."""

import json
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from benchmarks.generated.writing import insert_rows
from hotels.catalogue import HOTELS
from hotels.demo import generate_hotel_rows
from hotels.models import Destination, Hotel

PARIS_SIZE = 5000
CITY_SIZE_RANGE = 20, 3000


def write_cities(hotel_count: int, rng: np.random.Generator) -> dict[str, int]:
    """Write the cities, and return their sizes by slug. Paris has the lowest hotel ids."""
    sizes = {"paris": min(PARIS_SIZE, hotel_count)}
    while remaining_count := hotel_count - sum(sizes.values()):
        size = round(np.exp(rng.uniform(*np.log(CITY_SIZE_RANGE))))
        sizes[f"town-{len(sizes)}"] = (
            remaining_count if remaining_count < size + CITY_SIZE_RANGE[0] else size
        )
    rows, ids = _generate_rows(rng), count(1)
    cities = [Destination(name=slug.title(), slug=slug, currency="EUR") for slug in sizes]
    for index, city in enumerate(Destination.objects.bulk_create(cities)):
        city_rows = islice(rows, sizes[city.slug])
        insert_rows(
            Hotel,
            [
                _build_hotel_row(row, next(ids), city, longitude_offset=index % 170)
                for row in city_rows
            ],
        )
    HOTELS.changed()
    return sizes


def _generate_rows(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    while True:
        yield from generate_hotel_rows(int(rng.integers(2**32)), 2 * PARIS_SIZE)


def _build_hotel_row(
    row: dict[str, Any], pk: int, city: Destination, longitude_offset: int
) -> dict[str, Any]:
    del row["city"], row["currency"]
    return row | {
        "id": pk,
        "external_id": f"generated-{pk}",
        "destination_id": city.pk,
        "longitude": round(row["longitude"] + longitude_offset, 5),
        "amenities": json.dumps(row["amenities"]),
    }
