"""Events that arrive after their timestamp, as from a client that was offline."""

from datetime import datetime

from recommender.models import Event, Slate, Visitor


def backdate_event(visitor: Visitor, event: Event, time: datetime) -> None:
    """Set `created_at` to `time`, and `skipped_slate` to the newest other slate at that time.

    A client's clock may be wrong, so `time` is clamped between the slate's time and the present.
    """
    slates = visitor.slates.filter(catalogue=event.catalogue).order_by("created_at")
    shown_at = None
    if event.slate_id:
        shown_at = slates.filter(pk=event.slate_id).values_list("created_at", flat=True).first()
    event.created_at = min(max(time, shown_at or visitor.consented_at), event.created_at)
    if event.slate_id:
        earlier = slates.filter(kind__in=Slate.SKIPPABLE_KINDS, created_at__lte=event.created_at)
        other_ids = earlier.exclude(pk=event.slate_id).values_list("pk", flat=True)
        event.skipped_slate_id = other_ids.last()


def apply_later_changes(visitor: Visitor, event: Event) -> None:
    """Apply to a backdated `event` the tombstones and events that are newer than it."""
    is_newer = {"catalogue": event.catalogue, "created_at__gt": event.created_at}
    tombstones = visitor.tombstones.filter(item__in=["", event.item], **is_newer)
    for tombstone in tombstones.order_by("created_at"):
        if tombstone.item:
            event.undone = event.undone or event.type in tombstone.types
        else:
            event.session_ended_at = event.session_ended_at or tombstone.created_at
    if event.type == Event.Type.DISMISS:
        later_events = visitor.events.filter(item=event.item, **is_newer)
        event.undone = event.undone or any(later.overrides_dismissal for later in later_events)
