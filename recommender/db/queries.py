"""The statements of authentication and of a click, in SQL that SQLite and PostgreSQL accept.

The ORM takes ten times longer to build each of them than the database takes to run it.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Model

from recommender.db import raw
from recommender.models import ApiKey, CatalogueState, Event, Slate, Visitor

INCREMENT_REVISION = "UPDATE recommender_visitor SET revision = revision + %s WHERE id = %s"
"""With an increment of 0 it only locks the row, on SQLite too."""
APPEND_SEEN = "UPDATE recommender_visitor SET seen = seen || %s WHERE id = %s"


class EventRow(NamedTuple):
    """The columns of an `Event` that learning reads."""

    slate_id: UUID | None
    skipped_slate_id: UUID | None
    item: str
    type: str
    created_at: datetime
    session_ended_at: datetime | None
    rating: float | None


class AccountRow(NamedTuple):
    """An account token, joined to its user and to that user's visitor."""

    user_id: Any
    password_fingerprint: str
    password: str
    extra_value: Any
    visitor: Visitor | None


def find_visitor_by_token_hash(token_hash: str, extra_column: str) -> tuple[Visitor | None, Any]:
    """Return the visitor and the value of the SQL expression `extra_column`, in one query."""
    return _find_with_extra_column(Visitor, extra_column, "WHERE token_hash = %s", token_hash)


def find_api_key_by_token_hash(token_hash: str, extra_column: str) -> tuple[ApiKey | None, Any]:
    """Return the unrevoked key and the value of the SQL expression `extra_column`."""
    clauses = "WHERE token_hash = %s AND revoked_at IS NULL"
    only = "id scopes max_per_minute last_used_at"
    return _find_with_extra_column(ApiKey, extra_column, clauses, token_hash, only=only)


def _find_with_extra_column[Instance: Model](
    model: type[Instance], extra_column: str, clauses: str, *params: Any, only: str = ""
) -> tuple[Instance | None, Any]:
    columns = raw.get_column_names(model, only)
    for *values, extra_value in raw.fetch_rows(model, (*columns, extra_column), clauses, *params):
        return model.from_db(DEFAULT_DB_ALIAS, columns, values), extra_value
    return None, None


def find_account_by_token_hash(token_hash: str, extra_column: str) -> AccountRow | None:
    """Return an active account in one query, so that signing in adds none to a click."""
    for visitor in Visitor.objects.raw(_compile_account_query(extra_column), [token_hash]):
        names = "account_id", "password_fingerprint", "password", "extra_value"
        return AccountRow._make([*map(vars(visitor).pop, names), visitor if visitor.pk else None])
    return None


@cache
def _compile_account_query(extra_column: str) -> str:
    user_options: Any = get_user_model()._meta
    password, quote = user_options.get_field("password"), connection.ops.quote_name
    # A host's user model may inherit `password` from a parent table, and may lack `is_active`.
    table = password.model._meta
    is_active = next((field for field in table.local_fields if field.name == "is_active"), None)
    return f"""
        SELECT visitor.*, token.user_id AS account_id, token.password_fingerprint,
            account.{quote(password.column)} AS password, {extra_column} AS extra_value
        FROM recommender_accounttoken token
        JOIN {quote(table.db_table)} account ON account.{quote(table.pk.column)} = token.user_id
        LEFT JOIN recommender_visitor visitor ON visitor.user_id = token.user_id
        WHERE token.token_hash = %s {f"AND account.{quote(is_active.column)}" if is_active else ""}
    """


def load_catalogue_state(catalogue: str) -> CatalogueState:
    """Return the catalogue's version numbers, which are 0 if it has no row yet."""
    only = "name items_version state_version live_populations"
    states = raw.fetch_instances(CatalogueState, "WHERE name = %s", catalogue, only=only)
    return states[0] if states else CatalogueState()


def get_latest_slate_ids(visitor_id: int, catalogue: str) -> list[UUID]:
    """Return the ids of the visitor's two newest slates that count as skipped if not clicked."""
    clauses = """
        WHERE visitor_id = %s AND catalogue = %s AND kind IN ('picks', 'search', 'ranking')
        ORDER BY created_at DESC LIMIT 2
    """
    return [pk for (pk,) in raw.fetch_rows(Slate, ("id",), clauses, visitor_id, catalogue)]


def get_latest_events(
    max_count: int,
    visitor_id: int,
    catalogue: str,
    before: datetime | None,
    *,
    ratings_only: bool = False,
) -> list[EventRow]:
    """Return the visitor's active events, newest first."""
    clauses = f"""
        WHERE visitor_id = %s AND catalogue = %s AND NOT undone
            {"AND type = 'rating'" if ratings_only else ""}
            {"AND created_at < %s" if before else ""}
        ORDER BY created_at DESC LIMIT %s
    """
    params = visitor_id, catalogue, *([raw.adapt_datetime(before)] if before else []), max_count
    return list(map(EventRow._make, raw.fetch_rows(Event, EventRow._fields, clauses, *params)))


def get_item_keys(event_types: Sequence[str], visitor_id: int, catalogue: str) -> list[str]:
    """Return the keys of the items with an active event of `event_types`, newest first."""
    clauses = f"""
        WHERE visitor_id = %s AND catalogue = %s AND NOT undone
            AND type IN ({", ".join(["%s"] * len(event_types))})
        GROUP BY item ORDER BY MAX(created_at) DESC
    """
    rows = raw.fetch_rows(Event, ("item",), clauses, visitor_id, catalogue, *map(str, event_types))
    return [key for (key,) in rows]
