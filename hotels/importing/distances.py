"""Stored distances from the centre, for hotels that were given none."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

import numpy as np
from django.db import connection
from django.db.models import Q

from hotels.changes import get_active_changes
from hotels.geo import compute_centre_distances
from hotels.models import MAX_DISTANCE_KM, Destination, Hotel

NEEDS_DERIVED_DISTANCE = Q(distance_derived=True) | Q(distance_km=None, latitude__isnull=False)
FIELDS = (
    "destination",
    "pk",
    "latitude",
    "longitude",
    "distance_km",
    "distance_derived",
    "retired",
)


def split_batches[Key: (int, str)](keys: Iterable[Key], size: int = 500) -> list[list[Key]]:
    sorted_keys = sorted(keys)
    return [sorted_keys[start : start + size] for start in range(0, len(sorted_keys), size)]


def refresh_distances(destinations: Iterable[int]) -> int:
    """Recompute the derived distances in `destinations`, and return how many changed.

    Call it after a destination's centre or hotels change.
    """
    changed_count = 0
    for keys in split_batches(destinations):
        city_ids = Hotel.objects.filter(NEEDS_DERIVED_DISTANCE, destination__in=keys).values(
            "destination"
        )
        cities = Destination.objects.filter(pk__in=city_ids).in_bulk()
        hotels = Hotel.objects.filter(destination__in=cities).order_by("destination")
        tables = [
            (cities[key], np.fromiter(rows, dtype=(float, len(FIELDS))))
            for key, rows in groupby(hotels.values_list(*FIELDS).iterator(), itemgetter(0))
        ]
        changed_count += sum(refresh_city_distances(city, table) for city, table in tables)
    return changed_count


def refresh_city_distances(city: Destination, table: np.ndarray) -> int:
    points, (stored_km, derived, retired) = table[:, 2:4], table[:, 4:].T
    centre = (
        None if city.latitude is None else np.array([city.latitude, city.longitude], dtype=float)
    )
    derived_km = compute_centre_distances(points, MAX_DISTANCE_KM, centre, listed_mask=retired == 0)
    stale_mask = ((derived == 1) | np.isnan(stored_km)) & ~np.isclose(
        derived_km, stored_km, 0, 1e-9, equal_nan=True
    )
    if (changes := get_active_changes()) and city.pk not in changes.destination_ids:
        changes.watch_hotel_ids(map(int, table[stale_mask, 1]))
    with connection.cursor() as cursor:
        # bulk_update() builds a CASE for every row, which is far slower.
        cursor.executemany(
            f"UPDATE {Hotel._meta.db_table} SET distance_km = %s, distance_derived = TRUE "
            "WHERE id = %s",
            (  # type: ignore[arg-type]
                (None if np.isnan(distance_km) else float(distance_km), int(pk))
                for distance_km, pk in zip(
                    derived_km[stale_mask], table[stale_mask, 1], strict=True
                )
            ),
        )
    return int(stale_mask.sum())
