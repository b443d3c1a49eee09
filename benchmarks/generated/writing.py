"""Bulk inserts that bypass the ORM, which is many times slower."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import JSONField, Model

from hotels.models import Hotel
from recommender.models import Visitor


@contextmanager
def bulk_loading() -> Iterator[None]:
    """Disable durability while loading. A crash can corrupt the database, which is new."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            for pragma in "journal_mode=MEMORY", "synchronous=OFF", "cache_size=-1000000":
                cursor.execute(f"PRAGMA {pragma}")
        yield
        for statement in connection.ops.sequence_reset_sql(no_style(), [Hotel, Visitor]):
            cursor.execute(statement)
    connection.close()


@transaction.atomic
def insert_rows(model: type[Model], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that have the same columns, with JSON, times and UUIDs as text.

    Omitted columns get their defaults.
    """
    if not rows:
        return
    defaults = {
        field.column: _serialise_default(field, field.get_default())
        for field in model._meta.concrete_fields
        if field.column not in rows[0]
    }
    columns, default_values = [*rows[0], *defaults], defaults.values()
    target = f"{model._meta.db_table} ({', '.join(columns)})"
    values = ((*row.values(), *default_values) for row in rows)
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            placeholders = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {target} VALUES ({placeholders})", values)
        else:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)


def _serialise_default(field: object, value: Any) -> Any:
    return json.dumps(value) if isinstance(field, JSONField) and value is not None else value
