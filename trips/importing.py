"""Atomic import of activities and transport."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import IO, Any

from django.db import transaction

from hotels.importing.mapping.conversion import Parser, make_optional, to_id, to_name
from hotels.importing.mapping.headers import parse_scale
from hotels.importing.offer_rows import (
    FileOptions,
    HeaderMatcher,
    ImportResult,
    build_amount_parser,
    build_result,
    process_rows,
)
from hotels.importing.parsers.lists import to_amenities, to_url
from hotels.importing.parsers.quantities import check_range, to_bare_number, to_currency, to_rating
from hotels.importing.storage.transactions import acquire_import_lock
from hotels.models import Destination, slugify_destination
from recommender.host import Catalogue
from recommender.tables.cells import Cell, is_missing, to_bool, to_text
from recommender.tables.dates import infer_day_first, to_date
from recommender.tables.errors import ImportFileError, InvalidRowsError, RowError
from recommender.tables.numbers import split_number, to_number
from recommender.tables.table import Table, read_table
from trips.catalogues import ACTIVITIES, TRANSPORTS
from trips.models import MAX_DURATION_MINUTES, MAX_TEXT_LENGTH

BATCH_SIZE = 500
SHARED_HEADERS = {
    "booking_url": "bookingurl url link",
    "retired": "retired",
}
DURATION_PATTERNS = [
    re.compile(r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(:00)?"),
    re.compile(
        r"(pt)?((?P<hours>\d{1,3}([.,]\d+)?) ?h(ours?|rs?)?)? ?"
        r"((?P<minutes>\d{1,6}) ?(m|mins?|minutes?)?)?"
    ),
]


@dataclass(frozen=True)
class TicketOptions(FileOptions):
    """The options of `import_activities` and `import_transport`."""

    dates: str = ""


@dataclass(frozen=True)
class TicketFormat:
    """The columns of one catalogue's files."""

    catalogue: Catalogue
    headers: HeaderMatcher
    required_fields: tuple[str, ...]
    currency_field: str
    """The field that holds the destination in whose currency a row is priced."""
    complete_row: Callable[[dict[str, Any]], dict[str, Any]]
    """Returns the default `external_id` and `name` of a row, or raises RowError."""


def _complete_activity(row: dict[str, Any]) -> dict[str, Any]:
    return {"external_id": f"{row['destination'].slug}/{row['name']}"}


def _complete_transport(row: dict[str, Any]) -> dict[str, Any]:
    origin, destination = row["origin"], row["destination"]
    if origin == destination:
        raise RowError("has the same origin and destination")
    details = row["date"], row["duration_minutes"], row.get("mode"), row.get("name")
    return {
        "external_id": "/".join(map(str, filter(None, [origin.slug, destination.slug, *details]))),
        "name": f"{origin.name} to {destination.name}"[:MAX_TEXT_LENGTH],
    }


ACTIVITY_FORMAT = TicketFormat(
    ACTIVITIES,
    HeaderMatcher(
        {
            "external_id": "id externalid activityid code",
            "name": "name activityname activity title",
            "destination": "destination city town",
            "rating": "rating score rating5 rating10 rating100 ratingoutof5 ratingoutof10",
            "labels": "labels tags categories category",
            **SHARED_HEADERS,
        },
        preferred_order=[],
    ),
    ("name", "destination", "price"),
    "destination",
    _complete_activity,
)
TRANSPORT_FORMAT = TicketFormat(
    TRANSPORTS,
    HeaderMatcher(
        {
            "external_id": "id externalid transportid code",
            "name": "name title",
            "origin": "origin from fromcity",
            "destination": "destination to tocity",
            "date": "date day departure departuredate",
            "duration_minutes": "duration durationminutes durationmin minutes",
            "mode": "mode type",
            **SHARED_HEADERS,
        },
        preferred_order=[],
    ),
    ("origin", "destination", "date", "price", "duration_minutes"),
    "origin",
    _complete_transport,
)


