"""Atomic import of room types."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cache, partial
from typing import IO, Any

from hotels.importing.mapping.conversion import make_optional, to_bounded_text, to_name
from hotels.importing.offer_rows import (
    HOTEL_HEADERS,
    ROOM_HEADERS,
    FileOptions,
    HeaderMatcher,
    ImportResult,
    build_amount_parser,
    build_hotel_parser,
    build_result,
    check_currency,
    process_rows,
)
from hotels.importing.parsers.quantities import to_count, to_currency
from hotels.importing.storage.rooms import ROOM_FIELDS, write_room_types
from hotels.models import MAX_PARTY, RoomType
from hotels.models.rooms import MAX_ROOM_TEXT_LENGTH
from recommender.tables.cells import Cell, to_bool, to_text
from recommender.tables.errors import ImportFileError, InvalidRowsError, RowError
from recommender.tables.table import Table, read_records, read_table
from recommender.tables.text import normalise_text

HEADERS = HeaderMatcher(
    {
        "hotel": HOTEL_HEADERS,
        "code": f"{ROOM_HEADERS} code",
        "name": "roomname roomtypename name title",
        "capacity": "capacity maxguests maxoccupancy occupancy sleeps guests persons",
        "breakfast": "breakfast breakfastincluded includesbreakfast",
        "free_cancellation": "freecancellation refundable isrefundable",
        "retired": "retired",
    },
    preferred_order=["hotel", "code", "name", "capacity"],
)
TERM_WORDS = {"included": True, "free": True, "not included": False, "non refundable": False}
MAX_ROOM_TYPES_PER_HOTEL = 200


def import_rooms(file: IO[bytes], options: FileOptions) -> ImportResult:
    """Add and update the room types in `file`. An absent column leaves its field unchanged."""
    with read_table(file, HEADERS.is_known, options.encoding, options.sheet) as table:
        return _import_table(table, options)


def import_room_records(records: Iterable[dict[str, Any]], options: FileOptions) -> ImportResult:
    """Import `records`, dictionaries keyed by column name, as `import_rooms` imports JSON."""
    with read_records(records, HEADERS.is_known) as table:
        return _import_table(table, options)


def _import_table(table: Table, options: FileOptions) -> ImportResult:
    columns = HEADERS.assign_columns(table)
    if "hotel" not in columns or columns.keys().isdisjoint({"code", "name"}):
        raise ImportFileError(
            "The file needs the columns hotel_id, and room_id or name. "
            f"It has {', '.join(map(repr, table.columns[:20]))}."
        )
    rooms: dict[tuple[int, str], RoomType] = {}
    rows: dict[tuple[int, str], dict[str, Any]] = {}
    get_room_types = cache(_load_room_types)

    def add_row(row: dict[str, Any]) -> None:
        hotel_id, currency = row["hotel"]
        if not (code := row.get("code") or row.get("name")):
            raise RowError("has neither a room_id nor a name")
        values = {name: row[name] for name in ROOM_FIELDS if name in row and row[name] != ""}
        if row.get("price"):
            check_currency(currency, row["price"][1], row.get("currency"))
            values["price"] = Decimal(row["price"][0])
        if code not in (room_types := get_room_types(hotel_id)):
            if "capacity" not in values:
                raise RowError(f"the room type {code!r} is new, and has no capacity")
            if len(room_types) >= MAX_ROOM_TYPES_PER_HOTEL:
                raise RowError(f"the hotel has over {MAX_ROOM_TYPES_PER_HOTEL} room types")
            room_types[code] = RoomType(hotel_id=hotel_id, code=code, name=code)
        if rows.setdefault((hotel_id, code), values) != values:
            raise RowError(f"an earlier row gives other values for {code!r}: give each a room_id")
        room = room_types[code]
        if room.pk is None or any(getattr(room, name) != value for name, value in values.items()):
            vars(room).update(values)
            rooms[hotel_id, code] = room

    process_rows(table, columns, _build_parsers(table, columns, options), add_row)
    if table.errors and not (options.skip_bad_rows and rows):
        raise InvalidRowsError(table.errors, "Nothing was written.")
    added_count = sum(room.pk is None for room in rooms.values())
    if not options.dry_run:
        write_room_types(list(rooms.values()))
    summary = (
        f"{'Would set' if options.dry_run else 'Set'} room types: {added_count:,} added, "
        f"{len(rooms) - added_count:,} updated, {len(rows) - len(rooms):,} unchanged."
    )
    return build_result(table, HEADERS, summary)


def _load_room_types(hotel_id: int) -> dict[str, RoomType]:
    return {room.code: room for room in RoomType.objects.filter(hotel=hotel_id)}


def _parse_flag(cell: Cell) -> bool:
    word = normalise_text(to_text(cell))
    return TERM_WORDS[word] if word in TERM_WORDS else bool(to_bool(cell))


def _build_parsers(
    table: Table, columns: dict[str, str], options: FileOptions
) -> dict[str, Callable[[Cell], Any]]:
    return {
        "hotel": build_hotel_parser(table, columns["hotel"], options.id_prefix),
        "code": partial(to_bounded_text, limit=MAX_ROOM_TEXT_LENGTH),
        "name": partial(to_name, limit=MAX_ROOM_TEXT_LENGTH),
        "capacity": lambda cell: to_count(cell, None, 1, MAX_PARTY),
        "price": make_optional(
            build_amount_parser(table, columns.get("price", ""), options.decimal)
        ),
        "currency": make_optional(to_currency),
        **dict.fromkeys(("breakfast", "free_cancellation", "retired"), _parse_flag),
    }
