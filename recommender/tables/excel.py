"""Reading of XLSX workbooks, with size checks before decompression."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from recommender.tables import limits
from recommender.tables.cells import to_cell
from recommender.tables.delimited import Grid, HeaderPredicate, Records, build_records, find_header
from recommender.tables.errors import ImportFileError

CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>/]")
SHARED_STRING_REFERENCE = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,12})""")


def read_workbook(
    file: IO[bytes], is_known: HeaderPredicate, sheet_name: str, notes: list[str]
) -> Records:
    """Yield the records of `sheet_name`, or of the only visible sheet with known headers."""
    try:
        check_workbook_size(file)
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (
                sheet.name == sheet_name
                if sheet_name
                else sheet.visible == SheetVisibleEnum.Visible
            )
        ]
        if not names:
            raise ImportFileError(f"--sheet must be one of: {', '.join(workbook.sheet_names)}.")
        if len(names) > 1:
            data_sheets = [
                name
                for name in names
                if find_header(iter_sheet_rows(workbook, name), is_known)[0] > 1
            ]
            if len(data_sheets) > 1:
                raise ImportFileError(
                    f"Choose one of the sheets {', '.join(data_sheets)} with --sheet."
                )
            names = data_sheets or names
        line = -find_header(iter_sheet_rows(workbook, names[0]), is_known)[2]
        notes.append(f"Read the sheet {names[0]!r}, under row {line}.")
        yield from build_records(
            islice(iter_sheet_rows(workbook, names[0]), line - 1, None), is_known
        )
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise ImportFileError(f"This is not a readable XLSX workbook: {error}.") from None


def iter_sheet_rows(workbook: CalamineWorkbook, name: str) -> Grid:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is not None:
        rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
        for line, row in enumerate(rows, 1):
            yield (
                line,
                [cell.value if isinstance(cell, CellError) else to_cell(cell) for cell in row],
            )


def check_workbook_size(file: IO[bytes]) -> None:
    """Reject a zip bomb or an oversized sheet before calamine loads it."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        unpacked_bytes = sum(part.file_size for part in parts)
        check_unpacked_size(unpacked_bytes)
        if "[Content_Types].xml" not in archive.namelist():
            raise ImportFileError("This zip archive is not an XLSX workbook. Unpack it first.")
        # A shared string is stored once, but loaded again for every cell that uses it.
        lengths = [
            len(text)
            for part in parts
            if part.filename.lower().endswith("sharedstrings.xml")
            for text in SHARED_STRING.split(b"".join(iter_chunks(archive, part)))[1:]
        ]
        for part in parts:
            width, height, string_bytes, tail = 0, 0, 0, b""
            for chunk in iter_chunks(archive, part):
                text, tail = tail + chunk, chunk[-64:]
                addresses = CELL_ADDRESS.findall(text)
                width = max(
                    [width, *map(parse_column_letters, {letters for letters, _ in addresses})]
                )
                height = max([height, *map(int, {digits for _, digits in addresses})])
                string_indices = map(int, SHARED_STRING_REFERENCE.findall(text))
                string_bytes += sum(
                    lengths[index] for index in string_indices if index < len(lengths)
                )
                check_unpacked_size(string_bytes)
                if width * height > limits.MAX_SHEET_CELLS:
                    raise ImportFileError(
                        f"A sheet is over the limit of {limits.MAX_SHEET_CELLS:,} cells. Use CSV."
                    )


def iter_chunks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    # Reading a part to its end also verifies its declared size.
    with archive.open(part) as content:
        yield from iter(partial(content.read, limits.MB), b"")


def check_unpacked_size(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        limit = limits.MAX_UNPACKED_BYTES // limits.MB
        raise ImportFileError(
            f"The workbook unpacks to over the limit of {limit} MB. Save it as CSV."
        )


def parse_column_letters(letters: bytes) -> int:
    return sum((code - 64) * 26**exponent for exponent, code in enumerate(letters.upper()[::-1]))
