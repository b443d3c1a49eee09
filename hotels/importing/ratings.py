"""Reading of user-item ratings from a file."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import IO, Any

from hotels.importing.mapping.conversion import to_id
from hotels.importing.mapping.headers import parse_scale
from hotels.importing.mapping.inference import infer_scale
from hotels.importing.options import ImportOptions
from hotels.importing.parsers.quantities import check_range, split_rating, to_rating
from recommender.tables.cells import Cell, get_scalar, normalise_header
from recommender.tables.errors import (
    MAX_ERRORS_SHOWN,
    ImportFileError,
    InvalidRowsError,
    RowError,
    describe_cell_error,
)
from recommender.tables.table import Table, read_table
from recommender.tables.text import normalise_text

HEADERS = {
    "user": "userid user visitorid visitor guestid guest customerid customer reviewerid reviewer",
    "item": "hotelid hotel externalid propertyid itemid item movieid movie productid product",
    "rating": "rating score note stars",
}
FIELD_BY_HEADER = {
    header: field for field, headers in HEADERS.items() for header in headers.split()
}
MAX_ABSOLUTE_RATING = 1_000_000


@dataclass(frozen=True)
class RatingFile:
    """The ratings of a file, and notes on how it was read."""

    ratings: dict[tuple[str, str], float]
    """Keyed by (user, item)."""
    notes: list[str]


def read_hotel_ratings(
    file: IO[bytes], options: ImportOptions, keys: Mapping[str, str]
) -> RatingFile:
    """Return ratings out of 10. `keys` maps each hotel's external id to its item key."""

    def parse_hotel(cell: Cell) -> str:
        if not (key := keys.get(to_id(cell, options.id_prefix))):
            raise RowError("is not the id of an imported hotel")
        return key

    with _open_table(file, options) as (table, columns):
        column = columns["rating"]
        unscaled_scores, explicit_scales = _count_scores(table, column)
        scale = options.rating_scale or parse_scale(column)
        scale = scale or (
            infer_scale(column, unscaled_scores, explicit_scales) if unscaled_scores else 10
        )
        rating_file = _read_ratings(
            table, columns, options, parse_hotel, lambda cell: to_rating(cell, None, scale)
        )
    if unscaled_scores:
        rating_file.notes.insert(0, f"Ratings are out of {scale}.")
    return rating_file


def read_raw_ratings(file: IO[bytes], options: ImportOptions) -> RatingFile:
    """Return ratings of arbitrary items on the file's own scale."""
    with _open_table(file, options) as (table, columns):
        if len(scales := _count_scores(table, columns["rating"])[1]) > 1:
            raise ImportFileError(f"The ratings are on {len(scales)} scales. Write them on one.")
        return _read_ratings(
            table,
            columns,
            options,
            _parse_identifier,
            lambda cell: check_range(
                split_rating(cell)[0], -MAX_ABSOLUTE_RATING, MAX_ABSOLUTE_RATING
            ),
        )


@contextmanager
def _open_table(file: IO[bytes], options: ImportOptions) -> Iterator[tuple[Table, dict[str, str]]]:
    """Yield the table, and its user, item and rating columns."""
    field_by_header = FIELD_BY_HEADER
    for pair in options.map:
        name, _, column = pair.partition("=")
        if (field := FIELD_BY_HEADER.get(normalise_header(name))) is None or not normalise_header(
            column
        ):
            raise ImportFileError("--map takes user=COLUMN, item=COLUMN or rating=COLUMN.")
        other_fields = {
            synonym: other_field
            for synonym, other_field in field_by_header.items()
            if other_field != field
        }
        field_by_header = other_fields | {normalise_header(column): field}

    def get_key(header: str) -> str:
        """Return the header's key, without a scale such as "(out of 5)"."""
        normalised = normalise_header(header)
        return (
            normalise_text(header).split()[0]
            if normalised not in field_by_header and parse_scale(header)
            else normalised
        )

    with read_table(
        file, lambda header: get_key(header) in field_by_header, options.encoding, options.sheet
    ) as table:
        headers = {get_key(name): name for name in table.columns}
        columns = {
            field: headers[synonym]
            for synonym, field in reversed(field_by_header.items())
            if synonym in headers
        }
        if missing_fields := [field for field in HEADERS if field not in columns]:
            raise ImportFileError(
                f"The file has no {missing_fields[0]} column, among "
                f"{', '.join(map(repr, table.columns[:20]))}.",
                f"Give --map {missing_fields[0]}=COLUMN.",
            )
        yield table, columns


def _count_scores(table: Table, column: str) -> tuple[Counter[float], set[float]]:
    """Return the counts of scores that state no scale, and the scales that others state."""
    unscaled_scores: Counter[float] = Counter()
    explicit_scales: set[float] = set()
    for cell, count in Counter(
        cell for batch in table.batches for cell in batch.load_cells(column)
    ).items():
        with suppress(RowError):
            score, scale = split_rating(cell)
            if scale:
                explicit_scales.add(scale)
            else:
                unscaled_scores[score] += count
    return unscaled_scores, explicit_scales


def _parse_identifier(cell: Cell) -> str:
    if not (text := to_id(cell, "")):
        raise RowError("is empty")
    return text


def _read_ratings(
    table: Table,
    columns: dict[str, str],
    options: ImportOptions,
    parse_item: Callable[[Cell], str],
    parse_rating: Callable[[Cell], float],
) -> RatingFile:
    field_parsers: dict[str, Callable[[Cell], Any]] = {
        "user": _parse_identifier,
        "item": parse_item,
        "rating": parse_rating,
    }
    parsers = {columns[field]: lru_cache(200_000)(parse) for field, parse in field_parsers.items()}
    ratings = {(user, key): value for user, key, value in _iter_valid_rows(table, parsers)}
    notes, error_count = [], len(table.errors)
    if error_count:
        if not options.skip_bad_rows or not ratings:
            advice = "Fix them, or give --skip-bad-rows." if ratings else "Fix them."
            raise InvalidRowsError(table.errors, advice)
        notes += [f"Bad rows left out: {error_count:,}.", *islice(table.errors, MAX_ERRORS_SHOWN)]
    if duplicate_count := table.row_count - error_count - len(ratings):
        notes.append(
            f"Ratings replaced by a later row for the same user and item: {duplicate_count:,}."
        )
    return RatingFile(ratings, notes + _warn_of_similar_ids({user for user, _ in ratings}))


def _warn_of_similar_ids(users: set[str]) -> list[str]:
    """Return a note if two user ids differ only in case, accents or punctuation.

    They may be one person's email address or two people's codes, so they are not merged.
    """
    user_by_key: dict[str, str] = {}
    for user in sorted(users):
        if (other_user := user_by_key.setdefault(normalise_text(user), user)) != user:
            return [f"Ids are compared exactly, so {other_user!r} and {user!r} are two users."]
    return []


def _iter_valid_rows(
    table: Table, parsers: Mapping[str, Callable[[Cell], Any]]
) -> Iterator[list[Any]]:
    for batch in table.batches:
        for offset, cells in enumerate(zip(*map(batch.load_cells, parsers), strict=True)):
            if (index := batch.start + offset) in table.errors.rows:
                continue
            row = []
            for (column, parse), cell in zip(parsers.items(), cells, strict=True):
                try:
                    row.append(parse(cell))
                except RowError as error:
                    cell_error = describe_cell_error(column, get_scalar(cell), error)
                    table.errors.add(index, batch.lines[offset], cell_error)
            if len(row) == len(parsers):
                yield row
