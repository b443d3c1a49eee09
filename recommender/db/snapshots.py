"""Consistent reads for backups and exports."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def open_read_only_snapshot() -> Iterator[None]:
    """Read from one snapshot of the database, without blocking writers."""
    if connection.in_atomic_block:
        yield  # The enclosing transaction has fixed the isolation level.
    elif connection.vendor == "sqlite":
        # `atomic` would take the database's write lock.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                connection.rollback()
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
