"""Transactions for imports and dry runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

from hotels.changes import ChangeSet, track_changes
from hotels.models import (
    Alias,
    Attribute,
    Destination,
    ExchangeRate,
    Hotel,
    Landmark,
    Rate,
    RoomRateBlock,
    RoomType,
)

DELETE_ONLY_MODELS = Rate, RoomType, RoomRateBlock, Landmark, Alias


@contextmanager
def import_transaction() -> Iterator[ChangeSet]:
    """Run the block atomically under the import lock, and invalidate the scopes that it changed."""
    with track_changes() as changes:
        acquire_import_lock()
        yield changes


@contextmanager
def dry_run_transaction() -> Iterator[None]:
    """Run the block under the import lock, and roll back its writes."""
    with use_temporary_tables() if connection.vendor == "sqlite" else transaction.atomic():
        acquire_import_lock()
        yield
        transaction.set_rollback(True)


def acquire_import_lock() -> None:
    """Serialise imports until the transaction ends, so that none validates against stale data.

    SQLite needs no lock, because it has a single writer.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"LOCK {Destination._meta.db_table} IN SHARE ROW EXCLUSIVE MODE")


@contextmanager
def use_temporary_tables() -> Iterator[None]:
    """Shadow the hotel tables with temporary copies, so that SQLite's write lock stays free."""
    sqlite: Any = connection
    # Connecting sets the mode, so it has to come first.
    sqlite.ensure_connection()
    previous_mode, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
    try:
        with transaction.atomic():
            for model in (Destination, Hotel, Attribute, ExchangeRate):
                copy_table(model._meta.db_table)
            # These rows are only ever deleted, so empty tables are sufficient.
            with connection.cursor() as cursor:
                for table in (model._meta.db_table for model in DELETE_ONLY_MODELS):
                    cursor.execute(
                        f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table} WHERE 0"
                    )
            yield
    finally:
        sqlite.transaction_mode = previous_mode


def copy_table(name: str) -> None:
    """Create a temporary table with the schema, indexes and rows of the table `name`."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT sql FROM main.sqlite_master WHERE tbl_name = %s AND sql IS NOT NULL "
            "AND type IN ('table', 'index') ORDER BY type DESC",
            [name],
        )
        for (definition,) in cursor.fetchall():
            cursor.execute(definition.replace("CREATE TABLE", "CREATE TEMP TABLE", 1))
        cursor.execute(f"INSERT INTO temp.{name} SELECT * FROM main.{name}")
