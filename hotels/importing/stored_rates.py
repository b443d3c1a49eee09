"""Reading of a hotel's stored rates, for the staff API and the admin."""

from datetime import date
from typing import Any

from hotels.models import Hotel
from hotels.pricing.room_rates import RoomRate, read_room_rates


def list_stored_rates(hotel: Hotel, first_night: date, last_night: date) -> list[dict[str, Any]]:
    """Return the rates as records that `import_rate_records` accepts, ordered by date."""
    prices = hotel.rates.filter(night__range=(first_night, last_night)).values_list(
        "night", "price"
    )
    rates = {"": {night: RoomRate(price, price is None, None, None) for night, price in prices}}
    for pk, code in hotel.room_types.values_list("pk", "code"):
        rates[code] = read_room_rates(pk, first_night, (last_night - first_night).days + 1)
    records: list[dict[str, Any]] = [
        {"external_id": hotel.external_id, "room_id": code or None, "date": night}
        | rate._asdict()
        | {"price": rate.price and float(rate.price)}
        for code, rate_by_night in rates.items()
        for night, rate in rate_by_night.items()
    ]
    return sorted(records, key=lambda record: (record["date"], record["room_id"] or ""))
