"""The plain records of an event log, and the limits that files and the server API share."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

IMPRESSION = "impression"
EVENT_TYPES = "view", "click", "save", "dismiss", "rating", "book_click", "booking"
MAX_ID_LENGTH = 200
MAX_LIST_SIZE = 1000
MAX_AMOUNT = 1e12
MIN_TIME = datetime(2000, 1, 1, tzinfo=UTC)
MAX_CLOCK_SKEW = timedelta(days=1)


class ImpressionRecord(NamedTuple):
    """A list in its displayed order."""

    user: str
    time: datetime
    list_id: str
    items: Sequence[str]
    prices: Sequence[float | None]
    line: int = 0
    is_ordered: bool = True
    live_values: Mapping[str, Sequence[float | None]] = {}
    """By `Number` name, the values that the server API was given. A file has only `prices`."""


class EventRecord(NamedTuple):
    """An event on one item. `list_id` and `id` are empty if it has none."""

    user: str
    time: datetime
    type: str
    item: str
    list_id: str = ""
    value: float | None = None
    currency: str = ""
    rating: float | None = None
    id: str = ""
    line: int = 0


type LogRecord = ImpressionRecord | EventRecord


def count_rows(record: LogRecord) -> int:
    """Return the number of rows that `record` has in a file."""
    return len(record.items) if isinstance(record, ImpressionRecord) else 1
