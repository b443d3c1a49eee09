"""Current health of the update pipeline, for a host's monitoring."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Exists, Min, OuterRef, Q, Subquery, Sum
from django.db.models.fields.json import KT
from django.utils import timezone

from recommender.models import Event, Failure, Slate, Visitor
from recommender.models.jobs import Job, UpdateLease

RECENT_WINDOW = timedelta(minutes=5)


@dataclass(frozen=True)
class PipelineHealth:
    """Gauges of the update pipeline, across all catalogues."""

    pending_count: int
    """Visitors with a stale posterior."""
    failing_count: int
    """Stale visitors whose update was retried, or whose lease has expired."""
    lag_seconds: float
    """The greatest age of a stale visitor's latest event, excluding failing visitors."""
    recent_slate_count: int
    """Recommendation slates recorded within `RECENT_WINDOW`."""
    fallback_counts: dict[str, int]
    """Fallbacks among those slates, by cause."""
    failure_counts: dict[str, int]
    """Today's handled errors, by stage."""
    job_success_times: dict[str, float]
    """The Unix time of each periodic job's last success."""


def get_pipeline_health() -> PipelineHealth:
    """Return the current values of the gauges."""
    now = timezone.now()
    events = Event.objects.filter(visitor=OuterRef("pk")).order_by("-created_at")
    failed_lease = UpdateLease.objects.filter(
        Q(attempts__gt=1) | Q(expires_at__lt=now), pk=OuterRef("pk")
    )
    stale_visitors = Visitor.objects.stale()
    pending_visitors = stale_visitors.exclude(Exists(failed_lease)).annotate(
        last_event_at=Subquery(events.values("created_at")[:1])
    )
    pending_since = pending_visitors.aggregate(oldest=Min("last_event_at"))["oldest"] or now
    slates = Slate.objects.filter(created_at__gte=now - RECENT_WINDOW, kind=Slate.Kind.PICKS)
    counts_by_cause = dict(slates.values_list(KT("fallback__cause")).annotate(Count("pk")))
    failures = Failure.objects.filter(day=now.date()).values_list("stage").annotate(Sum("count"))
    jobs = Job.objects.values_list("name", "succeeded_at")
    return PipelineHealth(
        pending_count=stale_visitors.count(),
        failing_count=stale_visitors.filter(Exists(failed_lease)).count(),
        lag_seconds=max((now - pending_since).total_seconds(), 0),
        recent_slate_count=sum(counts_by_cause.values()),
        fallback_counts={cause: count for cause, count in counts_by_cause.items() if cause},
        failure_counts=dict(failures),
        job_success_times={
            name: succeeded_at.timestamp() for name, succeeded_at in jobs if succeeded_at
        },
    )
