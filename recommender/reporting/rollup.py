"""Incremental aggregation of the event log into daily totals.

A slate and all of its events count on the day when the slate was shown. The totals and the slate's
rollup row, which records what it has added, change in one transaction with the visitor locked.
Aggregation is therefore idempotent and safe to run concurrently, and deleting an aggregated slate
leaves the totals unchanged.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import batched, chain
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import Coalesce, RowNumber
from django.utils import timezone

from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES
from recommender.db.batches import iterate_id_batches, throttled_transaction
from recommender.db.upserts import increment_daily_totals, upsert_shown_items
from recommender.models import (
    BookingRollup,
    CatalogueState,
    DailyRevenue,
    DailyTotal,
    Event,
    RollupState,
    ShownItem,
    Slate,
    SlateRollup,
    Visitor,
    VisitorCheckpoint,
)
from recommender.reporting.revenue import aggregate_revenue

OUTCOME_TYPES = Event.Type.CLICK, Event.Type.BOOK_CLICK, Event.Type.BOOKING
EARLIER_CLICK_BINS = 0, 1, 2, 3, 5, 10, 20
"""The lower bound of each bin."""
MAX_POSITION = 21
"""Later positions are counted as this one."""
BATCH_SIZE = 200

type TotalKey = tuple[str, bool, date, str, str, str, str]
"""The unique key of a `DailyTotal`."""


@dataclass
class _SlateCounts:
    """A slate's fields, and the rollup row that its current events imply."""

    visitor_id: int
    simulated: bool
    catalogue: str
    kind: str
    strategy: str
    fallback: Mapping[str, str] | None
    ranking_id: UUID | None
    items: Sequence[str]
    rollup: SlateRollup


def refresh_totals(timeout_seconds: float = 240) -> bool:
    """Aggregate all changed visitors, and return whether that finished before the timeout.

    After a timeout, the next call resumes where this one stopped.
    """
    started_at, deadline = timezone.now(), time.monotonic() + timeout_seconds
    items_versions = dict(CatalogueState.objects.values_list("name", "items_version"))
    retry_ids: list[int] = []
    for visitor_ids in iterate_id_batches(Visitor.objects.exclude(_build_aggregated_filter())):
        if time.monotonic() > deadline:
            return False
        retry_ids += aggregate_visitors(visitor_ids)
    for visitor_id in retry_ids:
        aggregate_visitors([visitor_id])
    for catalogue in CATALOGUES.values():
        _record_refresh(catalogue, items_versions.get(catalogue.name, 0), started_at)
    return True


def _record_refresh(catalogue: Catalogue, items_version: int, as_of: datetime) -> None:
    if not RollupState.objects.filter(pk=catalogue.name, items_version=items_version).update(
        as_of=as_of
    ):
        item_count = _count_items_and_prune_shown(catalogue)
        fields = {"as_of": as_of, "items_version": items_version, "items": item_count}
        RollupState.objects.update_or_create(pk=catalogue.name, defaults=fields)


def _count_items_and_prune_shown(catalogue: Catalogue) -> int:
    """Return the catalogue's item count, and delete the `ShownItem` rows of removed items."""
    # Hashes, because half a million keys would take a tenth of a web worker's memory.
    listed_hashes = np.unique(np.fromiter(map(hash, catalogue.all_keys()), np.int64))
    shown_items = ShownItem.objects.filter(catalogue=catalogue.name).values_list("pk", "item")
    pairs = ((pk, hash(key)) for pk, key in shown_items.iterator())
    ids, hashes = np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2).T
    for batch in batched(ids[~np.isin(hashes, listed_hashes)].tolist(), BATCH_SIZE, strict=False):
        with throttled_transaction():
            ShownItem.objects.filter(pk__in=batch).delete()
    return len(listed_hashes)


@transaction.atomic
def delete_simulated_totals() -> None:
    """Delete the totals of simulated visitors.

    Delete the visitors first, or the next refresh aggregates them again.
    """
    VisitorCheckpoint.objects.filter(visitor__simulated=True).delete()
    SlateRollup.objects.filter(slate__visitor__in=Visitor.objects.filter(simulated=True)).delete()
    BookingRollup.objects.filter(event__visitor__simulated=True).delete()
    DailyRevenue.objects.filter(simulated=True).delete()
    DailyTotal.objects.filter(simulated=True).delete()
    ShownItem.objects.filter(simulated=True).delete()


