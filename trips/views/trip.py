"""The page of one package or saved trip, and its save, delete and book actions."""

import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from hotels.views.helpers import (
    get_map_context,
    get_safe_host,
    parse_slate_id,
    render_with_images,
    site_page,
)
from recommender.host import Refusal, observed, record_package_event
from trips.bookings import SlatePosition, book_part
from trips.itineraries import Itinerary
from trips.plans import LOCK_FIELDS, MAX_PACKAGES
from trips.repricing import PricedTrip, reprice_trip
from trips.saved import COOKIE_NAME, Owner, get_current_trips, save_trip
from trips.views.forms import build_plan_url, replace_leg_fields
from trips.views.route_map import project_route

COOKIE_MAX_AGE = timedelta(days=400)
POSITIONS = {str(position): position for position in range(1, MAX_PACKAGES + 1)}


def parse_source(request: HttpRequest) -> SlatePosition | None:
    slate_id, position = parse_slate_id(request.GET), POSITIONS.get(request.GET.get("position", ""))
    return SlatePosition(slate_id, position) if slate_id and position else None


def _get_itinerary_or_404(request: HttpRequest) -> Itinerary:
    try:
        return Itinerary.from_token(request.GET.get("token", ""))
    except Refusal:
        raise Http404 from None


@site_page
def show_package(request: HttpRequest) -> HttpResponse:
    """Render a recommended package, and record that it was opened."""
    itinerary, source = _get_itinerary_or_404(request), parse_source(request)
    if source and (visitor := observed(request)):
        with suppress(Refusal):
            record_package_event(visitor, source.slate_id, "open", source.position)
    return _render_trip(request, itinerary, source, {})


@site_page
def show_saved_trip(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Render a saved trip. Only its owner's page refers to the slate that it came from."""
    if not (saved := get_current_trips().filter(pk=pk).first()):
        return render(request, "trips/missing.html", status=404)
    is_owner, source = Owner.from_request(request).trips.filter(pk=pk).exists(), None
    if is_owner and saved.slate_id and saved.position:
        source = SlatePosition(saved.slate_id, saved.position)
    context = {
        "saved": saved,
        "is_owner": is_owner,
        "share_url": request.build_absolute_uri(saved.get_absolute_url()),
    }
    return _render_trip(request, Itinerary.from_json(saved.itinerary), source, context)


def _render_trip(
    request: HttpRequest, itinerary: Itinerary, source: SlatePosition | None, extra: dict[str, Any]
) -> HttpResponse:
    trip = reprice_trip(itinerary)
    params = {"slate": source.slate_id, "position": source.position} if source else {}
    context = extra | {
        "trip": trip,
        "overspend": -trip.remaining,
        "changes": trip.list_changes(),
        "route": project_route(trip),
        "action_query": urlencode({"token": trip.with_current_prices().to_token(), **params}),
        "adjust_url": _build_adjust_url(trip),
        "map": get_map_context(request),
        "tile_host": get_safe_host(settings.MAP_TILES.replace("{s}.", "")),
        "next_url": request.get_full_path(),
    }
    response = render_with_images(request, "trips/trip.html", context)
    response["X-Robots-Tag"] = "noindex"
    return response


def _build_adjust_url(trip: PricedTrip) -> str:
    """Return the URL of the trip's plan, with its destinations and its available parts locked."""
    data = trip.itinerary.plan_data
    for index, (stop, parts) in enumerate(trip.group_by_stop()):
        locks = {LOCK_FIELDS[part.kind]: part.key for part, _status, item, _total in parts if item}
        destination = data["legs"][index].get("destination") or stop.slug
        data = replace_leg_fields(data, index, destination=destination, **locks)
    return f"{build_plan_url(data)}#packages"


@require_POST
def save_package(request: HttpRequest) -> HttpResponse:
    """Save the package, and redirect to its page. Only an anonymous owner needs the cookie."""
    itinerary, owner = _get_itinerary_or_404(request), Owner.from_request(request)
    needs_cookie = not (owner.user_id or owner.visitor_id)
    if needs_cookie:
        request.COOKIES[COOKIE_NAME] = request.COOKIES.get(COOKIE_NAME) or secrets.token_urlsafe(32)
    try:
        trip = save_trip(request, Owner.from_request(request), itinerary, parse_source(request))
    except Refusal as refusal:
        return _redirect_with_error(request, refusal)
    messages.success(request, _("This trip is saved."))
    response = redirect(trip)
    if needs_cookie:
        token, secure = request.COOKIES[COOKIE_NAME], settings.SESSION_COOKIE_SECURE
        response.set_cookie(
            COOKIE_NAME, token, COOKIE_MAX_AGE, secure=secure, httponly=True, samesite="Lax"
        )
    return response


@require_POST
def delete_trip(request: HttpRequest, pk: UUID) -> HttpResponse:
    if Owner.from_request(request).trips.filter(pk=pk).delete()[0]:
        messages.success(request, _("The trip is deleted, and its link no longer works."))
    return redirect("trips:plan")


@site_page
def book_trip_part(request: HttpRequest, slot_index: int) -> HttpResponse:
    """Redirect to a part's booking URL. This is a GET, as is the booking of one hotel."""
    itinerary = _get_itinerary_or_404(request)
    visitor = None if request.headers.get("Sec-Fetch-Site") == "cross-site" else observed(request)
    try:
        booking = book_part(itinerary, slot_index, visitor, parse_source(request))
    except Refusal as refusal:
        return _redirect_with_error(request, refusal)
    if booking.url:
        return HttpResponseRedirect(booking.url)
    return render(request, "trips/unbookable.html", {"trip_url": _build_package_url(request)})


def _build_package_url(request: HttpRequest) -> str:
    return reverse("trips:package", query=request.GET)


def _redirect_with_error(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    messages.error(request, str(refusal))
    return HttpResponseRedirect(_build_package_url(request))
