"""Parsers and range checks for prices, stars, ratings, distances, counts and coordinates."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from hotels.importing.mapping.headers import parse_scale, parse_unit
from hotels.importing.options import KM_PER_UNIT
from hotels.importing.parsers.currencies import find_currencies
from hotels.importing.vocabulary import PRICE_WORDS, STAR_WORDS
from hotels.models import MAX_DISTANCE_KM
from recommender.tables.cells import Cell, to_text
from recommender.tables.errors import RowError
from recommender.tables.numbers import split_number, to_number
from recommender.tables.text import normalise_text

MAX_PRICE = 9_999_999_999
CENT = Decimal("0.01")
SMALL_UNITS = ("m", "ft")
HEMISPHERES = {90: {"n": 1, "s": -1}, 180: {"e": 1, "w": -1}}
PRICE_AFFIXES = set(PRICE_WORDS.split())


def check_range(value: float, minimum: float, maximum: float) -> float:
    """Return `value`, or raise RowError if it is outside the inclusive range."""
    if not minimum <= value <= maximum:
        raise RowError(f"is not from {minimum:,} to {maximum:,}")
    return value


def check_affixes(prefix: str, suffix: str) -> None:
    """Raise RowError if the text around a number has a sign, a bound or a second number."""
    if re.search(r"[\d<>]|^[-(]|-$", prefix) or re.search(r"[\d<>]|^k\b", suffix):
        raise RowError("is not one plain number")


def parse_price_currency(prefix: str, suffix: str) -> frozenset[str] | None:
    """Return the currencies that the text around an amount denotes, or None if it has none."""
    check_affixes(prefix, suffix)
    codes = None
    for word in re.split(r"[\s/]+", f"{prefix} {suffix}"):
        if normalise_text(word) in PRICE_AFFIXES or not word.strip(".,-–"):
            continue
        if not (word_codes := find_currencies(word)):
            raise RowError(f"has {word!r}, which is not a currency")
        codes = word_codes if codes is None else word_codes & codes
    if suffix == "-" or (codes is not None and not codes):
        raise RowError("is not one amount in one currency")
    return codes


def build_price_parser(
    decimal: str | None, nights: int
) -> Callable[..., tuple[str, frozenset[str] | None]]:
    """Return a function that parses a cell to its nightly amount and possible currencies."""
    parse_currency = lru_cache(1000)(parse_price_currency)

    def parse_price(cell: Cell, nights: int = nights) -> tuple[str, frozenset[str] | None]:
        prefix, number, suffix = split_number(cell)
        amount = check_range(to_number(number, decimal) / nights, 0.01, MAX_PRICE)
        rounded = Decimal(repr(amount)).quantize(CENT, ROUND_HALF_UP)
        return str(rounded), parse_currency(prefix, suffix)

    return parse_price


def to_currency(cell: Cell) -> frozenset[str]:
    if not (codes := find_currencies(to_text(cell))):
        raise RowError("is not a currency")
    return codes


def to_stars(cell: Cell) -> float:
    prefix, number, suffix = split_number(cell)
    if number == "" and re.fullmatch(r"[*★⭐☆\ufe0f ]+", prefix):
        return check_range(len(re.findall("[*★⭐]", prefix)), 0, 5)
    stars = to_number(number)
    if normalise_text(suffix) and not re.search(STAR_WORDS, normalise_text(suffix)):
        raise RowError("is not a number of stars")
    check_affixes(prefix, "" if parse_scale(suffix) == 5 else suffix)
    return check_range(stars, 0, 5)


def split_rating(cell: Cell) -> tuple[float, int | None]:
    """Return the score, and the scale if the cell states one."""
    prefix, number, suffix = split_number(cell)
    scale = parse_scale(suffix) if suffix else None
    if prefix or suffix:
        check_affixes(prefix, "" if scale else suffix)
    return to_number(number), scale


def to_rating(cell: Cell, scale_cell: Cell, column_scale: int) -> float:
    """Return the rating out of 10, using the scale of the cell, `scale_cell` or the column."""
    score, cell_scale = split_rating(cell)
    scale = cell_scale or (
        check_range(to_bare_number(scale_cell), 1, 100) if scale_cell else column_scale
    )
    return round(check_range(score, 0, round(scale)) * 10 / scale, 6)


def to_distance(cell: Cell, decimal: str | None, column_unit: str | None) -> float:
    """Return the distance in kilometres. A unit in the cell overrides `column_unit`."""
    prefix, number, suffix = split_number(cell)
    unit = column_unit
    if prefix or suffix:
        check_affixes(prefix, suffix)
        unit = parse_unit(suffix.split(maxsplit=1)[0]) if suffix else column_unit
    value = to_number(number, decimal if unit in SMALL_UNITS else None)
    if suffix and unit == "m" and value < 20 and value % 1:
        raise RowError("may be in miles: write mi or km")
    if unit is None:
        raise RowError("has no known unit of distance")
    return check_range(round(value * KM_PER_UNIT[unit], 6), 0, MAX_DISTANCE_KM)


def to_count(cell: Cell, decimal: str | None, minimum: int, maximum: int) -> int:
    prefix, number, suffix = split_number(cell)
    count = check_range(to_number(number, decimal), minimum, maximum)
    if prefix or suffix:
        check_affixes(prefix.lstrip("("), suffix)
    if count % 1:
        raise RowError("is not a whole number")
    return int(count)


def to_bare_number(cell: Cell) -> float:
    """Parse a number that has no prefix or suffix."""
    prefix, number, suffix = split_number(cell)
    if prefix or suffix:
        raise RowError("is not a number")
    return to_number(number)


def to_degrees(cell: Cell, limit: int) -> float:
    """Parse decimal degrees within ±`limit`, with an optional hemisphere letter."""
    prefix, number, suffix = split_number(cell)
    degrees = to_number(number)
    if hemisphere := (prefix + suffix).strip("° "):
        if hemisphere not in HEMISPHERES[limit] or degrees < 0:
            raise RowError("is not in decimal degrees")
        degrees *= HEMISPHERES[limit][hemisphere]
    return check_range(degrees, -limit, limit)
