"""The JSON of packages and saved trips."""

from collections.abc import Iterable
from typing import Any

from rest_framework.request import Request

from trips.catalogues import CATALOGUE_BY_KIND
from trips.itineraries import Itinerary
from trips.models import SavedTrip
from trips.repricing import PricedPart, PricedTrip, reprice_trip


def serialize_package(trip: PricedTrip, with_status: bool = False) -> dict[str, Any]:
    """Return the fields that a package and a saved trip share."""
    legs = []
    for stop, parts in trip.group_by_stop():
        items = {priced.part.kind: priced.item for priced in parts}
        legs.append(
            {
                "destination": stop.slug,
                **stop.stay.occasion,
                **{kind: items.get(kind) for kind in CATALOGUE_BY_KIND},
                "total": float(sum(priced.total or 0 for priced in parts)),
                "parts": _serialize_parts(parts, with_status),
            }
        )
    return {
        "total": float(trip.total),
        "remaining": float(trip.remaining),
        "currency": trip.itinerary.currency,
        "legs": legs,
        "token": trip.with_current_prices().to_token(),
    }


def _serialize_parts(parts: Iterable[PricedPart], with_status: bool) -> list[dict[str, Any]]:
    return [
        {
            "slot": part.slot,
            "kind": part.kind,
            "name": part.name,
            "total": None if total is None else float(total),
            **({"status": status, "saved_total": float(part.total)} if with_status else {}),
        }
        for part, status, _item, total in parts
    ]


def serialize_summary(request: Request, saved: SavedTrip) -> dict[str, Any]:
    return {
        "id": saved.pk,
        "url": request.build_absolute_uri(saved.get_absolute_url()),
        "title": Itinerary.from_json(saved.itinerary).title,
        "saved_at": saved.saved_at,
    }


def serialize_saved_trip(request: Request, saved: SavedTrip) -> dict[str, Any]:
    """Return `saved` at current prices. It says nothing about the owner."""
    trip = reprice_trip(Itinerary.from_json(saved.itinerary))
    package = serialize_package(trip, with_status=True)
    return serialize_summary(request, saved) | package | {"changes": trip.list_changes()}
