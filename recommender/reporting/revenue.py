"""Incremental aggregation of bookings' values into daily revenue, with or without a slate."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from itertools import batched

from django.db.models import F
from django.utils import timezone

from recommender.db.upserts import UPSERT_BATCH_SIZE, increment_daily_revenue
from recommender.models import BookingRollup, Event


def aggregate_revenue(visitor_ids: Collection[int]) -> None:
    """Add new bookings and subtract cancelled ones. The caller locks the visitors."""
    bookings = Event.objects.filter(
        visitor__in=visitor_ids, type=Event.Type.BOOKING, value__isnull=False
    ).annotate(simulated=F("visitor__simulated"))
    added = list(bookings.filter(undone=False, revenue_rollup=None))
    cancelled = list(bookings.filter(undone=True, revenue_rollup__isnull=False))
    deltas: dict[tuple[str, bool, date, str], list[float]] = defaultdict(lambda: [0, 0.0])
    for booking in added + cancelled:
        day = timezone.localdate(booking.created_at, timezone.get_default_timezone())
        delta = deltas[booking.catalogue, booking.simulated, day, booking.currency]
        sign = -1 if booking.undone else 1
        delta[0] += sign
        delta[1] += sign * (booking.value or 0)
    BookingRollup.objects.bulk_create(BookingRollup(pk=booking.pk) for booking in added)
    for batch in batched(cancelled, UPSERT_BATCH_SIZE, strict=False):
        BookingRollup.objects.filter(event__in=batch).delete()
    increment_daily_revenue((*key, *delta) for key, delta in deltas.items())
