"""Writes a backup archive from one snapshot of the database."""

import base64
import json
import os
import tempfile
from itertools import batched
from math import isfinite
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import orjson
from django.conf import settings
from django.core.management.base import OutputWrapper
from django.db.models import FloatField, JSONField, Model, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from config import environment
from operations.backups import schema
from operations.backups.schema import BackupError
from recommender.host import ProgressBar, create_progress_bar, open_read_only_snapshot

BATCH_SIZE = 200


def create_backup(path: Path, output: OutputWrapper) -> int:
    """Write an archive to `path` atomically, with owner-only access, and return its row count."""
    _reject_existing_file(path)
    with tempfile.TemporaryDirectory(dir=path.parent, suffix=".unfinished") as directory:
        (temporary_path := Path(directory, path.name)).touch(mode=0o600)
        with temporary_path.open("wb") as file:
            with (
                ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
                open_read_only_snapshot(),
            ):
                manifest = _write_archive(archive, output)
            file.flush()
            os.fsync(file.fileno())
        # A hard link would check this atomically, but many backup drives do not support links.
        _reject_existing_file(path)
        temporary_path.rename(path)
    return sum(table["rows"] for table in manifest["tables"].values())


def _reject_existing_file(path: Path) -> None:
    if path.exists():
        raise BackupError(f"{path} exists already. Give another name.")


def _write_archive(archive: ZipFile, output: OutputWrapper) -> dict[str, Any]:
    """Write every table and then the manifest, and return the manifest."""
    if not (migrations := schema.get_applied_migrations()):
        raise BackupError("This database is empty. Check INNKLING_DATA_DIR and DATABASE_URL.")
    models = schema.get_historical_models(migrations)
    row_count = sum(model._base_manager.count() for model in models.values())
    with create_progress_bar(output, "Writing", row_count, "rows") as progress:
        tables = {name: _write_table(archive, model, progress) for name, model in models.items()}
    manifest = {
        "format": schema.FORMAT_VERSION,
        "made_at": timezone.now().isoformat(),
        "migrations": sorted(migrations),
        # An operator who sets the key may deliberately store it apart from the backups.
        "secret_key": None if environment.get_configured_secret_key() else settings.SECRET_KEY,
        "key_digest": schema.hash_secret_key(settings.SECRET_KEY),
        "tables": tables,
    }
    archive.writestr(schema.MANIFEST_NAME, json.dumps(manifest, indent=1))
    return manifest


def _write_table(archive: ZipFile, model: type[Model], progress: ProgressBar) -> dict[str, Any]:
    """Write the rows of `model`, and return its entry in the manifest."""
    fields, row_count = model._meta.concrete_fields, 0
    # Parsing and re-encoding the JSON columns would take most of the time.
    expressions = [
        Cast(field.attname, TextField()) if isinstance(field, JSONField) else field.attname
        for field in fields
    ]
    float_indices = [index for index, field in enumerate(fields) if isinstance(field, FloatField)]
    rows = model._base_manager.order_by().values_list(*expressions).iterator(BATCH_SIZE)
    with archive.open(f"{model._meta.db_table}.jsonl", "w", force_zip64=True) as file:
        for batch in batched(rows, BATCH_SIZE, strict=False):
            file.write(b"".join(_encode_row(list(row), float_indices) for row in batch))
            row_count += len(batch)
            progress.update(len(batch))
    columns = [field.attname for field in fields]
    return {"columns": columns, "rows": row_count, "last_id": schema.get_sequence_value(model)}


def _encode_row(row: list[Any], float_indices: list[int]) -> bytes:
    for index in float_indices:
        # JSON has no infinity or NaN, and orjson would write null.
        if row[index] is not None and not isfinite(row[index]):
            row[index] = str(row[index])
    return orjson.dumps(row, _encode_as_text, orjson.OPT_APPEND_NEWLINE)


def _encode_as_text(value: object) -> str:
    """Return `value` in the form that its field's `to_python` parses."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
