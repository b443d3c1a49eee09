"""The choice log: a CSV file with one row for each item shown. docs/evaluation.md describes it."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import isfinite, isnan
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import numpy as np
import orjson

from recommender.engine.features.types import Items

COLUMNS = ("visitor", "slate", "position", "item", "clicked")
BOOLEAN_VALUES = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
MISSING_VALUES = {"", "na", "n/a", "nan", "null"}
MAX_FEATURES = 100
MAX_SLATE_SIZE = 1000
MAX_CELLS = 20_000_000
BATCH_SIZE = 100


class ChoiceLogError(ValueError):
    """An invalid choice log. The message gives the line and the cause."""


class Writable(Protocol):
    """A text stream."""

    def write(self, text: str, /) -> object: ...


@dataclass(frozen=True)
class LoggedSlate:
    """One slate of a log, with a click flag for each item."""

    visitor: str
    slate: str
    shown: Items
    """In the order shown."""
    clicked: Sequence[bool]


class ChoiceLog(NamedTuple):
    """A parsed choice log."""

    features: list[str]
    slates: list[LoggedSlate]
    """In time order."""


class _Row(NamedTuple):
    key: str
    clicked: bool
    values: list[float | None]


def write_log(
    stream: Writable,
    features: Sequence[str],
    slates: Iterable[LoggedSlate],
    numeric: Callable[[Items], Items] = lambda items: items,
) -> None:
    """Write `slates`, which are in time order. `numeric` maps a batch of items to `features`."""
    names = [f"{name}_" if name.lower() in COLUMNS else name for name in features]
    # No cell needs quotes, as all text is percent-encoded.
    stream.write(",".join([*COLUMNS, *map(_escape_cell, names)]) + "\n")
    remaining = (slate for slate in slates if slate.shown)
    while batch := list(islice(remaining, BATCH_SIZE)):
        numbers = _format_features(
            numeric(_concatenate_items([slate.shown for slate in batch])), features
        )
        rows = zip(chain.from_iterable(map(_format_row_prefixes, batch)), numbers, strict=True)
        stream.write("\n".join(map("".join, rows)) + "\n")


def _format_row_prefixes(slate: LoggedSlate) -> list[str]:
    slate_prefix = f"{_escape_cell(slate.visitor)},{_escape_cell(slate.slate)}"
    rows = enumerate(zip(slate.shown.keys, slate.clicked, strict=True), 1)
    return [
        f"{slate_prefix},{position},{_escape_cell(key)},{'1' if clicked else '0'}"
        for position, (key, clicked) in rows
    ]


def _concatenate_items(item_lists: Sequence[Items]) -> Items:
    names = {name for items in item_lists for name in items.values}
    values = {name: [*chain(*[items.column(name) for items in item_lists])] for name in names}
    return Items([key for items in item_lists for key in items.keys], values)


def _format_features(items: Items, features: Sequence[str]) -> list[str]:
    """Return each item's values, each after a comma. orjson is much faster than `repr` here."""
    if not features:
        return [""] * len(items)
    table = np.array([items.column(name) for name in features], dtype=float).T.copy()
    text = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    rows = f",{text[2:-2]}".replace("null", "").replace("],[", "\n,").split("\n")
    # orjson and `repr` use different exponent notation for these magnitudes.
    magnitudes = np.abs(table)
    for row in np.flatnonzero(
        ((magnitudes >= 1e16) | ((magnitudes > 0) & (magnitudes < 1e-4))).any(axis=1)
    ):
        rows[row] = "".join("," if isnan(value) else f",{value}" for value in table[row].tolist())
    return rows


def _escape_cell(text: str) -> str:
    """Percent-encode `text`, so that no spreadsheet reads a formula and ids stay distinct."""
    if text.isascii() and text.isalnum():
        return text
    encoded = quote(text, safe="")
    return "%2D" + encoded[1:] if encoded.startswith("-") else encoded


