"""Scheduling of a visitor's full posterior update: debouncing, leases and backoff."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from recommender import failures
from recommender.learning import posteriors
from recommender.models import Event, Visitor
from recommender.models.jobs import UpdateLease
from recommender.visitors.lifecycle import increment_revision

DEBOUNCE_DELAY = timedelta(seconds=1)
"""The pause in events that an update waits for, so that a burst of clicks causes only one."""
INITIAL_BACKOFF = timedelta(seconds=30)
"""The delay before an unfinished update is retried. It doubles with each attempt."""
MAX_BACKOFF_EXPONENT = 11
"""Limits the backoff to 17 hours."""


def _build_recent_event_filter() -> Exists:
    now = timezone.now()
    # Another server's clock may be slightly ahead, but a far-future event must not block updates.
    time_range = now - DEBOUNCE_DELAY, now + DEBOUNCE_DELAY
    return Exists(Event.objects.filter(visitor=OuterRef("pk"), created_at__range=time_range))


def has_recent_event(visitor_id: int) -> bool:
    """Return whether any server recorded an event of the visitor within `DEBOUNCE_DELAY`."""
    return Visitor.objects.filter(_build_recent_event_filter(), pk=visitor_id).exists()


def get_overdue_visitor_ids() -> list[int]:
    """Return a batch of stale visitors that have neither a lease nor a recent event."""
    active_leases = UpdateLease.objects.filter(
        pk=OuterRef("pk"), revision=OuterRef("revision"), expires_at__gt=timezone.now()
    )
    stale_visitors = Visitor.objects.filter(pk__in=posteriors.get_stale_visitor_ids())
    return list(
        stale_visitors.exclude(_build_recent_event_filter())
        .exclude(Exists(active_leases))
        .values_list("pk", flat=True)
    )


def run_update(visitor_id: int) -> None:
    """Update the visitor's posterior, unless it is current or another process has the lease."""
    revision = (
        Visitor.objects.stale().filter(pk=visitor_id).values_list("revision", flat=True).first()
    )
    if revision is not None and _acquire_lease(visitor_id, revision):
        posteriors.update_posterior(visitor_id)
        UpdateLease.objects.filter(pk=visitor_id, revision__lte=revision).delete()


def _acquire_lease(visitor_id: int, revision: int) -> bool:
    """Try to lease the update. The expiry is also the backoff, so that covers a crash too."""
    now = timezone.now()
    defaults = {"revision": revision, "expires_at": now + INITIAL_BACKOFF}
    lease, created = UpdateLease.objects.get_or_create(pk=visitor_id, defaults=defaults)
    if created or (lease.revision >= revision and lease.expires_at > now):
        return created
    # A new revision resets the backoff.
    attempt_count = lease.attempts if lease.revision >= revision else 0
    expires_at = now + INITIAL_BACKOFF * 2 ** min(attempt_count, MAX_BACKOFF_EXPONENT)
    unchanged_lease = UpdateLease.objects.filter(pk=visitor_id, expires_at=lease.expires_at)
    return bool(
        unchanged_lease.update(revision=revision, attempts=attempt_count + 1, expires_at=expires_at)
    )


def delete_obsolete_leases() -> None:
    """Delete the leases of visitors who are erased or no longer stale."""
    stale_visitor = Visitor.objects.stale().filter(pk=OuterRef("pk"))
    UpdateLease.objects.exclude(Exists(stale_visitor)).delete()


def recompute_visitor(visitor: Visitor) -> bool:
    """Delete the visitor's posteriors, and recompute the one for their last search.

    Return False if the strategy failed. The visitor then stays stale, and the update is retried.
    """
    with transaction.atomic():
        increment_revision(visitor)
        visitor.posteriors.all().delete()
    with failures.capture_errors("Recomputing"):
        posteriors.update_posterior(visitor.pk)
        return True
    return False
