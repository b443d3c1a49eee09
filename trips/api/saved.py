"""Endpoints for saved trips."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api.schema import NO_CONTENT, describe_endpoint
from recommender.api.base import VisitorAPIView
from trips.api import serializers
from trips.api.representations import serialize_saved_trip, serialize_summary
from trips.saved import Owner, get_current_trips, save_trip


class OwnerView(VisitorAPIView):
    """A view whose caller may own trips."""

    def require_owner(self) -> Owner:
        self.require_token()
        visitor, account = self.visitor, self.account
        return Owner(account and account.pk, visitor.pk if visitor else None)


class SavedTripsView(OwnerView):
    """Lists and saves the caller's trips."""

    body_fields = None

    @describe_endpoint(
        "list_trips", "Saved trips, newest first", {200: serializers.TripSummariesSerializer}
    )
    def get(self, request: Request) -> Response:
        trips = self.require_owner().trips
        return Response({"results": [serialize_summary(request, trip) for trip in trips]})

    @describe_endpoint(
        "save_trip",
        "Save a package. Saving it again updates its prices",
        {201: serializers.SavedTripSerializer},
        request=serializers.ChosenPackageSerializer,
    )
    def post(self, request: Request) -> Response:
        body = serializers.ChosenPackageSerializer().run_validation(self.body)
        trip = save_trip(request, self.require_owner(), body["itinerary"], body["source"])
        return Response(serialize_saved_trip(request, trip), 201)


class SavedTripView(OwnerView):
    """Returns a trip to anyone who has its id, and lets its owner delete it."""

    @describe_endpoint(
        "trip",
        "A saved trip at today's prices, with what has changed",
        {200: serializers.SavedTripSerializer},
        allow_anonymous=True,
    )
    def get(self, request: Request, reference: UUID) -> Response:
        trip = get_object_or_404(get_current_trips(), pk=reference)
        return Response(serialize_saved_trip(request, trip))

    @describe_endpoint("delete_trip", "Delete your saved trip, which ends its link", NO_CONTENT)
    def delete(self, request: Request, reference: UUID) -> Response:
        get_object_or_404(self.require_owner().trips, pk=reference).delete()
        return Response(status=204)