def read_log(lines: Iterable[str]) -> ChoiceLog:
    """Parse a choice log, or raise `LogError`."""
    reader = csv.reader(lines, strict=True, skipinitialspace=True)
    stripped = ([cell.strip() for cell in row] for row in reader)
    try:
        return _parse_rows(row for row in stripped if any(row))
    except (ChoiceLogError, csv.Error) as error:
        raise ChoiceLogError(f"Line {max(reader.line_num, 1)}: {error}.") from error


def _parse_rows(rows: Iterator[list[str]]) -> ChoiceLog:
    header = _check_header(next(rows, []))
    features = [name for name in header if name and name not in COLUMNS]
    slates: dict[tuple[str, str], dict[int, _Row]] = {}
    for count, row in enumerate(rows, 1):
        if count * len(header) > MAX_CELLS:
            raise ChoiceLogError(f"the log is over the limit of {MAX_CELLS:,} cells")
        cells = _map_cells_to_columns(header, row)
        for name in ("visitor", "slate"):
            if not cells[name]:
                raise ChoiceLogError(f"{name} is empty")
        slate = slates.setdefault((cells["visitor"], cells["slate"]), {})
        position = _parse_position(cells["position"])
        if position in slate:
            raise ChoiceLogError(f"slate {cells['slate'][:40]!r} already has a position {position}")
        if len(slate) == MAX_SLATE_SIZE:
            raise ChoiceLogError(f"a slate is over the limit of {MAX_SLATE_SIZE:,} items")
        slate[position] = _parse_row(cells, features)
    return ChoiceLog(
        features, [_build_slate(*name, slate, features) for name, slate in slates.items()]
    )


def _check_header(row: list[str]) -> list[str]:
    header = [name.lower() if name.lower() in COLUMNS else name for name in row]
    if missing := [name for name in COLUMNS if name not in header]:
        raise ChoiceLogError(
            f"the header lacks {', '.join(missing)}. A log starts with {','.join(COLUMNS)}, "
            f"separated by commas, and this one with {','.join(row)[:60]!r}"
        )
    counts = Counter(filter(None, header))
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ChoiceLogError(f"the column {repeated[0][:40]!r} appears twice")
    if len(counts) > len(COLUMNS) + MAX_FEATURES:
        raise ChoiceLogError(f"the log is over the limit of {MAX_FEATURES} features")
    while not header[-1]:
        header.pop()
    return header


def _map_cells_to_columns(header: list[str], row: list[str]) -> dict[str, str]:
    if len(row) < len(header) or any(row[len(header) :]):
        raise ChoiceLogError(f"the row has {len(row)} cells, and the header {len(header)}")
    if any(cell and not name for name, cell in zip(header, row, strict=False)):
        raise ChoiceLogError("a value is in a column that has no name")
    return dict(zip(header, row, strict=False))


def _parse_position(cell: str) -> int:
    position = _parse_number("position", cell)
    if position is None or position < 0 or not position.is_integer():
        raise ChoiceLogError(f"position must be a whole number, not {cell[:40]!r}")
    return int(position)


def _parse_row(cells: dict[str, str], features: list[str]) -> _Row:
    clicked = BOOLEAN_VALUES.get(cells["clicked"].lower())
    if clicked is None:
        raise ChoiceLogError(f"clicked must be 0 or 1, not {cells['clicked'][:40]!r}")
    values = [_parse_number(name, cells[name]) for name in features]
    # Items without a key are identified by their feature values.
    return _Row(cells["item"] or repr(values), clicked, values)


def _parse_number(column: str, cell: str) -> float | None:
    if cell.lower() in MISSING_VALUES:
        return None
    try:
        if isfinite(number := float(cell)) and abs(number) < 1e30:
            return number
    except ValueError:
        pass
    raise ChoiceLogError(f"{column[:40]} must be a plain number such as 1234.5, not {cell[:40]!r}")


def _build_slate(
    visitor: str, name: str, rows: dict[int, _Row], features: list[str]
) -> LoggedSlate:
    keys, clicked, table = zip(*(rows[position] for position in sorted(rows)), strict=True)
    values: dict[str, Any] = dict(zip(features, map(list, zip(*table, strict=True)), strict=True))
    return LoggedSlate(visitor, name, Items(list(keys), values), list(clicked))
