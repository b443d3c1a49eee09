"""Database preparation and error handling for the import and export commands."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor


def migrate_if_needed() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0)


@contextmanager
def translate_database_errors() -> Iterator[None]:
    """Convert a database error, which has rolled the import back, to CommandError."""
    try:
        yield
    except DatabaseError as error:
        raise CommandError(f"Nothing was written: {error}.") from error
