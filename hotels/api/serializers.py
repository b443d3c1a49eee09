"""Request and response serializers. A class's name and docstring appear in the public schema.

The response serializers only generate the schema: the views build dictionaries, which is faster.
A fuzz test checks that the two agree.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    DateTimeField,
    DictField,
    FloatField,
    IntegerField,
    JSONField,
    ListField,
    Serializer,
    UUIDField,
)

from hotels.search.query import FILTER_FIELDS, TRIP_PARAMETERS
from recommender.api.serializers import EVENT_TYPES, StrictSerializer

MAX_HOTEL_ROWS, MAX_RATE_ROWS = 1000, 10_000


def build_serializer_class(component_name: str, *field_groups: Mapping[str, Any]) -> Any:
    """Return a serializer class with copies of the fields, for use in the schema."""
    fields = {name: deepcopy(field) for group in field_groups for name, field in group.items()}
    return type(component_name, (Serializer,), fields)


# Requests


class DestinationNameSerializer(Serializer[Any]):
    name = CharField(max_length=200, default="", help_text="Part of its name.")


class SourceSlateSerializer(Serializer[Any]):
    slate = UUIDField(default=None, allow_null=True, help_text="Where it was chosen.")


DESTINATION_NAME_SERIALIZER = DestinationNameSerializer()
SOURCE_SLATE_SERIALIZER = SourceSlateSerializer()
TRIP_FIELDS = {name: FILTER_FIELDS[name] for name in (*TRIP_PARAMETERS, "currency")}
SELECTION_FIELDS = dict(SOURCE_SLATE_SERIALIZER.fields) | TRIP_FIELDS
SelectionSerializer = build_serializer_class("Chosen", SELECTION_FIELDS)
OPTION_SERIALIZER = build_serializer_class(
    "ChosenOption",
    {"option": CharField(default="", max_length=500, help_text="A `key` of `room_options`.")},
)()
BOOKING_FIELDS = SELECTION_FIELDS | dict(OPTION_SERIALIZER.fields)


class FiniteFloatField(FloatField):
    """Rejects "NaN" and booleans, which the importer would read as unknown or as 1."""

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or not abs(value := super().to_internal_value(data)) < 1e15:
            self.fail("invalid")
        return value


class RowListField(ListField):
    """Checks the list's length first. DRF would validate every row before the length."""

    def to_internal_value(self, data: Any) -> list[Any]:
        if isinstance(data, list):
            self.run_validators(data)
        return super().to_internal_value(data)


def _build_optional_string_field(**options: Any) -> CharField:
    return CharField(required=False, allow_blank=True, allow_null=True, **options)


def _build_optional_number_field(**options: Any) -> FiniteFloatField:
    return FiniteFloatField(required=False, allow_null=True, **options)


class HotelChangeSerializer(StrictSerializer):
    """A field that is left out stays as it is, and null makes it unknown."""

    external_id = CharField(help_text="Your own id. A new one adds a hotel.")
    name = CharField(required=False)
    destination = CharField(required=False, help_text="The town.")
    region = _build_optional_string_field()
    district = _build_optional_string_field()
    price = _build_optional_number_field(help_text="For one night.")
    currency = _build_optional_string_field()
    stars = _build_optional_number_field()
    rating = _build_optional_number_field(help_text="Out of 10.")
    review_count = _build_optional_number_field()
    distance_km = _build_optional_number_field()
    latitude = _build_optional_number_field()
    longitude = _build_optional_number_field()
    max_guests = _build_optional_number_field()
    amenities = ListField(child=CharField(), required=False, allow_null=True)
    booking_url = _build_optional_string_field()
    photos = ListField(child=CharField(), required=False)
    address = _build_optional_string_field()
    property_type = _build_optional_string_field()
    description = _build_optional_string_field()
    attributes = DictField(
        required=False,
        help_text="By key. `number:KEY` or `label:KEY` declares a new attribute.",
    )
    retired = BooleanField(required=False, help_text="Hidden from guests.")


class BulkSerializer(StrictSerializer):
    dry_run = BooleanField(default=False, help_text="Check it, and write nothing.")


class HotelChangesSerializer(BulkSerializer):
    hotels = RowListField(child=HotelChangeSerializer(), min_length=1, max_length=MAX_HOTEL_ROWS)


# Responses


def _build_string_list_field(**options: Any) -> ListField:
    return ListField(child=CharField(), **options)


class ErrorSerializer(Serializer[Any]):
    field = CharField(allow_null=True, help_text="Such as `check_in` or `hotels[2].price`.")
    code = CharField(help_text="The cause, for a program.")
    message = CharField(help_text="The cause, for a person.")


class ErrorsSerializer(Serializer[Any]):
    errors = ErrorSerializer(many=True)  # type: ignore[assignment]


class PaginatedSerializer(Serializer[Any]):
    count = IntegerField(help_text="On all pages.")
    next = CharField(allow_null=True, help_text="The address of the next page.")


