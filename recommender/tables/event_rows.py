"""Conversion of a table's cells to the validated rows of an event log."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Any

from recommender.tables import event_cells, ga4
from recommender.tables.cells import Cell, normalise_header
from recommender.tables.errors import ImportFileError, RowError, describe_cell_error
from recommender.tables.event_records import IMPRESSION
from recommender.tables.numbers import infer_decimal_mark, split_number
from recommender.tables.table import Batch, Table

FIELDS = (
    *("user", "time", "type", "item", "list", "position"),
    *("price", "value", "currency", "rating", "id"),
)
REQUIRED_FIELDS = FIELDS[:4]
AMOUNT_FIELDS = "price", "value", "item_revenue", "item_revenue_in_usd"

type Row = tuple[Any, ...]
"""The values of `FIELDS`, then the row's index and line number. Its time is in microseconds."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read an event log."""

    encoding: str = ""
    sheet: str = ""
    decimal: str | None = None
    default_zone: tzinfo | None = None
    max_time: datetime = datetime(3000, 1, 1, tzinfo=UTC)
    map_items: Callable[[Sequence[str]], Mapping[str, str]] | None = None
    """Replaces item ids in the records. A row whose id it omits is invalid."""


def build_header_maps(item_name: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return the field of each normalised header, in an event log and in a GA4 export."""
    own_fields = {name: name for name in FIELDS} | {item_name: "item", "external_id": "item"}
    own_fields |= {f"{name}_id": own_fields[name] for name in ("user", "item", item_name, "list")}
    own_fields |= {"timestamp": "time", "event_type": "type", "event_id": "id"}
    own_map, ga4_map = (
        {normalise_header(header): name for header, name in fields.items()}
        for fields in (own_fields, ga4.FIELD_BY_HEADER)
    )
    return own_map, ga4_map


class RowParser:
    """Parses a table's batches. It adds invalid rows to the table's `errors`, and omits them."""

    def __init__(self, table: Table, item_name: str, options: ReadOptions) -> None:
        self.table, self.item_name, self.options = table, item_name, options
        self.is_ga4 = "eventname" in map(normalise_header, table.columns)
        self.columns = self._find_columns()
        self.ignored_row_count = 0
        self._mapped_items: dict[str, str | None] = {}
        decimal_mark = options.decimal or ("point" if self.is_ga4 else self._infer_decimal_mark())
        self._parsers: dict[str, Callable[[Cell], Any]] = {
            "user": event_cells.parse_user_id,
            "time": partial(event_cells.parse_time, options.default_zone, options.max_time),
            "type": event_cells.parse_type,
            "item": event_cells.parse_required_id,
            "list": event_cells.parse_id,
            "position": event_cells.parse_position,
            "price": partial(event_cells.parse_price, decimal_mark),
            "value": partial(event_cells.parse_number, decimal_mark),
            "currency": event_cells.parse_currency,
            "rating": event_cells.parse_rating,
            "id": event_cells.parse_id,
        }

    def _find_columns(self) -> dict[str, str]:
        field_by_header, columns = build_header_maps(self.item_name)[self.is_ga4], dict[str, str]()
        for column in self.table.columns:
            name = field_by_header.get(normalise_header(column))
            if name and columns.setdefault(name, column) != column:
                raise ImportFileError(
                    f"The columns {columns[name]!r} and {column!r} are both the {name}. Remove one."
                )
        required_fields = ga4.REQUIRED_FIELDS if self.is_ga4 else REQUIRED_FIELDS
        if missing := [self._get_label(name) for name in required_fields if name not in columns]:
            raise ImportFileError(f"The file has no column named {' or '.join(missing)}.")
        return columns

    def _get_label(self, name: str) -> str:
        return self.item_name if name == "item" else name

    def _infer_decimal_mark(self) -> str | None:
        columns = [self.columns[name] for name in AMOUNT_FIELDS if name in self.columns]
        cells = (cell for column in columns for cell in self.table.iter_distinct(column))
        return infer_decimal_mark(" or ".join(columns), _iter_distinct_formats(cells))

    def parse_batch(self, batch: Batch) -> list[Row]:
        """Return the valid rows of `batch`."""

        def load_cells(name: str) -> list[Cell]:
            return batch.load_cells(self.columns.get(name, ""))

        indices = range(batch.start, batch.start + len(batch.lines))
        errors = self.table.errors
        # These rows could not be split into cells, and already have their error.
        skipped_indices = {index for index in indices if index in errors.rows}
        if self.is_ga4:
            cells = ga4.convert_columns(load_cells)
            pairs = zip(indices, cells["type"], strict=True)
            ignored_indices = {index for index, name in pairs if name is None} - skipped_indices
            self.ignored_row_count += len(ignored_indices)
            skipped_indices |= ignored_indices
        else:
            cells = {name: load_cells(name) for name in FIELDS}
        columns = []
        for name in FIELDS:
            column = cells.get(name) or [None] * len(indices)
            values, cell_errors = self._parse_distinct(name, column)
            for index, line, cell in (
                zip(indices, batch.lines, column, strict=True) if cell_errors else ()
            ):
                if cell in cell_errors and index not in skipped_indices:
                    errors.add(index, line, cell_errors[cell])
            columns.append(map(values.get, column))
        rows = []
        for row in zip(*columns, indices, batch.lines, strict=True):
            index = row[-2]
            if index in skipped_indices or index in errors.rows:
                continue
            if message := _find_inconsistency(row):
                errors.add(index, row[-1], RowError(message))
            else:
                rows.append(row)
        return rows

    def _parse_distinct(
        self, name: str, column: Sequence[Cell]
    ) -> tuple[dict[Cell, Any], dict[Cell, RowError]]:
        """Return the value or else the error of each distinct cell."""
        values, errors, parse = {}, {}, self._parsers[name]
        for cell in set(column):
            try:
                values[cell] = parse(cell)
            except RowError as error:
                errors[cell] = error
        if name == "item" and self.options.map_items:
            if new_ids := list(set(values.values()).difference(self._mapped_items)):
                self._mapped_items.update(dict.fromkeys(new_ids))
                self._mapped_items.update(self.options.map_items(new_ids))
            values = {cell: self._mapped_items[item] for cell, item in values.items()}
            unknown_cells = (cell for cell, key in values.items() if key is None)
            errors |= dict.fromkeys(unknown_cells, RowError("is not in the catalogue"))
        return values, {
            # Errors may reach a log, so they never quote a user id.
            cell: RowError(f"user {error.message}", error.hint)
            if name == "user"
            else describe_cell_error(self._get_label(name), cell or "", error)
            for cell, error in errors.items()
        }


def _iter_distinct_formats(cells: Iterator[Cell]) -> Iterator[str | float]:
    """Yield one number for each layout of digits and marks, which is all that inference reads."""
    seen_layouts, digit_table = set(), str.maketrans("23456789", "1" * 8)
    for cell in cells:
        if (layout := str(cell).translate(digit_table)) not in seen_layouts:
            seen_layouts.add(layout)
            yield split_number(cell)[1]


def _find_inconsistency(row: Row) -> str:
    """Return a message if a value does not suit the row's type."""
    event_type, rating = row[2], row[9]
    if (event_type == "rating") != (rating is not None):
        return "an event has a rating if and only if its type is rating"
    if event_type == IMPRESSION and row[7] is not None:
        return "an impression has a price, not a value"
    return ""
