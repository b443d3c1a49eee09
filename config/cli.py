"""The entry point of `manage.py` and of the `innkling` command."""

import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from hotels.management.database import migrate_if_needed

MIGRATING_COMMANDS = {"create_api_key", "export_events", "import_events", "start_experiment"}
"""The plugin's commands that may precede the first `serve`. The plugin itself never migrates."""


def main() -> None:
    """Run a management command. Report a bad setting or database without a traceback."""
    try:
        import config.settings  # noqa: F401 (Django would report a bad setting as an unknown command)
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    try:
        if MIGRATING_COMMANDS.intersection(sys.argv[1:2]) and not {"-h", "--help"} & set(sys.argv):
            django.setup()
            migrate_if_needed()
        execute_from_command_line(sys.argv)
    except DatabaseError as error:
        if {"migrate", "serve", "demo", "--traceback"} & set(sys.argv):
            raise  # A migration may have raised it.
        connection.close()
        try:
            executor = MigrationExecutor(connection)
        except DatabaseError:
            sys.exit(f"Cannot reach the database: {error}")
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            raise
        sys.exit(f"{error}\nThe database is not up to date. The `migrate` command sets it up.")
