"""Deletion of idle visitors and expired slates, after their aggregation into daily totals."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from uuid import UUID

from django.db.models import Case, Exists, F, Max, OuterRef, Q, QuerySet, When
from django.utils import timezone

from recommender.candidates.bases import delete_unreferenced_bases
from recommender.conf import get_config
from recommender.db.batches import iterate_id_batches, throttled_transaction
from recommender.learning import populations
from recommender.models import (
    Adjustment,
    CachedRanking,
    Event,
    Experiment,
    Failure,
    PackageSlate,
    Posterior,
    Slate,
    Tombstone,
    Visitor,
    VisitorCheckpoint,
)
from recommender.reporting import rollup
from recommender.tracking.impressions import SLATE_REUSE_PERIOD
from recommender.tracking.item_counts import count_expiring_events
from recommender.tracking.seen_items import get_seen_digests

BOOKING_RETENTION = timedelta(days=90)
"""The time to confirm or cancel a booking, however short the retention settings are."""
SLATE_BATCH_SIZE = 200
EVENT_BATCH_SIZE = 400


def apply_retention(seconds: float = 600) -> bool:
    """Delete expired data for up to `seconds`, and return whether it finished.

    It is safe to interrupt, and to run in two processes at once.
    """
    deadline = time.monotonic() + seconds
    try:
        return all(time.monotonic() < deadline for _ in _iterate_steps(timezone.now()))
    finally:
        populations.purge_erased_visitors()


def _iterate_steps(now: datetime) -> Iterator[None]:
    """Delete expired data, yielding after each batch."""
    idle_since = now - timedelta(get_config().IDLE_VISITOR_DAYS)
    slate_cutoff = now - timedelta(get_config().SLATE_DAYS)
    Failure.objects.filter(last_at__lt=slate_cutoff).delete()
    for expired_rows in (
        CachedRanking.objects.filter(created_at__lt=now - SLATE_REUSE_PERIOD),
        Tombstone.objects.filter(created_at__lt=slate_cutoff),
        PackageSlate.objects.filter(created_at__lt=slate_cutoff),
        Adjustment.objects.filter(created_at__lt=slate_cutoff),
    ):
        for ids in iterate_id_batches(expired_rows):
            with throttled_transaction():
                expired_rows.filter(pk__in=ids).delete()
            yield
    yield from _expire_visitors(_get_idle_visitors(idle_since, now), now)
    yield from _expire_slates(_get_expired_slates(slate_cutoff, now))
    yield from _expire_listless_events(_get_expired_listless_events(slate_cutoff, now))
    delete_unreferenced_bases()


def _get_idle_visitors(since: datetime, now: datetime) -> QuerySet[Visitor]:
    slates = Slate.objects.filter(visitor=OuterRef("pk"))
    return Visitor.objects.filter(
        ~Exists(slates.filter(created_at__gte=since)),
        ~Exists(Event.objects.filter(_build_retained_filter(since, now), visitor=OuterRef("pk"))),
        ~Exists(slates.filter(experiment__in=_get_open_experiment_ids())),
        ~Exists(VisitorCheckpoint.objects.filter(pk=OuterRef("pk"), active_at__gte=since)),
        user=None,
        consented_at__lt=since,
    )


def _get_expired_slates(before: datetime, now: datetime) -> QuerySet[Slate]:
    events = Event.objects.filter(slate=OuterRef("pk"))
    persistent_events = events.filter(type__in=Event.PERSISTENT_TYPES, undone=False)
    return Slate.objects.filter(
        ~Exists(events.filter(_build_retained_filter(before, now))),
        ~Q(kind=Slate.Kind.LINK) | ~Exists(persistent_events),
        ~_build_enrolled_filter(),
        created_at__lt=before,
    )


def _get_expired_listless_events(before: datetime, now: datetime) -> QuerySet[Event]:
    return Event.objects.filter(
        ~_build_retained_filter(before, now),
        ~Q(type__in=Event.PERSISTENT_TYPES, undone=False),
        ~_build_enrolled_filter(),
        slate=None,
    )


def _build_enrolled_filter() -> Exists:
    """Return a filter for the slates or events whose visitor was in an open experiment by then.

    An experiment counts all of its visitors' events, including those on slates outside it.
    """
    return Exists(
        Slate.objects.filter(
            visitor=OuterRef("visitor"),
            created_at__lte=OuterRef("created_at"),
            experiment__in=_get_open_experiment_ids(),
        )
    )


def _build_retained_filter(since: datetime, now: datetime) -> Q:
    return Q(created_at__gte=since) | Q(
        type__in=Event.BOOKING_TYPES, created_at__gte=now - BOOKING_RETENTION
    )


def _get_open_experiment_ids() -> list[int]:
    """Return the experiments whose results still need the event log.

    It is a list, so that an empty one removes the subquery on slates.
    """
    return list(Experiment.objects.unfinished().values_list("pk", flat=True))


def _expire_visitors(idle_visitors: QuerySet[Visitor], now: datetime) -> Iterator[None]:
    for visitor_ids in iterate_id_batches(idle_visitors):
        rollup.aggregate_visitors(visitor_ids)
        # A history that is too long for one transaction first loses its slates in batches.
        large_visitors = idle_visitors.filter(
            pk__in=visitor_ids, counted__slates__gt=SLATE_BATCH_SIZE
        )
        while large_visitors.exists() and _delete_slate_batch(
            _get_expired_slates(now, now), large_visitors
        ):
            yield
        while visitor_ids:
            with throttled_transaction():
                # Checked again under the lock, as a visitor may have become active.
                locked_visitors = idle_visitors.filter(
                    pk__in=rollup.lock_aggregated_visitors(visitor_ids)
                )
                slate_counts = dict(locked_visitors.values_list("pk", "counted__slates"))
                offsets = accumulate(slate_counts.values(), initial=0)
                batch_ids = [
                    pk
                    for pk, offset in zip(slate_counts, offsets, strict=False)
                    if offset < SLATE_BATCH_SIZE
                ]
                count_expiring_events(Q(visitor__in=batch_ids))
                Visitor.objects.filter(pk__in=batch_ids).only("pk").delete()
            visitor_ids = list(slate_counts.keys() - batch_ids)
            yield


def _expire_slates(expired_slates: QuerySet[Slate]) -> Iterator[None]:
    owners = Visitor.objects.filter(Exists(expired_slates.filter(visitor=OuterRef("pk"))))
    for visitor_ids in iterate_id_batches(owners):
        rollup.aggregate_visitors(visitor_ids)
        while _delete_slate_batch(expired_slates, Visitor.objects.filter(pk__in=visitor_ids)):
            pass
        for visitor_id in visitor_ids:
            _prune_seen_digests(visitor_id)
        yield


def _delete_slate_batch(expired_slates: QuerySet[Slate], visitors: QuerySet[Visitor]) -> bool:
    """Delete one batch of the expired slates of `visitors`, and return whether it had any."""
    with throttled_transaction():
        locked_ids = rollup.lock_aggregated_visitors(list(visitors.values_list("pk", flat=True)))
        slates = expired_slates.filter(visitor__in=visitors.filter(pk__in=locked_ids))
        owner_by_slate = dict(
            slates.order_by("visitor", "created_at").values_list("pk", "visitor")[:SLATE_BATCH_SIZE]
        )
        slate_ids = list(owner_by_slate)
        activity = Slate.objects.filter(pk__in=slate_ids).values_list("visitor")
        timestamps = activity.annotate(Max("created_at"), Max("events__created_at"))
        _store_last_activity({visitor: max(filter(None, times)) for visitor, *times in timestamps})
        _detach_persistent_events(slate_ids)
        count_expiring_events(Q(slate__in=slate_ids))
        Slate.objects.filter(pk__in=slate_ids).only("pk").delete()
        _invalidate_visitors(set(owner_by_slate.values()))
    return bool(owner_by_slate)


def _expire_listless_events(expired_events: QuerySet[Event]) -> Iterator[None]:
    owners = Visitor.objects.filter(
        Exists(expired_events.filter(visitor=OuterRef("pk"))), is_external=True
    )
    for visitor_ids in iterate_id_batches(owners):
        rollup.aggregate_visitors(visitor_ids)
        while _delete_event_batch(expired_events, visitor_ids):
            yield


def _delete_event_batch(expired_events: QuerySet[Event], visitor_ids: Collection[int]) -> bool:
    """Delete one batch of the visitors' `expired_events`, and return whether it had any."""
    with throttled_transaction():
        events = expired_events.filter(visitor__in=rollup.lock_aggregated_visitors(visitor_ids))
        oldest_events = events.order_by("visitor", "created_at")[:EVENT_BATCH_SIZE]
        rows = list(oldest_events.values_list("pk", "visitor", "created_at"))
        last_activity = {visitor: time for _, visitor, time in rows}
        _store_last_activity(last_activity)
        selection = Q(pk__in=[pk for pk, _, _ in rows])
        count_expiring_events(selection)
        Event.objects.filter(selection).delete()
        _invalidate_visitors(set(last_activity))
    return bool(rows)


