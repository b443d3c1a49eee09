"""The statements that serve a slate: on slates, posteriors and cached rankings."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import batched
from typing import Any
from uuid import UUID

from django.db import connection
from django.utils import timezone

from recommender.db import raw
from recommender.db.bulk_queries import LOOKUP_BATCH_SIZE
from recommender.db.queries import APPEND_SEEN, INCREMENT_REVISION
from recommender.models import CachedRanking, Posterior, Slate, Visitor


def insert_slate(slate: Slate, seen: str) -> bool:
    """Insert `slate` and append to its visitor's `seen`. Return False if the visitor is erased."""
    return raw.update_and_insert(slate, *_build_seen_update(slate.visitor_id, seen))


def insert_slate_within_quota(slate: Slate, seen: str, since: datetime, max_count: int) -> bool:
    """Do as `insert_slate`, unless the visitor has `max_count` slates newer than `since`."""
    update, *params = _build_seen_update(slate.visitor_id, seen)
    update += """ AND NOT EXISTS (
        SELECT 1 FROM recommender_slate WHERE visitor_id = %s AND created_at > %s LIMIT 1 OFFSET %s
    )"""
    quota_params = slate.visitor_id, raw.adapt_datetime(since), max_count - 1
    return raw.update_and_insert(slate, update, *params, *quota_params)


def _build_seen_update(visitor_id: int, seen: str) -> tuple[str, str | int, int]:
    """Return an UPDATE and its parameters. With nothing to append, it only locks the visitor."""
    return (APPEND_SEEN, seen, visitor_id) if seen else (INCREMENT_REVISION, 0, visitor_id)


def find_recent_slate(since: datetime, visitor_id: int, fingerprint: str) -> Slate | None:
    """Return the visitor's newest slate with `fingerprint` that is newer than `since`."""
    clauses = """
        WHERE visitor_id = %s AND created_at > %s AND fingerprint = %s
        ORDER BY created_at DESC LIMIT 1
    """
    params = visitor_id, raw.adapt_datetime(since), fingerprint
    only = "id strategy fallback items reasons promoted"
    return next(iter(raw.fetch_instances(Slate, clauses, *params, only=only)), None)


def find_slates(slate_ids: Iterable[UUID]) -> Iterator[Slate]:
    """Yield the stored slates among `slate_ids`, with the columns that learning reads."""
    only = """
        id visitor_id created_at kind scope filters items features promoted out_of_scope_keys
        basis_version caller_positions is_ordered
    """
    for batch in batched(slate_ids, LOOKUP_BATCH_SIZE, strict=False):
        clauses = f"WHERE id IN ({', '.join(['%s'] * len(batch))})"
        yield from raw.fetch_instances(Slate, clauses, *(pk.hex for pk in batch), only=only)


def find_recent_rankings(since: datetime, visitor_id: int, fingerprint: str) -> list[CachedRanking]:
    """Return the visitor's rankings with `fingerprint` newer than `since`, oldest first."""
    clauses = "WHERE visitor_id = %s AND created_at > %s AND fingerprint = %s ORDER BY id"
    params = visitor_id, raw.adapt_datetime(since), fingerprint
    return raw.fetch_instances(CachedRanking, clauses, *params)


def insert_ranking(visitor: Visitor, fingerprint: str, data: bytes) -> None:
    """Insert a cached ranking at the visitor's current revision."""
    statement = """
        INSERT INTO recommender_cachedranking
            (visitor_id, created_at, fingerprint, revision, "rows")
        VALUES (%s, %s, %s, %s, %s)
    """
    now = raw.adapt_datetime(timezone.now())
    raw.execute(statement, visitor.pk, now, fingerprint, visitor.revision, data)


def delete_old_rankings(max_count: int, visitor_id: int) -> None:
    """Delete all but the visitor's `max_count` newest rankings."""
    statement = """
        DELETE FROM recommender_cachedranking WHERE visitor_id = %s AND id <= (
            SELECT id FROM recommender_cachedranking WHERE visitor_id = %s
            ORDER BY id DESC LIMIT 1 OFFSET %s
        )
    """
    raw.execute(statement, visitor_id, visitor_id, max_count)


def find_current_posterior(revision: int, key: Mapping[str, Any]) -> Posterior | None:
    """Return the posterior whose columns equal `key`, if it is at `revision` or later."""
    clauses = f"WHERE revision >= %s AND {_join_equalities(key, ' AND ')}"
    return next(iter(raw.fetch_instances(Posterior, clauses, revision, *key.values())), None)


def replace_stale_posterior(
    revision: int, key: Mapping[str, Any], values: Mapping[str, Any]
) -> bool:
    """Write `values` to the posterior at `key`, and return True, if it precedes `revision`."""
    fields = [field for field in Posterior._meta.fields if field.name in values]
    assignments = _join_equalities([field.attname for field in fields], ", ")
    statement = f"""
        UPDATE recommender_posterior SET {assignments}
        WHERE revision < %s AND {_join_equalities(key, " AND ")}
    """
    params = [field.get_db_prep_save(values[field.name], connection) for field in fields]
    return raw.execute(statement, *params, revision, *key.values())


def _join_equalities(columns: Iterable[str], separator: str) -> str:
    return separator.join(f"{column} = %s" for column in columns)
