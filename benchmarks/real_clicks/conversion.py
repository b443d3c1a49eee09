"""Writing of a log as the files of `import_hotels` and `import_events`."""

import csv
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.real_clicks.logs import ClickLog, Slate, User

EVENT_COLUMNS = ["user", "time", "type", "hotel", "list", "position", "price"]


def format_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat()


def build_hotel_fields(hotel: dict[str, Any]) -> dict[str, Any]:
    """Return a value of `ClickLog.hotels` as a hotel's fields. A promotion is its one amenity."""
    fields = dict(hotel)
    if "amenity_count" in fields:
        fields["amenities"] = ["promotion"] if fields.pop("amenity_count") else []
    return fields


def write_hotels(log: ClickLog, path: Path) -> None:
    rows = []
    for hotel_id, hotel in log.hotels.items():
        row = {"id": hotel_id, "name": f"Hotel {hotel_id}", "currency": log.currency}
        row |= build_hotel_fields(hotel)
        if "amenities" in row:
            row |= {"amenities": "|".join(row["amenities"]), "rating_scale": 10}
        rows.append(row)
    _write_csv(path, list(rows[0]), rows)


def write_events(users: Iterable[User], path: Path) -> None:
    _write_csv(path, EVENT_COLUMNS, (row for user in users for row in _iter_event_rows(user)))


def _iter_event_rows(user: User) -> Iterator[dict[str, Any]]:
    for event in user.events:
        fields = {"user": user.id, "time": format_time(event.timestamp), "list": event.list_id}
        if not isinstance(event, Slate):
            yield fields | {"type": event.type, "hotel": event.key}
            continue
        for position, (hotel, row) in enumerate(event.row_by_hotel.items(), 1):
            price = event.values["price"][row]
            yield dict(fields, type="impression", hotel=hotel, position=position, price=price)


def _write_csv(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
