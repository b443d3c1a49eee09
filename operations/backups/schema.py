"""Tables and sequences as the applied migrations define them, which may differ from the code."""

from collections.abc import Collection
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import AutoField, Model
from django.utils.crypto import salted_hmac

FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"

type MigrationKey = tuple[str, str]
"""An app label and a migration name."""
type ModelsByTable = dict[str, type[Model]]


class BackupError(Exception):
    """A backup or a restore failed. The message is for the operator."""


def hash_secret_key(secret_key: str) -> str:
    return salted_hmac("backup", "", secret_key, algorithm="sha256").hexdigest()


def get_applied_migrations() -> set[MigrationKey]:
    return set(MigrationLoader(connection).applied_migrations)


def get_historical_models(migrations: Collection[MigrationKey]) -> ModelsByTable:
    """Return the model of each table that exists once `migrations` are applied."""
    loader = MigrationLoader(None)
    if unknown_migrations := sorted(set(migrations) - loader.graph.nodes.keys()):
        name = ".".join(unknown_migrations[0])
        raise BackupError(f"The data is from a newer Innkling, with the migration {name}.")
    if not migrations:
        return {}
    state = loader.graph.make_state(nodes=sorted(migrations), real_apps=loader.unmigrated_apps)
    return {
        model._meta.db_table: model
        for model in state.apps.get_models(include_auto_created=True)
        if model._meta.managed
        and not model._meta.proxy
        and model._meta.app_label not in loader.unmigrated_apps
    }


def get_sequence_value(model: type[Model]) -> int | None:
    """Return the last id allocated for `model`, or `None` if there is none.

    Events refer to hotels by id, so the id of a deleted hotel must never be reused.
    """
    if not isinstance(model._meta.pk, AutoField):
        return None
    table, column = model._meta.db_table, model._meta.pk.column
    if connection.vendor == "sqlite":
        rows = execute_sql("SELECT MAX(seq) FROM sqlite_sequence WHERE name = %s", table)
    else:
        sql = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
        rows = execute_sql(sql, table, column)
    last_id: int | None = rows[0][0]
    return last_id


def set_sequence_value(model: type[Model], last_id: int) -> None:
    table, column = model._meta.db_table, model._meta.pk.column
    if connection.vendor == "sqlite":
        execute_sql("DELETE FROM sqlite_sequence WHERE name = %s", table)
        execute_sql("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", table, last_id)
    else:
        execute_sql("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", table, column, last_id)


def execute_sql(sql: str, *params: Any) -> list[tuple[Any, ...]]:
    """Execute `sql` and return its rows. With no `params`, a `%` in it is literal."""
    with connection.cursor() as cursor:
        cursor.execute(sql, params or None)
        return list(cursor.fetchall()) if cursor.description else []
