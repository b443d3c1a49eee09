"""Bookings, which only the operator's own system confirms or cancels."""

from contextlib import suppress
from uuid import UUID, uuid5

from django.db import transaction

from recommender.catalogues.base import Catalogue
from recommender.exceptions import Refusal, VisitorErasedError
from recommender.models import Event
from recommender.tracking.events import notify_history_changed, undo_earlier_dismissals
from recommender.visitors.lifecycle import increment_revision, lock_visitor


def set_booking(catalogue: Catalogue, reference: UUID, *, confirmed: bool) -> Event:
    """Confirm or cancel the booking of the `book_click` event `reference`. The last call wins."""
    clicks = Event.objects.filter(
        pk=reference, catalogue=catalogue.name, type=Event.Type.BOOK_CLICK
    )
    while click := clicks.select_related("visitor").first():
        # A sign-in may just have moved the click to the account's visitor.
        with suppress(VisitorErasedError):
            return _update_booking(click, confirmed)
    message = "Nothing has this reference. The guest may not have agreed, or may have been erased."
    raise Refusal("reference", "unknown_reference", message, 404)


@transaction.atomic
def _update_booking(click: Event, confirmed: bool) -> Event:
    visitor = click.visitor
    lock_visitor(visitor)
    # Read under the lock, as a new session or slate retention changes these fields.
    names = "visitor_id", "catalogue", "item", "slate_id", "skipped_slate_id", "session_ended_at"
    fields = visitor.events.filter(pk=click.pk).values(*names).first()
    if fields is None:
        raise VisitorErasedError
    booking, _ = Event.objects.get_or_create(
        pk=uuid5(click.pk, Event.Type.BOOKING),
        defaults={**fields, "type": Event.Type.BOOKING, "undone": True},
    )
    if booking.type != Event.Type.BOOKING:
        raise Refusal("reference", "id_in_use", "A different event has this booking's id.", 409)
    if booking.undone == confirmed:
        booking.undone = not confirmed
        booking.save(update_fields=["undone"])
        increment_revision(visitor)
        if confirmed:
            undo_earlier_dismissals(visitor, booking)
        notify_history_changed(visitor)
    return booking