class DisplayPricesSerializer(Serializer[Any]):
    """Approximate prices in the requested `currency`. Null if it is the hotel's, or has no rate."""

    price = FloatField()
    total = FloatField(required=False)
    currency = CharField()


class HotelSerializer(Serializer[Any]):
    """Null means unknown."""

    id = IntegerField()
    external_id = CharField(help_text="The id that it was imported with.")
    name = CharField()
    district = CharField()
    price = FloatField(allow_null=True, help_text="For one night, or a stay's average night.")
    total = FloatField(allow_null=True, required=False, help_text="For the stay, with dates.")
    is_estimate = BooleanField(required=False, help_text="With dates: a night has no rate.")
    currency = CharField()
    display = DisplayPricesSerializer(required=False, allow_null=True)
    stars = FloatField(allow_null=True)
    rating = FloatField(allow_null=True, help_text="Out of 10.")
    review_count = IntegerField(allow_null=True)
    distance_km = FloatField(allow_null=True)
    latitude = FloatField(allow_null=True)
    longitude = FloatField(allow_null=True)
    max_guests = IntegerField(allow_null=True)
    amenities = _build_string_list_field(allow_null=True)
    photos = _build_string_list_field()
    generated = BooleanField(help_text="True for an invented hotel.")


class FoundHotelSerializer(HotelSerializer):
    near_km = FloatField(required=False, help_text="The distance from `near`, if that is given.")
    promoted = BooleanField(help_text="Staff put it here. Say so beside it.")


class HotelWithReasonsSerializer(HotelSerializer):
    reasons = _build_string_list_field()


class HotelOnTripSerializer(HotelSerializer):
    obstacle = CharField(help_text="Why it does not suit the dates or the party, if it does not.")


class SelectedRoomSerializer(Serializer[Any]):
    room_id = CharField()
    name = CharField()
    quantity = IntegerField()
    capacity = IntegerField()
    breakfast = BooleanField()
    free_cancellation = BooleanField()
    rooms_left = IntegerField(allow_null=True)


class RoomOptionSerializer(Serializer[Any]):
    key = CharField(help_text="For `option` when booking.")
    name = CharField()
    rooms = SelectedRoomSerializer(many=True)
    price = FloatField(help_text="For all the rooms, for the average night.")
    total = FloatField(required=False)
    is_estimate = BooleanField(required=False)
    currency = CharField()
    display = DisplayPricesSerializer(required=False, allow_null=True)


class CurrenciesSerializer(Serializer[Any]):
    results = _build_string_list_field(help_text="The codes that have a current exchange rate.")


class HotelDetailsSerializer(HotelOnTripSerializer):
    address = CharField()
    description = CharField(help_text="Plain text.")
    property_type = CharField()
    attributes = ListField(child=DictField(), help_text="Each has `key`, `title` and `value`.")
    room_options = RoomOptionSerializer(many=True, help_text="Cheapest first.")
    destination = CharField()
    bookable = BooleanField(help_text="Whether it has a booking address.")
    own_rating = FloatField(allow_null=True)


class ResultsSerializer(PaginatedSerializer):
    slate = UUIDField(allow_null=True, help_text="For events on this page.")
    outdated = BooleanField(help_text="Another `sorting` would now give a better `best` order.")
    results = FoundHotelSerializer(many=True)


class OwnHotelsSerializer(PaginatedSerializer):
    results = HotelOnTripSerializer(many=True)


class SimilarSerializer(Serializer[Any]):
    results = HotelWithReasonsSerializer(many=True)
    also_viewed = HotelWithReasonsSerializer(many=True)


class NearMissesSerializer(Serializer[Any]):
    slate = UUIDField(allow_null=True)
    best_match = HotelSerializer(allow_null=True, help_text="What the reasons compare them with.")
    results = HotelWithReasonsSerializer(many=True)


class DestinationSerializer(Serializer[Any]):
    slug = CharField(help_text="For `destination` in other calls.")
    name = CharField()
    region = CharField(allow_null=True)
    currency = CharField()
    hotel_count = IntegerField(allow_null=True, help_text="Null if too many to price for a trip.")
    lowest_price = FloatField(allow_null=True)
    is_converted = BooleanField(help_text="Whether `lowest_price` is from another currency.")
    display = DisplayPricesSerializer(required=False, allow_null=True)


class DestinationsSerializer(PaginatedSerializer):
    results = DestinationSerializer(many=True)


class BaseOptionSerializer(Serializer[Any]):
    label = CharField()  # type: ignore[assignment]
    count = IntegerField(allow_null=True, help_text="What choosing it would find, if computed.")


class OptionSerializer(BaseOptionSerializer):
    value = CharField(help_text="For the filter's parameter. Empty for no limit.")
    chosen = BooleanField()


class ChangeSerializer(BaseOptionSerializer):
    changes = DictField(
        child=_build_string_list_field(), help_text="Parameters to replace. None removes one."
    )


class FilterSerializer(Serializer[Any]):
    name = CharField()
    title = CharField()
    options = OptionSerializer(many=True)


