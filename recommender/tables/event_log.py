"""Reading of an event log in any row order, as each user's records in time order.

Rows are partitioned by user into a temporary file, so that only one partition is in memory.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import IO, Any
from zlib import crc32

from recommender.tables.cells import normalise_header
from recommender.tables.errors import RowError, RowErrors
from recommender.tables.event_cells import EPOCH, MICROSECOND
from recommender.tables.event_records import (
    IMPRESSION,
    MAX_LIST_SIZE,
    EventRecord,
    ImpressionRecord,
    LogRecord,
)
from recommender.tables.event_rows import ReadOptions, Row, RowParser, build_header_maps
from recommender.tables.table import ProgressCallback, ignore_progress, read_table, spool_values

PARTITION_ROWS = 50_000
MICROSECONDS_PER_DAY = 86_400_000_000

type PackedRecord = tuple[Any, ...]
"""A time in microseconds, whether it is an event, and the record's fields after `time`."""


@dataclass
class EventLog:
    """The valid records of a file, and the errors of its other rows."""

    row_count: int
    errors: RowErrors
    notes: list[str]
    user_count: int = 0
    valid_row_count: int = 0
    day_checksums: Counter[int] = field(default_factory=Counter)
    """By days since 1970, in UTC. They do not depend on the order of the rows."""
    partitions: list[Callable[[], list[tuple[str, list[PackedRecord]]]]] = field(
        default_factory=list
    )

    def iter_users(self) -> Iterator[tuple[str, list[LogRecord]]]:
        """Yield each user's id and records, oldest first. At equal times, impressions are first."""
        for load_partition in self.partitions:
            for user, records in load_partition():
                yield (
                    user,
                    [
                        (EventRecord if is_event else ImpressionRecord)(
                            user, EPOCH + time * MICROSECOND, *fields
                        )
                        for time, is_event, *fields in records
                    ],
                )


@contextmanager
def read_event_log(
    file: IO[bytes],
    item_name: str = "item",
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[EventLog]:
    """Validate the whole of `file`, which may be a flattened GA4 export, and yield its log."""
    options, known_headers = options or ReadOptions(), set(chain(*build_header_maps(item_name)))

    def is_known(header: str) -> bool:
        return normalise_header(header) in known_headers

    with tempfile.TemporaryFile() as spool_file:
        with read_table(file, is_known, options.encoding, options.sheet, progress) as table:
            parser = RowParser(table, item_name, options)
            partitions = _partition_rows(parser, spool_file, progress)
        log = EventLog(table.row_count, table.errors, [*table.notes, *_build_notes(parser)])
        for index, loaders in enumerate(partitions, 1):
            rows_by_user = defaultdict(list)
            for row in chain.from_iterable(load() for load in loaders):
                rows_by_user[row[0]].append(row)
            users = [
                (user, _pack_records(log, user, rows, parser))
                for user, rows in rows_by_user.items()
            ]
            log.user_count += len(users)
            log.partitions.append(spool_values(spool_file, users))
            progress("Sorting", index, len(partitions))
        log.valid_row_count = log.row_count - len(log.errors) - parser.ignored_row_count
        yield log


def _partition_rows(
    parser: RowParser, spool_file: IO[bytes], progress: ProgressCallback
) -> list[list[Callable[[], list[Row]]]]:
    """Spool the valid rows by the hash of their user, and return each partition's loaders."""
    table = parser.table
    partition_count = table.row_count // PARTITION_ROWS + 1
    partitions: list[list[Callable[[], list[Row]]]] = [[] for _ in range(partition_count)]
    for batch in table.batches:
        rows_by_partition = defaultdict(list)
        for row in parser.parse_batch(batch):
            rows_by_partition[crc32(row[0].encode()) % partition_count].append(row)
        for index, rows in rows_by_partition.items():
            partitions[index].append(spool_values(spool_file, rows))
        progress("Checking", batch.start, table.row_count)
    return partitions


def _build_notes(parser: RowParser) -> Iterator[str]:
    if parser.is_ga4:
        yield (
            "This is a Google Analytics 4 export. "
            f"Rows of other events, which are ignored: {parser.ignored_row_count:,}."
        )
    used_columns = set(parser.columns.values())
    if unused_columns := [name for name in parser.table.columns if name not in used_columns]:
        yield f"Ignored columns: {', '.join(unused_columns)[:500]}."


def _pack_records(
    log: EventLog, user: str, rows: Iterable[Row], parser: RowParser
) -> list[PackedRecord]:
    """Return one user's records in time order, and add them to the log's day checksums."""
    records: list[PackedRecord] = []
    rows_by_list = defaultdict(list)
    for row in rows:
        if row[2] != IMPRESSION:
            # The type, item and list; the value, currency, rating and id; and the line number.
            records.append((row[1], True, *row[2:5], *row[7:11], row[-1]))
        elif parser.is_ga4 or not row[4]:
            # A GA4 list id names a part of the site, not one impression.
            rows_by_list[f"{row[4]}@{row[1]}"].append(row)
        else:
            rows_by_list[row[4]].append(row)
    pack_impression = partial(_pack_impression, log.errors, parser.item_name)
    records += map(pack_impression, rows_by_list, rows_by_list.values(), strict=True)
    records.sort(key=itemgetter(0, 1))
    user_checksum = crc32(user.encode())
    for record in records:
        text = record[2] + record[3] if record[1] else " ".join(record[3])
        checksum = record[0] + crc32(text.encode(), user_checksum)
        log.day_checksums[record[0] // MICROSECONDS_PER_DAY] += checksum
    return _link_ga4_clicks(records) if parser.is_ga4 else records


def _pack_impression(
    errors: RowErrors, item_name: str, list_id: str, rows: list[Row]
) -> PackedRecord:
    """Return the impression of `rows`, which are in file order unless all have a position."""
    if all(row[5] is not None for row in rows):
        rows.sort(key=itemgetter(5))
    prices: dict[str, float | None] = {}
    positions = set()
    for _, _, _, item, _, position, price, _, _, _, _, index, line in rows:
        if item in prices:
            errors.add(index, line, RowError(f"repeats a {item_name} of its list"))
        elif position is not None and position in positions:
            errors.add(index, line, RowError(f"repeats position {position:g} of its list"))
        elif len(prices) == MAX_LIST_SIZE:
            errors.add(index, line, RowError(f"is beyond a list's {MAX_LIST_SIZE:,} rows"))
        else:
            prices[item] = price
            positions.add(position)
    time = min(map(itemgetter(1), rows))
    return time, False, list_id, list(prices), list(prices.values()), rows[0][-1]


def _link_ga4_clicks(records: Iterable[PackedRecord]) -> list[PackedRecord]:
    """Give each click the newest impression of its item, in the list that it names if any."""
    newest_lists: dict[tuple[str, str], str] = {}
    linked_records = []
    for record in records:
        if record[1]:
            _, _, event_type, item, list_name, *_ = record
            list_id = newest_lists.get((list_name, item), "") if event_type == "click" else ""
            linked_records.append((*record[:4], list_id, *record[5:]))
        else:
            _, _, list_id, items, *_ = record
            for list_name in "", list_id.rpartition("@")[0]:
                newest_lists.update({(list_name, item): list_id for item in items})
            linked_records.append(record)
    return linked_records
