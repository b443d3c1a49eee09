"""`POST server/events/`: the operator's own impressions and events, in batches."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.errors import build_envelope, get_errors, get_status
from recommender.api.serializers import AwareDateTimeField, RatingField, StrictSerializer
from recommender.api.server.base import ServerView
from recommender.api.server.fields import ExternalIdField, parse_candidates
from recommender.candidates.context import get_catalogue_context
from recommender.exceptions import Refusal
from recommender.models import ApiKey, Event
from recommender.tables.event_records import (
    EVENT_TYPES,
    IMPRESSION,
    MAX_AMOUNT,
    MAX_CLOCK_SKEW,
    MIN_TIME,
    EventRecord,
    ImpressionRecord,
    LogRecord,
)
from recommender.tracking.bulk_writer import Outcome, write_records
from recommender.tracking.external_ids import IdMapper
from recommender.tracking.ratings import validate_rating
from recommender.visitors.external import load_user_key

MAX_BATCH_SIZE = 1000
OPTIONAL_TEXT: dict[str, Any] = {"default": None, "allow_null": True, "allow_blank": True}
REFUSALS = {
    Outcome.CONFLICT: ("id", "id_in_use", "A different event already has this id.", 409),
    Outcome.UNKNOWN_LIST: ("list", "unknown_list", "This user has no such list.", 400),
    Outcome.NOT_IN_LIST: ("external_id", "not_in_list", "That list did not contain this id.", 400),
}


class AmountField(serializers.FloatField):
    """A JSON number from 0 to `MAX_AMOUNT`, or null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(default=None, allow_null=True, **options)

    def to_internal_value(self, data: Any) -> float:
        if type(data) in (int, float) and 0 <= data <= MAX_AMOUNT:
            return float(data)
        raise ValidationError(f"Give a number from 0 to {MAX_AMOUNT:g}.", "invalid")


class BaseServerEventSerializer(StrictSerializer):
    user = ExternalIdField(help_text="Your own id. Sending it asserts the user's consent.")
    id = ExternalIdField(**OPTIONAL_TEXT, help_text="Makes a retry safe.")
    time = AwareDateTimeField(default=None, allow_null=True, help_text="Now by default.")
    list = ExternalIdField(**OPTIONAL_TEXT, help_text="A ranking's id, or your own.")


class ServerEventSerializer(BaseServerEventSerializer):
    type = serializers.ChoiceField(EVENT_TYPES)
    external_id = ExternalIdField()
    value = AmountField(help_text="A booking's total.")
    currency = serializers.RegexField(r"^[A-Za-z]{3}$", **OPTIONAL_TEXT)
    rating = RatingField(default=None, allow_null=True, help_text="From 0 to 10.")


class ServerImpressionSerializer(BaseServerEventSerializer):
    type = serializers.ChoiceField([IMPRESSION])
    ordered = serializers.BooleanField(default=True, help_text="False if the order is arbitrary.")


class ServerBatchSerializer(StrictSerializer):
    # The view validates each event separately, so that an invalid one does not fail the batch.
    events = serializers.ListField(max_length=MAX_BATCH_SIZE)


EVENT_SERIALIZER = ServerEventSerializer()
IMPRESSION_SERIALIZER = ServerImpressionSerializer()
BATCH_SERIALIZER = ServerBatchSerializer()


