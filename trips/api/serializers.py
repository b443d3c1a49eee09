"""Request and response serializers. A class's name and docstring appear in the public schema."""

from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    DateField,
    DateTimeField,
    FloatField,
    IntegerField,
    ListField,
    Serializer,
    UUIDField,
)

from hotels.api.serializers import HotelSerializer, build_serializer_class
from recommender.api.serializers import StrictSerializer
from trips.bookings import SlatePosition
from trips.catalogues import CATALOGUE_BY_KIND
from trips.itineraries import Itinerary
from trips.plans import (
    ADJUSTMENT_SERIALIZER,
    LEG_FILTER_FIELDS,
    MAX_LEGS,
    MAX_PACKAGES,
    PLAN_SERIALIZER,
)
from trips.repricing import Status

# Requests

_LegSerializer = build_serializer_class(
    "PlannedLeg",
    LEG_FILTER_FIELDS,
    ADJUSTMENT_SERIALIZER.fields,
    {"check_in": DateField(), "check_out": DateField()},
)
PlanSchemaSerializer = build_serializer_class(
    "TripPlan",
    PLAN_SERIALIZER.fields,
    {"legs": ListField(child=_LegSerializer(), min_length=1, max_length=MAX_LEGS)},
)


class PackageEventSerializer(StrictSerializer):
    type = ChoiceField(["open", "lock", "swap"])
    slate = UUIDField(help_text="The `id` that `POST packages/` returned.")
    position = IntegerField(min_value=1, max_value=MAX_PACKAGES)
    slot = IntegerField(min_value=0, default=None, allow_null=True, help_text="To lock or swap.")


class ChosenPackageSerializer(StrictSerializer):
    token = CharField(help_text="Of a package or a saved trip.")
    slate = UUIDField(default=None, allow_null=True, help_text="Where it was chosen.")
    position = IntegerField(min_value=1, max_value=MAX_PACKAGES, default=None, allow_null=True)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["slate"] and not attrs["position"]:
            raise ValidationError({"position": "`slate` requires `position`."}, "required")
        source = attrs["slate"] and SlatePosition(attrs["slate"], attrs["position"])
        return attrs | {"itinerary": Itinerary.from_token(attrs["token"]), "source": source}


class ChosenPartSerializer(ChosenPackageSerializer):
    slot = IntegerField(min_value=0)


# Responses


class TicketSerializer(Serializer[Any]):
    id = IntegerField()
    external_id = CharField()
    name = CharField()
    generated = BooleanField()


class ActivitySerializer(TicketSerializer):
    rating = FloatField(allow_null=True, help_text="Out of 10.")
    labels = ListField(child=CharField())


class TransportSerializer(TicketSerializer):
    date = DateField()
    duration_minutes = IntegerField()
    mode = CharField(allow_blank=True)


class PackagePartSerializer(Serializer[Any]):
    slot = IntegerField(help_text="For events and bookings.")
    kind = ChoiceField(list(CATALOGUE_BY_KIND))
    name = CharField()
    total = FloatField(allow_null=True, help_text="For the party, in the package's currency.")
    status = ChoiceField(list(map(str, Status)), required=False, help_text="In a saved trip.")
    saved_total = FloatField(required=False)


class PackageLegSerializer(Serializer[Any]):
    destination = CharField()
    check_in = DateField()
    check_out = DateField()
    hotel = HotelSerializer(allow_null=True, help_text="Null if a saved one is unavailable.")
    activity = ActivitySerializer(allow_null=True)
    transport = TransportSerializer(allow_null=True, help_text="From the previous leg.")
    total = FloatField(help_text="Of its available parts, in the package's currency.")
    parts = PackagePartSerializer(many=True)


class BasePackageSerializer(Serializer[Any]):
    total = FloatField()
    remaining = FloatField(help_text="The budget less the total.")
    currency = CharField()
    legs = PackageLegSerializer(many=True)
    token = CharField(help_text="For saving and booking it.")


class PackageSerializer(BasePackageSerializer):
    position = IntegerField(help_text="From 1.")
    reasons = ListField(child=CharField())


class UnavailablePartSerializer(Serializer[Any]):
    leg = IntegerField(help_text="An index into `legs`.")
    kind = ChoiceField(list(CATALOGUE_BY_KIND))
    message = CharField()


class PackagesSerializer(Serializer[Any]):
    id = UUIDField(allow_null=True, help_text="Null if nothing was recorded.")
    items = PackageSerializer(many=True)
    currency = CharField()
    cheapest_total = FloatField(allow_null=True, help_text="Whatever the budget.")
    unavailable = UnavailablePartSerializer(many=True)


class TripSummarySerializer(Serializer[Any]):
    id = UUIDField()
    url = CharField(help_text="Its page, which anyone may open.")
    title = CharField()
    saved_at = DateTimeField()


class TripSummariesSerializer(Serializer[Any]):
    results = TripSummarySerializer(many=True)


class SavedTripSerializer(TripSummarySerializer, BasePackageSerializer):
    changes = ListField(child=CharField(), help_text="Since it was saved.")