class FiltersSerializer(Serializer[Any]):
    count = IntegerField()
    filters = FilterSerializer(many=True)
    price_limits = ChangeSerializer(many=True)
    relaxations = ChangeSerializer(many=True, help_text="The search without each of its filters.")


class PickSerializer(Serializer[Any]):
    position = IntegerField(help_text="From 1.")
    hotel = HotelSerializer()
    reasons = _build_string_list_field()
    promoted = BooleanField(help_text="Staff put it here. Say so beside it.")
    exploring = BooleanField(required=False, help_text="With `explain`: a deliberate long shot.")


class SlateSerializer(Serializer[Any]):
    id = UUIDField(allow_null=True, help_text="Null if nothing was recorded.")
    strategy = CharField()
    fallback = DictField(child=CharField(), allow_null=True)
    items = PickSerializer(many=True)


class RankingSerializer(SlateSerializer):
    left_out = ListField(help_text="The ids that are unknown, blocked or closed on these dates.")


class BookingSerializer(Serializer[Any]):
    url = CharField(allow_null=True, help_text="Null for an invented hotel.")
    reference = UUIDField()


class BookingStateSerializer(Serializer[Any]):
    reference = UUIDField()
    status = ChoiceField(["confirmed", "cancelled"])
    hotel = CharField()


class TokenSerializer(Serializer[Any]):
    token = CharField()


class RecordedSerializer(Serializer[Any]):
    id = UUIDField()


class OutcomeSerializer(ErrorsSerializer):
    id = CharField(allow_null=True)
    status = IntegerField(help_text="As `POST events/` would answer.")


class OutcomesSerializer(Serializer[Any]):
    results = OutcomeSerializer(many=True, help_text="In the order of the events.")


class BaseEventSerializer(RecordedSerializer):
    type = ChoiceField(EVENT_TYPES)
    rating = FloatField(allow_null=True)


class EventSerializer(BaseEventSerializer):
    time = DateTimeField()
    hotel = CharField(help_text="Its id, as text.")


class EventsSerializer(PaginatedSerializer):
    results = EventSerializer(many=True)


class ExportedEventSerializer(BaseEventSerializer):
    created_at = DateTimeField()
    catalogue = CharField()
    item = CharField()
    slate = UUIDField(allow_null=True)
    undone = BooleanField()
    item_name = CharField(allow_null=True)
    link = UUIDField(allow_null=True, help_text="Its entry in `links`, if it had no slate.")


class ExportedSlateSerializer(RecordedSerializer):
    created_at = DateTimeField()
    catalogue = CharField()
    kind = CharField()
    scope = CharField()
    filters = DictField()
    items = _build_string_list_field()


class CutoffSerializer(Serializer[Any]):
    """When events on an item were taken back, or with no item, when a trip ended."""

    created_at = DateTimeField()
    catalogue = CharField()
    item = CharField()
    types = _build_string_list_field()


class ExportSerializer(Serializer[Any]):
    consented_at = DateTimeField(required=False)
    consent_wording = CharField(required=False)
    events = ExportedEventSerializer(many=True)
    slates = ExportedSlateSerializer(many=True)
    cutoffs = CutoffSerializer(many=True, required=False)
    package_slates = ListField(child=DictField(), required=False)
    taste = ListField(child=DictField(), required=False)
    adjustments = ListField(child=DictField(), required=False)
    links = ListField(child=DictField(), required=False)
    constraints = ListField(child=DictField(), required=False)
    posteriors = ListField(child=DictField(), required=False)
    frozen_orders = ListField(child=DictField(), required=False)
    visitor = DictField(required=False)
    account = DictField(required=False)
    saved = ListField(child=IntegerField(), required=False)
    trips = ListField(child=DictField(), required=False)
    saved_trips = DictField(child=CharField(), required=False)


class AccountSerializer(Serializer[Any]):
    username = CharField()
    personalised = BooleanField(help_text="If not, `POST visitors/` with this token agrees.")


class SignedInSerializer(TokenSerializer, AccountSerializer):
    pass


class FieldChangeSerializer(Serializer[Any]):
    field = CharField()
    old = JSONField(allow_null=True)
    new = JSONField(allow_null=True)


class HotelDifferenceSerializer(Serializer[Any]):
    kind = CharField(help_text="added, changed or retired.")
    external_id = CharField()
    name = CharField()
    differences = FieldChangeSerializer(many=True)


class HotelsWrittenSerializer(Serializer[Any]):
    written = BooleanField()
    added = IntegerField()
    updated = IntegerField(help_text="The rows that matched a stored hotel.")
    changed = IntegerField()
    unchanged = IntegerField()
    retired = IntegerField()
    changes = HotelDifferenceSerializer(many=True, help_text="The largest changes of each kind.")
    sample_removed = IntegerField(help_text="The first real hotel removes the invented ones.")
    ids = DictField(child=IntegerField(), help_text="The API's id for each external one.")