class ServerEventsView(ServerView):
    """Records a batch, and returns a result for each event in request order."""

    required_scope = ApiKey.Scope.EVENTS
    body_fields = None

    def post(self, request: Request) -> Response:
        raw_events, now = BATCH_SERIALIZER.run_validation(self.body)["events"], datetime.now(UTC)
        records: dict[int, LogRecord] = {}
        results: dict[int, dict[str, Any]] = {}
        for index, raw_event in enumerate(raw_events):
            # Distinct default times keep the batch's order.
            default_time = now + timedelta(microseconds=index)
            try:
                records[index] = self._parse_record(raw_event, default_time)
            except (Refusal, ValidationError) as error:
                results[index] = _build_failure(error)
        external_ids = {item for record in records.values() for item in _get_items(record)}
        keys = self.catalogue.keys_of_external_ids(list(external_ids))
        known_records = {}
        for index, record in records.items():
            if known_record := _map_to_keys(record, keys):
                known_records[index] = known_record
            else:
                name = self.catalogue.item_name
                field = "external_id" if isinstance(record, EventRecord) else f"{name}s"
                message = f"There is no {name} with this id."
                results[index] = _build_failure(Refusal(field, f"unknown_{name}", message))
        if known_records:
            id_mapper = IdMapper(self.catalogue.name, load_user_key())
            outcomes = write_records(self.catalogue, id_mapper, list(known_records.values()))
            for index, outcome in zip(known_records, outcomes, strict=True):
                results[index] = _build_result(records[index], outcome, keys)
        return Response({"results": [results[index] for index in sorted(results)]})

    def _parse_record(self, raw_event: Any, default_time: datetime) -> LogRecord:
        if not (isinstance(raw_event, dict) and raw_event.get("type") == IMPRESSION):
            return _build_event(EVENT_SERIALIZER.run_validation(raw_event), default_time)
        field = f"{self.catalogue.item_name}s"
        body = IMPRESSION_SERIALIZER.run_validation(
            {name: value for name, value in raw_event.items() if name != field}
        )
        features = get_catalogue_context(self.catalogue).item_index.features
        external_ids, live_values = parse_candidates(features, field, raw_event.get(field))
        if not external_ids:
            raise Refusal(field, "min_length", "Give at least one object.")
        return ImpressionRecord(
            body["user"],
            _validate_time(body["time"], default_time),
            body["list"] or body["id"] or str(uuid.uuid4()),
            external_ids,
            [None] * len(external_ids),
            is_ordered=body["ordered"],
            live_values=live_values,
        )


def _build_event(body: Mapping[str, Any], default_time: datetime) -> EventRecord:
    if body["type"] == Event.Type.RATING:
        validate_rating(body["rating"])
    elif body["rating"] is not None:
        raise Refusal("rating", "invalid", "Only an event of type rating has one.")
    return EventRecord(
        body["user"],
        _validate_time(body["time"], default_time),
        body["type"],
        body["external_id"],
        body["list"] or "",
        body["value"],
        (body["currency"] or "").upper(),
        body["rating"],
        body["id"] or "",
    )


def _validate_time(time: datetime | None, now: datetime) -> datetime:
    """Return `time` in UTC, or `now` if it is None."""
    time = time.astimezone(UTC) if time else now
    if not MIN_TIME <= time <= now + MAX_CLOCK_SKEW:
        raise Refusal("time", "invalid", f"Give a time from {MIN_TIME.year} to the present.")
    return time


def _get_items(record: LogRecord) -> list[str]:
    return [record.item] if isinstance(record, EventRecord) else list(record.items)


def _map_to_keys(record: LogRecord, keys: Mapping[str, str]) -> LogRecord | None:
    """Return `record` with the keys of its known items, or None if it has none."""
    if isinstance(record, EventRecord):
        return record._replace(item=keys[record.item]) if record.item in keys else None
    if not (rows := [row for row, item in enumerate(record.items) if item in keys]):
        return None
    return record._replace(
        items=[keys[record.items[row]] for row in rows],
        prices=[record.prices[row] for row in rows],
        live_values={
            name: [values[row] for row in rows] for name, values in record.live_values.items()
        },
    )


def _build_result(record: LogRecord, outcome: Outcome, keys: Mapping[str, str]) -> dict[str, Any]:
    is_impression = isinstance(record, ImpressionRecord)
    if is_impression and outcome is Outcome.CONFLICT:
        message = "This user has a different impression of this list."
        return _build_failure(Refusal("list", "id_in_use", message, 409))
    if outcome in REFUSALS:
        return _build_failure(Refusal(*REFUSALS[outcome]))
    result: dict[str, Any] = {"status": 201 if outcome is Outcome.CREATED else 200, "errors": []}
    if is_impression:
        result["left_out"] = [item for item in _get_items(record) if item not in keys]
    return result


def _build_failure(error: Refusal | ValidationError) -> dict[str, Any]:
    return {"status": get_status(error), **build_envelope(get_errors(error))}
