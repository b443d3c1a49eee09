"""Execution of hand-written SQL, with values converted by the models' fields."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import cache
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import CharField, Field, JSONField, Model


def execute(sql: str, *params: Any) -> bool:
    """Execute a statement, and return whether it affected a row."""
    with _open_cursor(connections[DEFAULT_DB_ALIAS]) as cursor:
        cursor.execute(sql, params)
        return bool(cursor.rowcount)


def fetch_rows(
    model: type[Model], columns: tuple[str, ...], clauses: str, *params: Any
) -> list[list[Any]]:
    """Return the rows of `SELECT <columns> FROM <the model's table> <clauses>`."""
    connection = connections[DEFAULT_DB_ALIAS]
    select, converters = _compile_select(model, columns)
    with _open_cursor(connection) as cursor:
        cursor.execute(f"{select} {clauses}", params)
        rows = [list(row) for row in cursor.fetchall()]
    for index, convert, column in converters:
        for row in rows:
            row[index] = convert(row[index], column, connection)
    return rows


def fetch_instances[Instance: Model](
    model: type[Instance], clauses: str, *params: Any, only: str = ""
) -> list[Instance]:
    """Return model instances. `only` lists the columns to load, separated by spaces."""
    columns = get_column_names(model, only)
    rows = fetch_rows(model, columns, clauses, *params)
    return [model.from_db(DEFAULT_DB_ALIAS, columns, row) for row in rows]


def update_and_insert(instance: Model, update: str, *params: Any) -> bool:
    """Execute `update`, and insert `instance` if it matched a row. Return whether it did.

    `instance` must have its primary key. The call is atomic, and sends no signal.
    """
    connection, fields = connections[DEFAULT_DB_ALIAS], instance._meta.concrete_fields
    values = [_adapt_value(field, getattr(instance, field.attname), connection) for field in fields]
    insert = _compile_insert(type(instance))
    if connection.vendor == "postgresql":
        # One round trip instead of four.
        statement = f"WITH updated AS ({update} RETURNING 1) {insert} FROM updated"
        is_inserted = execute(statement, *params, *values)
    else:
        with transaction.atomic(savepoint=False):
            is_inserted = execute(update, *params) and execute(insert, *values)
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS
    return is_inserted


def atomic_if(condition: object) -> AbstractContextManager[None]:
    """Return `transaction.atomic()` if `condition` is true, or else a no-op context manager."""
    return transaction.atomic() if condition else nullcontext()


def adapt_datetime(value: datetime) -> Any:
    """Return `value` as a statement parameter."""
    return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)


@cache
def get_column_names(model: type[Model], only: str = "") -> tuple[str, ...]:
    """Return the model's column names in field order, restricted to `only` if that is set."""
    names = (field.attname for field in model._meta.concrete_fields)
    return tuple(name for name in names if not only or name in only.split())


def _open_cursor(connection: BaseDatabaseWrapper) -> CursorWrapper:
    """Return a cursor, with prepared statements on the site's own PostgreSQL backend."""
    cursor: CursorWrapper = getattr(connection, "create_prepared_cursor", connection.cursor)()
    return cursor


def _adapt_value(field: Field[Any, Any], value: Any, connection: BaseDatabaseWrapper) -> Any:
    if value is not None and isinstance(field, JSONField):
        # The standard encoder would take a third of a ranking's time.
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    if value is None or (type(value) is str and isinstance(field, CharField)):
        return value
    return field.get_db_prep_save(value, connection)


@cache
def _compile_select(
    model: type[Model], columns: tuple[str, ...]
) -> tuple[str, Sequence[tuple[int, Callable[..., Any], Any]]]:
    """Return the SELECT and FROM clauses, and (index, converter, column) for each converter."""
    connection, table = connections[DEFAULT_DB_ALIAS], model._meta.db_table
    fields = {field.attname: field.get_col(table) for field in model._meta.concrete_fields}
    converters = [
        (index, convert, column)
        for index, name in enumerate(columns)
        if (column := fields.get(name))
        for convert in connection.ops.get_db_converters(column)
        + column.get_db_converters(connection)
    ]
    return f"SELECT {', '.join(columns)} FROM {table}", converters


@cache
def _compile_insert(model: type[Model]) -> str:
    columns = get_column_names(model)
    placeholders = ", ".join(["%s"] * len(columns))
    return f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) SELECT {placeholders}"
