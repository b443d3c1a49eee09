"""A visitor's saved, compared, recently viewed and dismissed hotels."""

from collections import defaultdict
from collections.abc import Sequence

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest, QueryDict
from django.shortcuts import render
from django.template.loader import get_template
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from hotels.catalogue import HOTELS
from hotels.search.query import TRIP_PARAMETERS
from hotels.shortlists import EVENT_ACTIONS, SHORTLIST_BY_ACTION, apply_action, set_trip
from hotels.views.cards import Card, CardBuilder
from hotels.views.helpers import (
    build_form_values,
    filter_params,
    parse_slate_id,
    site_page,
    validate_query,
    validate_trip,
)
from recommender.host import Refusal, go_back, items_with, visitor_of
from users import shortlist_trips, shortlists


@require_POST
def mark_hotel(request: HttpRequest, pk: int) -> HttpResponse:
    """Save, compare or dismiss a hotel, or undo that, idempotently."""
    command = request.POST.get("do", "")
    action, undo = command.removeprefix("un"), command.startswith("un")
    if action not in (*SHORTLIST_BY_ACTION, *EVENT_ACTIONS):
        return HttpResponseBadRequest()
    if not (hotel := HOTELS.describe([str(pk)]).get(str(pk))):
        raise Http404
    trip, slate_id, error_message = validate_trip(request)[0], parse_slate_id(request.GET), ""
    try:
        apply_action(action, pk, request, visitor_of(request), slate_id, trip, undo=undo)
    except Refusal as refusal:
        # An undo fails only if the visitor was erased, and then nothing is left to undo.
        error_message = "" if undo else str(refusal)

    builder = CardBuilder(request, trip)
    card = builder.build(hotel, slugify(request.POST.get("place", "")), slate_id)
    if request.headers.get("X-Requested-With"):
        context = builder.get_context() | {"card": card, "error_message": error_message}
        response = render(request, "hotels/partials.html#action_response", context)
    else:
        response = go_back(request)
        if error_message:
            messages.error(request, error_message)
        elif card.is_dismissed and card.section in ("pick", "near"):
            # The card will be absent from its section, so the message has the undo button.
            messages.info(request, _("%s is hidden.") % hotel["name"], extra_tags=card.action_url)
        else:
            response["Location"] += f"#{card.anchor}"
    if action in SHORTLIST_BY_ACTION:
        shortlists.write_cookies(request, response, SHORTLIST_BY_ACTION[action])
    return response


@require_POST
def change_trip(request: HttpRequest, pk: int) -> HttpResponse:
    """Set the dates and party of a hotel in one shortlist."""
    if (name := request.POST.get("list", "")) not in shortlists.MAX_SIZES:
        return HttpResponseBadRequest()
    trip, errors = validate_query(filter_params(request.POST, TRIP_PARAMETERS))
    if not errors:
        try:
            set_trip(request, name, pk, trip.trip_query)
        except Refusal as refusal:
            errors = [str(refusal)]
    for error in errors:
        messages.error(request, error)
    response = go_back(request)
    response["Location"] += "" if errors else f"#{name}-{pk}"
    shortlists.write_cookies(request, response, name)
    return response


def _build_shortlist_cards(builder: CardBuilder, name: str, hotel_ids: Sequence[int]) -> list[Card]:
    """Return the cards of a shortlist, each for its own trip, or else for the request's."""
    trips, ids_by_trip = shortlist_trips.get_trips(builder.request, name), defaultdict(list)
    for pk in hotel_ids:
        ids_by_trip[trips.get(str(pk), builder.query.trip_query)].append(pk)
    template, cards = get_template("hotels/trip_form.html"), {}
    for trip_query, ids in ids_by_trip.items():
        params = QueryDict(trip_query)
        trip, errors = validate_query(filter_params(params, TRIP_PARAMETERS))
        context = {
            "builder": builder,
            "errors": errors,
            "form_values": build_form_values(params),
            "offer": trip.offer,
        }
        for card in builder.with_trip(trip).build_from_ids(ids, name):
            card.trip_form = template.render(context | {"card": card})
            cards[card.hotel["id"]] = card
    return [cards[pk] for pk in hotel_ids if pk in cards]


def build_recent_cards(builder: CardBuilder, limit: int) -> list[Card]:
    keys = items_with(HOTELS, builder.visitor, "click") if builder.visitor else []
    return builder.build_from_ids(keys[:limit], "recent")


@site_page
def show_saved(request: HttpRequest) -> HttpResponse:
    trip, errors = validate_trip(request)
    builder, saved_ids = (
        CardBuilder(request, trip),
        shortlists.get_hotel_ids(request, shortlists.SAVED),
    )
    context = builder.get_context() | {
        "errors": errors,
        "saved": _build_shortlist_cards(builder, shortlists.SAVED, saved_ids),
        "recent": build_recent_cards(builder, 12),
        "dismissed": builder.build_from_ids(builder.dismissed_keys[:100], "hidden"),
    }
    return render(request, "hotels/saved.html", context)


@site_page
def show_comparison(request: HttpRequest) -> HttpResponse:
    trip, errors = validate_trip(request)
    builder = CardBuilder(request, trip)
    hotel_ids = shortlists.get_hotel_ids(request, shortlists.COMPARED)[::-1]
    cards = _build_shortlist_cards(builder, shortlists.COMPARED, hotel_ids)
    amenity_lists = [card.hotel["amenities"] for card in cards]
    amenity_rows = [
        (label, [None if labels is None else label in labels for labels in amenity_lists])
        for label in sorted({label for labels in amenity_lists for label in labels or ()})
    ]
    context = {"compared": cards, "amenity_rows": amenity_rows, "errors": errors}
    return render(request, "hotels/compare.html", builder.get_context() | context)
