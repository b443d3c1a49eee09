"""Amenities given as flag columns, with one yes/no column for each amenity."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from hotels.importing.parsers.lists import AMENITY_SYNONYMS, FREE_PATTERN
from recommender.tables.cells import Cell, get_scalar, is_missing, normalise_header, to_bool
from recommender.tables.errors import RowError
from recommender.tables.table import Table
from recommender.tables.text import normalise_text

AMENITY_FLAGS = "yes/no amenities"
HEADER_AFFIXES = re.compile(
    r"^(?:content attributes |amenities |facilities |features |tags )?(?:has ?)?| type$"
)
NEGATION = re.compile(r"(?:no|not|doesn t|without|sans|pas|sin|kein\w*|senza) ")
# The values of Google's wifi_type, parking_type and swimming_pool_type, and of OpenStreetMap tags.
KIND_FLAGS = {"not available": False, "wired": False, "terminal": False} | dict.fromkeys(
    (
        "no charge",
        "paid",
        "indoors",
        "outdoors",
        "indoors and outdoors",
        "indoor",
        "outdoor",
        "wlan",
        "wifi",
    ),
    True,
)


def match_amenity_header(header: str) -> str | None:
    """Return the canonical amenity that `header` names, or None."""
    return AMENITY_SYNONYMS.get(
        normalise_header(FREE_PATTERN.sub("", HEADER_AFFIXES.sub("", normalise_text(header))))
    )


def to_flag(cell: Cell) -> bool | None:
    """Parse a flag. A blank cell is False, as in a tick list; only "NA" is unknown."""
    if isinstance(cell, str) and not cell.strip(" -–—"):
        return False
    if (text := normalise_text(str(get_scalar(cell)))) in KIND_FLAGS:
        return KIND_FLAGS[text]
    if NEGATION.match(text):
        return False
    is_described = not AMENITY_SYNONYMS.keys().isdisjoint(text.split())
    return True if is_described or FREE_PATTERN.fullmatch(text) else to_bool(cell)


def find_flag_columns(table: Table, candidates: list[str]) -> list[str]:
    """Return the `candidates` that name an amenity and contain only flags.

    The header alone cannot distinguish them from a column of restaurant names or parking fees.
    """
    return [
        name
        for name in candidates
        if match_amenity_header(name) and contains_only_flags(table, name)
    ]


def contains_only_flags(table: Table, column: str) -> bool:
    try:
        return bool({to_flag(cell) for cell in table.iter_distinct(column) if not is_missing(cell)})
    except RowError:
        return False


def build_flags_parser(columns: list[str]) -> Callable[[tuple[Cell, ...]], dict[str | None, bool]]:
    """Return a function that parses a row's cells in `columns` to flags by amenity name."""
    names, parse_flag = list(map(match_amenity_header, columns)), lru_cache(4096)(to_flag)

    def parse_flags(cells: tuple[Cell, ...]) -> dict[str | None, bool]:
        flags: dict[str | None, bool] = {}
        for name, flag in zip(names, map(parse_flag, cells), strict=True):
            if flag is not None:
                # "Indoor pool" and "Outdoor pool" are one amenity.
                flags[name] = flag or flags.get(name, False)
        return flags

    return parse_flags


def apply_amenity_flags(row: dict[str, Any], stored_amenities: list[str] | None = None) -> None:
    """Apply the row's flags to its amenity list, or to `stored_amenities` if it has none."""
    if flags := row.get(AMENITY_FLAGS):
        names = dict.fromkeys([*(row.get("amenities", stored_amenities) or ()), *flags])
        row["amenities"] = [name for name in names if flags.get(name, True)]
