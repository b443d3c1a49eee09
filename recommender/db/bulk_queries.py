"""The statements that store an operator's events in bulk. UUIDs are 32 hexadecimal digits."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import batched
from typing import Any, NamedTuple

import orjson
from django.conf import settings
from django.db import connection
from django.utils import timezone

from recommender.models import Slate

LOOKUP_BATCH_SIZE = 900
"""Keeps a statement under 1,000 parameters, which every SQLite version accepts."""

_INSERT_VISITOR = """
    INSERT INTO recommender_visitor (
        token_hash, consented_at, consent_wording,
        revision, processed_revision, simulated, is_external, seen, dismissed
    ) VALUES (%s, %s, %s, 0, 0, FALSE, TRUE, '', '') ON CONFLICT DO NOTHING
"""
_INSERT_IMPRESSION = f"""
    INSERT INTO recommender_slate (
        id, visitor_id, created_at, catalogue, items, features, is_ordered,
        ranking_id, caller_positions, strategy, experiment_id, arm, teams, population_version,
        promoted, kind, scope, filters, reasons, basis_version, fingerprint
    ) VALUES (
        {", ".join(["%s"] * 15)},
        '{Slate.Kind.IMPRESSION}', '{Slate.CATALOGUE_SCOPE}', '{{}}', '[]', '', ''
    ) ON CONFLICT DO NOTHING
"""
_INSERT_EVENT = """
    INSERT INTO recommender_event (
        id, visitor_id, created_at, catalogue, slate_id, type, item, value, currency, rating, undone
    ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, FALSE) ON CONFLICT DO NOTHING
"""


class VisitorRow(NamedTuple):
    id: int
    has_dismissals: bool


class SlateRow(NamedTuple):
    """A slate's owner and items, and for a ranking, what its impression inherits."""

    id: str
    visitor_id: int | None
    kind: str
    items: Sequence[str]
    features: dict[str, Sequence[Any]]
    is_ordered: bool = True
    ranking_id: str | None = None
    caller_positions: Sequence[int | None] | None = None
    strategy: str = ""
    experiment_id: int | None = None
    arm: str = ""
    teams: str = ""
    population_version: int = 0
    promoted: Sequence[str] | None = None


def find_visitors(digests: Collection[str], *, is_locking: bool) -> dict[str, VisitorRow]:
    """Return the visitors of `digests`. Locking in digest order prevents deadlocks."""
    # SQLite has no row locks: the transaction holds the database's write lock.
    lock = "FOR UPDATE" if is_locking and connection.features.has_select_for_update else ""
    statement = f"""
        SELECT token_hash, id, dismissed <> '' FROM recommender_visitor
        WHERE token_hash IN ({{}}) ORDER BY token_hash {lock}
    """
    return {digest: VisitorRow(*row) for digest, *row in _select_in(statement, sorted(digests))}


def find_slates(catalogue: str, slate_ids: Collection[str]) -> dict[str, SlateRow]:
    """Return the stored slates among `slate_ids`."""
    statement = """
        SELECT id, visitor_id, kind, CAST(items AS text), CAST(features AS text), is_ordered,
            CAST(caller_positions AS text), CAST(promoted AS text),
            strategy, experiment_id, arm, teams, population_version
        FROM recommender_slate WHERE id IN ({}) AND catalogue = %s
    """
    slates = map(_parse_slate, _select_in(statement, slate_ids, catalogue))
    return {slate.id: slate for slate in slates}


def _parse_slate(row: Sequence[Any]) -> SlateRow:
    pk, visitor_id, kind, items, features, is_ordered, positions, promoted, *provenance = row
    return SlateRow(
        _to_hex(pk),
        visitor_id,
        kind,
        orjson.loads(items),
        orjson.loads(features),
        bool(is_ordered),
        None,
        positions and orjson.loads(positions),
        *provenance,
    )._replace(promoted=promoted and orjson.loads(promoted))


def find_impression_ids(visitor_ids: Collection[int]) -> list[tuple[int, str]]:
    """Return the visitor id and the id of each impression of `visitor_ids`."""
    statement = f"""
        SELECT visitor_id, id FROM recommender_slate
        WHERE visitor_id IN ({{}}) AND kind = '{Slate.Kind.IMPRESSION}'
    """
    return [(visitor_id, _to_hex(pk)) for visitor_id, pk in _select_in(statement, visitor_ids)]


def find_events(event_ids: Collection[str]) -> dict[str, tuple[Any, ...]]:
    """Return the visitor's digest, type, item, value, currency and rating of each stored event."""
    statement = """
        SELECT event.id, token_hash, type, item, value, currency, rating
        FROM recommender_event event JOIN recommender_visitor visitor ON visitor.id = visitor_id
        WHERE event.id IN ({})
    """
    return {_to_hex(row[0]): row[1:] for row in _select_in(statement, sorted(event_ids))}


def insert_visitors(rows: Iterable[tuple[str, Any, str]]) -> None:
    """Insert external visitors from their digest, time of consent and consent wording."""
    _execute_many(_INSERT_VISITOR, sorted(rows))


def insert_impressions(catalogue: str, rows: Iterable[tuple[SlateRow, int, Any]]) -> None:
    """Insert impressions, each given with its visitor's id and its time."""
    parameters = [
        (
            *(slate.id, visitor_id, time, catalogue),
            *(orjson.dumps(slate.items).decode(), orjson.dumps(slate.features).decode()),
            *(slate.is_ordered, slate.ranking_id),
            slate.caller_positions and orjson.dumps(slate.caller_positions).decode(),
            *(slate.strategy, slate.experiment_id, slate.arm, slate.teams),
            slate.population_version,
            slate.promoted and orjson.dumps(slate.promoted).decode(),
        )
        for slate, visitor_id, time in rows
    ]
    _execute_many(_INSERT_IMPRESSION, parameters)


def insert_events(rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert events, whose values are in the order of `_INSERT_EVENT`."""
    _execute_many(_INSERT_EVENT, rows)


def increment_revisions(visitor_ids: Collection[int], *, is_processed: bool) -> None:
    """Increment the visitors' revisions. With `is_processed`, that makes none of them stale."""
    statement = f"""
        UPDATE recommender_visitor SET revision = revision + 1,
            processed_revision = processed_revision + {int(is_processed)}
        WHERE id IN ({{}})
    """
    with connection.cursor() as cursor:
        for batch in batched(visitor_ids, LOOKUP_BATCH_SIZE, strict=False):
            cursor.execute(statement.format(", ".join(["%s"] * len(batch))), batch)


def get_time_adapter() -> Callable[[datetime], Any]:
    """Return a function from a time in UTC to a statement parameter."""
    if connection.vendor == "sqlite" and settings.USE_TZ and connection.timezone_name == "UTC":
        # The same text as the backend's adapter, which would take a tenth of an import's time.
        return lambda time: str(time).removesuffix("+00:00")
    adapt = connection.ops.adapt_datetimefield_value
    return adapt if settings.USE_TZ else lambda time: adapt(timezone.make_naive(time))


def _select_in(statement: str, values: Iterable[Any], *params: Any) -> Iterator[Any]:
    for batch in batched(values, LOOKUP_BATCH_SIZE, strict=False):
        with connection.cursor() as cursor:
            cursor.execute(statement.format(", ".join(["%s"] * len(batch))), (*batch, *params))
            rows = cursor.fetchall()
        yield from rows


def _execute_many(statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(statement, rows)


def _to_hex(value: object) -> str:
    return str(value).replace("-", "")
