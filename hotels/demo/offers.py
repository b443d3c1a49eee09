"""Generated room types, room rates, exchange rates, details and attributes."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
from django.db import connection, transaction

from hotels.demo.rates import CLOSED_FRACTION, HOTEL_STRIDE, NIGHT_COUNT, WEEKEND_WEEKDAYS
from hotels.models import Attribute, ExchangeRate, Hotel, RoomType
from hotels.pricing.room_rates import (
    IS_CLOSED,
    MIN_STAY,
    PRICE_CENTS,
    ROOMS_LEFT,
    Integers,
    write_room_rates,
)
from hotels.signals import hotels_changed

# The code, name, capacity, breakfast, free cancellation and multiple of the hotel's price.
ROOM_TEMPLATES = (
    ("double", "Double room", 2, False, False, "1"),
    ("flexible", "Double room, flexible", 2, True, True, "1.25"),
    ("family", "Family room", 4, True, False, "1.7"),
)
PROPERTY_TYPES = "hotel", "hotel", "hotel", "guest house", "apartment"
CHAINS = "Independent", "Independent", "Sample Stays", "Example Inns"
EXCHANGE_RATES = {"USD": 1.1, "GBP": 0.85, "CHF": 0.95, "JPY": 160, "CAD": 1.5}


@transaction.atomic
def create_demo_offers(first_night: date) -> None:
    """Add details to all generated hotels, and room types to a quarter that has no hotel rates."""
    hotels = Hotel.objects.filter(generated=True).order_by("pk")
    _add_details(list(hotels.values_list("pk", "district")))
    room_types = create_room_types(list(hotels.values_list("pk", "price"))[1::HOTEL_STRIDE])
    write_generated_rates(room_types, first_night, NIGHT_COUNT)
    hotel_ids = RoomType.objects.values("hotel")
    hotels.filter(pk__in=hotel_ids).update(max_guests=max(room[2] for room in ROOM_TEMPLATES))
    hotels.filter(pk__in=hotel_ids, stars__gte=4).update(has_calendar=True)
    hotels_changed.send(sender=Hotel)


def _add_details(hotels: list[tuple[int, str]]) -> None:
    Attribute.objects.bulk_create(
        [
            Attribute(key="chain", kind="label", title="Chain", generated=True),
            Attribute(
                key="metro_minutes",
                kind="number",
                title="Minutes to the metro",
                prefer=-1,
                generated=True,
            ),
        ],
        ignore_conflicts=True,
    )
    draws = np.random.default_rng(1).integers(60, size=(len(hotels), 3)).tolist()
    rows = [
        (
            f"{number + 1} Sample Street, {district}",
            PROPERTY_TYPES[number % len(PROPERTY_TYPES)],
            f"A generated listing in {district}. Its address, rooms and prices are invented.",
            json.dumps({"chain": CHAINS[chain % len(CHAINS)], "metro_minutes": 1 + walk % 15}),
            pk,
        )
        for (pk, district), (number, chain, walk) in zip(hotels, draws, strict=True)
    ]
    with connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE hotels_hotel SET address = %s, property_type = %s, description = %s, "
            "attributes = %s WHERE id = %s",
            rows,
        )


def create_room_types(hotel_prices: list[tuple[int, Decimal | None]]) -> list[RoomType]:
    """Insert `ROOM_TEMPLATES` for each pair of a hotel id and its base price."""
    room_types = (
        RoomType(
            hotel_id=pk,
            code=code,
            name=name,
            capacity=capacity,
            breakfast=breakfast,
            free_cancellation=is_flexible,
            price=price and round(price * Decimal(multiple)),
        )
        for pk, price in hotel_prices
        for code, name, capacity, breakfast, is_flexible, multiple in ROOM_TEMPLATES
    )
    return RoomType.objects.bulk_create(room_types, 1000)


def write_generated_rates(room_types: list[RoomType], first_night: date, night_count: int) -> None:
    """Store rates with weekend premiums, some minimum stays, rooms left and closed nights."""
    rng = np.random.default_rng(2)
    nights = first_night.toordinal() + np.arange(night_count)
    is_weekend = np.isin((nights - 1) % 7, WEEKEND_WEEKDAYS)
    for start in range(0, len(room_types), 512):
        rooms = room_types[start : start + 512]
        shape = len(rooms), night_count
        prices = np.array([[float(room.price or 0)] for room in rooms])
        prices = prices * np.where(is_weekend, rng.uniform(1.1, 1.4, prices.shape), 1)
        values: Integers = (
            prices.round().astype(np.int64) * 100 << PRICE_CENTS.shift
            | (rng.random(shape) < CLOSED_FRACTION) << IS_CLOSED.shift
            | 2 * (is_weekend & (rng.random((len(rooms), 1)) < 0.1)) << MIN_STAY.shift
            | rng.integers(2, 10, shape) << ROOMS_LEFT.shift
        ).ravel()
        ids = np.repeat([room.pk for room in rooms], night_count)
        write_room_rates(ids, np.tile(nights, len(rooms)), np.full_like(ids, -1), values)


@transaction.atomic
def refresh_demo_exchange_rates(today: date) -> None:
    """Date the generated exchange rates `today`, unless real ones have been imported."""
    if not ExchangeRate.objects.filter(generated=False).exists():
        for currency, rate in EXCHANGE_RATES.items():
            ExchangeRate(currency, rate, today, generated=True).save()
        hotels_changed.send(sender=Hotel, scopes={""}, quotes_only=True)