def import_tickets(file: IO[bytes], spec: TicketFormat, options: TicketOptions) -> ImportResult:
    """Add and update the rows of `file` by id. An absent column leaves its field unchanged."""
    with (
        read_table(file, spec.headers.is_known, options.encoding, options.sheet) as table,
        transaction.atomic(),
    ):
        columns = spec.headers.assign_columns(table)
        if missing := [field for field in spec.required_fields if field not in columns]:
            raise ImportFileError(
                f"There is no column for {', '.join(missing)}. "
                f"The file has {', '.join(map(repr, table.columns[:20]))}."
            )
        acquire_import_lock()
        rows: dict[str, dict[str, Any]] = {}
        parsers = _build_parsers(table, columns, options)
        process_rows(table, columns, parsers, partial(_add_row, rows, spec, options.id_prefix))
        if table.errors and not (options.skip_bad_rows and rows):
            raise InvalidRowsError(table.errors, "Nothing was written.")
        if not options.dry_run:
            model = spec.catalogue.model
            model._default_manager.bulk_create(
                [model(**row) for row in rows.values()],
                BATCH_SIZE,
                update_conflicts=True,
                unique_fields=["external_id"],
                update_fields=sorted(columns.keys() - {"external_id", "currency"}),
            )
            spec.catalogue.changed()
        verb = "Would import" if options.dry_run else "Imported"
        return build_result(table, spec.headers, f"{verb} {spec.catalogue.name}: {len(rows):,}.")


def _add_row(
    rows: dict[str, dict[str, Any]], spec: TicketFormat, id_prefix: str, row: dict[str, Any]
) -> None:
    row = {field: value for field, value in row.items() if value not in (None, "")}
    if missing := [field for field in spec.required_fields if field not in row]:
        raise RowError(f"has no {', '.join(missing)}")
    city, (amount, codes) = row[spec.currency_field], row["price"]
    constraints = codes, row.pop("currency", None)
    if not city.currency:
        raise RowError(f"{city} has no currency: import its hotels' prices first")
    if any(codes and city.currency not in codes for codes in constraints):
        raise RowError(f"the price is not in the currency of {city}, {city.currency}")
    defaults = spec.complete_row(row)
    defaults["external_id"] = id_prefix + defaults["external_id"]
    row = defaults | row | {"price": Decimal(amount)}
    if len(row["external_id"]) > MAX_TEXT_LENGTH:
        raise RowError("is too long to identify itself: give it an id")
    if rows.setdefault(row["external_id"], row) != row:
        raise RowError(f"an earlier row gives other values for {row['external_id']!r}: give ids")


def _build_parsers(
    table: Table, columns: Mapping[str, str], options: TicketOptions
) -> dict[str, Parser]:
    destinations = {destination.slug: destination for destination in Destination.objects.all()}
    parse_amount = build_amount_parser(table, columns["price"], options.decimal)
    day_first = options.dates != "month-first"
    if "date" in columns and not options.dates:
        day_first = infer_day_first(columns["date"], table.iter_distinct(columns["date"]))
    rating_scale = parse_scale(columns.get("rating", "")) or 10

    def parse_destination(cell: Cell) -> Destination:
        if not (destination := destinations.get(slugify_destination(to_text(cell)))):
            raise RowError("is not a destination: import its hotels first")
        return destination

    def parse_price(cell: Cell) -> object:
        return ("0", None) if _is_free(cell) else parse_amount(cell)

    return {
        "external_id": partial(to_id, prefix=options.id_prefix),
        "name": partial(to_name, limit=MAX_TEXT_LENGTH),
        "origin": parse_destination,
        "destination": parse_destination,
        "price": make_optional(parse_price),
        "currency": make_optional(to_currency),
        "rating": make_optional(lambda cell: to_rating(cell, None, rating_scale)),
        "labels": partial(to_amenities, canonicalise=_to_labels),
        "date": partial(to_date, day_first=day_first),
        "duration_minutes": make_optional(_to_minutes),
        "mode": lambda cell: to_name(cell, MAX_TEXT_LENGTH).lower(),
        "booking_url": to_url,
        "retired": to_bool,
    }


def _is_free(cell: Cell) -> bool:
    with suppress(RowError):
        return to_text(cell).lower() == "free" or to_number(split_number(cell)[1]) == 0
    return False


def _to_labels(text: str) -> tuple[str, ...]:
    label = to_name(text, MAX_TEXT_LENGTH).strip("[]'\" ").lower()
    return () if is_missing(label) else (label,)


def _to_minutes(cell: Cell) -> int:
    """Parse minutes, "2:05", "2h 5m" or "PT2H5M"."""
    for pattern in DURATION_PATTERNS:
        if match := pattern.fullmatch(to_text(cell).lower()):
            hours = float((match["hours"] or "0").replace(",", "."))
            minutes = round(60 * hours) + int(match["minutes"] or 0)
            return int(check_range(minutes, 1, MAX_DURATION_MINUTES))
    with suppress(RowError):
        if not (minutes_number := to_bare_number(cell)) % 1:
            return int(check_range(minutes_number, 1, MAX_DURATION_MINUTES))
    raise RowError("is not a duration, such as 125, 2:05 or 2h 5m")
