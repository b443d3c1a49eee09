"""Reading of CSV and TSV, and the header detection that workbooks share."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, islice
from typing import Any, TextIO

from recommender.tables import limits
from recommender.tables.cells import Cell, to_text
from recommender.tables.encoding import CHUNK_SIZE, iter_lines, rewind
from recommender.tables.errors import ImportFileError, RowError

type HeaderPredicate = Callable[[str], bool]
type Grid = Iterator[tuple[int, list[Any]]]
type Records = Iterator[tuple[int, dict[str, Cell] | RowError]]

DELIMITER_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def read_delimited(text: TextIO, is_known: HeaderPredicate, notes: list[str]) -> Records:
    """Detect the delimiter and the header row, and return the records below it."""

    # csv.Sniffer is misled by titles and decimal commas. Known headers are better evidence.
    def score_header(delimiter: str) -> tuple[int, int, int]:
        return find_header(split_rows(rewind(text), delimiter, strict=False), is_known)

    delimiter = max(DELIMITER_NAMES, key=score_header)
    header_line = -score_header(delimiter)[2]
    # Counting is many times quicker than storing, so an oversized file is rejected early.
    if (
        sum(chunk.count("\n") for chunk in iter(partial(rewind(text).read, CHUNK_SIZE), ""))
        > limits.MAX_ROWS
    ):
        nonempty_rows = (
            row for _, row in split_rows(rewind(text), delimiter, header_line + 1) if any(row)
        )
        check_row_count(sum(1 for _ in islice(nonempty_rows, limits.MAX_ROWS + 1)))
    notes.append(f"Cells are separated by {DELIMITER_NAMES[delimiter]}, under line {header_line}.")
    return build_records(split_rows(rewind(text), delimiter, header_line), is_known)


def check_row_count(row_count: int) -> None:
    if row_count > limits.MAX_ROWS:
        raise ImportFileError(f"The file has over the limit of {limits.MAX_ROWS:,} rows. Split it.")


def split_rows(text: TextIO, delimiter: str, start_line: int = 1, strict: bool = True) -> Grid:
    """Yield each row's first line number and its cells."""
    csv.field_size_limit(limits.MAX_RECORD_CHARACTERS)
    remaining_lines = islice(iter_lines(text), start_line - 1, None)
    reader = csv.reader(remaining_lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = start_line
    try:
        for row in reader:
            yield line, row
            line = start_line + reader.line_num
    except csv.Error as error:
        # An unbalanced quote consumes the following rows, so skipping one row would not be enough.
        if strict:
            raise ImportFileError(f"Check the quotes in the row on line {line}: {error}.") from None


def find_header(grid: Grid, is_known: HeaderPredicate) -> tuple[int, int, int]:
    """Return the best header row's count of known cells, width and negated line number.

    The tuple is a sort key: more known cells, more columns and an earlier line compare higher.
    """
    scores = [
        (
            len({cell for cell in row[: limits.MAX_COLUMNS] if cell and is_known(str(cell))}),
            len(row),
            -line,
        )
        for line, row in islice(grid, limits.MAX_ROWS_ABOVE_HEADER + 1)
    ]
    return max(scores, key=lambda score: (score[0], score[2]), default=(0, 0, -1))


def build_records(grid: Grid, is_known: HeaderPredicate) -> Records:
    """Yield records keyed by column name from a grid whose first row is the header."""
    _, header = next(grid, (1, []))
    names = build_column_names(header)
    known_mask = list(map(is_known, names))
    if not any(known_mask):
        raise ImportFileError(
            f"No header was found: the file starts with {', '.join(names)[:200]!r}. "
            "Add a row of column names.",
            "Or name yours with --map field=column.",
        )
    min_cell_count = max(position for position, title in enumerate(header, 1) if title)
    for line, row in grid:
        # An index or comment column often continues below the last data row.
        data_cells = compress(row, known_mask) if len(row) == len(names) else row
        if row == header or not has_content(data_cells):
            continue
        if len(row) < min_cell_count or (
            len(row) > min_cell_count and has_content(row[len(names) :])
        ):
            yield (
                line,
                RowError(f"should have {min_cell_count} cells, like the header, not {len(row)}"),
            )
        else:
            yield line, dict(zip(names, row, strict=False))


def has_content(row: Iterable[Cell]) -> bool:
    return any(str(cell).strip(" \t\xa0\x1a") for cell in row)


def build_column_names(header: Sequence[Cell]) -> list[str]:
    """Return unique column names, adding the position to blank and duplicate headers."""
    names: dict[str, None] = {}
    for position, title in enumerate(header, 1):
        try:
            name = to_text(title) or f"(column {position})"
        except RowError as error:
            raise ImportFileError(f"The header {title!r} {error.message}.", error.hint) from None
        names[f"{name} (column {position})" if name in names else name] = None
    return list(names)
