"""Removal of rows of units, totals and remarks, and of records that are not lodgings."""

import re

from hotels.importing.mapping.headers import parse_scale
from hotels.importing.mapping.values import has_number
from hotels.importing.parsers.lists import iter_scalars
from hotels.importing.storage.destinations import format_names
from hotels.importing.vocabulary import LODGING_TYPES, REMARKS, TOTALS
from recommender.tables.cells import Cell, is_missing
from recommender.tables.errors import ImportFileError
from recommender.tables.table import Batch, Table

FOOTER = re.compile(rf"\s*(?:(?:{TOTALS})\W*(?:\d.*)?|(?:{REMARKS}) ?:.*)", re.IGNORECASE)
UNIT_FIELDS = ("price", "distance_km", "rating", "stars")


def remove_non_hotel_rows(table: Table, columns: dict[str, list[str]]) -> None:
    """Remove the rows from `table`, with a note. Units are appended to their columns' names."""
    reasons = {}
    units = find_units(table.batches[0], columns)
    if units:
        reasons[0] = f"line {table.batches[0].lines[0]} (units)"
    for batch in table.batches:
        for index in find_footers(batch, columns):
            reasons[batch.start + index] = f"line {batch.lines[index]} (totals or a remark)"
        for index, cell in enumerate(
            batch.load_cells(columns["type"][0]) if "type" in columns else ()
        ):
            if not is_lodging(cell):
                reasons[batch.start + index] = f"record {batch.start + index + 1} (not a lodging)"
    if reasons:
        table.remove_rows(reasons.keys())
        if not table.row_count:
            raise ImportFileError("The file has only units, totals or records that are not hotels.")
        table.notes.append(f"Skipped: {format_names(list(reasons.values()))}.")
    for field, unit in units.items():
        old_name = columns[field][0]
        columns[field] = [f"{old_name} ({unit})"]
        for batch in table.batches:
            batch.loaders[columns[field][0]] = batch.loaders[old_name]


def find_units(batch: Batch, columns: dict[str, list[str]]) -> dict[str, str]:
    """Return the units by field if the first row has no hotel and only units, or else {}."""
    cells = {field: batch.load_cells(names[0])[0] for field, names in columns.items()}
    units = {
        field: str(cells[field]).strip("()[] ")
        for field in UNIT_FIELDS
        if not is_missing(cells.get(field))
    }
    has_values = any(
        has_number(unit)
        and not re.match(r"[01] ?[-–]", unit)
        and not (parse_scale(unit) and not unit[0].isdigit())
        for unit in units.values()
    )
    labels = [cells.get(field) for field in ("id", "name")]
    is_unlabelled = all(
        is_missing(label) or re.fullmatch(r"[(\[].*|unit\w*|text", str(label), re.I)
        for label in labels
    )
    return units if is_unlabelled and not has_values else {}


def find_footers(batch: Batch, columns: dict[str, list[str]]) -> list[int]:
    """Return the indices of rows whose id and name hold a footer's label and nothing else."""
    cell_lists = [
        batch.load_cells(columns[field][0]) for field in ("id", "name") if field in columns
    ]
    labels = {
        cell
        for cells in cell_lists
        for cell in cells
        if isinstance(cell, str) and FOOTER.fullmatch(cell)
    }
    return [
        index
        for index, cells in enumerate(zip(*cell_lists, strict=True) if labels else ())
        if not labels.isdisjoint(cells)
        and all(cell in labels or is_missing(cell) for cell in cells)
    ]


def is_lodging(cell: Cell) -> bool:
    """Return whether the schema.org types in `cell`, if any, include a lodging type."""
    types = {name.split("/")[-1].strip().lower() for name in iter_scalars(cell)}
    return is_missing(cell) or not types.isdisjoint([*LODGING_TYPES.lower().split(), "listitem"])
