"""Storage of room types' nightly rates, as blocks of packed integers.

A row holds one night of `BLOCK_SIZE` consecutive room type ids. A city of 15,000 room types thus
reads about 120 rows for a night, with no cache, and a change to one rate rewrites one kilobyte.
Each rate is a little-endian int64 with the bit fields below. Zero means that there is no rate.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from django.db import connection
from numpy.typing import NDArray

from hotels.models import RoomRateBlock

type Integers = NDArray[np.int64]

FORMAT, BLOCK_SIZE, RATE_DTYPE = 1, 128, np.dtype("<i8")
MAX_ROWS_PER_READ = 2048
TABLE = RoomRateBlock._meta.db_table


class BitField(NamedTuple):
    """The position of one value in a packed rate."""

    shift: int
    width: int

    @property
    def max_value(self) -> int:
        return (1 << self.width) - 1

    @property
    def mask(self) -> int:
        return self.max_value << self.shift

    def unpack(self, rates: Integers) -> Integers:
        return (rates >> self.shift) & self.max_value


ROOMS_LEFT = BitField(0, 12)
"""The count plus one. Zero is an unknown count."""
MIN_STAY = BitField(12, 10)
IS_CLOSED = BitField(22, 1)
PRICE_CENTS = BitField(23, 40)
"""Zero is the base price."""


class RoomRate(NamedTuple):
    """One night of one room type. None means that the value is not set."""

    price: Decimal | None
    closed: bool
    min_stay: int | None
    rooms_left: int | None


def read_rate_matrices(blocks: Integers, first_night: date, night_count: int) -> Iterator[Integers]:
    """Yield the rates of the sorted `blocks` in chunks, each of shape (nights, slots)."""
    first_ordinal, step = first_night.toordinal(), max(1, MAX_ROWS_PER_READ // night_count)
    for start in range(0, len(blocks), step):
        chunk = blocks[start : start + step]
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT block, night, format, rates FROM {TABLE} "
                f"WHERE block IN ({', '.join(map(str, chunk.tolist()))}) "
                "AND night >= %s AND night < %s",
                [first_ordinal, first_ordinal + night_count],
            )
            rows = cursor.fetchall()
        matrix = np.zeros((night_count, len(chunk), BLOCK_SIZE), np.int64)
        if rows:
            row_blocks, nights, formats, blobs = zip(*rows, strict=True)
            matrix[np.subtract(nights, first_ordinal), np.searchsorted(chunk, row_blocks)] = (
                _decode_blobs(formats, blobs)
            )
        yield matrix.reshape(night_count, -1)


def _decode_blobs(formats: Sequence[int], blobs: Sequence[bytes]) -> Integers:
    if unknown_formats := set(formats) - {FORMAT}:
        raise ValueError(f"Room rates have format {max(unknown_formats)}, expected {FORMAT}.")
    return np.frombuffer(b"".join(blobs), RATE_DTYPE).reshape(-1, BLOCK_SIZE)


def read_room_rates(room_type_id: int, first_night: date, night_count: int) -> dict[date, RoomRate]:
    """Return the stored rates of one room type, by night."""
    block, slot = divmod(room_type_id, BLOCK_SIZE)
    (matrix,) = read_rate_matrices(np.array([block]), first_night, night_count)
    offsets = np.flatnonzero(matrix[:, slot])
    fields = PRICE_CENTS, IS_CLOSED, MIN_STAY, ROOMS_LEFT
    columns = (field.unpack(matrix[offsets, slot]).tolist() for field in fields)
    return {
        date.fromordinal(first_night.toordinal() + offset): RoomRate(
            Decimal(cents).scaleb(-2) if cents else None,
            bool(closed),
            min_stay or None,
            rooms_left - 1 if rooms_left else None,
        )
        for offset, cents, closed, min_stay, rooms_left in zip(
            offsets.tolist(), *columns, strict=True
        )
    }


def write_room_rates(
    room_type_ids: Integers, nights: Integers, masks: Integers, values: Integers
) -> set[int]:
    """Set the `masks` bits of each rate to `values`, and return the ids whose rates changed.

    `nights` are date ordinals. Hold the import lock, because hotels share blocks.
    """
    changed_ids: set[int] = set()
    blocks, slots = np.divmod(room_type_ids, BLOCK_SIZE)
    for block in np.unique(blocks).tolist():
        selected = np.flatnonzero(blocks == block)
        ordinals, rows = np.unique(nights[selected], return_inverse=True)
        stored = RoomRateBlock.objects.filter(
            block=block, night__range=(int(ordinals[0]), int(ordinals[-1]))
        ).values_list("night", "format", "rates")
        matrix = np.zeros((len(ordinals), BLOCK_SIZE), RATE_DTYPE)
        row_by_night = {night: row for row, night in enumerate(ordinals.tolist())}
        for night, format_version, blob in stored:
            if night in row_by_night:
                matrix[row_by_night[night]] = _decode_blobs([format_version], [bytes(blob)])
        old_rates = matrix[rows, slots[selected]]
        new_rates = old_rates & ~masks[selected] | values[selected]
        matrix[rows, slots[selected]] = new_rates
        is_changed = old_rates != new_rates
        changed_ids.update(np.unique(room_type_ids[selected][is_changed]).tolist())
        with connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {TABLE} (block, night, format, rates) VALUES (%s, %s, %s, %s) "
                "ON CONFLICT (block, night) DO UPDATE SET rates = excluded.rates",
                [
                    (block, int(ordinals[row]), FORMAT, matrix[row].tobytes())
                    for row in np.unique(rows[is_changed])
                ],
            )
    return changed_ids


def delete_room_rates(room_type_ids: Sequence[int]) -> None:
    """Clear the rates of room types that are being deleted. Hold the import lock."""
    ids = np.array(room_type_ids, np.int64)
    for block in np.unique(ids // BLOCK_SIZE).tolist():
        stored = RoomRateBlock.objects.filter(block=block)
        nights = np.array(stored.values_list("night", flat=True), np.int64)
        id_grid, night_grid = map(np.ravel, np.meshgrid(ids[ids // BLOCK_SIZE == block], nights))
        write_room_rates(id_grid, night_grid, np.full_like(id_grid, -1), np.zeros_like(id_grid))
        stored.filter(rates=bytes(BLOCK_SIZE * RATE_DTYPE.itemsize)).delete()
