"""Parsers of an event log's cells. Each raises `RowError` for an invalid cell."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from recommender.tables.cells import Cell, get_scalar, is_missing, to_text
from recommender.tables.errors import RowError
from recommender.tables.event_records import (
    EVENT_TYPES,
    IMPRESSION,
    MAX_AMOUNT,
    MAX_ID_LENGTH,
    MIN_TIME,
)
from recommender.tables.numbers import split_number, to_number

EPOCH = datetime.fromtimestamp(0, UTC)
MICROSECOND = timedelta(microseconds=1)
UNIX_TIME = re.compile(r"\d{9,16}(?:\.\d+)?", re.ASCII)
MAX_RATING = 10
NOT_SET = "(not set)"
"""Google Analytics writes this for a missing text."""


def parse_id(cell: Cell) -> str:
    """Return an id as text, which is empty if it is missing."""
    text = to_text(cell)
    if len(text) > MAX_ID_LENGTH:
        raise RowError(f"has over {MAX_ID_LENGTH} characters")
    return "" if text == NOT_SET else text


def parse_required_id(cell: Cell) -> str:
    if text := parse_id(cell):
        return text
    raise RowError("is missing")


def parse_user_id(cell: Cell) -> str:
    """Return the id without `to_text`'s normalisation, which the server API does not apply."""
    parse_required_id(cell)
    return str(get_scalar(cell)).strip()


def parse_type(cell: Cell) -> str:
    name = re.sub("[ -]", "_", to_text(cell).lower())
    if name != IMPRESSION and name not in EVENT_TYPES:
        raise RowError(f"is not one of {', '.join([IMPRESSION, *EVENT_TYPES])}")
    return name


def parse_time(default_zone: tzinfo | None, max_time: datetime, cell: Cell) -> int:
    """Return microseconds since 1970 for an ISO 8601 time or a Unix time."""
    text = str(cell).strip()
    try:
        time = _parse_unix_time(text) if UNIX_TIME.fullmatch(text) else _parse_iso_time(text)
    except ValueError, OverflowError:
        raise RowError("is not a time such as 2027-01-03T10:00:00Z") from None
    if time.tzinfo is None:
        if default_zone is None:
            raise RowError("has no time zone", "Give --timezone, such as UTC or Europe/Paris.")
        time = time.replace(tzinfo=default_zone)
    if not MIN_TIME <= time <= max_time:
        raise RowError(f"is before {MIN_TIME.year}" if time < MIN_TIME else "is in the future")
    return (time - EPOCH) // MICROSECOND


def _parse_unix_time(text: str) -> datetime:
    """Parse seconds, milliseconds or microseconds, whose ranges do not overlap after 2000."""
    number = float(text)
    scale = 1_000_000 if number < 1e11 else 1000 if number < 1e14 else 1
    return EPOCH + round(number * scale) * MICROSECOND


def _parse_iso_time(text: str) -> datetime:
    # BigQuery ends a timestamp with " UTC".
    return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))


def parse_number(decimal_mark: str | None, cell: Cell) -> float | None:
    """Return a number from 0 to `MAX_AMOUNT`, or None if the cell is missing."""
    if type(cell) is str and cell.isascii() and len(cell) <= 12:
        digits = cell.replace(".", "", 1) if decimal_mark == "point" else cell
        if digits.isdigit():  # The general parser would take a third of an import's time.
            return float(cell)
    if is_missing(cell) or cell == NOT_SET:
        return None
    prefix, text, suffix = split_number(cell)
    if prefix or suffix:
        raise RowError("is not a number", "Write it without a unit or a currency.")
    if not 0 <= (number := to_number(text, decimal_mark)) <= MAX_AMOUNT:
        raise RowError(f"is not from 0 to {MAX_AMOUNT:,.0f}")
    return number


def parse_price(decimal_mark: str | None, cell: Cell) -> float | None:
    if (price := parse_number(decimal_mark, cell)) == 0:
        raise RowError("is not positive")
    return price


def parse_position(cell: Cell) -> float | None:
    if (position := parse_number(None, cell)) is not None and not position.is_integer():
        raise RowError("is not a whole number")
    return position


def parse_rating(cell: Cell) -> float | None:
    if (rating := parse_number(None, cell)) is not None and rating > MAX_RATING:
        raise RowError(f"is not from 0 to {MAX_RATING}")
    return rating


def parse_currency(cell: Cell) -> str:
    code = parse_id(cell).upper()
    if code and not re.fullmatch("[A-Z]{3}", code):
        raise RowError("is not a code of three letters, such as EUR")
    return code
