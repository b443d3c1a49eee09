"""Number parsing, with the decimal mark inferred once for each column."""

import math
import re
import unicodedata
from collections.abc import Iterable

from recommender.tables.cells import Cell, get_scalar
from recommender.tables.errors import ImportFileError, RowError

DECIMAL_MARKS = {"point": ".", "comma": ","}
# A point after a letter ends an abbreviation, as in "Rs.500".
NUMBER = re.compile(r"(\D*?)([-+]?(?:(?<!\w)[.,])?\d(?:[.,'’ ]?\d)*(?:e[-+]?\d+)?)(.*)", re.DOTALL)


def _compile_number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two before the last group of three are Indian: 1,25,000.
    integer_part = rf"\d*|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{2,3}})*[{group}'’ ]\d{{3}}"
    return re.compile(rf"[-+]?(?:{integer_part})(?:[{decimal}]\d+)?(?:e[-+]?\d+)?")


NUMBER_PATTERNS = {
    "point": _compile_number_pattern(".", ","),
    "comma": _compile_number_pattern(",", "."),
}
FLOAT_TRANSLATIONS = {
    "point": str.maketrans("", "", ",'’ "),
    "comma": str.maketrans(",", ".", ".'’ "),
}


def split_number(cell: Cell) -> tuple[str, str | float, str]:
    """Return the prefix, the unparsed first number and the suffix of a cell."""
    value = get_scalar(cell)
    if isinstance(value, float):
        return "", value, ""
    text = value or ""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("½", ".5")).replace("−", "-")
    # The 0 of #DIV/0! is no number.
    if (
        len(text) > 200
        or text.startswith("#")
        or not (match := NUMBER.fullmatch(text.strip().lstrip("'").lower()))
    ):
        return text.strip().lower(), "", ""
    return match[1].strip(), match[2], match[3].strip()


def infer_decimal_mark(
    column: str, numbers: Iterable[str | float], group_marks: str = ""
) -> str | None:
    """Return "point" or "comma", or None if no number contains either mark.

    If all values are ambiguous, such as 1.250, a mark in `group_marks` is read as a thousands
    separator. Any other ambiguity raises ImportFileError.
    """
    examples_by_mark: dict[str, str] = {}
    ambiguous_examples: dict[str, str] = {}
    for number in numbers:
        if isinstance(number, str) and ("." in number or "," in number):
            matching_marks = [
                name for name, pattern in NUMBER_PATTERNS.items() if pattern.fullmatch(number)
            ]
            if len(matching_marks) == 1:
                examples_by_mark.setdefault(matching_marks[0], number)
            elif matching_marks:
                ambiguous_examples.setdefault("." if "." in number else ",", number)
    if len(examples_by_mark) == 1 or not (examples_by_mark or ambiguous_examples):
        return next(iter(examples_by_mark), None)
    if (
        not examples_by_mark
        and len(ambiguous_examples) == 1
        and next(iter(ambiguous_examples)) in group_marks
    ):
        return "comma" if "." in ambiguous_examples else "point"
    examples = " and ".join(map(repr, (examples_by_mark or ambiguous_examples).values()))
    raise ImportFileError(
        f"The column {column!r} has {examples}, so its decimal mark is unclear. "
        "Write its numbers one way.",
        "Or give --decimal point or --decimal comma.",
    )


def to_number(number: str | float, decimal: str | None = None) -> float:
    """Parse a finite number with the decimal mark named by `decimal`.

    With None, either mark is accepted as decimal, which suits columns that stay below 1,000.
    """
    if isinstance(number, str):
        decimal = decimal or ("comma" if "," in number else "point")
        if not number:
            raise RowError("is not a number")
        if not NUMBER_PATTERNS[decimal].fullmatch(number):
            raise RowError(f"is not a number with a decimal {decimal}")
        number = float(number.translate(FLOAT_TRANSLATIONS[decimal]))
    if not math.isfinite(number):
        raise RowError("is not a finite number")
    return number
