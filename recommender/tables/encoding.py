"""Decoding of a binary file, and bounded reading of its lines."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO, TextIO

import chardet

from recommender.tables import limits
from recommender.tables.errors import ImportFileError

CHUNK_SIZE = 1 << 16
CANDIDATE_ENCODINGS = """utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252
    cp1253 cp1254 cp1255 cp1256 cp1257 cp874 cp932 cp949 gb18030 big5 euc-jp mac-roman cp850"""


def decode_file(file: IO[bytes], encoding: str) -> io.TextIOWrapper:
    """Wrap `file` as text in `encoding`, or in the detected encoding if that is empty."""
    encoding = encoding or detect_encoding(file)
    try:
        return io.TextIOWrapper(file, encoding)
    except LookupError:
        raise ImportFileError(f"--encoding {encoding!r} is not an encoding. Try utf-8.") from None


def detect_encoding(file: IO[bytes]) -> str:
    # ASCII fits every candidate, and a long file may have its first accent near the end.
    chunks = iter(partial(file.read, CHUNK_SIZE), b"")
    sample = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk[:4]), b"")
    encoding = chardet.detect(
        sample, compat_names=False, include_encodings=CANDIDATE_ENCODINGS.split()
    )["encoding"]
    if encoding is None:
        raise ImportFileError(
            "This is neither text nor a workbook.", "If it is text, give --encoding."
        )
    return encoding


def rewind(text: TextIO) -> TextIO:
    """Seek to the start of `text`, past any byte-order mark that the codec keeps."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def iter_lines(text: TextIO) -> Iterator[str]:
    """Yield the lines of `text`, rejecting an oversized line before it is read whole."""
    lines = iter(partial(text.readline, limits.MAX_RECORD_CHARACTERS), "")
    for line_number, line in enumerate(lines, 1):
        check_record_length(len(line), line_number)
        yield line


def check_record_length(character_count: int, line: int) -> None:
    if character_count >= limits.MAX_RECORD_CHARACTERS:
        raise ImportFileError(
            f"The record on line {line} is over the limit of "
            f"{limits.MAX_RECORD_CHARACTERS:,} characters."
        )
