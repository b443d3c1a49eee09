"""Format detection, and the disk-backed table that all formats are read into."""

import marshal
import os
import re
import tempfile
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress, filterfalse, islice
from typing import IO, Any

from recommender.tables import limits
from recommender.tables.cells import Cell, is_missing
from recommender.tables.delimited import HeaderPredicate, Records, check_row_count, read_delimited
from recommender.tables.encoding import CHUNK_SIZE, decode_file, rewind
from recommender.tables.errors import ImportFileError, RowError, RowErrors
from recommender.tables.excel import read_workbook
from recommender.tables.json_xml import (
    NESTING_MESSAGE,
    build_record,
    expand_json_cells,
    read_json,
    read_xml,
)

type ProgressCallback = Callable[[str, int, int], None]
"""Receives the stage's name, and its completed and total amounts."""

SAMPLE_SIZE = 50
BATCH_ROWS = 2000
BATCH_BYTES = 4 * limits.MB
ZIP_SIGNATURE, OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def ignore_progress(stage: str, completed: int, total: int) -> None:
    """Discard a progress update."""


def spool_values(file: IO[bytes], values: Any) -> Callable[[], Any]:
    """Append `values` to a temporary file, to bound memory use, and return their loader."""
    data, start = marshal.dumps(values), file.seek(0, os.SEEK_END)
    size = file.write(data)

    def load_values() -> Any:
        file.seek(start)
        return marshal.loads(file.read(size))

    return load_values


@dataclass
class Batch:
    """Consecutive rows from the index `start`, with their line numbers."""

    start: int
    lines: list[int]
    loaders: dict[str, Callable[[], Any]]

    def load_cells(self, column: str) -> list[Cell]:
        return self.loaders[column]() if column in self.loaders else [None] * len(self.lines)


def load_selected(load: Callable[[], Any], mask: list[bool]) -> list[Cell]:
    return list(compress(load(), mask))


@dataclass
class Table:
    """Rows stored on disk by column, so that a format can be inferred from a whole column."""

    columns: list[str] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    row_count: int = 0
    # A row that could not be split into cells keeps its index, and all its cells are None.
    errors: RowErrors = field(default_factory=RowErrors)
    notes: list[str] = field(default_factory=list)

    samples: dict[str, list[Cell]] = field(default_factory=dict)
    """The first non-missing cells of every column, including those that are not stored."""

    def remove_rows(self, indices: Collection[int]) -> None:
        """Remove the rows at `indices`, which have no errors, and renumber the others."""
        ordered_indices, self.row_count = sorted(indices), 0
        for batch in self.batches:
            mask = [batch.start + index not in indices for index in range(len(batch.lines))]
            batch.start, batch.lines = self.row_count, list(compress(batch.lines, mask))
            batch.loaders = {
                name: partial(load_selected, load, mask) for name, load in batch.loaders.items()
            }
            self.row_count += len(batch.lines)
        self.errors.rows, self.errors.hints = (
            {
                index - bisect(ordered_indices, index): row
                for index, row in self.errors.rows.items()
            },
            {
                index - bisect(ordered_indices, index): hint
                for index, hint in self.errors.hints.items()
            },
        )

    def iter_distinct(self, column: str) -> Iterator[Cell]:
        """Yield the column's cells, deduplicated within each batch."""
        for batch in self.batches:
            yield from dict.fromkeys(batch.load_cells(column))

    def add_batch(
        self,
        rows: list[tuple[int, dict[str, Cell]]],
        spool_file: IO[bytes],
        is_stored: Callable[[str], object],
    ) -> None:
        expand_json_cells([cells for _, cells in rows])
        names: dict[str, Cell] = {}
        for _, cells in rows:
            names |= cells
        self.columns = list(dict.fromkeys([*self.columns, *names]))
        if len(self.columns) > limits.MAX_COLUMNS:
            raise ImportFileError(f"The file has over the limit of {limits.MAX_COLUMNS:,} columns.")
        for name in names:
            samples = self.samples.setdefault(name, [])
            column = filter(None, (cells.get(name) for _, cells in rows))
            samples += islice(filterfalse(is_missing, column), SAMPLE_SIZE - len(samples))
        loaders = {
            name: spool_values(spool_file, [cells.get(name) for _, cells in rows])
            for name in filter(is_stored, names)
        }
        self.batches.append(Batch(self.row_count, [line for line, _ in rows], loaders))
        self.row_count += len(rows)
        check_row_count(self.row_count)


