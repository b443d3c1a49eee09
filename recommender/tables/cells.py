"""The format-independent cell type, and its conversion to text and booleans."""

import re
import unicodedata
from datetime import date
from decimal import Decimal

from recommender.tables.errors import RowError
from recommender.tables.text import normalise_text

# A float was a number in the file itself, so it has no decimal mark to infer.
# A tuple is a JSON list or a repeated XML element. None is a key that the record lacks.
type Cell = "str | float | tuple[Cell, ...] | None"

# Case-sensitive, because Nan is a town in Thailand.
NULL_TEXTS = {
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NULL",
    "null",
    "None",
    "NaN",
    "nan",
    "\\N",
    "-",
    "–",
    "—",
}
NULL_VALUES = {word.lower() for word in NULL_TEXTS} | {
    "",
    "?",
    "--",
    "n.a.",
    "n/d",
    "nd",
    "nc",
    "k.a.",
}
NULL_VALUES |= {"unknown", "unrated", "not rated", "non classé", "inconnu", "unbekannt", "<na>"}
NULL_VALUES |= {"n.d.", "n.c.", "n/c", "s/d", "k. a.", "desconocido", "sconosciuto"}
NULL_VALUES |= {
    f"no {noun}{plural}" for noun in ("rating", "review", "score", "price") for plural in ("", "s")
}
BOOLEAN_WORDS = dict.fromkeys(
    ["true", "yes", "y", "1", "x", "oui", "vrai", "si", "ja", "wahr"], True
)
BOOLEAN_WORDS |= dict.fromkeys(["vero", "verdadero", "✓", "✔", "✔\ufe0f", "✅"], True)
BOOLEAN_WORDS |= dict.fromkeys(["✗", "✘", "❌"], False)
BOOLEAN_WORDS |= dict.fromkeys(
    ["false", "no", "n", "0", "non", "faux", "nein", "falsch", "falso"], False
)
FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")

FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[\s"]*[-=+@])')
INVISIBLE_CHARACTERS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff]")
# Typical results of the wrong code page. The last is Western text decoded as Windows-1251.
MOJIBAKE = re.compile(
    "Ã[\x80-\xbf]|â€|[A-Za-z][³¹£¿¯™][a-z]|[\ufffd\ud800-\udfff]|[A-Za-z][a-z][а-я](?![а-я]{2})"
)


def to_cell(value: object) -> Cell:
    """Convert a typed scalar from JSON, a workbook or Python to a cell."""
    if isinstance(value, str):
        return value
    if value is None:
        return "null"
    if isinstance(value, float | Decimal):
        value = float(value)
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else value
    return value.isoformat() if isinstance(value, date) else str(value)


def get_scalar(cell: Cell) -> str | float | None:
    """Return the first scalar of a possibly nested cell."""
    while isinstance(cell, tuple):
        cell = cell[0] if cell else None
    return cell


def is_missing(cell: Cell) -> bool:
    """Return whether the cell is absent, empty or a null marker such as "N/A"."""
    value = get_scalar(cell)
    return value is None or str(value).strip().lower() in NULL_VALUES


def normalise_header(header: str) -> str:
    """Return a comparison key that is equal for `Image[0].URL`, `imageUrl` and `image_url`."""
    return normalise_text(INVISIBLE_CHARACTERS.sub("", re.sub(r"\[\d+\]", "", header))).replace(
        " ", ""
    )


def escape_cell(text: str) -> str:
    """Prefix an apostrophe to text that is a spreadsheet formula or a null marker."""
    unquoted = text.lstrip("'")
    return (
        f"'{text}"
        if unquoted.lstrip().startswith(FORMULA_PREFIXES) or unquoted in NULL_TEXTS
        else text
    )


def escape_free_text(text: str) -> str:
    """Escape `text` as a cell, and also any formula that follows a semicolon."""
    # Where Excel splits on semicolons, one starts a new cell. The importer drops the joiner.
    return FORMULA_AFTER_SEMICOLON.sub(";\u2060", escape_cell(text))


def to_text(cell: Cell) -> str:
    """Return the cell's text in NFC, with whitespace collapsed and `escape_cell` reversed."""
    value = get_scalar(cell)
    text = "" if value is None else str(value)
    if not text.isascii():
        if MOJIBAKE.search(text):
            raise RowError("has letters garbled by a wrong encoding", "Give --encoding.")
        text = unicodedata.normalize("NFC", text)
    text = " ".join((text if text.isprintable() else INVISIBLE_CHARACTERS.sub("", text)).split())
    if text.startswith("'") and escape_cell(text[1:]) == text:
        return text[1:]
    return "" if text in NULL_TEXTS else text


def to_bool(cell: Cell) -> bool | None:
    """Parse a yes/no word in any supported language. Return None for a missing value."""
    if is_missing(cell):
        return None
    if (value := BOOLEAN_WORDS.get(normalise_text(str(get_scalar(cell))))) is None:
        raise RowError("is neither yes nor no")
    return value
