"""Storage for the dates and party of each shortlisted hotel, as a query string.

Trips are stored beside their shortlist: in `User.saved_trips`, or in a compressed cookie.
"""

from django.core import signing
from django.db import transaction
from django.http import HttpRequest

from users.models import User
from users.shortlists import SAVED, TRIP_COOKIES, get_hotel_ids

MAX_COOKIE_BYTES = 4000
"""Browsers discard a cookie of over 4,096 bytes."""
SALT = "users.shortlist_trips"
type Trips = dict[str, str]
"""A query string for each hotel id. The keys are strings, as in JSON."""


class CookieFullError(Exception):
    """The trips exceed `MAX_COOKIE_BYTES`."""


def parse_trip_cookie(request: HttpRequest, name: str) -> Trips:
    """Return the trips in the cookie of the shortlist `name`, or none if it is invalid."""
    try:
        trips: Trips = signing.loads(request.COOKIES.get(TRIP_COOKIES[name], ""), salt=SALT)
    except signing.BadSignature:
        return {}
    return trips


def get_trips(request: HttpRequest, name: str) -> Trips:
    """Return the trips of the shortlist `name`."""
    if name == SAVED and isinstance(request.user, User):
        return dict(request.user.saved_trips)
    return parse_trip_cookie(request, name)


def update_trips(request: HttpRequest, name: str, changes: Trips) -> None:
    """Apply `changes` to the trips of the shortlist `name`. `write_cookies` sends the cookie."""
    if name == SAVED and isinstance(request.user, User):
        update_saved_trips(request.user, changes)
        return
    trips = _prune_trips(parse_trip_cookie(request, name) | changes, get_hotel_ids(request, name))
    cookie = signing.dumps(trips, salt=SALT, compress=True) if trips else ""
    if len(cookie) > MAX_COOKIE_BYTES:
        raise CookieFullError
    request.COOKIES[TRIP_COOKIES[name]] = cookie


@transaction.atomic
def update_saved_trips(user: User, changes: Trips) -> None:
    """Apply `changes` to the trips of the user's saved hotels, under a row lock."""
    stored_user = User.objects.select_for_update().get(pk=user.pk)
    user.saved_trips = _prune_trips(stored_user.saved_trips | changes, stored_user.saved)
    if user.saved_trips != stored_user.saved_trips:
        user.save(update_fields=["saved_trips"])


def _prune_trips(trips: Trips, hotel_ids: list[int]) -> Trips:
    return {key: trips[key] for key in map(str, hotel_ids) if trips.get(key)}
