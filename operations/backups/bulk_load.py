"""Database settings for loading millions of rows in one transaction, in near-linear time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.core.management.base import OutputWrapper
from django.db import OperationalError, connection, transaction

from operations.backups.schema import BackupError, execute_sql
from recommender.host import create_progress_bar

# Each row is a table name, and the statements that drop and create one index or foreign key of it.
# Unique indexes are not deferred, so that a duplicate row fails when it is inserted.
DEFERRED_DDL_QUERIES = {
    "sqlite": """
        SELECT tbl_name, 'DROP INDEX "' || name || '"', sql FROM sqlite_master
        WHERE sql LIKE 'CREATE INDEX %'
    """,
    "postgresql": """
        SELECT indrelid::regclass::text, 'DROP INDEX ' || indexrelid::regclass,
            pg_get_indexdef(indexrelid)
        FROM pg_index WHERE NOT indisunique
        UNION ALL
        SELECT conrelid::regclass::text,
            format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
            format('ALTER TABLE %s ADD CONSTRAINT %I ', conrelid::regclass, conname)
                || pg_get_constraintdef(oid)
        FROM pg_constraint WHERE contype = 'f'
    """,
}


@contextmanager
def open_exclusive_transaction(tables: Collection[str]) -> Iterator[None]:
    """Run the block in a transaction during which no other connection can use `tables`."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            execute_sql(f"LOCK {', '.join(map(connection.ops.quote_name, tables))}")
            yield
    else:
        with _disable_wal(), connection.constraint_checks_disabled(), transaction.atomic():
            yield


@contextmanager
def defer_indexes(tables: Collection[str], output: OutputWrapper) -> Iterator[None]:
    """Drop the non-unique indexes and foreign keys of `tables`, and recreate them after the block.

    One sort is much faster than a random insertion into each index for each row.
    """
    # PostgreSQL cannot alter a table that has pending constraint checks.
    connection.check_constraints()
    rows = execute_sql(DEFERRED_DDL_QUERIES[connection.vendor])
    statements = [(drop_sql, create_sql) for table, drop_sql, create_sql in rows if table in tables]
    for drop_sql, _ in statements:
        execute_sql(drop_sql)
    # Random keys touch every page of a primary key's index, and the default cache is 2 MB.
    _set_sqlite_cache_size(megabytes=192)
    yield
    # A sort allocates as much memory again as the cache size.
    _set_sqlite_cache_size(megabytes=32)
    with create_progress_bar(output, "Indexing", len(statements), "indexes and keys") as progress:
        for _, create_sql in statements:
            execute_sql(create_sql)
            progress.update()
    connection.check_constraints()


def _set_sqlite_cache_size(megabytes: int) -> None:
    if connection.vendor == "sqlite":
        execute_sql(f"PRAGMA cache_size = -{megabytes * 1024}")


@contextmanager
def _disable_wal() -> Iterator[None]:
    """Use SQLite's rollback journal during the block.

    The write-ahead log would hold every new page and slow each read. A journal holds only old ones.
    """
    if connection.in_atomic_block:
        yield  # The journal mode cannot change inside a transaction.
        return
    try:
        execute_sql("PRAGMA journal_mode = DELETE")
    except OperationalError as error:
        raise BackupError(f"Stop every server that uses this database: {error}.") from error
    try:
        yield
    finally:
        execute_sql("PRAGMA journal_mode = WAL")
