"""Recording of the lists that a visitor is shown, as `Slate` rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

import numpy as np
from django.utils import timezone

from recommender.candidates.context import ServingContext
from recommender.conf import get_config
from recommender.db import serving_queries
from recommender.digests import compute_digest
from recommender.engine.arrays import Mask
from recommender.engine.candidates.filters import Search
from recommender.engine.features.types import Items
from recommender.exceptions import Refusal
from recommender.models import Slate, Visitor
from recommender.tracking import snapshots
from recommender.tracking.provenance import Provenance
from recommender.visitors.cache import count_json_bytes
from recommender.visitors.lifecycle import insert_slate, lock_visitor

MAX_SEEN_ITEMS_PER_SLATE = 100
"""Items at later positions remain unseen."""
SLATE_REUSE_PERIOD = timedelta(hours=12)
MAX_SLATES_PER_DAY = 2000
MAX_FILTER_BYTES = 8192
MAX_SCOPE_LENGTH = 200


@dataclass(frozen=True)
class Impression:
    """A list as it is shown. `Slate` documents the fields that it shares."""

    context: ServingContext
    rows: list[int]
    provenance: Provenance
    reasons: Sequence[Sequence[str]] = ()
    promoted: Sequence[str] = ()
    teams: str = ""
    unseen_mask: Mask | None = None
    """Saves parsing `Visitor.seen` again, if the caller has it."""
    items: Items | None = None
    """For a list of several scopes: all its items, whereas `rows` are those of `context`."""
    out_of_scope_keys: Sequence[str] = ()


def record_slate(
    visitor: Visitor,
    impression: Impression,
    kind: Slate.Kind,
    search: Search,
    fingerprint: str = "",
    *,
    created_at: datetime | None = None,
    enforce_quota: bool = True,
) -> UUID | None:
    """Store a slate and return its id. In a transaction, the visitor stays locked.

    Return None, and store nothing, if `search` is too large or the visitor has reached
    `MAX_SLATES_PER_DAY`. The caller can still serve the list.
    """
    if not is_storable(search):
        lock_visitor(visitor)
        return None
    context, unseen_mask = impression.context, impression.unseen_mask
    if unseen_mask is None:
        unseen_mask = context.cached_scope.get_exclusion_mask(visitor.seen)
    top_rows = np.array(impression.rows[:MAX_SEEN_ITEMS_PER_SLATE], dtype=np.intp)
    new_digests = context.cached_scope.get_digests(top_rows[unseen_mask[top_rows]])
    items = impression.items or context.item_index.take(impression.rows)
    slate = Slate(
        visitor_id=visitor.pk,
        created_at=created_at or timezone.now(),
        catalogue=context.catalogue.name,
        kind=kind,
        scope=search.scope,
        filters=search.filters,
        items=items.keys,
        features=items.values,
        reasons=list(impression.reasons),
        strategy=impression.provenance.strategy,
        fallback=impression.provenance.fallback,
        promoted=impression.promoted or None,
        out_of_scope_keys=impression.out_of_scope_keys or None,
        experiment_id=context.experiment_id,
        arm=context.arm,
        teams=impression.teams,
        basis_version=context.item_index.basis.version,
        population_version=context.population_version,
        fingerprint=fingerprint,
    )
    if not store_slate(visitor, slate, items, new_digests, enforce_quota=enforce_quota):
        return None
    return slate.pk


def store_slate(
    visitor: Visitor,
    slate: Slate,
    items: Items | None = None,
    seen_digests: str = "",
    *,
    enforce_quota: bool = True,
) -> bool:
    """Insert and cache `slate`. Return False if the visitor has reached `MAX_SLATES_PER_DAY`."""
    # The window is relative to `created_at`, so that backdated slates count towards the quota.
    since = slate.created_at - timedelta(days=1)
    if not (enforce_quota and get_config().THROTTLE):
        insert_slate(slate, seen_digests)
    elif not serving_queries.insert_slate_within_quota(
        slate, seen_digests, since, MAX_SLATES_PER_DAY
    ):
        lock_visitor(visitor)  # Raises VisitorErasedError if that was the cause.
        return False
    visitor.seen += seen_digests
    snapshots.cache_slate(slate, items)
    return True


def record_link_slate(
    visitor: Visitor,
    context: ServingContext,
    search: Search,
    key: str,
    created_at: datetime,
    *,
    enforce_quota: bool = True,
) -> UUID | None:
    """Store a slate of the one item that the visitor reached by a link. See `record_slate`."""
    impression = Impression(context, [context.item_index.row_by_key[key]], Provenance(""))
    kind = Slate.Kind.LINK
    return record_slate(
        visitor, impression, kind, search, created_at=created_at, enforce_quota=enforce_quota
    )


def is_storable(search: Search) -> bool:
    """Return whether `search` is within `MAX_SCOPE_LENGTH` and `MAX_FILTER_BYTES`."""
    return (
        len(search.scope) <= MAX_SCOPE_LENGTH
        and count_json_bytes(search.filters) <= MAX_FILTER_BYTES
    )


def validate_search_size(search: Search) -> None:
    """Raise `Refusal` unless a slate can store `search`."""
    if not is_storable(search):
        message = (
            f"The filters exceed {MAX_FILTER_BYTES} bytes of JSON, "
            f"or the scope exceeds {MAX_SCOPE_LENGTH} characters."
        )
        raise Refusal(None, "search_too_large", message)


def compute_fingerprint(context: ServingContext, search: Search, *parameters: Any) -> str:
    """Return a digest of `search`, `parameters` and the scope's current items and rules."""
    return compute_digest(context.cache_version, search.scope, search.filters, parameters)


def find_reusable_slate(visitor: Visitor, fingerprint: str) -> Slate | None:
    """Return the visitor's newest slate with `fingerprint` within `SLATE_REUSE_PERIOD`."""
    since = timezone.now() - SLATE_REUSE_PERIOD
    return serving_queries.find_recent_slate(since, visitor.pk, fingerprint)
