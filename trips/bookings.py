"""The booking of one part of a trip, for the pages and the API."""

from contextlib import suppress
from typing import NamedTuple
from uuid import UUID, uuid4

from django.http import QueryDict
from django.utils.translation import gettext as _

from hotels.bookings import start_booking
from hotels.models import Hotel
from hotels.search.query import parse_query
from recommender.host import Refusal, Visitor, record_from_page, record_package_event
from trips.catalogues import CATALOGUE_BY_KIND
from trips.itineraries import Itinerary
from trips.repricing import reprice_part


class SlatePosition(NamedTuple):
    """Where a package was shown."""

    slate_id: UUID
    position: int


class PartBooking(NamedTuple):
    """A booking URL and its reference. A generated item has no URL."""

    url: str | None
    reference: str


def book_part(
    itinerary: Itinerary, slot_index: int, visitor: Visitor | None, source: SlatePosition | None
) -> PartBooking:
    """Record a `book_click` and return the booking, or raise `Refusal` if it is impossible.

    A `source` that is not the visitor's own, as in a link that was passed on, is ignored.
    """
    if not (part := next((part for part in itinerary.parts if part.slot == slot_index), None)):
        raise Refusal("slot", "invalid", f"The package has no part in slot {slot_index}.")
    if reprice_part(itinerary, part).total is None:
        raise Refusal(None, "unsuitable", _("%s is no longer available.") % part.name, 409)
    catalogue, stop = CATALOGUE_BY_KIND[part.kind], itinerary.stops[part.leg]
    item = catalogue.model._default_manager.get(pk=part.key)
    if isinstance(item, Hotel):
        booking = start_booking(item, parse_query(QueryDict(stop.trip_query)), None, None)
        url, placeholder = booking.url, booking.params["ref"]
    else:
        url, placeholder = vars(item)["booking_url"] or None, str(uuid4())
        if not (url or vars(item)["generated"]):
            raise Refusal(None, "unbookable", _("%s has no booking page.") % part.name, 409)
    event = None
    if visitor and source:
        with suppress(Refusal):
            events = record_package_event(
                visitor, source.slate_id, "book", source.position, part.slot
            )
            event = events[part.slot]
    if visitor and not event:
        occasion = stop.occasion if part.kind == "hotel" else None
        event = record_from_page(catalogue, visitor, "book_click", part.key, None, occasion)
    # The event is recorded only once the booking is possible, so its id is filled in last.
    reference = str(event.pk) if event else placeholder
    return PartBooking(url and url.replace(placeholder, reference), reference)
