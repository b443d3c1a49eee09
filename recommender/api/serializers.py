"""Request serializers of the generic endpoints.

Instantiating a serializer copies its fields, which costs more than validation. So each is
instantiated once, and used only through `run_validation`, which keeps no state.

Serializers have comments instead of docstrings, which a schema generator would publish.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.conf import settings
from django.utils import timezone
from rest_framework import serializers

from recommender.api.pagination import PageSerializer
from recommender.models import Adjustment, Event
from recommender.serving.slates import MAX_SLATE_SIZE

MAX_RANKING_SIZE = 1000
MAX_BATCH_SIZE = 100
MAX_KEY_LENGTH = 200
EVENT_TYPES = [value for value in Event.Type.values if value != Event.Type.VIEW]


def reject_unknown_fields(names: Iterable[str], known_names: Collection[str]) -> None:
    """Raise a `ValidationError` that names the first of `names` that is not in `known_names`."""
    if unknown_names := [name for name in names if name not in known_names]:
        name = min(unknown_names)
        message = f"Unknown field or parameter {name!r}."
        raise serializers.ValidationError({name: message}, "unknown")


# Rejects unknown fields, which DRF would drop silently.
class StrictSerializer(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            reject_unknown_fields(data, self.fields.keys())
        return super().to_internal_value(data)


class ItemKeyField(serializers.CharField):
    """An item's id, as a number or a string."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_KEY_LENGTH, **options)


class ItemKeyListField(serializers.ListField):
    """Item ids, validated in one pass: running `child` on each would cost more than the ranking."""

    child = ItemKeyField()

    def to_internal_value(self, data: Any) -> list[str]:
        if isinstance(data, list) and set(map(type, data)) <= {int, str}:
            keys = list(map(str, data))
            if "\0" not in "".join(keys) and max(map(len, keys), default=0) <= MAX_KEY_LENGTH:
                return keys
        message = (
            f"Give a list of internal ids, each of at most {MAX_KEY_LENGTH} characters. "
            "To rank by `external_id`, use `server/rankings/`."
        )
        raise serializers.ValidationError(message, "invalid")


class RatingField(serializers.FloatField):
    """A float that rejects booleans: `true` means positive, but would parse as 1 out of 10."""

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool):
            self.fail("invalid")
        return super().to_internal_value(data)


class AwareDateTimeField(serializers.Field):  # type: ignore[type-arg]
    """An ISO 8601 timestamp that must have a UTC offset, since a client may be in any zone."""

    def to_internal_value(self, data: Any) -> datetime:
        try:
            if (parsed := datetime.fromisoformat(data)).tzinfo:
                return parsed.astimezone(UTC) if settings.USE_TZ else timezone.make_naive(parsed)
        except OverflowError, TypeError, ValueError:
            pass
        message = "Give a time with its zone, such as 2027-05-01T09:30:00Z."
        raise serializers.ValidationError(message, "invalid")


class ConsentSerializer(StrictSerializer):
    consent_wording = serializers.CharField(
        max_length=100, default="api", help_text="A name for the text that the person agreed to."
    )


# Not strict: the other fields of the body go to the catalogue's `parse_search`.
class SlateOptionsSerializer(serializers.Serializer[Any]):
    size = serializers.IntegerField(min_value=1, max_value=MAX_SLATE_SIZE, default=7)
    explain = serializers.BooleanField(default=False, help_text="Give every pick a reason.")


class NewEventSerializer(StrictSerializer):
    id = serializers.UUIDField(default=None, allow_null=True, help_text="Makes a retry safe.")
    type = serializers.ChoiceField(EVENT_TYPES)
    slate = serializers.UUIDField(default=None, allow_null=True, help_text="None for a deep link.")
    rating = RatingField(default=None, allow_null=True, help_text="From 0 to 10.")


class LateEventSerializer(NewEventSerializer):
    id = serializers.UUIDField()
    time = AwareDateTimeField(help_text="When it happened, by the phone's clock.")
    undone = serializers.BooleanField(default=False, help_text="The visitor has taken it back.")


class BatchSerializer(StrictSerializer):
    # The view validates each event separately, so that an invalid one does not fail the batch.
    events = serializers.ListField(max_length=MAX_BATCH_SIZE)
    sent_at = AwareDateTimeField(
        required=False, help_text="Now, by the phone's clock. It corrects a clock that is wrong."
    )


class NewAdjustmentSerializer(StrictSerializer):
    id = serializers.UUIDField(default=None, allow_null=True, help_text="Makes a retry safe.")
    action = serializers.ChoiceField(Adjustment.Action.values)
    leaning = serializers.CharField(default="", help_text="The code to confirm or remove.")
    feature = serializers.CharField(default="", help_text="What should be lower or higher.")
    slate = serializers.UUIDField(default=None, allow_null=True, help_text="Where it was shown.")


class EventFilterSerializer(PageSerializer):
    type = serializers.ChoiceField(EVENT_TYPES, default="")


class BookingStatusSerializer(StrictSerializer):
    status = serializers.ChoiceField(["confirmed", "cancelled"])


CONSENT_SERIALIZER = ConsentSerializer()
SLATE_OPTIONS_SERIALIZER = SlateOptionsSerializer()
BATCH_SERIALIZER = BatchSerializer()
BOOKING_STATUS_SERIALIZER = BookingStatusSerializer()


class ItemSerializers:
    """The serializers that have a field named after a catalogue's `item_name`."""

    def __init__(self, item_name: str) -> None:
        keys_field = ItemKeyListField(max_length=MAX_RANKING_SIZE)
        # Not strict: the other fields of the body go to the catalogue's `parse_search`.
        self.candidates = _add_field(serializers.Serializer(), f"{item_name}s", keys_field)
        self.event = _add_field(NewEventSerializer(), item_name, ItemKeyField())
        self.late_event = _add_field(LateEventSerializer(), item_name, ItemKeyField())
        self.event_filter = _add_field(EventFilterSerializer(), item_name, ItemKeyField(default=""))
        self.adjustment = _add_field(NewAdjustmentSerializer(), item_name, ItemKeyField(default=""))
        self.item = _add_field(StrictSerializer(), item_name, ItemKeyField())


get_item_serializers = cache(ItemSerializers)


def _add_field(
    serializer: serializers.Serializer[Any], name: str, field: Any
) -> serializers.Serializer[Any]:
    serializer.fields[name] = field
    return serializer
