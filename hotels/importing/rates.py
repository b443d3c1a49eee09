"""Atomic import of nightly rates and closed dates, for hotels and for their room types."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache, partial
from itertools import chain
from typing import IO, Any

from hotels.importing.mapping.conversion import make_optional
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
from hotels.importing.options import MAX_NIGHTS
from hotels.importing.parsers.quantities import to_count, to_currency
from hotels.importing.storage.destinations import format_names
from hotels.importing.storage.rates import BASE_PRICE, CLOSED, OPEN, RatesByHotel, write_rates
from hotels.models import RoomType
from hotels.pricing.room_rates import IS_CLOSED, MIN_STAY, PRICE_CENTS, ROOMS_LEFT
from recommender.tables.cells import Cell, get_scalar, is_missing, to_bool, to_text
from recommender.tables.dates import infer_day_first, to_date
from recommender.tables.errors import ImportFileError, InvalidRowsError, RowError
from recommender.tables.table import Table, read_records, read_table
from recommender.tables.text import normalise_text

HEADERS = HeaderMatcher(
    {
        "hotel": HOTEL_HEADERS,
        "room": f"{ROOM_HEADERS} roomname",
        "date": """date night day staydate datum fecha data nuit startdate start datefrom fromdate
            from firstnight checkin datedebut von desde""",
        "closed": "closed isclosed soldout stopsell unavailable ferme cerrado geschlossen chiuso",
        "available": """available isavailable availability open status disponible verfugbar
            disponibile""",
        "last_night": "lastnight end enddate dateto todate to until datefin bis hasta",
        "check_out": "checkout",
        "nights": "nights",
        "min_stay": "minstay minimumstay minnights minimumnights minlos minlengthofstay",
        "rooms_left": "roomsleft roomsavailable availablerooms inventory allotment",
    },
    preferred_order=["hotel", "room", "date"],
)
VALUE_FIELDS = {"price", "closed", "available", "min_stay", "rooms_left"}
END_FIELDS = {"last_night", "check_out", "nights"}
CLOSED_WORDS = {"closed", "sold out", "unavailable"}
OPEN_WORDS = {"open", "available"}
MAX_RANGE_NIGHTS, MAX_TOTAL_NIGHTS, MAX_ROOMS_LEFT = 1100, 10_000_000, 4000
NO_AMOUNT = "no amount"
"""A price such as "N/A", which in a table of rates often means that the night is not for sale."""


@dataclass(frozen=True)
class RateOptions(FileOptions):
    """The options of the import_rates command."""

    dates: str = ""
    calendar: bool | None = None
    """The new `Hotel.has_calendar` of the hotels in the file. None leaves it unchanged."""


class InvalidRatesError(InvalidRowsError):
    """Rate rows are invalid, so nothing was written."""


def import_rates(file: IO[bytes], options: RateOptions) -> ImportResult:
    """Import the rates in `file`. An invalid row rejects the file, unless it is to be skipped."""
    with read_table(file, HEADERS.is_known, options.encoding, options.sheet) as table:
        return _import_table(table, options)


def import_rate_records(records: Iterable[dict[str, Any]], options: RateOptions) -> ImportResult:
    """Import `records`, dictionaries keyed by column name, as `import_rates` imports JSON."""
    with read_records(records, HEADERS.is_known) as table:
        return _import_table(table, options)


def _import_table(table: Table, options: RateOptions) -> ImportResult:
    columns = _assign_columns(table)
    rates = RateCollector(has_price_column="price" in columns)
    process_rows(table, columns, _build_parsers(table, columns, options), rates.add_row)
    if table.errors and not (options.skip_bad_rows and rates.hotel_ids):
        raise InvalidRatesError(table.errors, "Nothing was written.")
    if not options.dry_run:
        write_rates(rates.hotel_ids, rates.hotel_nights, rates.room_nights, options.calendar)
    counts = rates.night_counts
    summary = (
        f"{'Would set' if options.dry_run else 'Set'} nights at {len(rates.hotel_ids):,} hotels: "
        f"{counts['priced']:,} priced, {counts[CLOSED]:,} closed, {counts[OPEN]:,} just open."
    )
    return build_result(table, HEADERS, summary)


def _assign_columns(table: Table) -> dict[str, str]:
    columns = HEADERS.assign_columns(table)
    if not (columns.keys() & VALUE_FIELDS and "hotel" in columns and "date" in columns):
        raise ImportFileError(
            "The file needs the columns hotel_id and date, and price or closed. "
            f"It has {', '.join(map(repr, table.columns[:20]))}."
        )
    return columns


def _build_parsers(
    table: Table, columns: dict[str, str], options: RateOptions
) -> dict[str, Callable[[Cell], Any]]:
    day_first = options.dates == "day-first"
    if not options.dates:
        date_columns = filter(None, map(columns.get, ("date", "last_night", "check_out")))
        day_first = infer_day_first(columns["date"], chain(*map(table.iter_distinct, date_columns)))
    parse_date = partial(to_date, day_first=day_first)
    parse_amount = build_amount_parser(table, columns.get("price", ""), options.decimal)

    def parse_price(cell: Cell) -> tuple[str, frozenset[str] | None]:
        if is_missing(cell):
            is_empty = str(get_scalar(cell) or "").strip() in ("", "null")
            return BASE_PRICE if is_empty else NO_AMOUNT, None
        if normalise_text(str(get_scalar(cell))) in CLOSED_WORDS:
            return CLOSED, None
        return parse_amount(cell)

    def parse_state(cell: Cell, true_words: set[str]) -> bool | None:
        word = normalise_text(str(get_scalar(cell)))
        return word in true_words if word in CLOSED_WORDS | OPEN_WORDS else to_bool(cell)

    return {
        "hotel": build_hotel_parser(table, columns["hotel"], options.id_prefix),
        "room": to_text,
        "date": parse_date,
        "last_night": make_optional(parse_date),
        "check_out": make_optional(parse_date),
        "nights": make_optional(lambda cell: to_count(cell, None, 1, MAX_RANGE_NIGHTS)),
        "price": parse_price,
        "closed": lambda cell: parse_state(cell, CLOSED_WORDS),
        "available": lambda cell: parse_state(cell, OPEN_WORDS),
        "currency": make_optional(to_currency),
        "min_stay": make_optional(lambda cell: to_count(cell, None, 0, MAX_NIGHTS)),
        "rooms_left": make_optional(lambda cell: to_count(cell, None, 0, MAX_ROOMS_LEFT)),
    }


class RateCollector:
    """Validates parsed rows, and expands them to one value for each night."""

    def __init__(self, has_price_column: bool) -> None:
        self.has_price_column = has_price_column
        self.hotel_ids: set[int] = set()
        self.hotel_nights: RatesByHotel = defaultdict(dict)
        self.room_nights: dict[int, dict[date, tuple[int, int]]] = defaultdict(dict)
        self.night_counts = Counter[str]()
        self._get_room_types = cache(_load_room_types)
        self._expand_range = lru_cache(2000)(_expand_range)
        self._pack_rate = lru_cache(100_000)(_pack_rate)
        self._has_room_types = RoomType.objects.exists()

    def add_row(self, row: dict[str, Any]) -> None:
        """Add every night of `row`, or raise RowError and add none."""
        hotel_id, nights = row["hotel"][0], self._expand_range(row["date"], _count_nights(row))
        price, is_closed = self._resolve_price(row)
        room_types = self._get_room_types(hotel_id) if self._has_room_types else []
        is_priced = price not in (BASE_PRICE, OPEN)
        stored: dict[date, Any]
        value: Any
        if row.get("room"):
            stored = self.room_nights[_find_room_type(room_types, row["room"])]
            value = self._pack_rate(
                price, is_closed, row.get("min_stay", ...), row.get("rooms_left", ...)
            )
        elif (row.get("min_stay") or 0) > 1 or row.get("rooms_left") is not None:
            raise RowError("min_stay and rooms_left apply to a room type: name one in room_id")
        elif is_priced and not is_closed and not all(room.retired for room in room_types):
            raise RowError("the hotel has room types, so a price needs one in room_id")
        else:
            stored, value = self.hotel_nights[hotel_id], CLOSED if is_closed else price
        for night in nights:
            if stored.get(night, value) != value:
                raise RowError("an earlier row gives this hotel something else for this night")
        previous_count = len(stored)
        stored.update(dict.fromkeys(nights, value))
        self.hotel_ids.add(hotel_id)
        state = CLOSED if is_closed else "priced" if is_priced else OPEN
        self.night_counts[state] += len(stored) - previous_count
        if self.night_counts.total() > MAX_TOTAL_NIGHTS:
            raise ImportFileError(f"The rows cover over {MAX_TOTAL_NIGHTS:,} nights. Split them.")

    def _resolve_price(self, row: dict[str, Any]) -> tuple[str, bool | None]:
        """Return an amount, `BASE_PRICE` or `OPEN`, and whether the night is closed, if stated."""
        price, price_codes = row.get("price", (BASE_PRICE if self.has_price_column else OPEN, None))
        has_state = row.get("closed") is not None or row.get("available") is not None
        is_closed = bool(row.get("closed")) or row.get("available") is False or price == CLOSED
        if price == NO_AMOUNT and not has_state:
            raise RowError(
                "the price is no amount: write closed, or leave it empty for the base price"
            )
        if price in (CLOSED, BASE_PRICE, NO_AMOUNT):
            return OPEN if is_closed else BASE_PRICE, is_closed
        if price == OPEN:
            return OPEN, is_closed if has_state else None
        if row.get("room") or not is_closed:
            check_currency(row["hotel"][1], price_codes, row.get("currency"))
        return price, is_closed


def _load_room_types(hotel_id: int) -> list[RoomType]:
    return list(RoomType.objects.filter(hotel=hotel_id).only("code", "name", "retired"))


def _find_room_type(room_types: list[RoomType], text: str) -> int:
    """Return the primary key of the room type with the code, or else the unique name, `text`."""
    matches = [room for room in room_types if room.code == text] or [
        room for room in room_types if room.name.casefold() == text.casefold()
    ]
    if len(matches) != 1:
        codes = format_names([repr(room.code) for room in room_types]) or "none"
        problem = "is ambiguous" if matches else "is unknown"
        raise RowError(f"the room type {text!r} {problem}: the hotel has {codes}")
    return matches[0].pk


def _count_nights(row: dict[str, Any]) -> int:
    first_night, counts = row["date"], set()
    for field in row.keys() & END_FIELDS:
        if (end := row[field]) is not None:
            counts.add(
                end if field == "nights" else (end - first_night).days + (field == "last_night")
            )
    if len(counts) > 1:
        raise RowError("the columns that end the range disagree")
    night_count = counts.pop() if counts else 1
    if not 1 <= night_count <= min(MAX_RANGE_NIGHTS, (date.max - first_night).days + 1):
        raise RowError(
            f"the range must cover 1 to {MAX_RANGE_NIGHTS:,} nights, not {night_count:,}"
        )
    return int(night_count)


def _expand_range(first_night: date, night_count: int) -> tuple[date, ...]:
    first_ordinal = first_night.toordinal()
    return tuple(map(date.fromordinal, range(first_ordinal, first_ordinal + night_count)))


def _pack_rate(
    price: str, is_closed: bool | None, min_stay: Any, rooms_left: Any
) -> tuple[int, int]:
    """Return the mask and the value of the bits that a row sets. An ellipsis is an absent key."""
    values = {}
    if price != OPEN:
        values[PRICE_CENTS] = 0 if price == BASE_PRICE else int(Decimal(price) * 100)
    if is_closed is not None:
        values[IS_CLOSED] = is_closed
    if min_stay is not ...:
        values[MIN_STAY] = min_stay or 0
    if rooms_left is not ...:
        values[ROOMS_LEFT] = 0 if rooms_left is None else rooms_left + 1
    return sum(field.mask for field in values), sum(
        value << field.shift for field, value in values.items()
    )
