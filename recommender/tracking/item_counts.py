"""Per-item counts of the operator's events that retention has deleted."""

from collections import defaultdict

from django.db.models import Count, Exists, OuterRef, Q

from recommender.db.upserts import increment_item_event_counts
from recommender.models import Event, ItemEventCount

UNCOUNTED_TYPES = Event.Type.DISMISS, Event.Type.RATING


def count_expiring_events(selection: Q) -> None:
    """Count the external visitors' events in `selection`, which this transaction then deletes.

    A visitor counts once for each item and type, when the last such event expires.
    """
    active_events = Event.objects.filter(undone=False)
    remaining_events = active_events.exclude(selection).filter(
        **{name: OuterRef(name) for name in ("visitor", "catalogue", "item", "type")}
    )
    events = active_events.filter(selection, ~Exists(remaining_events), visitor__is_external=True)
    groups = events.exclude(type__in=UNCOUNTED_TYPES).values_list("catalogue", "item", "type")
    increment_item_event_counts(groups.annotate(Count("visitor", distinct=True)))


def load_item_counts(catalogue_name: str) -> dict[str, dict[str, int]]:
    """Return the visitor counts of expired events, by item key and event type."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    rows = ItemEventCount.objects.filter(catalogue=catalogue_name)
    for item, event_type, count in rows.values_list("item", "type", "visitor_count").iterator():
        counts[item][event_type] = count
    return dict(counts)
