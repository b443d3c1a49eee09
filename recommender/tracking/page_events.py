"""Idempotent events from a host's page views."""

import uuid
from collections.abc import Mapping
from contextlib import suppress

from recommender.catalogues.base import Catalogue
from recommender.exceptions import Refusal
from recommender.models import Event, Visitor
from recommender.tracking.events import record_event


def record_from_page(
    catalogue: Catalogue,
    visitor: Visitor,
    event_type: str,
    item: str,
    slate_id: uuid.UUID | None = None,
    occasion: Mapping[str, str] | None = None,
) -> Event | None:
    """Record an event once, however often the page is loaded, and return it.

    An invalid `slate_id`, as in a URL that another visitor shared, is ignored. Return None if the
    item is unknown.
    """
    item_events = list(visitor.events.filter(catalogue=catalogue.name, type=event_type, item=item))
    # A toggle's state outlasts a session, but a click in a new session is new evidence.
    is_toggle = event_type in Event.TOGGLE_TYPES
    active_events = [
        event
        for event in item_events
        if not event.undone and (is_toggle or not event.session_ended_at)
    ]
    # It is part of the id, so that an event can be recorded again once it is inactive.
    inactive_count = len(item_events) - len(active_events)
    # A book click's id is a booking's reference, so each occasion needs its own.
    booking_context = (
        sorted((occasion or {}).items()) if event_type == Event.Type.BOOK_CLICK else []
    )
    for slate in dict.fromkeys([slate_id, None]):
        duplicates = (event for event in active_events if slate in (None, event.slate_id))
        if not booking_context and (duplicate := next(duplicates, None)):
            return duplicate
        # Stored event ids depend on this exact text.
        suffix = f"{inactive_count}{booking_context or ''}"
        name = f"{catalogue.name} {event_type} {item} {slate} {suffix}"
        event_id = uuid.uuid5(uuid.UUID(visitor.token_hash[:32]), name)
        with suppress(Refusal):
            return record_event(catalogue, visitor, event_type, item, slate, event_id, occasion)[0]
    return None
