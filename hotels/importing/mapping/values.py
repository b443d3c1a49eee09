"""Tests of whether a column's sample values fit a field."""

import re
from collections.abc import Callable
from contextlib import suppress

from hotels.importing.mapping.headers import find_concepts
from hotels.importing.parsers import quantities
from hotels.importing.parsers.lists import to_photos, to_url
from recommender.tables.cells import BOOLEAN_WORDS, Cell, get_scalar, to_bool
from recommender.tables.errors import RowError
from recommender.tables.numbers import split_number, to_number


def is_text(cell: Cell) -> bool:
    text = str(get_scalar(cell)).lower()
    return bool(re.search(r"[^\W\d]", text)) and "://" not in text and text not in BOOLEAN_WORDS


def is_property_type(cell: Cell) -> bool:
    """Return whether the cell is a word such as "Hostel", and neither stars nor a GeoJSON type."""
    text = str(get_scalar(cell)).lower()
    return (
        is_text(cell)
        and len(text) <= 100
        and not re.search(r"\d|star|^(feature|point)$|polygon", text)
    )


def has_number(cell: Cell) -> bool:
    return split_number(cell)[1] != ""


def is_count(cell: Cell) -> bool:
    return bool(re.fullmatch(r"\d+(?:[.,'’ ]\d{3})*(?:[.,]0+)?", str(split_number(cell)[1])))


def is_rating(cell: Cell) -> bool:
    return 0 <= quantities.split_rating(cell)[0] <= 100 and not is_review_count(cell)


def is_star_class(cell: Cell) -> bool:
    """Return whether the cell is a whole number of stars in words, such as "4-star hotel"."""
    _, number, suffix = split_number(cell)
    return str(number).isdigit() and find_concepts(suffix)[:1] == ["star"] and "5" not in suffix


def is_review_count(cell: Cell) -> bool:
    return "review" in find_concepts(split_number(cell)[2])


def is_stay_length(cell: Cell) -> bool:
    _, number, suffix = split_number(cell)
    return to_number(number) > 0 and (not suffix or find_concepts(suffix)[:1] == ["night"])


def is_money(cell: Cell) -> bool:
    prefix, number, suffix = split_number(cell)
    # A lone letter is a currency somewhere, but more often part of an id.
    if number == "" or len(prefix + suffix) > 20 or re.fullmatch("[a-z]?", prefix + suffix):
        return False
    return bool(quantities.parse_price_currency(prefix, suffix))


VALUE_TESTS: dict[str, Callable[[Cell], object]] = {
    **dict.fromkeys(("name", "city", "region", "country", "amenities"), is_text),
    **dict.fromkeys(("price", "distance_km", "rating_scale"), has_number),
    **dict.fromkeys(("review_count", "max_guests"), is_count),
    "location": lambda cell: is_text(cell) and not re.search(r"\d{3}|^\d+,? ", str(cell)),
    "property_type": is_property_type,
    "address": lambda cell: "@" not in str(cell) and "://" not in str(cell),
    "nights": is_stay_length,
    "currency": quantities.to_currency,
    "stars": lambda cell: quantities.to_stars(cell) >= 0,
    "rating": is_rating,
    # The limit is that of a longitude, so that swapped columns are reported and not dropped.
    "latitude": lambda cell: has_number(cell) and abs(to_number(split_number(cell)[1])) <= 180,
    "longitude": lambda cell: quantities.to_degrees(cell, 180) is not None,
    "booking_url": to_url,
    "photos": to_photos,
    "retired": lambda cell: to_bool(cell) is not None,
}


def passes_test(test: Callable[[Cell], object], samples: list[Cell]) -> bool:
    """Return whether at least half of `samples` pass `test`. A RowError is a failure."""
    pass_count = 0
    for cell in samples:
        with suppress(RowError):
            pass_count += bool(test(cell))
    return 2 * pass_count >= len(samples)


def fits_field(field: str, samples: list[Cell]) -> bool:
    return field not in VALUE_TESTS or passes_test(VALUE_TESTS[field], samples)