def aggregate_visitors(visitor_ids: Collection[int]) -> set[int]:
    """Aggregate the visitors' slates, and return the ids skipped because of a concurrent write."""
    visitors = Visitor.objects.filter(pk__in=visitor_ids).exclude(_build_aggregated_filter())
    checkpoints = _build_checkpoints(visitors)
    revisions = {checkpoint.pk: checkpoint.revision for checkpoint in checkpoints}
    pending_ids = set(revisions)
    may_have_changed = Q(counted=None) | Exists(Event.objects.filter(slate=OuterRef("pk")))
    slates = Slate.objects.filter(may_have_changed, visitor__in=pending_ids).order_by("visitor")
    slate_ids = list(slates.values_list("pk", flat=True))
    click_times = _get_first_click_times(pending_ids)
    for batch in batched(slate_ids, BATCH_SIZE, strict=False):
        if changed_slates := _find_changed_slates(batch, click_times):
            owner_ids = {slate.visitor_id for slate in changed_slates} & revisions.keys()
            with throttled_transaction():
                locked = _lock_unchanged_visitors({pk: revisions[pk] for pk in owner_ids})
                _add_to_totals([slate for slate in changed_slates if slate.visitor_id in locked])
            for skipped_id in owner_ids - locked.keys():
                del revisions[skipped_id]
    with transaction.atomic():
        revisions = _lock_unchanged_visitors(revisions)
        aggregate_revenue(list(revisions))
        _save_checkpoints([checkpoint for checkpoint in checkpoints if checkpoint.pk in revisions])
    return pending_ids - revisions.keys()


def lock_aggregated_visitors(visitor_ids: Collection[int]) -> list[int]:
    """Lock the visitors, and return those who are fully aggregated and so safe to prune."""
    # A second query, because the locking query's snapshot may miss a commit just before it.
    locked_ids = list(_lock_visitors(visitor_ids))
    visitors = Visitor.objects.filter(_build_aggregated_filter(), pk__in=locked_ids)
    return list(visitors.values_list("pk", flat=True))


def update_checkpoints(visitor_ids: Collection[int]) -> None:
    """Update checkpoints after pruning, in the transaction of `lock_aggregated_visitors`."""
    _save_checkpoints(_build_checkpoints(Visitor.objects.filter(pk__in=visitor_ids)))


def _build_slate_count() -> Coalesce:
    slates = Slate.objects.filter(visitor=OuterRef("pk")).values("visitor")
    return Coalesce(Subquery(slates.annotate(count=Count("*")).values("count")), 0)


def _build_aggregated_filter() -> Q:
    """Return a filter for the visitors whose checkpoint is current.

    It compares counts, because timestamps miss slow commits, backdated events and clock skew.
    """
    return Q(
        counted__isnull=False, counted__revision=F("revision"), counted__slates=_build_slate_count()
    )


def _build_checkpoints(visitors: QuerySet[Visitor]) -> list[VisitorCheckpoint]:
    rows = visitors.values_list("pk", "revision", _build_slate_count())
    return [VisitorCheckpoint(*row) for row in rows]


def _save_checkpoints(checkpoints: Sequence[VisitorCheckpoint]) -> None:
    VisitorCheckpoint.objects.bulk_create(
        checkpoints,
        update_conflicts=True,
        unique_fields=["visitor"],
        update_fields=["revision", "slates"],
    )


def _lock_visitors(visitor_ids: Collection[int]) -> dict[int, int]:
    """Lock the visitors, and return their revisions by id.

    Rows that are already locked are skipped, which avoids a deadlock with a sign-in.
    """
    visitors = Visitor.objects.filter(pk__in=list(visitor_ids)).select_for_update(skip_locked=True)
    return dict(visitors.values_list("pk", "revision"))


def _lock_unchanged_visitors(revisions: Mapping[int, int]) -> dict[int, int]:
    return dict(_lock_visitors(revisions).items() & revisions.items())


def _get_first_click_times(visitor_ids: Collection[int]) -> dict[tuple[int, str], list[datetime]]:
    """Return enough click times to reach the last bin, by visitor and catalogue."""
    row_number = Window(RowNumber(), partition_by=["visitor", "catalogue"], order_by="created_at")
    clicks = Event.objects.filter(visitor__in=visitor_ids, type=Event.Type.CLICK)
    clicks = clicks.annotate(row_number=row_number).filter(row_number__lte=EARLIER_CLICK_BINS[-1])
    click_times = defaultdict(list)
    for visitor_id, catalogue, timestamp in clicks.values_list(
        "visitor", "catalogue", "created_at"
    ):
        click_times[visitor_id, catalogue].append(timestamp)
    return click_times