def read_table(
    file: IO[bytes],
    is_known: HeaderPredicate,
    encoding: str = "",
    sheet: str = "",
    progress: ProgressCallback = ignore_progress,
    is_extra: Callable[[str], object] = lambda header: False,
) -> AbstractContextManager[Table]:
    """Return a context manager for the table in `file`, whose format is detected by content.

    Headers that satisfy `is_known` locate the header row, and their cells are stored. The cells
    under `is_extra` headers are stored too, but such headers could be data, so they locate nothing.
    """
    if not file.seekable():
        raise ImportFileError("A pipe cannot be read twice. Save it to a file first.")
    size = file.seek(0, os.SEEK_END)
    if size > limits.MAX_FILE_BYTES:
        max_megabytes = limits.MAX_FILE_BYTES // limits.MB
        raise ImportFileError(f"The file is over the limit of {max_megabytes:,} MB.")
    table, is_known, is_extra = Table(), lru_cache(4096)(is_known), lru_cache(4096)(is_extra)
    return _fill_table(
        table,
        _parse_file(file, is_known, encoding, sheet, table.notes),
        lambda header: is_known(header) or is_extra(header),
        file.tell,
        lambda offset: progress("Reading", offset, size),
    )


def read_records(
    records: Iterable[dict[str, Any]],
    is_known: HeaderPredicate,
    is_extra: Callable[[str], object] = lambda header: False,
) -> AbstractContextManager[Table]:
    """Return a context manager for a table of `records`, read as the lines of JSON Lines are."""
    rows = enumerate(map(build_record, records), 1)
    return _fill_table(Table(), rows, lambda header: is_known(header) or is_extra(header))


@contextmanager
def _fill_table(
    table: Table,
    records: Records,
    is_stored: Callable[[str], object],
    get_offset: Callable[[], int] = lambda: 0,
    report_offset: Callable[[int], None] = lambda offset: None,
) -> Iterator[Table]:
    """Spool `records` in batches of bounded size, and yield `table` while its file exists."""
    with tempfile.TemporaryFile() as spool_file:
        rows: list[tuple[int, dict[str, Cell]]] = []
        offset = 0
        try:
            for line, cells in records:
                if isinstance(cells, RowError):
                    table.errors.add(table.row_count + len(rows), line, cells)
                    cells = {}
                rows.append((line, cells))
                if len(rows) % 20 == 0 and (
                    len(rows) == BATCH_ROWS or get_offset() - offset > BATCH_BYTES
                ):
                    table.add_batch(rows, spool_file, is_stored)
                    rows, offset = [], get_offset()
                    report_offset(offset)
        except RecursionError:
            raise ImportFileError(f"A record {NESTING_MESSAGE}.") from None
        table.add_batch(rows, spool_file, is_stored)
        if not table.row_count:
            raise ImportFileError("The file has no rows.")
        if not table.columns:
            raise ImportFileError("\n".join(["No row can be read:", *islice(table.errors, 10)]))
        yield table


def _parse_file(
    file: IO[bytes], is_known: HeaderPredicate, encoding: str, sheet: str, notes: list[str]
) -> Records:
    """Detect the format of `file`, and yield its records."""
    file.seek(0)
    signature = file.read(4)
    file.seek(0)
    if signature == ZIP_SIGNATURE:
        yield from read_workbook(file, is_known, sheet, notes)
        return
    if signature == OLE_SIGNATURE:
        raise ImportFileError(
            "This is an old or password-protected workbook. Save it as plain XLSX."
        )
    text = decode_file(file, encoding)
    try:
        head = rewind(text).read(CHUNK_SIZE)
        example = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", head)
        notes.append(
            f"The encoding is {text.encoding}{f', as in {example[0]!r}' if example else ''}."
        )
        start = head.lstrip()[:1]
        if start == "<":
            yield from read_xml(text, is_known)
        elif start == "{" or (start == "[" and head.lstrip()[1:].lstrip()[:1] in "{[]"):
            yield from read_json(text, head)
        elif start:
            yield from read_delimited(text, is_known, notes)
    except UnicodeError as error:
        excerpt = getattr(error, "object", b"")[max(getattr(error, "start", 0) - 20, 0) :][:40]
        raise ImportFileError(
            f"The file is not all {text.encoding}, near {excerpt!r}. Save it as UTF-8.",
            "Or give --encoding.",
        ) from None
    finally:
        if not file.closed:
            text.detach()
