"""Serializers of the staff endpoints for rates, room types and exchange rates."""

from typing import Any

from rest_framework.serializers import (
    BooleanField,
    CharField,
    DateField,
    DictField,
    IntegerField,
    ListField,
    Serializer,
    ValidationError,
)

from hotels.api.serializers import (
    MAX_RATE_ROWS,
    BulkSerializer,
    ErrorSerializer,
    FiniteFloatField,
    RowListField,
)
from hotels.importing.rates import MAX_RANGE_NIGHTS
from recommender.api.serializers import StrictSerializer


class RateChangeSerializer(StrictSerializer):
    """It replaces all that is known of these nights."""

    external_id = CharField()
    room_id = CharField(default=None, allow_null=True, help_text="None means the whole hotel.")
    date = DateField()
    last_night = DateField(required=False, allow_null=True, help_text="Inclusive, for a range.")
    price = FiniteFloatField(
        default=None, allow_null=True, help_text="None restores the base price."
    )
    closed = BooleanField(default=False)
    min_stay = IntegerField(default=None, allow_null=True)
    rooms_left = IntegerField(default=None, allow_null=True)
    currency = CharField(
        required=False, allow_blank=True, allow_null=True, help_text="Only checked."
    )


class RoomChangeSerializer(StrictSerializer):
    """A field that is left out stays as it is. A new room type needs a capacity."""

    external_id = CharField(help_text="The hotel's.")
    room_id = CharField(help_text="Your own id, unique within the hotel.")
    name = CharField(required=False)
    capacity = IntegerField(required=False)
    breakfast = BooleanField(required=False)
    free_cancellation = BooleanField(required=False)
    price = FiniteFloatField(required=False, allow_null=True, help_text="For a night with no rate.")
    retired = BooleanField(required=False)


class SkippingBulkSerializer(BulkSerializer):
    skip_bad_rows = BooleanField(default=False, help_text="A wrong JSON type still fails them all.")


class RateChangesSerializer(SkippingBulkSerializer):
    rates = RowListField(child=RateChangeSerializer(), min_length=1, max_length=MAX_RATE_ROWS)
    calendar = BooleanField(
        default=None,
        allow_null=True,
        help_text="Whether these hotels are on sale only for nights that have a rate.",
    )


class RoomChangesSerializer(SkippingBulkSerializer):
    rooms = RowListField(child=RoomChangeSerializer(), min_length=1, max_length=MAX_RATE_ROWS)


class ExchangeRateChangesSerializer(BulkSerializer):
    date = DateField()
    rates = DictField(child=FiniteFloatField(), allow_empty=False, help_text="For one euro.")


class RateQuerySerializer(Serializer[Any]):
    external_id = CharField(max_length=200)
    first_night = DateField()
    last_night = DateField()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not 0 <= (attrs["last_night"] - attrs["first_night"]).days < MAX_RANGE_NIGHTS:
            message = f"The range must cover 1 to {MAX_RANGE_NIGHTS:,} nights."
            raise ValidationError({"last_night": message})
        return attrs


class StoredRatesSerializer(Serializer[Any]):
    calendar = BooleanField()
    currency = CharField()
    rooms = ListField(child=RoomChangeSerializer())
    rates = ListField(child=RateChangeSerializer())


class RatesWrittenSerializer(Serializer[Any]):
    written = BooleanField()
    summary = CharField()
    skipped = ErrorSerializer(many=True)
