"""Endpoints that recommend packages, and record what a visitor does with them."""

from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api.schema import NO_CONTENT, describe_endpoint
from hotels.api.serializers import BookingSerializer
from recommender.api.base import VisitorAPIView
from recommender.host import one_moment, record_package_event
from trips.api import serializers
from trips.api.representations import serialize_package
from trips.bookings import book_part
from trips.planner import propose_trips
from trips.plans import parse_plan

EXAMPLE_PLAN = {
    "legs": [{"destination": "paris", "check_in": "2040-05-01", "check_out": "2040-05-04"}],
    "budget": 900,
    "currency": "EUR",
}


class PackagesView(VisitorAPIView):
    """Recommends packages for a plan."""

    body_fields = None

    @describe_endpoint(
        "recommend_packages",
        "Whole trips under one budget",
        {201: serializers.PackagesSerializer, 200: serializers.PackagesSerializer},
        request=serializers.PlanSchemaSerializer,
        example=EXAMPLE_PLAN,
        allow_anonymous=True,
    )
    @one_moment()
    def post(self, request: Request) -> Response:
        plan = parse_plan(self.body)
        result = propose_trips(plan, self.visitor)
        body = {
            "id": result.slate_id,
            "items": [
                {"position": position, **serialize_package(trip), "reasons": reasons}
                for position, trip, reasons in result.proposals
            ],
            "currency": plan.currency,
            "cheapest_total": None if result.min_total is None else float(result.min_total),
            "unavailable": [slot._asdict() for slot in result.empty_slots],
        }
        return Response(body, 201 if result.slate_id else 200)


class PackageEventsView(VisitorAPIView):
    """Records that a package was opened, or that one of its parts was locked or swapped."""

    body_fields = None

    @describe_endpoint(
        "record_package_event",
        "Record that a package was opened, or a part locked or swapped",
        NO_CONTENT,
        request=serializers.PackageEventSerializer,
    )
    def post(self, request: Request) -> Response:
        body = serializers.PackageEventSerializer().run_validation(self.body)
        visitor = self.require_visitor()
        record_package_event(visitor, body["slate"], body["type"], body["position"], body["slot"])
        return Response(status=204)


class BookPartView(VisitorAPIView):
    """Records a `book_click`, and returns the booking URL of one part."""

    body_fields = None

    @describe_endpoint(
        "book_package_part",
        "The booking address of one part of a package, with a reference",
        {200: BookingSerializer},
        request=serializers.ChosenPartSerializer,
        allow_anonymous=True,
    )
    def post(self, request: Request) -> Response:
        body = serializers.ChosenPartSerializer().run_validation(self.body)
        booking = book_part(body["itinerary"], body["slot"], self.visitor, body["source"])
        return Response(booking._asdict())
