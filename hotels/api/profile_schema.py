"""OpenAPI annotations of the plugin's views of the preference profile."""

from typing import Any

from drf_spectacular.utils import extend_schema_view
from rest_framework.fields import (
    BooleanField,
    CharField,
    FloatField,
    IntegerField,
    ListField,
    UUIDField,
)
from rest_framework.serializers import Serializer

from hotels.api.schema import NO_CONTENT, describe_endpoint
from hotels.api.serializers import build_serializer_class
from hotels.catalogue import HOTELS
from recommender.api.serializers import get_item_serializers
from recommender.api.views import profile


class LeaningSerializer(Serializer[Any]):
    code = CharField()
    text = CharField(help_text="Completes “You tend to open”.")
    hits = IntegerField(help_text="Opened hotels that have the trait.")
    opened = IntegerField()
    share = FloatField(help_text="Of all the destination's hotels, those that have it.")
    sureness = FloatField(help_text="The probability that the visitor likes it.")
    filtered = BooleanField(help_text="The visitor also filtered a search for it.")
    confirmed = BooleanField()


class ObservationSerializer(Serializer[Any]):
    feature = CharField()
    opened = IntegerField(help_text="Opened hotels of the destination that have a value.")
    low = FloatField()
    high = FloatField()


class AdjustmentSerializer(Serializer[Any]):
    id = UUIDField()
    action = CharField()
    code = CharField(help_text="A leaning's code, or a reason code such as `lower:price:`.")
    scope = CharField(allow_blank=True)
    hotel = CharField(allow_null=True, help_text="Its id, as text.")
    value = FloatField(allow_null=True)


class TasteSerializer(Serializer[Any]):
    scope = CharField(allow_null=True, help_text="The destination by whose standards it speaks.")
    opened = IntegerField(help_text="Hotels that count on this trip.")
    earlier_trips = BooleanField()
    leanings = LeaningSerializer(many=True)
    observations = ObservationSerializer(many=True)
    adjustments = AdjustmentSerializer(many=True)


class FavouredRangeSerializer(Serializer[Any]):
    feature = CharField()
    likely = ListField(child=FloatField(), help_text="The 50% interval.")
    possible = ListField(child=FloatField(), help_text="The 90% interval.")
    scope = ListField(child=FloatField(), help_text="The range of the destination's hotels.")


class FavouredAreaSerializer(Serializer[Any]):
    feature = CharField()
    likely = ListField(child=ListField(child=FloatField()), help_text="The 50% polygon.")
    possible = ListField(child=ListField(child=FloatField()), help_text="The 90% polygon.")


class FavouredRangesSerializer(Serializer[Any]):
    scope = CharField(allow_null=True)
    ranges = FavouredRangeSerializer(many=True)
    areas = FavouredAreaSerializer(many=True)


def annotate_profile_views() -> None:
    """Add the request and response types to the views of the preference profile."""
    extend_schema_view(
        get=describe_endpoint("taste", "What has been learned", {200: TasteSerializer})
    )(profile.PreferenceProfileView)
    extend_schema_view(
        get=describe_endpoint(
            "taste_ranges", "The favoured ranges and area", {200: FavouredRangesSerializer}
        )
    )(profile.FavouredRangesView)
    fields = get_item_serializers(HOTELS.item_name).adjustment.fields
    extend_schema_view(
        post=describe_endpoint(
            "adjust_taste",
            "Confirm or remove a leaning, or ask for other picks",
            {200: AdjustmentSerializer, 201: AdjustmentSerializer},
            request=build_serializer_class("NewAdjustment", fields),
            example={"action": "similar", "hotel": 1},
        )
    )(profile.AdjustmentsView)
    extend_schema_view(
        delete=describe_endpoint("undo_adjustment", "Undo an adjustment", NO_CONTENT)
    )(profile.AdjustmentView)
