"""The ownership, limits, export and expiry of saved trips."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from django.core.cache import cache
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from recommender.host import Refusal, Visitor, get_client_ip, visitor_of
from trips.bookings import SlatePosition
from trips.itineraries import Itinerary
from trips.models import SavedTrip
from users.models import User

COOKIE_NAME = "trips"
MAX_SAVED_TRIPS, MAX_HOURLY_SAVES_PER_IP = 50, 200
RETENTION_AFTER_TRIP, MAX_TIME_BEFORE_TRIP = timedelta(days=30), timedelta(days=730)


@dataclass(frozen=True)
class Owner:
    """The identities of a caller. A new trip belongs to the first that is set."""

    user_id: int | None = None
    visitor_id: int | None = None
    browser_digest: str = ""

    @classmethod
    def from_request(cls, request: HttpRequest) -> Self:
        visitor = visitor_of(request)
        return cls(request.user.pk, visitor.pk if visitor else None, get_browser_digest(request))

    @property
    def fields(self) -> dict[str, Any]:
        """The identities that are set, by the name of their `SavedTrip` field."""
        return {name: value for name, value in vars(self).items() if value}

    @property
    def trips(self) -> QuerySet[SavedTrip]:
        """The caller's trips, newest first."""
        condition = Q(pk=None)
        for name, value in self.fields.items():
            condition |= Q(**{name: value})
        return get_current_trips().filter(condition).order_by("-saved_at")


def get_browser_digest(request: HttpRequest) -> str:
    token = request.COOKIES.get(COOKIE_NAME, "")
    return token and hashlib.sha256(token.encode(errors="replace")).hexdigest()


def get_current_trips() -> QuerySet[SavedTrip]:
    return SavedTrip.objects.filter(expires_on__gte=timezone.localdate())


@transaction.atomic
def save_trip(
    request: HttpRequest, owner: Owner, itinerary: Itinerary, source: SlatePosition | None
) -> SavedTrip:
    """Save `itinerary`, or update the prices of the owner's identical trip, and return the trip."""
    _lock_owner(owner)
    trips = list(owner.trips)
    duplicates = (
        trip for trip in trips if Itinerary.from_json(trip.itinerary).identity == itinerary.identity
    )
    if not (trip := next(duplicates, None)):
        if len(trips) >= MAX_SAVED_TRIPS:
            message = _("You can save at most %d trips. Delete one first.") % MAX_SAVED_TRIPS
            raise Refusal(None, "too_many_trips", message, 409)
        _consume_ip_quota(request)
        last_day = min(itinerary.last_day, timezone.localdate() + MAX_TIME_BEFORE_TRIP)
        name, value = next(iter(owner.fields.items()))
        trip = SavedTrip(expires_on=last_day + RETENTION_AFTER_TRIP, **{name: value})
    trip.itinerary, trip.saved_at = itinerary.to_json(), timezone.now()
    if source:
        trip.slate_id, trip.position = source
    trip.save()
    return trip


def _lock_owner(owner: Owner) -> None:
    """Serialise the saves of an account or a visitor with each other, and with its erasure."""
    if owner_id := owner.user_id or owner.visitor_id:
        model = User if owner.user_id else Visitor
        rows = model._default_manager.select_for_update(no_key=True)
        if not rows.filter(pk=owner_id).values_list("pk"):
            raise Refusal(None, "visitor_erased", _("Your data has just been erased."), 401)


def _consume_ip_quota(request: HttpRequest) -> None:
    """Count a new trip against the client's IP, since a client can discard its cookie."""
    key = f"saved_trips:{get_client_ip(request)}:{timezone.now():%Y%m%d%H}"
    if (count := cache.get(key, 0)) >= MAX_HOURLY_SAVES_PER_IP:
        message = _("Too many trips have been saved from your address. Try again in an hour.")
        raise Refusal(None, "throttled", message, 429)
    cache.set(key, count + 1, 3600)


def export_trips(owner: Owner) -> dict[str, Any]:
    """Return the owner's part of a data export, which is empty without a saved trip."""
    fields = "id", "saved_at", "expires_on", "slate_id", "position", "itinerary"
    trips = list(owner.trips.values(*fields))
    return {"trips": trips} if trips else {}
