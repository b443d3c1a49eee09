"""A substring lookup that ignores case and accents, on SQLite and on plain PostgreSQL."""

import re
from collections import defaultdict
from functools import cache

from django.db.models import CharField, TextField
from django.db.models.lookups import Regex

from recommender.tables.text import normalise_text

LETTER_CODE_POINTS = range(0x41, 0x2000)
"""The Latin, Greek and Cyrillic blocks, with their extensions."""


@cache
def _get_letter_variants() -> dict[str, str]:
    """Return all cased and accented variants of each normalised letter."""
    variants: dict[str, str] = defaultdict(str)
    for letter in filter(str.isalpha, map(chr, LETTER_CODE_POINTS)):
        variants[normalise_text(letter)] += letter
    return {key: letters for key, letters in variants.items() if key}


def _build_character_pattern(character: str) -> str:
    if letters := _get_letter_variants().get(normalise_text(character)):
        return f"[{letters}{character}][\u0300-\u036f]*"
    return "['’]" if character in "'’" else re.escape(character)


class FoldedContains(Regex):
    """The `folded_contains` lookup. SQLite's `icontains` ignores the case of ASCII letters only."""

    def get_prep_lookup(self) -> str:
        text = re.sub("[\0\u0300-\u036f]", "", self.rhs)
        return "".join(map(_build_character_pattern, text))


for field_class in CharField, TextField:
    field_class.register_lookup(FoldedContains, "folded_contains")
