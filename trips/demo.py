"""Generated activities and transport for the demo's cities."""

from datetime import date, timedelta
from itertools import permutations

import numpy as np
from django.db import transaction

from hotels.demo.cities import CITIES, City
from hotels.geo import compute_distance_km
from hotels.models import Destination
from trips.catalogues import ACTIVITIES, TRANSPORTS
from trips.models import Activity, Transport

DAY_COUNT = 365
ACTIVITY_TYPES = [
    ("Walking tour", 18, ["history", "outdoors"]),
    ("Food tasting", 55, ["food"]),
    ("Cycle ride", 32, ["outdoors", "sport"]),
    ("Gallery visit", 16, ["art", "indoors"]),
    ("Cookery class", 85, ["food", "indoors"]),
]
MODES = {"train": (150, 0.16), "coach": (65, 0.06)}
"""The speed in km/h and the typical price for each km."""


@transaction.atomic
def create_demo_tickets(first_day: date) -> None:
    """Add generated activities, and departures from `first_day` on. Existing rows are kept."""
    destinations = Destination.objects.filter(hotels__generated=True).distinct()
    by_name = {destination.name: destination for destination in destinations}
    cities = [(city, by_name[city.name]) for city in CITIES if city.name in by_name]
    rng = np.random.default_rng(0)
    activities = [
        Activity(
            external_id=f"generated-{destination.slug}-{district_index}-{type_index}",
            name=f"{title}, {district}",
            destination=destination,
            price=round(price * rng.lognormal(0, 0.25)),
            rating=round(rng.uniform(7, 9.8), 1),
            labels=labels,
            generated=True,
        )
        for city, destination in cities
        for district_index, district in enumerate(city.districts)
        for type_index, (title, price, labels) in enumerate(ACTIVITY_TYPES)
    ]
    departures = [
        _generate_departure(origin, destination, first_day + timedelta(days), mode, rng)
        for origin, destination in permutations(cities, 2)
        for days in range(DAY_COUNT)
        for mode in MODES
    ]
    Activity.objects.bulk_create(activities, ignore_conflicts=True)
    Transport.objects.bulk_create(departures, ignore_conflicts=True)
    ACTIVITIES.changed()
    TRANSPORTS.changed()


def _generate_departure(
    start: tuple[City, Destination],
    end: tuple[City, Destination],
    day: date,
    mode: str,
    rng: np.random.Generator,
) -> Transport:
    (start_city, origin), (end_city, destination), (speed, price_per_km) = start, end, MODES[mode]
    distance_km = float(compute_distance_km(start_city.centre, end_city.centre))
    return Transport(
        external_id=f"generated-{origin.slug}-{destination.slug}-{day}-{mode}",
        name=f"{mode.capitalize()} from {origin.name} to {destination.name}",
        origin=origin,
        destination=destination,
        date=day,
        mode=mode,
        price=round(5 + distance_km * price_per_km * rng.lognormal(0, 0.25)),
        duration_minutes=round(20 + 60 * distance_km / speed),
        generated=True,
    )
