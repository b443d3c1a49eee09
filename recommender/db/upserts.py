"""Upserts that depend on the stored row. The ORM's `update_conflicts` can only overwrite it."""

from collections.abc import Iterable
from itertools import batched, chain
from typing import Any

from recommender.db import raw

UPSERT_BATCH_SIZE = 90
"""Keeps a statement under 1,000 parameters, which every SQLite version accepts."""

_INCREMENT_DAILY_TOTALS = """
    INSERT INTO recommender_dailytotal AS total (
        catalogue, simulated, day, kind, strategy, facet, value,
        shown, clicked, book_clicked, booked
    ) VALUES {}
    ON CONFLICT (catalogue, simulated, day, kind, strategy, facet, value) DO UPDATE SET
        shown = total.shown + excluded.shown,
        clicked = total.clicked + excluded.clicked,
        book_clicked = total.book_clicked + excluded.book_clicked,
        booked = total.booked + excluded.booked
"""
_INCREMENT_DAILY_REVENUE = """
    INSERT INTO recommender_dailyrevenue AS total (
        catalogue, simulated, day, currency, booking_count, value
    ) VALUES {}
    ON CONFLICT (catalogue, simulated, day, currency) DO UPDATE SET
        booking_count = total.booking_count + excluded.booking_count,
        value = total.value + excluded.value
"""
_UPSERT_SHOWN_ITEMS = """
    INSERT INTO recommender_shownitem AS shown (catalogue, simulated, item, last_day)
    VALUES {}
    ON CONFLICT (catalogue, simulated, item) DO UPDATE SET last_day = excluded.last_day
    WHERE shown.last_day < excluded.last_day
"""
_INCREMENT_ITEM_EVENT_COUNTS = """
    INSERT INTO recommender_itemeventcount AS total (catalogue, item, type, visitor_count)
    VALUES {}
    ON CONFLICT (catalogue, item, type) DO UPDATE SET
        visitor_count = total.visitor_count + excluded.visitor_count
"""
_INCREMENT_RATE_LIMIT_COUNTER = """
    INSERT INTO recommender_ratelimitcounter AS counter (client_digest, minute, request_count)
    VALUES (%s, %s, 1)
    ON CONFLICT (client_digest) DO UPDATE SET
        request_count = CASE WHEN counter.minute < excluded.minute
            THEN 1 ELSE counter.request_count + 1 END,
        minute = CASE WHEN counter.minute < excluded.minute
            THEN excluded.minute ELSE counter.minute END
    WHERE counter.minute < excluded.minute OR counter.request_count < %s
"""


def increment_rate_limit_counter(client_digest: str, minute: int, max_count: int) -> bool:
    """Atomically increment the counter, or write nothing and return False if at `max_count`."""
    return raw.execute(_INCREMENT_RATE_LIMIT_COUNTER, client_digest, minute, max_count)


def increment_daily_totals(rows: Iterable[tuple[Any, ...]]) -> None:
    """Add to the counters of `DailyTotal`. A row has the seven key fields, then four deltas."""
    _execute_upsert(_INCREMENT_DAILY_TOTALS, rows)


def increment_daily_revenue(rows: Iterable[tuple[Any, ...]]) -> None:
    """Add to the counters of `DailyRevenue`. A row has the four key fields, then two deltas."""
    _execute_upsert(_INCREMENT_DAILY_REVENUE, rows)


def upsert_shown_items(rows: Iterable[tuple[Any, ...]]) -> None:
    """Advance `ShownItem.last_day` from rows of (catalogue, simulated, item, day)."""
    _execute_upsert(_UPSERT_SHOWN_ITEMS, rows)


def increment_item_event_counts(rows: Iterable[tuple[Any, ...]]) -> None:
    """Add to `ItemEventCount` from rows of (catalogue, item, type, visitor count)."""
    _execute_upsert(_INCREMENT_ITEM_EVENT_COUNTS, rows)


def _execute_upsert(statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
    # Sorting gives all processes one lock order, which prevents deadlocks.
    for batch in batched(sorted(rows), UPSERT_BATCH_SIZE, strict=False):
        placeholders = ", ".join([f"({', '.join(['%s'] * len(batch[0]))})"] * len(batch))
        raw.execute(statement.format(placeholders), *chain.from_iterable(batch))
