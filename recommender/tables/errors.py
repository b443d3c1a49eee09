"""Errors in a file or in one of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

MAX_BAD_ROWS = 200_000
MAX_ERRORS_SHOWN = 20


class InputError(Exception):
    """Invalid input. `hint` names the command option that resolves it, and `str()` includes it.

    An interface without those options, such as an API, shows only `message`.
    """

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(append_hint(message, hint))
        self.message, self.hint = message, hint


class ImportFileError(InputError):
    """The file as a whole cannot be imported."""


class RowError(InputError, ValueError):
    """One row is invalid. The other rows can still be validated."""


@dataclass
class RowErrors:
    """Errors by row index. Line numbers are not unique: minified JSON has only one line."""

    rows: dict[int, tuple[int, str]] = field(default_factory=dict)
    """The line number and message of each invalid row, without hints."""
    hints: dict[int, str] = field(default_factory=dict)

    def add(self, index: int, line: int, error: RowError) -> None:
        """Record `error`, after any earlier errors of the same row."""
        message = error.message
        if index in self.rows:
            message = f"{self.rows[index][1]}; {message}"
        elif len(self.rows) == MAX_BAD_ROWS:
            raise ImportFileError(f"Over {MAX_BAD_ROWS:,} rows are bad, such as {next(iter(self))}")
        self.rows[index] = line, message
        if error.hint:
            self.hints.setdefault(index, error.hint)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[str]:
        """Yield each row's location, message and hint, in file order."""
        previous_line = None
        for index, (line, message) in sorted(self.rows.items()):
            is_line_shared = line == previous_line or index >= line
            location = f"line {line}, record {index + 1}" if is_line_shared else f"line {line}"
            yield f"{location}: {append_hint(message, self.hints.get(index, ''))}"
            previous_line = line


class InvalidRowsError(ImportFileError):
    """The file is rejected because of `row_errors`. The message lists the first of them."""

    def __init__(self, row_errors: RowErrors, advice: str) -> None:
        heading = f"Bad rows: {len(row_errors):,}. {advice}"
        super().__init__("\n".join([heading, *islice(row_errors, MAX_ERRORS_SHOWN)]))
        self.row_errors = row_errors


def append_hint(message: str, hint: str) -> str:
    return f"{message.removesuffix('.')}. {hint}" if hint else message


def describe_cell_error(column: str, value: object, error: RowError) -> RowError:
    """Return `error` with the column name and the cell's value before its message."""
    return RowError(f"{column} {str(value)[:60]!r} {error.message}", error.hint)
