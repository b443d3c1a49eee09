"""Parsing that files of rates and of room types share."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from hotels.importing.distances import split_batches
from hotels.importing.mapping.conversion import to_id
from hotels.importing.mapping.headers import match_header, parse_header_currency
from hotels.importing.parsers.quantities import build_price_parser
from hotels.importing.storage.destinations import CurrencyCodes
from hotels.models import Hotel
from recommender.tables.cells import Cell, get_scalar, normalise_header
from recommender.tables.errors import ImportFileError, RowError, RowErrors, describe_cell_error
from recommender.tables.numbers import infer_decimal_mark, split_number
from recommender.tables.table import Table

HOTEL_HEADERS = "hotelid externalid propertyid hotelcode hotel id"
ROOM_HEADERS = "roomid roomtypeid roomcode roomtypecode roomtype room"


@dataclass(frozen=True)
class FileOptions:
    """The options of every command that reads a file about stored hotels."""

    encoding: str = ""
    sheet: str = ""
    decimal: str = ""
    id_prefix: str = ""
    skip_bad_rows: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class ImportResult:
    """A summary, and the errors of the rows that were skipped."""

    summary: str
    row_errors: RowErrors


class HeaderMatcher:
    """Matches headers by their synonyms. Price and currency headers are those of a hotel file."""

    def __init__(self, headers_by_field: Mapping[str, str], preferred_order: Iterable[str]) -> None:
        self._fields = {
            header: field
            for field, headers in headers_by_field.items()
            for header in headers.split()
        }
        self._ranked_fields = set(preferred_order)

    def match_field(self, header: str) -> str | None:
        field, _ = match_header(header) or ("", 0)
        return (
            field if field in ("price", "currency") else self._fields.get(normalise_header(header))
        )

    def is_known(self, header: str) -> bool:
        return self.match_field(header) is not None

    def assign_columns(self, table: Table) -> dict[str, str]:
        """Return each field's column. In `preferred_order` fields, the earlier synonym wins."""
        headers = {normalise_header(name): name for name in table.columns}
        columns = {
            field: headers[key] for key, field in reversed(self._fields.items()) if key in headers
        }
        for name in table.columns:
            field = self.match_field(name)
            if (
                field
                and field not in self._ranked_fields
                and columns.setdefault(field, name) != name
            ):
                raise ImportFileError(
                    f"{columns[field]!r} and {name!r} both give {field}. Keep one."
                )
        return columns


def build_hotel_parser(table: Table, column: str, prefix: str) -> Callable[[Cell], tuple[int, str]]:
    """Return a parser of an external id to the hotel's primary key and currency."""
    ids = set()
    for cell in table.iter_distinct(column):
        # `process_rows` reports the error with its row.
        with suppress(RowError):
            ids.add(to_id(cell, prefix))
    hotels = Hotel.objects.values_list("external_id", "pk", "destination__currency")
    hotels_by_id = {
        external_id: (pk, currency)
        for chunk in split_batches(ids)
        for external_id, pk, currency in hotels.filter(external_id__in=chunk)
    }

    def parse_hotel(cell: Cell) -> tuple[int, str]:
        if not (hotel := hotels_by_id.get(to_id(cell, prefix))):
            raise RowError("is not the id of an imported hotel")
        return hotel

    return parse_hotel


def build_amount_parser(
    table: Table, column: str, decimal: str
) -> Callable[[Cell], tuple[str, CurrencyCodes]]:
    """Return a parser of a price to its amount and the currencies that its cell or header names."""
    amounts = (split_number(cell)[1] for cell in table.iter_distinct(column))
    parse_price = build_price_parser(decimal or infer_decimal_mark(column, amounts), nights=1)
    header_codes = parse_header_currency(column)

    def parse_amount(cell: Cell) -> tuple[str, CurrencyCodes]:
        amount, codes = parse_price(cell)
        return amount, codes or header_codes

    return parse_amount


def check_currency(currency: str, *constraints: CurrencyCodes) -> None:
    """Raise RowError unless all `constraints` allow the hotel's `currency`."""
    if not currency:
        raise RowError("the hotel's destination has no currency")
    if any(codes and currency not in codes for codes in constraints):
        raise RowError(f"the price is not in the hotel's currency, {currency}")


def process_rows(
    table: Table,
    columns: Mapping[str, str],
    parsers: Mapping[str, Callable[[Cell], Any]],
    add_row: Callable[[dict[str, Any]], None],
) -> None:
    """Pass each valid row to `add_row`, and record every RowError in `table.errors`.

    A row omits the fields that have no column, and the keys that a JSON or XML record lacks,
    except for those in `hotel` and `date`.
    """
    cached_parsers = {
        field: lru_cache(100_000)(parse) for field, parse in parsers.items() if field in columns
    }
    for batch in table.batches:
        cells = {field: batch.load_cells(columns[field]) for field in cached_parsers}
        for offset, line in enumerate(batch.lines):
            if (index := batch.start + offset) in table.errors.rows:
                continue
            row = {}
            for field, parse in cached_parsers.items():
                if (cell := cells[field][offset]) is None and field not in ("hotel", "date"):
                    continue
                try:
                    row[field] = parse(cell)
                except RowError as error:
                    cell_error = describe_cell_error(columns[field], get_scalar(cell), error)
                    table.errors.add(index, line, cell_error)
            if index not in table.errors.rows:
                try:
                    add_row(row)
                except RowError as error:
                    table.errors.add(index, line, error)


def build_result(table: Table, matcher: HeaderMatcher, summary: str) -> ImportResult:
    """Return `summary` with the ignored columns and the skipped rows."""
    notes = [
        f"Ignored the column {name!r}." for name in table.columns if not matcher.is_known(name)
    ]
    if table.errors:
        notes.append(f"Bad rows skipped: {len(table.errors):,}.")
    return ImportResult("\n".join([*notes, summary]), table.errors)
