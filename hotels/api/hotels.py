"""Endpoints for one hotel: its details, similar hotels, and its booking URL."""

from collections.abc import Mapping, Sequence
from typing import Any

from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api import serializers
from hotels.api.hooks import format_reasons
from hotels.api.schema import describe_endpoint
from hotels.api.serializers import (
    BOOKING_FIELDS,
    OPTION_SERIALIZER,
    SOURCE_SLATE_SERIALIZER,
    TRIP_FIELDS,
    build_serializer_class,
)
from hotels.bookings import has_booking_url, price_hotel_rooms, serialize_room_option, start_booking
from hotels.catalogue import (
    HOTELS,
    add_display_prices,
    get_listed_hotels,
    list_attribute_values,
    parse_hotel_query,
)
from hotels.models import Hotel
from hotels.search.query import FILTER_FIELDS, HotelQuery, parse_query
from recommender.api.base import VisitorAPIView
from recommender.host import Entry, rating_of, related

RELATED_HOTEL_COUNT = 7
NOT_FOUND_MESSAGE = "There is no hotel with this id."


def parse_trip(data: Mapping[str, Any]) -> HotelQuery:
    """Return a query with only the trip and the currency of `data`."""
    return parse_query({name: data[name] for name in TRIP_FIELDS if data.get(name, "") != ""})


def get_hotel_or_404(pk: int) -> Hotel:
    """Return the hotel with its destination. A retired hotel is not found."""
    if hotel := get_listed_hotels().select_related("destination").filter(pk=pk).first():
        return hotel
    raise NotFound(NOT_FOUND_MESSAGE)


class HotelView(VisitorAPIView):
    """Returns one hotel, and records no click."""

    query_fields = TRIP_FIELDS

    @describe_endpoint(
        "hotel",
        "A hotel",
        {200: serializers.HotelDetailsSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    def get(self, request: Request, pk: int) -> Response:
        hotel, visitor = get_hotel_or_404(pk), self.visitor
        trip = parse_trip(request.query_params)
        priced_hotel, options = price_hotel_rooms(hotel, trip)
        if not priced_hotel:
            raise NotFound(NOT_FOUND_MESSAGE)
        details = {
            "address": hotel.address,
            "description": hotel.description,
            "property_type": hotel.property_type,
            "attributes": [
                {"key": attribute.key, "title": attribute.title, "value": value}
                for attribute, value in list_attribute_values(hotel)
            ],
            "room_options": [
                serialize_room_option(option, hotel.destination.currency, trip)
                for option in options
            ],
            "destination": hotel.destination.slug,
            "bookable": has_booking_url(hotel),
            "own_rating": visitor and rating_of(HOTELS, visitor, str(pk)),
        }
        return Response(priced_hotel | details)


class SimilarHotelsView(VisitorAPIView):
    """Returns similar and co-viewed hotels from the hotel's own destination."""

    query_fields = {name: field for name, field in FILTER_FIELDS.items() if name != "destination"}

    @describe_endpoint(
        "similar",
        "Hotels like it, and those that its guests also viewed",
        {200: serializers.SimilarSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    def get(self, request: Request, pk: int) -> Response:
        scope = get_hotel_or_404(pk).destination.slug
        query = parse_hotel_query(request.query_params, scope)
        related_hotels = related(HOTELS, self.visitor, str(pk), query.search, RELATED_HOTEL_COUNT)
        return Response(
            {
                "results": _serialize_entries(related_hotels.similar, query.currency),
                "also_viewed": _serialize_entries(related_hotels.also_opened, query.currency),
            }
        )


def _serialize_entries(entries: Sequence[Entry], currency: str) -> list[dict[str, Any]]:
    return [
        add_display_prices(entry.item, currency) | {"reasons": format_reasons(entry.reasons)}
        for entry in entries
    ]


class BookView(VisitorAPIView):
    """Records a `book_click`, and returns the hotel's booking URL with the reference."""

    body_fields = BOOKING_FIELDS

    @describe_endpoint(
        "book",
        "The hotel's booking address, with a reference",
        {200: serializers.BookingSerializer},
        request=build_serializer_class("ChosenBooking", BOOKING_FIELDS),
        example={"guests": 2},
        allow_anonymous=True,
    )
    def post(self, request: Request, pk: int) -> Response:
        hotel, trip = get_hotel_or_404(pk), parse_trip(self.body)
        slate_id = SOURCE_SLATE_SERIALIZER.run_validation(self.body)["slate"]
        option_key = OPTION_SERIALIZER.run_validation(self.body)["option"]
        booking = start_booking(hotel, trip, self.visitor, slate_id, option_key)
        return Response({"url": booking.url, "reference": booking.params["ref"]})
