"""Date parsing, with the order of day and month inferred once for each column."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache

from babel import Locale

from recommender.tables.cells import Cell, get_scalar
from recommender.tables.errors import ImportFileError, RowError
from recommender.tables.text import normalise_text

LANGUAGES = ("en", "fr", "es", "de", "it")
# Matches only a time and its zone, so that a second date after them is not discarded.
TIME_SUFFIX = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?[A-Za-z. ]*([+-]\d\d?(:?\d\d)?\b)?")
NUMERIC_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")


@cache
def load_month_numbers() -> dict[str, int]:
    """Return month numbers by normalised full or abbreviated name."""
    return {
        normalise_text(name): number
        for language in LANGUAGES
        for width in ("wide", "abbreviated")
        for number, name in Locale(language).months["format"][width].items()
    }


def _split_date(cell: Cell) -> tuple[list[str], list[int]]:
    """Return the cell's digit groups, and the numbers of the months that it names."""
    text = normalise_text(
        COMPACT_DATE.sub(r"\1-\2-\3", TIME_SUFFIX.sub("", str(get_scalar(cell))[:100]))
    )
    numbers, words = re.findall(r"\d+", text), re.findall(r"[^\W\d]+", text)
    months = [load_month_numbers()[word] for word in words if word in load_month_numbers()]
    if months and len(numbers) > 2 and not NUMERIC_DATE.search(str(get_scalar(cell))[:100]):
        return [], []  # "1-3 May 2027" is a range, and not the first of March.
    return numbers, months


def infer_day_first(column: str, cells: Iterable[Cell]) -> bool:
    """Return whether the day precedes the month. Raise ImportFileError if that is ambiguous."""
    examples_by_order: dict[bool, Cell] = {}
    ambiguous_cells = []
    for cell in cells:
        numbers, _ = _split_date(cell)
        if len(numbers) == 3 and len(numbers[0]) <= 2:
            left, right = int(numbers[0]), int(numbers[1])
            if (left > 12) != (right > 12):
                examples_by_order.setdefault(left > 12, cell)
            elif left != right:
                ambiguous_cells.append(cell)
    if len(examples_by_order) == 2 or (ambiguous_cells and not examples_by_order):
        examples = " and ".join(map(repr, examples_by_order.values() or ambiguous_cells[:1]))
        raise ImportFileError(
            f"The column {column!r} has {examples}, so the order of day and month is unclear. "
            "Write dates as 2027-01-31.",
            "Or give --dates day-first or --dates month-first.",
        )
    return next(iter(examples_by_order), True)


def to_date(cell: Cell, day_first: bool) -> date:
    """Parse a date with a four-digit year, ignoring any time of day."""
    numbers, months = _split_date(cell)
    month: str | int
    match numbers, months:
        case [year, month, day], _ if len(year) == 4:
            pass
        case [day, month, year], _ if len(year) == 4:
            day, month = (day, month) if day_first else (month, day)
        # A weekday can look like a month, as the French "mar." does, and comes before it.
        case [_, _], [*_, month] if max(map(len, numbers)) == 4:
            day, year = sorted(numbers, key=len)
        case _:
            raise RowError("is not one date with a year of four digits")
    try:
        return date(int(year), int(month), int(day))
    except ValueError, OverflowError:
        raise RowError("is not a day of the calendar") from None