def _invalidate_visitors(visitor_ids: Collection[int]) -> None:
    """Increment the revisions of visitors whose history has been pruned."""
    # The next request recomputes the posterior. No update is queued for an inactive visitor.
    Posterior.objects.filter(visitor__in=visitor_ids).delete()
    if_current = When(processed_revision=F("revision"), then=1)
    Visitor.objects.filter(pk__in=visitor_ids).update(
        revision=F("revision") + 1,
        processed_revision=F("processed_revision") + Case(if_current, default=0),
    )
    rollup.update_checkpoints(visitor_ids)


def _store_last_activity(last_activity: Mapping[int, datetime]) -> None:
    """Store each visitor's last expired activity, so that its deletion makes no visitor idle."""
    checkpoints = list(VisitorCheckpoint.objects.filter(pk__in=list(last_activity)))
    for checkpoint in checkpoints:
        checkpoint.active_at = max(
            filter(None, [checkpoint.active_at, last_activity[checkpoint.pk]])
        )
    VisitorCheckpoint.objects.bulk_update(checkpoints, ["active_at"])


def _detach_persistent_events(slate_ids: Sequence[UUID]) -> None:
    """Move each persistent event to a single-item slate, so that its slate can be deleted."""
    persistent_events = Event.objects.filter(
        slate__in=slate_ids, type__in=Event.PERSISTENT_TYPES, undone=False
    )
    # The operator's own events need no slate.
    persistent_events.filter(slate__kind__in=Slate.EXTERNAL_KINDS).update(slate=None)
    events, link_slates = list(persistent_events.select_related("slate")), []
    for event in events:
        slate = event.slate
        assert slate is not None
        row = slate.items.index(event.item)
        event.skipped_slate = None
        event.slate = Slate(
            visitor_id=slate.visitor_id,
            created_at=slate.created_at,
            catalogue=slate.catalogue,
            kind=Slate.Kind.LINK,
            scope=slate.scope,
            items=[event.item],
            features={name: [column[row]] for name, column in slate.features.items()},
            promoted=[event.item] if event.item in (slate.promoted or ()) else None,
            out_of_scope_keys=[event.item]
            if event.item in (slate.out_of_scope_keys or ())
            else None,
            basis_version=slate.basis_version,
        )
        link_slates.append(event.slate)
    Slate.objects.bulk_create(link_slates)
    Event.objects.bulk_update(events, ["slate", "skipped_slate"])


def _prune_seen_digests(visitor_id: int) -> None:
    """Reduce `seen` to the remaining slates' items, unless it has changed concurrently."""
    visitor = Visitor.objects.filter(pk=visitor_id)
    for seen in visitor.values_list("seen", flat=True):
        visitor.filter(seen=seen).update(seen="".join(get_seen_digests([visitor_id])[visitor_id]))
