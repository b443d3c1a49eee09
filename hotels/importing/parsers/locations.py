"""Parsers for countries and for "District, City" cells."""

import re
from functools import cache

from babel import Locale
from babel.core import get_global

from recommender.tables.text import normalise_text

LANGUAGES = ("it", "de", "es", "fr", "en")


@cache
def load_country_codes() -> dict[str, str]:
    """Return ISO 3166 alpha-2 codes by normalised name, alpha-2 code and alpha-3 code."""
    codes = {alias: codes[0] for alias, codes in get_global("territory_aliases").items()}
    for language in LANGUAGES:
        for code, name in Locale(language).territories.items():
            codes |= {name: code, code: code}
    return {normalise_text(name): code for name, code in codes.items() if code.isalpha()}


def find_country(text: str) -> str:
    """Return the alpha-2 code of the country that `text` names, or ""."""
    return load_country_codes().get(normalise_text(text), "")


def split_location(text: str) -> tuple[str, str]:
    """Return the district and the city. A remark in parentheses or a country is neither."""
    text = re.sub(r"\([^()]*\)", "", text)
    parts = [part.strip() for part in text.split(",") if part.strip()] or [""]
    if len(parts) > 1 and len(parts[-1]) == 2 and parts[-1].isupper():
        parts[-2:] = [", ".join(parts[-2:])]
    elif len(parts) > 1 and find_country(parts[-1]):
        parts.pop()
    return parts[0] if len(parts) > 1 else "", parts[-1]
