"""Batching for long jobs, so that they do not block requests."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

BATCH_SIZE = 50
SCAN_SIZE = 2000


def iterate_id_batches(queryset: QuerySet[Any]) -> Iterator[list[Any]]:
    """Yield the ids of `queryset` in batches. Each query scans at most `SCAN_SIZE` rows.

    No cursor stays open between batches, as that would block SQLite's WAL checkpoint.
    """
    all_ids = queryset.model._default_manager.order_by("pk").values_list("pk", flat=True)
    last_id = 0
    while id_range := list(all_ids.filter(pk__gt=last_id)[:SCAN_SIZE]):
        last_id = id_range[-1]
        ids = sorted(queryset.filter(pk__range=(id_range[0], last_id)).values_list("pk", flat=True))
        for start in range(0, len(ids), BATCH_SIZE):
            yield ids[start : start + BATCH_SIZE]


@contextmanager
def throttled_transaction() -> Iterator[None]:
    """Run a transaction. On SQLite, then sleep for its duration, to admit other writers."""
    with transaction.atomic():
        start_time = time.monotonic()
        yield
    if connection.vendor == "sqlite":
        time.sleep(time.monotonic() - start_time)
