"""The save, compare and dismiss actions of the pages and the API.

An account has one saved list for both. Without an account, the pages store it in a cookie, and
the API derives it from the visitor's active save events.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from uuid import UUID

from django.http import HttpRequest
from django.utils.translation import gettext as _

from hotels.catalogue import HOTELS, get_listed_hotels
from hotels.search.query import HotelQuery
from recommender.host import (
    Refusal,
    Visitor,
    edition_of,
    items_with,
    record_from_page,
    undo_on_item,
)
from users import shortlist_trips, shortlists
from users.models import User

SHORTLIST_BY_ACTION = {"save": shortlists.SAVED, "compare": shortlists.COMPARED}
EVENT_ACTIONS = "save", "dismiss"


def apply_action(
    action: str,
    pk: int,
    owner: HttpRequest | User | None,
    visitor: Visitor | None,
    slate_id: UUID | None = None,
    trip: HotelQuery | None = None,
    *,
    undo: bool = False,
) -> None:
    """Update the shortlist of `owner`, then record or undo the event of `visitor`.

    `owner` is a page's request or an API client's account. A full shortlist raises `Refusal`.
    """
    if name := SHORTLIST_BY_ACTION.get(action):
        if isinstance(owner, HttpRequest):
            edit = build_edit(name, shortlists.get_hotel_ids(owner, name), pk, undo)
            shortlists.update_shortlist(owner, name, edit)
        elif owner and (undo or pk not in owner.saved):
            shortlists.update_saved_hotels(owner, build_edit(name, owner.saved, pk, undo))
    if visitor and action in EVENT_ACTIONS:
        if undo:
            undo_on_item(HOTELS, visitor, str(pk), action)
        else:
            context = trip.search.occasion if trip else {}
            record_from_page(HOTELS, visitor, action, str(pk), slate_id, context)
    # A call without a trip, such as for a repeated save event, leaves the stored one unchanged.
    if name and owner and (trip or undo):
        set_trip(owner, name, pk, trip.trip_query if trip else "")


def set_trip(owner: HttpRequest | User, name: str, pk: int, trip_query: str) -> None:
    """Store the trip of the hotel `pk` in the shortlist `name`. Raise `Refusal` if it is full."""
    if isinstance(owner, User):
        shortlist_trips.update_saved_trips(owner, {str(pk): trip_query})
        return
    try:
        shortlist_trips.update_trips(owner, name, {str(pk): trip_query})
    except shortlist_trips.CookieFullError:
        message = _("This browser has no room for more dates. Sign in to keep them.")
        raise Refusal("hotel", "list_full", message, 409) from None


def count_listed_hotels(hotel_ids: Sequence[int]) -> int:
    """Return how many of `hotel_ids` are listed. It is cached until the catalogue changes."""
    return _count_for_version(edition_of(HOTELS), tuple(hotel_ids)) if hotel_ids else 0


@lru_cache(maxsize=500)
def _count_for_version(items_version: int, hotel_ids: tuple[int, ...]) -> int:
    return len(HOTELS.scopes_of([str(pk) for pk in hotel_ids]))


def build_edit(
    name: str, hotel_ids: Sequence[int], pk: int, undo: bool = False
) -> Callable[[list[int]], list[int]]:
    """Return the edit that prepends or removes `pk`, and drops retired hotels.

    Raise `Refusal` if the shortlist `name`, which holds `hotel_ids`, is full.
    """
    listed_ids = set(get_listed_hotels().filter(pk__in=hotel_ids).values_list("pk", flat=True))
    removed_ids, max_size = {pk} | set(hotel_ids) - listed_ids, shortlists.MAX_SIZES[name]
    if not undo and len(listed_ids - {pk}) >= max_size:
        message = _("This list holds %d hotels. Remove one first.") % max_size
        raise Refusal("hotel", "list_full", message, 409)
    prefix = [] if undo else [pk]
    return lambda ids: prefix + [hotel_id for hotel_id in ids if hotel_id not in removed_ids]


def get_saved_hotel_ids(visitor: Visitor) -> list[int]:
    """Return the hotel ids of the visitor's active save events, newest first."""
    return [int(key) for key in items_with(HOTELS, visitor, "save")]
