"""Insertion of the generated catalogue."""

from django.db import transaction

from hotels.demo.cities import CITIES
from hotels.demo.rows import generate_hotel_rows
from hotels.models import Destination, Hotel, slugify_destination
from hotels.signals import hotels_changed


@transaction.atomic
def create_demo_hotels() -> int:
    """Insert the generated hotels if the catalogue is empty, and return how many were added."""
    if Hotel.objects.exists():
        return 0
    hotels = []
    for seed, city in enumerate(CITIES):
        latitude, longitude = city.centre
        destination, _ = Destination.objects.update_or_create(
            slug=slugify_destination(city.name),
            defaults={
                "name": city.name,
                "currency": "EUR",
                "latitude": latitude,
                "longitude": longitude,
            },
        )
        for row in generate_hotel_rows(seed, city.hotel_count, city):
            del row["city"], row["currency"]
            row["external_id"] = row.pop("id")
            hotels.append(
                Hotel(**row, destination=destination, distance_derived=True, generated=True)
            )
    Hotel.objects.bulk_create(hotels, batch_size=1000)
    hotels_changed.send(sender=Hotel)
    return len(hotels)
