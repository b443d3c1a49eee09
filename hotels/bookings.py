"""Hotels' prices for a trip, and the booking flow of the pages and the API."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit
from uuid import UUID, uuid4

from django.utils.translation import gettext as _

from hotels.catalogue import HOTELS, add_display_prices, get_listed_hotels
from hotels.models import HTTP_URL_PATTERN, Hotel
from hotels.pricing import (
    OfferRequest,
    RoomOption,
    add_stay_prices,
    list_room_options,
    quote_hotels,
)
from hotels.pricing.options import RoomOptions
from hotels.search.query import HotelQuery
from recommender.host import Refusal, Visitor, record_from_page


class Booking(NamedTuple):
    """A booking URL and the parameters added to it. A generated hotel has no URL."""

    url: str | None
    params: dict[str, str]


def price_hotels(hotel_ids: Sequence[int | str], trip: HotelQuery) -> Iterator[dict[str, Any]]:
    """Yield each listed hotel's JSON for `trip`. An unavailable one has an "obstacle", no price."""
    keys, offer = [str(pk) for pk in hotel_ids], trip.offer
    hotels, quotes = HOTELS.describe(keys), None
    if hotels and offer.occasion:
        quotes = quote_hotels(get_listed_hotels().filter(pk__in=keys), offer)
    for key in filter(hotels.__contains__, keys):
        hotel: dict[str, Any] = hotels[key] | {"obstacle": ""}
        if quotes and (quote := quotes.get(key)):
            hotel = add_stay_prices(hotel, quote["price"], offer.stay, quote["is_estimate"])
        elif quotes:
            hotel |= {"price": None, "obstacle": _format_obstacle(hotel["max_guests"], offer)}
        yield add_display_prices(hotel, trip.currency)


def _format_obstacle(max_guests: int | None, offer: OfferRequest) -> str:
    if max_guests and max_guests * offer.party.rooms < offer.party.guests:
        return _("Too small for your party")
    if offer.breakfast or offer.free_cancellation:
        return _("No room on the terms you chose")
    return _("Not available on these dates") if offer.stay else _("No room for your party")


def price_hotel_rooms(
    hotel: Hotel, trip: HotelQuery
) -> tuple[dict[str, Any] | None, list[RoomOption]]:
    """Return the hotel's JSON, or None if it is not listed, and its options for `trip`."""
    priced_hotel = next(price_hotels([hotel.pk], trip), None)
    rooms = list_room_options(hotel, trip.offer)
    if priced_hotel and priced_hotel["obstacle"]:
        priced_hotel["obstacle"] = _format_room_obstacle(rooms, hotel) or priced_hotel["obstacle"]
    return priced_hotel, rooms.options


def _format_room_obstacle(rooms: RoomOptions, hotel: Hotel) -> str:
    match rooms.reason:
        case "capacity":
            capacity = max(room.capacity for room in hotel.room_types.filter(retired=False))
            return (
                _("Too small for your party: the largest room sleeps %d. Try more rooms.")
                % capacity
            )
        case "min_stay":
            return _("These dates need a stay of at least %d nights") % rooms.min_stay
        case "unavailable":
            return _("No room for your party is available on these dates")
    return ""


def format_room_names(option: RoomOption) -> str:
    """Return a name such as "2 × Double room + Single room"."""
    return " + ".join(
        f"{quantity} × {room_type.name}" if quantity > 1 else room_type.name
        for room_type, quantity, _rooms_left in option.rooms
    )


def serialize_room_option(option: RoomOption, currency: str, trip: HotelQuery) -> dict[str, Any]:
    """Return the JSON of `option`, whose prices are in `currency` and have a hotel's keys."""
    description = {
        "key": option.key,
        "name": format_room_names(option),
        "currency": currency,
        "rooms": [
            {
                "room_id": room_type.code,
                "name": room_type.name,
                "quantity": quantity,
                "capacity": room_type.capacity,
                "breakfast": room_type.breakfast,
                "free_cancellation": room_type.free_cancellation,
                "rooms_left": rooms_left,
            }
            for room_type, quantity, rooms_left in option.rooms
        ],
    }
    nightly_price = float(option.total) / trip.offer.nights
    priced_option = add_stay_prices(description, nightly_price, trip.stay, option.is_estimate)
    return add_display_prices(priced_option, trip.currency)


def has_booking_url(hotel: Hotel) -> bool:
    try:
        return bool(
            HTTP_URL_PATTERN.match(hotel.booking_url) and urlsplit(hotel.booking_url).hostname
        )
    except ValueError:
        return False


def is_bookable(hotel: Hotel) -> bool:
    return hotel.generated or has_booking_url(hotel)


def start_booking(
    hotel: Hotel,
    trip: HotelQuery,
    visitor: Visitor | None,
    slate_id: UUID | None,
    option_key: str = "",
) -> Booking:
    """Record a `book_click` and return the booking, or raise `Refusal` if it is impossible.

    `option_key` selects a room option, and defaults to the cheapest.
    Without a visitor, the reference is a random UUID that matches no event.
    """
    priced_hotel, options = price_hotel_rooms(hotel, trip)
    if priced_hotel and priced_hotel["obstacle"]:
        raise Refusal(None, "unsuitable", priced_hotel["obstacle"], 409)
    if not (priced_hotel and is_bookable(hotel)):
        raise Refusal(None, "unbookable", "This hotel has no booking address.", 409)
    option = next((option for option in options if option_key in ("", option.key)), None)
    if option_key and not option:
        raise Refusal("option", "unknown_option", _("That room is no longer available."), 409)
    context, event = trip.search.occasion, None
    if visitor:
        event = record_from_page(HOTELS, visitor, "book_click", str(hotel.pk), slate_id, context)
    params = {
        **(trip.stay.occasion if trip.stay else {}),
        "ref": str(event.pk if event else uuid4()),
    }
    params |= parse_qsl(trip.trip_query)
    party = trip.offer.party
    if trip.guests:
        params["guests"] = str(trip.guests)
    if party.children or "adults" in params:
        params |= {"adults": str(party.adults), "rooms": str(party.rooms)}
    if option:
        codes = (room.room_type.code for room in option.rooms for _index in range(room.quantity))
        params["room_id"] = ",".join(codes)
    return Booking(
        _add_params(hotel.booking_url, params) if has_booking_url(hotel) else None, params
    )


def _add_params(url: str, params: Mapping[str, str]) -> str:
    """Return `url` with `params` set. Its other parameters keep their exact encoding."""
    parts = urlsplit(url)
    pairs = [
        pair
        for pair in parts.query.split("&")
        if pair and unquote_plus(pair.partition("=")[0]) not in params
    ]
    return parts._replace(query="&".join([*pairs, urlencode(params)])).geturl()
