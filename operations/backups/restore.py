"""Loads a backup archive into an empty database."""

import io
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID
from zipfile import BadZipFile, ZipFile

import orjson
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.base import OutputWrapper
from django.db import DatabaseError, IntegrityError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.models import (
    BooleanField,
    CharField,
    DateTimeField,
    IntegerField,
    JSONField,
    Model,
    TextField,
    UUIDField,
)

from config import environment
from operations.backups import schema
from operations.backups.bulk_load import defer_indexes, open_exclusive_transaction
from operations.backups.schema import BackupError, MigrationKey, ModelsByTable, execute_sql
from recommender.host import ProgressBar, create_progress_bar

BATCH_BYTES = 1 << 20
CORRUPTION_ERRORS = (
    BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    ValidationError,
)
UNCONVERTED_FIELD_TYPES = BooleanField, CharField, IntegerField, JSONField, TextField
SYSTEM_TABLES = {
    "auth_permission",
    "django_content_type",
    "recommender_cataloguestate",
    "recommender_failure",
    "recommender_job",
    "recommender_rollupstate",
    "recommender_scopeversion",
    "recommender_totalsstate",  # Its name in backups of 0.2.0 and 0.3.0.
}
"""The tables that a site populates on startup. Rows in any other table are user data."""


@dataclass(frozen=True)
class RestoreResult:
    """What was restored, and whether the site now has the backup's secret key."""

    row_count: int
    created_at: str
    secret_key_matches: bool


def restore_backup(path: Path, output: OutputWrapper) -> RestoreResult:
    """Load the archive at `path` atomically into a database with no user data, and migrate it."""
    try:
        with ZipFile(path) as archive:
            manifest = _read_manifest(archive)
            migrations = {(app_label, name) for app_label, name in manifest["migrations"]}
            models = schema.get_historical_models(migrations)
            _migrate_to(migrations)
            row_count = _load_tables(archive, models, manifest["tables"], output)
    except IntegrityError as error:
        raise BackupError(f"The rows violate a constraint, so none is stored: {error}") from error
    except CORRUPTION_ERRORS as error:
        raise BackupError(f"{path} is damaged, or is not a backup of Innkling.") from error
    secret_key = settings.SECRET_KEY
    if manifest["secret_key"] and not environment.get_configured_secret_key():
        secret_key = manifest["secret_key"]
        environment.replace_secret_key(settings.DATA_DIR, secret_key)
        # A migration encrypts the digest keys under it.
        settings.SECRET_KEY = manifest["secret_key"]
    call_command("migrate", verbosity=0)
    # Without statistics, PostgreSQL plans as if every table were small.
    if connection.vendor == "postgresql":
        execute_sql("ANALYZE")
    secret_key_matches = schema.hash_secret_key(secret_key) == manifest["key_digest"]
    return RestoreResult(row_count, manifest["made_at"], secret_key_matches)


def _read_manifest(archive: ZipFile) -> dict[str, Any]:
    manifest = json.loads(archive.read(schema.MANIFEST_NAME))
    if not isinstance(manifest, dict) or manifest["format"] != schema.FORMAT_VERSION:
        raise BackupError("This version of Innkling cannot read the format of this file.")
    return manifest


def _migrate_to(migrations: set[MigrationKey]) -> None:
    """Create the schema that the backup was taken from. Later migrations then convert its rows."""
    applied_migrations = schema.get_applied_migrations()
    _reject_user_data(schema.get_historical_models(applied_migrations))
    if applied_migrations - migrations:
        raise BackupError(
            "This database has newer tables than the backup. Restore into a new, empty one."
        )
    executor = MigrationExecutor(connection)
    nodes = executor.loader.graph.node_map
    leaves = {
        key
        for key in migrations
        if not any(child.key in migrations for child in nodes[key].children)
    }
    # Every target is unapplied, so the executor only migrates forwards.
    executor.migrate(sorted(leaves - applied_migrations))


def _reject_user_data(models: ModelsByTable) -> None:
    for table, model in models.items():
        if table not in SYSTEM_TABLES and model._base_manager.exists():
            raise BackupError(f"This database has data, in {table}. Restore into a new, empty one.")


def _load_tables(
    archive: ZipFile, models: ModelsByTable, manifest_entries: dict[str, Any], output: OutputWrapper
) -> int:
    """Load every table and return the row count. Foreign keys are checked after the last one."""
    row_count: int = sum(manifest_entries[table]["rows"] for table in models)
    with open_exclusive_transaction(models):
        # Check again, now that no server can write.
        _reject_user_data(models)
        for table in SYSTEM_TABLES & models.keys():
            execute_sql(f"DELETE FROM {table}")
        with (
            defer_indexes(models, output),
            create_progress_bar(output, "Loading", row_count, "rows") as progress,
        ):
            for table, model in models.items():
                _load_table(archive, model, manifest_entries[table], progress)
    return row_count


def _load_table(
    archive: ZipFile, model: type[Model], manifest_entry: dict[str, Any], progress: ProgressBar
) -> None:
    """Insert the rows of `model` by SQL, as `bulk_create` would overwrite `auto_now` fields."""
    table, row_count = model._meta.db_table, 0
    fields_by_name: dict[str, Any] = {field.attname: field for field in model._meta.concrete_fields}
    fields = [fields_by_name[name] for name in manifest_entry["columns"]]
    value_fields = [field.target_field if field.is_relation else field for field in fields]
    converters = [
        (index, _build_converter(field))
        for index, field in enumerate(value_fields)
        if not isinstance(field, UNCONVERTED_FIELD_TYPES)
    ]
    target = f"{table} ({', '.join(connection.ops.quote_name(field.column) for field in fields)})"
    with archive.open(f"{table}.jsonl") as file:
        # A ZIP member's `readlines` is much slower than a buffered reader's.
        reader = io.BufferedReader(file, BATCH_BYTES)  # type: ignore[type-var]
        while rows := list(map(orjson.loads, reader.readlines(BATCH_BYTES))):
            for row in rows:
                if len(row) != len(fields):
                    raise ValueError(f"A row has {len(row)} values, but {len(fields)} columns.")
                for index, convert in converters:
                    if row[index] is not None:
                        row[index] = convert(row[index])
            try:
                _insert_rows(target, rows)
            except DatabaseError as error:
                message = f"A row of {table} was refused, so none is stored: {error}"
                raise BackupError(message) from error
            row_count += len(rows)
            progress.update(len(rows))
    if row_count != (expected_count := manifest_entry["rows"]):
        raise BackupError(
            f"The backup is damaged: {table} has {row_count} rows instead of {expected_count}."
        )
    if last_id := manifest_entry["last_id"]:
        schema.set_sequence_value(model, last_id)


def _build_converter(field: Any) -> Callable[[Any], Any]:
    """Return a function that converts a JSON value of `field` to a database value.

    Most values are UUIDs and timestamps, whose fields' generic conversion is three times slower.
    """
    database = connections["default"]
    if isinstance(field, UUIDField):
        return lambda value: UUID(str(value)).hex
    if isinstance(field, DateTimeField):
        return lambda value: database.ops.adapt_datetimefield_value(datetime.fromisoformat(value))
    return lambda value: field.get_db_prep_save(field.to_python(value), database)


def _insert_rows(target: str, rows: list[list[Any]]) -> None:
    """Insert `rows` into `target`, which is a table name and its column list."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            placeholders = ", ".join(["%s"] * len(rows[0]))
            cursor.executemany(f"INSERT INTO {target} VALUES ({placeholders})", rows)
