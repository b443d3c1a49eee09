"""A hotel's page, its rating form and its booking link."""

from contextlib import suppress
from dataclasses import replace

from django.conf import settings
from django.contrib import messages
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBadRequest,
    HttpResponseRedirect,
)
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from hotels.bookings import is_bookable, price_hotel_rooms, serialize_room_option, start_booking
from hotels.catalogue import HOTELS, get_listed_hotels, list_attribute_values
from hotels.views.back_links import find_originating_search
from hotels.views.cards import CardBuilder
from hotels.views.helpers import (
    get_map_context,
    get_safe_host,
    parse_slate_id,
    render_with_images,
    site_page,
    validate_trip,
)
from hotels.views.metadata import build_json_ld, build_meta_description
from recommender.host import (
    Refusal,
    go_back,
    observed,
    rating_of,
    record_event,
    record_from_page,
    related,
    undo_on_item,
    visitor_of,
)

MAX_PHOTOS = 24
RATING_CHOICES = [str(rating) for rating in range(1, 11)]


@site_page
def show_hotel(request: HttpRequest, pk: int) -> HttpResponse:
    """Render a hotel's page, and record the click."""
    hotel = get_object_or_404(get_listed_hotels().select_related("destination"), pk=pk)
    trip, errors = validate_trip(request)
    builder, slate_id = CardBuilder(request, trip), parse_slate_id(request.GET)
    params, back_destination = request.GET.copy(), hotel.destination
    back_url = back_destination.get_absolute_url() + (trip.trip_query and f"?{trip.trip_query}")
    if origin := find_originating_search(request, trip.trip_query):
        back_destination, back_url = origin
        builder.back_url = params["back"] = back_url
        builder.next_url = f"{request.path}?{params.urlencode()}"
    if visitor := observed(request):
        record_from_page(HOTELS, visitor, "click", str(pk), slate_id, trip.search.occasion)

    photos = [url for url in hotel.photos[:MAX_PHOTOS] if get_safe_host(url)]
    requested_photos = photos if request.GET.get("photos") else []
    withheld_photos = [
        url
        for url in photos
        if not requested_photos and get_safe_host(url) not in settings.PHOTO_HOSTS
    ]
    shown_photos = [url for url in photos if url not in withheld_photos]
    search = replace(trip.search, scope=hotel.destination.slug)
    related_hotels = related(HOTELS, builder.visitor, str(pk), search)
    rating = rating_of(HOTELS, builder.visitor, str(pk)) if builder.visitor else None
    priced_hotel, options = price_hotel_rooms(hotel, trip)
    if not priced_hotel:
        raise Http404
    card, room_options = builder.build(priced_hotel, "hotel", slate_id), []
    for option in options:
        option_json = serialize_room_option(option, hotel.destination.currency, trip)
        room_options.append((option_json, builder.build_for_option(card, option_json)))
    context = builder.get_context() | {
        "hotel": hotel,
        "offer": trip.offer,
        "room_options": [] if errors else room_options,
        "has_rooms": bool(options),
        "attributes": list_attribute_values(hotel),
        "meta_description": build_meta_description(hotel),
        "json_ld": build_json_ld(request, hotel, shown_photos),
        "illustration_seeds": range(pk, pk + 4) if hotel.generated and not photos else (),
        "similar": builder.build_from_entries(related_hotels.similar, "similar"),
        "also_viewed": builder.build_from_entries(related_hotels.also_opened, "also"),
        "rating_choices": RATING_CHOICES,
        "visitor_rating": "" if rating is None else f"{rating:g}",
        "card": room_options[0][1] if room_options else card,
        "destination": hotel.destination,
        "params": params,
        "back_destination": back_destination,
        "back_url": back_url,
        "errors": errors,
        "photos": shown_photos,
        "withheld_photos": withheld_photos,
        "photo_hosts": sorted(set(map(get_safe_host, withheld_photos))),
        "is_bookable": is_bookable(hotel),
        "map": get_map_context(request),
        "tile_host": get_safe_host(settings.MAP_TILES.replace("{s}.", "")),
    }
    status = 400 if errors else 200
    return render_with_images(request, "hotels/hotel.html", context, requested_photos, status)


@require_POST
def rate_hotel(request: HttpRequest, pk: int) -> HttpResponse:
    """Set or remove the visitor's rating, idempotently."""
    get_object_or_404(get_listed_hotels(), pk=pk)
    if (choice := request.POST.get("rating", "")) not in (*RATING_CHOICES, "none"):
        return HttpResponseBadRequest()
    if visitor := visitor_of(request):
        # A concurrent request may have erased the visitor or retired the hotel.
        with suppress(Refusal):
            if choice == "none":
                undo_on_item(HOTELS, visitor, str(pk), "rating")
            elif rating_of(HOTELS, visitor, str(pk)) != float(choice):
                record_event(HOTELS, visitor, "rating", str(pk), rating=float(choice))
    response = go_back(request)
    response["Location"] += "#rating"
    return response


@site_page
def book_hotel(request: HttpRequest, pk: int) -> HttpResponse:
    """Redirect to the booking URL. This is a GET, because the CSP blocks a cross-origin form."""
    hotel = get_object_or_404(get_listed_hotels(), pk=pk)
    trip, errors = validate_trip(request)
    visitor = None if request.headers.get("Sec-Fetch-Site") == "cross-site" else observed(request)
    params = request.GET.copy()
    params.pop("option", None)
    # The hotel's page explains an invalid trip or an obstacle.
    hotel_response = HttpResponseRedirect(f"{hotel.get_absolute_url()}?{params.urlencode()}")
    if errors:
        return hotel_response
    try:
        option_key = request.GET.get("option", "")
        booking = start_booking(hotel, trip, visitor, parse_slate_id(request.GET), option_key)
    except Refusal as refusal:
        if refusal.code == "unknown_option":
            messages.error(request, str(refusal))
        return hotel_response
    if booking.url:
        return HttpResponseRedirect(booking.url)
    builder = CardBuilder(request, trip)
    builder.back_url = request.GET.get("back", "")
    (card,) = builder.build_from_ids([pk], "hotel")
    return render(request, "hotels/unbookable.html", {"card": card, "booking": booking})
