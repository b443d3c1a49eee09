"""Parsers for amenity lists, photo lists and URLs."""

import re
from collections.abc import Callable, Iterator

from hotels.importing.vocabulary import AMENITIES, FREE_WORDS, index_synonyms
from hotels.models import HTTP_URL_PATTERN, MAX_AMENITY_LENGTH, MAX_URL_LENGTH
from recommender.tables.cells import Cell, is_missing, normalise_header, to_bool, to_text
from recommender.tables.errors import RowError
from recommender.tables.text import normalise_text

MAX_ITEMS = 300
AMENITY_SYNONYMS = index_synonyms(AMENITIES)
FREE_PATTERN = re.compile(rf"\b(?:{FREE_WORDS})\b")
# Not inside brackets: "Parking (paid, off site)" is one amenity.
SEPARATOR = re.compile(r"(?:[|;,\n\t•·]|\s[/+]\s)(?![^()]{0,100}\))")
CONJUNCTION = re.compile(r"[/&+]| (?:and|et|y|und|e) ")
BARE_HOST = re.compile(r"(?:[\w-]+\.)+(?!jpe?g|png|gif|webp|avif|html?)[a-z]{2,}(?:/|$)", re.I)
FLAG_PAIR = re.compile(r"(.*?)['\"]?\s*[:=]\s*['\"]?(true|false|yes|no|0|1)", re.IGNORECASE)


def iter_scalars(cell: Cell) -> Iterator[str]:
    if isinstance(cell, tuple):
        for child in cell:
            yield from iter_scalars(child)
    elif cell is not None:
        yield str(cell)


def canonicalise_amenity(item: str) -> tuple[str, ...]:
    """Return the canonical amenity names in one list item. An unknown name is kept."""
    if len(item) > 2 * MAX_AMENITY_LENGTH:
        raise RowError(f"has an amenity of over {MAX_AMENITY_LENGTH} characters")
    name = to_text(item).strip("[]{}'\"“”‘’ .").lower()
    if flag := FLAG_PAIR.fullmatch(name):
        name = flag[1] if to_bool(flag[2]) else ""
    if amenity := AMENITY_SYNONYMS.get(
        normalise_header(FREE_PATTERN.sub("", normalise_text(name)))
    ):
        return (amenity,)
    for parts in (CONJUNCTION.split(name), name.split()):
        if len(parts) > 1 and all(normalise_header(part) in AMENITY_SYNONYMS for part in parts):
            return tuple(AMENITY_SYNONYMS[normalise_header(part)] for part in parts)
    if len(name) > MAX_AMENITY_LENGTH:
        raise RowError(f"has an amenity of over {MAX_AMENITY_LENGTH} characters")
    return () if is_missing(name) else (name,)


def to_amenities(
    cell: Cell, canonicalise: Callable[[str], tuple[str, ...]] = canonicalise_amenity
) -> list[str] | None:
    """Return amenity names: [] for an empty cell or list, and None for "NA" (unknown).

    A bulk caller passes a memoised `canonicalise`.
    """
    texts = list(iter_scalars(cell))
    if not texts:
        return [] if isinstance(cell, tuple) else None
    if len(texts) == 1 and is_missing(texts[0]) and texts[0].strip().lower() not in ("", "none"):
        return None
    items = (item for text in texts for item in SEPARATOR.split(text))
    return deduplicate_items([name for item in items for name in canonicalise(item)])


def filter_offered(names: Cell, flags: Cell) -> Cell:
    """Remove the schema.org amenity names whose corresponding flag is false."""
    if names is None or flags is None:
        return names
    if not (isinstance(names, tuple) and isinstance(flags, tuple)):
        names, flags = (names,), (flags,)
    false_values = ("false", "no", "0")
    pairs = zip(names, flags, strict=False)
    return tuple(
        name for name, flag in pairs if str(flag).lower().split("/")[-1] not in false_values
    )


def to_url(cell: Cell) -> str:
    """Return a validated HTTP(S) URL, adding the scheme to a bare host name."""
    url = to_text(cell)
    if BARE_HOST.match(url):
        url = f"https://{url}"
    if url and not (len(url) <= MAX_URL_LENGTH and HTTP_URL_PATTERN.match(url)):
        raise RowError(f"is not an http or https address of up to {MAX_URL_LENGTH:,} characters")
    return url


def to_photos(cell: Cell) -> list[str]:
    # A URL may contain commas, so a comma is a separator only before another URL.
    items = (
        item.strip("[]'\",;|")
        for text in iter_scalars(cell)
        for item in re.split(r"\s+|[,;|](?=['\"]?https?://)", text)
    )
    return deduplicate_items([url for item in items if (url := to_url(item))])


def deduplicate_items(items: list[str]) -> list[str]:
    """Return the distinct items in order. Raise RowError if there are over MAX_ITEMS."""
    items = list(dict.fromkeys(items))
    if len(items) > MAX_ITEMS:
        raise RowError(f"has over {MAX_ITEMS} items")
    return items