def _find_changed_slates(
    slate_ids: Sequence[UUID], click_times: Mapping[tuple[int, str], Sequence[datetime]]
) -> list[_SlateCounts]:
    """Return the slates whose active events differ from their stored rollup row."""
    events = Event.objects.filter(slate__in=slate_ids, type__in=OUTCOME_TYPES, undone=False)
    event_keys: dict[tuple[UUID, str], set[str]] = defaultdict(set)
    for slate_id, event_type, key in events.values_list("slate", "type", "item"):
        event_keys[slate_id, event_type].add(key)
    field_names = "visitor", "visitor__simulated", "catalogue", "kind", "strategy", "fallback"
    slates = Slate.objects.filter(pk__in=slate_ids)
    time_zone, changed_slates = timezone.get_default_timezone(), []
    for slate_id, shown_at, stored_outcomes, *fields in slates.values_list(
        "pk", "created_at", "counted__outcomes", *field_names, "ranking_id", "items"
    ):
        visitor_id, _, catalogue, *_, items = fields
        outcomes = [
            [position for position, key in enumerate(items, 1) if key in keys] if keys else []
            for keys in (event_keys.get((slate_id, event_type)) for event_type in OUTCOME_TYPES)
        ]
        if outcomes != stored_outcomes:
            timestamps = click_times.get((visitor_id, catalogue), ())
            click_count = sum(timestamp < shown_at for timestamp in timestamps)
            click_bin = max(start for start in EARLIER_CLICK_BINS if start <= click_count)
            day = shown_at.astimezone(time_zone).date()
            rollup = SlateRollup(pk=slate_id, day=day, earlier_clicks=click_bin, outcomes=outcomes)
            changed_slates.append(_SlateCounts(*fields, rollup=rollup))  # type: ignore[misc]
    return changed_slates


def _add_to_totals(slates: Sequence[_SlateCounts]) -> None:
    """Add each slate's difference from its stored rollup row. The caller locks the visitors."""
    # Read again under the lock, because another process may have aggregated these slates.
    stored_rows = SlateRollup.objects.filter(pk__in=[slate.rollup.pk for slate in slates])
    stored_rollups = {rollup.pk: rollup for rollup in stored_rows}
    deltas: dict[TotalKey, list[int]] = defaultdict(lambda: [0] * (1 + len(OUTCOME_TYPES)))
    last_shown_days: dict[tuple[str, bool, str], date] = {}
    for slate in slates:
        rollup = slate.rollup
        if previous := stored_rollups.get(rollup.pk):
            # The day and bin stay fixed through an account merge or the expiry of old clicks.
            rollup.day, rollup.earlier_clicks = previous.day, previous.earlier_clicks
            for total_key, column in _iter_increments(slate, previous):
                deltas[total_key][column] -= 1
        elif slate.kind != Slate.Kind.LINK:
            for key in slate.items:
                item = slate.catalogue, slate.simulated, key
                last_shown_days[item] = max(rollup.day, last_shown_days.get(item, rollup.day))
        for total_key, column in _iter_increments(slate, rollup):
            deltas[total_key][column] += 1
    SlateRollup.objects.bulk_create(
        [slate.rollup for slate in slates],
        update_conflicts=True,
        unique_fields=["slate"],
        update_fields=["outcomes"],
    )
    increment_daily_totals((*key, *delta) for key, delta in deltas.items() if any(delta))
    upsert_shown_items((*item, day) for item, day in last_shown_days.items())


def _iter_increments(slate: _SlateCounts, rollup: SlateRollup) -> Iterator[tuple[TotalKey, int]]:
    """Yield each key and column to increment. Column 0 is `shown`, and the outcomes follow."""
    if slate.ranking_id:
        # A ranking and its impression are one list, which the ranking has counted as shown.
        ranking = replace(slate, kind=Slate.Kind.SERVER, ranking_id=None)
        yield from ((key, column) for key, column in _iter_increments(ranking, rollup) if column)
        return
    prefix = slate.catalogue, slate.simulated, rollup.day, slate.kind, slate.strategy
    columns = [column for column, positions in enumerate(rollup.outcomes, 1) if positions]
    facets = [("all", "")]
    if slate.kind != Slate.Kind.LINK:
        columns.append(0)
        facets.append(("earlier", str(rollup.earlier_clicks)))
        if slate.fallback:
            facets.append(("fallback", f"{slate.fallback['from']}: {slate.fallback['cause']}"))
        for column, positions in enumerate([range(1, len(slate.items) + 1), *rollup.outcomes]):
            for position in positions:
                yield (*prefix, "position", str(min(position, MAX_POSITION))), column
    for facet in facets:
        for column in columns:
            yield (*prefix, *facet), column
