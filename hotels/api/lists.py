"""Endpoints for a visitor's saved, viewed, liked and dismissed hotels."""

from collections.abc import Callable, Sequence
from typing import Any

from drf_spectacular.utils import extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api import serializers
from hotels.api.hotels import get_hotel_or_404, parse_trip
from hotels.api.schema import NO_CONTENT, describe_endpoint
from hotels.api.serializers import SELECTION_FIELDS, SOURCE_SLATE_SERIALIZER, TRIP_FIELDS
from hotels.bookings import price_hotels
from hotels.catalogue import HOTELS, get_listed_hotels
from hotels.shortlists import apply_action, get_saved_hotel_ids
from recommender.api.base import VisitorAPIView
from recommender.api.pagination import PAGE_FIELDS, Page
from recommender.host import POSITIVE_EVENT_TYPES, items_with

MAX_LIST_LENGTH = 1000
LIST_FIELDS = TRIP_FIELDS | PAGE_FIELDS


def _describe_list(operation_id: str, summary: str) -> Callable[[Any], Any]:
    responses = {200: serializers.OwnHotelsSerializer}
    return extend_schema_view(
        get=describe_endpoint(operation_id, summary, responses, query=LIST_FIELDS)
    )


class HotelListView(VisitorAPIView):
    """Lists the hotels that have an active event of one of `event_types`, newest first."""

    event_types: Sequence[str] = ()
    query_fields = LIST_FIELDS

    def get_hotel_ids(self) -> list[int]:
        return [int(key) for key in items_with(HOTELS, self.require_visitor(), *self.event_types)]

    def get(self, request: Request) -> Response:
        hotel_ids = self.get_hotel_ids()[:MAX_LIST_LENGTH]
        page, trip = Page.from_request(request), parse_trip(request.query_params)
        listed_ids = set(get_listed_hotels().filter(pk__in=hotel_ids).values_list("pk", flat=True))
        hotel_ids = [pk for pk in hotel_ids if pk in listed_ids]
        results = list(price_hotels(hotel_ids[page.bounds], trip))
        return Response(page.build_body(len(hotel_ids), results))


@_describe_list("list_viewed", "Recently viewed hotels")
class ViewedListView(HotelListView):
    """Lists the clicked hotels."""

    event_types = ("click",)


@_describe_list("list_liked", "The hotels that the taste is learned from")
class LikedListView(HotelListView):
    """Lists the hotels with a positive event."""

    event_types = POSITIVE_EVENT_TYPES


@_describe_list("list_dismissed", "Hotels that are hidden from the picks")
class DismissedListView(HotelListView):
    """Lists the dismissed hotels."""

    event_types = ("dismiss",)


@_describe_list("list_saved", "Saved hotels")
class SavedListView(HotelListView):
    """Lists an account's shortlist, or an anonymous visitor's active saves."""

    def get_hotel_ids(self) -> list[int]:
        account = self.account
        return list(account.saved) if account else get_saved_hotel_ids(self.require_visitor())


class SavedHotelView(VisitorAPIView):
    """Saves or unsaves a hotel. For an account without consent, it records no event."""

    body_fields = SELECTION_FIELDS

    @describe_endpoint(
        "save",
        "Save a hotel",
        NO_CONTENT,
        request=serializers.SelectionSerializer,
        example={"guests": 2},
    )
    def put(self, request: Request, pk: int) -> Response:
        self.require_token()
        get_hotel_or_404(pk)
        slate_id = SOURCE_SLATE_SERIALIZER.run_validation(self.body)["slate"]
        trip = parse_trip(self.body)
        apply_action("save", pk, self.account, self.visitor, slate_id, trip)
        return Response(status=204)

    @describe_endpoint("unsave", "Take a hotel off the saved list", NO_CONTENT)
    def delete(self, request: Request, pk: int) -> Response:
        self.require_token()
        apply_action("save", pk, self.account, self.visitor, undo=True)
        return Response(status=204)
