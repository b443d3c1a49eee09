"""Writing of validated rates and calendar flags."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import batched
from typing import Any

import numpy as np
from django.db import connection

from hotels.importing.distances import split_batches
from hotels.importing.storage.transactions import import_transaction
from hotels.models import Hotel, Rate, RoomType
from hotels.pricing.room_rates import BLOCK_SIZE, write_room_rates

BATCH_SIZE = 5000
CLOSED, BASE_PRICE, OPEN = "closed", "base", "open"
type RatesByHotel = dict[int, dict[date, str]]
"""An amount, `CLOSED`, `BASE_PRICE` or `OPEN` by hotel and night. `OPEN` keeps a stored price."""
type RatesByRoom = Mapping[int, Mapping[date, tuple[int, int]]]
"""The mask and the value of the bits to set, by room type and night."""


def write_rates(
    hotel_ids: Iterable[int], nights: RatesByHotel, room_nights: RatesByRoom, calendar: bool | None
) -> None:
    """Write the rates and any `calendar` flag, and invalidate the scopes in which any changed."""
    with import_transaction() as changes:
        hotels = Hotel.objects.select_for_update(no_key=True).values_list("pk", "destination")
        ids_by_destination = defaultdict(list)
        for ids in split_batches(hotel_ids):
            for hotel_id, destination_id in hotels.filter(pk__in=ids):
                ids_by_destination[destination_id].append(hotel_id)
            if calendar is not None:
                changed_hotels = Hotel.objects.filter(pk__in=ids, has_calendar=not calendar)
                changes.watch_hotels(changed_hotels)
                changed_hotels.update(has_calendar=calendar)
        for destination_id, ids in ids_by_destination.items():
            rows = (
                (hotel_id, night.isoformat(), value)
                for hotel_id in sorted(ids)
                for night, value in nights.get(hotel_id, {}).items()
            )
            if sum(map(_write_batch, batched(rows, BATCH_SIZE, strict=False))):
                changes.rate_destination_ids.add(destination_id)
        for ids in split_batches(sorted(room_nights), 4 * BLOCK_SIZE):
            room_types = RoomType.objects.filter(pk__in=ids)
            destination_ids = dict(room_types.values_list("pk", "hotel__destination"))
            updates = (
                (pk, night.toordinal(), *bits)
                for pk in destination_ids
                for night, bits in room_nights[pk].items()
            )
            changed_ids = write_room_rates(*np.fromiter(updates, np.dtype((np.int64, 4))).T)
            changes.rate_destination_ids |= {destination_ids[pk] for pk in changed_ids}


def _write_batch(batch: Iterable[tuple[int, str, str]]) -> int:
    """Write `batch`, and return the count of changed rows.

    It uses raw SQL, because model instances for millions of rows would take minutes.
    """
    table = Rate._meta.db_table
    delete_sql = f"DELETE FROM {table} WHERE hotel_id = %s AND night = %s"
    upsert_sql = (
        f"INSERT INTO {table} AS stored (hotel_id, night, price) VALUES (%s, %s, %s) "
        "ON CONFLICT (hotel_id, night) DO UPDATE SET price = excluded.price "
        "WHERE COALESCE(stored.price, -1) <> COALESCE(excluded.price, -1)"
    )
    sql_by_value = {BASE_PRICE: delete_sql, OPEN: f"{delete_sql} AND price IS NULL"}
    rows_by_sql: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for hotel_id, night, value in batch:
        if value in sql_by_value:
            rows_by_sql[sql_by_value[value]].append((hotel_id, night))
        else:
            rows_by_sql[upsert_sql].append((hotel_id, night, None if value == CLOSED else value))
    changed_count = 0
    with connection.cursor() as cursor:
        for sql, rows in rows_by_sql.items():
            cursor.executemany(sql, rows)
            changed_count += cursor.rowcount
    return changed_count
