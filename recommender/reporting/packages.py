"""The dashboard's counts of package slates."""

from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from recommender.models import PackageEvent, PackageSlate
from recommender.reporting.dashboard import ReportFilter


def count_package_slates(report_filter: ReportFilter) -> dict[str, int]:
    """Return the numbers of retained package slates that were "shown", "used" and "booked".

    The kind and strategy filters do not apply.
    """
    now = timezone.now()
    if timezone.is_aware(now):
        now = now.astimezone(timezone.get_default_timezone())
    start = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(
        report_filter.days - 1
    )
    slates = PackageSlate.objects.filter(catalogue=report_filter.catalogue, created_at__gte=start)
    if report_filter.simulated is not None:
        slates = slates.filter(visitor__simulated=report_filter.simulated)
    return slates.aggregate(
        shown=Count("pk", distinct=True),
        used=Count("events__slate", distinct=True),
        booked=Count("events__slate", distinct=True, filter=Q(events__type=PackageEvent.Type.BOOK)),
    )
