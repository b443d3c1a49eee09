"""Endpoints that list, record and undo events, and that confirm bookings."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.base import StaffAPIView
from recommender.api.errors import build_envelope, get_errors, get_status
from recommender.api.pagination import Page
from recommender.api.serializers import BATCH_SERIALIZER, BOOKING_STATUS_SERIALIZER
from recommender.api.throttling import RequestThrottle
from recommender.api.views.base import CatalogueView
from recommender.exceptions import Refusal, VisitorErasedError
from recommender.models import Event, Visitor
from recommender.tracking import events
from recommender.tracking.bookings import set_booking

MAX_EVENT_AGE = timedelta(days=36_500)
MICROSECOND = timedelta(microseconds=1)


class RecordingView(CatalogueView):
    """The base class of views that record events."""

    body_fields = None

    def record_event(
        self, visitor: Visitor, body: Mapping[str, Any], timestamp: datetime | None = None
    ) -> tuple[Event, bool]:
        """Record a validated event and run the save hooks. Return it, and whether it is new."""
        event_type, item_key = body["type"], body[self.catalogue.item_name]
        undone = body.get("undone", False)
        if event_type == Event.Type.BOOKING:
            raise Refusal("type", "operator_only", "Only the operator confirms a booking.", 403)
        if event_type == Event.Type.SAVE and not undone:
            self.hooks.before_save(visitor, item_key)
        event, created = events.record_event(
            self.catalogue,
            visitor,
            event_type,
            item_key,
            body["slate"],
            body["id"],
            rating=body["rating"],
            time=timestamp,
            undone=undone,
        )
        # The retry of a save that was undone or forgotten since must not change the host's list.
        if event_type == Event.Type.SAVE and (undone or not event.undone):
            self.hooks.after_save(visitor, item_key, undone)
        return event, created


class EventsView(RecordingView):
    """Lists active events, and records one event."""

    def get_query_fields(self) -> Collection[str]:
        return self.serializers.event_filter.fields.keys()

    def get(self, request: Request) -> Response:
        visitor, item_name = self.require_visitor(), self.catalogue.item_name
        filters = self.serializers.event_filter.run_validation(request.query_params)
        page = Page(request, filters["page"], filters["page_size"])
        active_events = events.get_active_events(
            self.catalogue, visitor, filters["type"], filters[item_name]
        )
        results = [
            {
                "id": event.pk,
                "time": event.created_at,
                "type": event.type,
                item_name: event.item,
                "rating": event.rating,
            }
            for event in active_events[page.bounds]
        ]
        return Response(page.build_body(active_events.count(), results))

    def post(self, request: Request) -> Response:
        visitor = self.require_visitor()
        if self.body.get("undone"):
            raise Refusal("undone", "unknown", "Undo it in a batch, or with `DELETE events/ID/`.")
        event, created = self.record_event(
            visitor, self.serializers.event.run_validation(self.body)
        )
        return Response({"id": event.pk}, 201 if created else 200)


class EventView(CatalogueView):
    """Undoes one event."""

    def delete(self, request: Request, id: UUID) -> Response:
        visitor = self.require_visitor()
        event = events.undo_event(visitor, id)
        if (event.catalogue, event.type) == (self.catalogue.name, Event.Type.SAVE):
            self.hooks.after_save(visitor, event.item, undone=True)
        return Response(status=204)


class BatchThrottle(RequestThrottle):
    """A separate, lower limit for batches."""

    max_per_minute = 30


class BatchView(RecordingView):
    """Records offline events, oldest first, and returns a result for each in request order."""

    throttle_classes = [BatchThrottle]

    def post(self, request: Request) -> Response:
        visitor, batch = self.require_visitor(), BATCH_SERIALIZER.run_validation(self.body)
        now = timezone.now()
        valid_events, results = {}, {}
        for index, raw_event in enumerate(batch["events"]):
            try:
                valid_events[index] = self.serializers.late_event.run_validation(raw_event)
            except ValidationError as error:
                results[index] = _build_failure(raw_event, error)
        min_timestamp, sent_at = now - MAX_EVENT_AGE, batch.get("sent_at", now)
        ages = {index: _compute_age(body, sent_at) for index, body in valid_events.items()}
        for index in sorted(valid_events, key=ages.__getitem__, reverse=True):
            age = min(max(ages[index], timedelta()), MAX_EVENT_AGE)
            timestamp = max(now - age, min_timestamp)
            try:
                event, created = self.record_event(visitor, valid_events[index], timestamp)
            except VisitorErasedError:
                raise
            except Refusal as error:
                results[index] = _build_failure(batch["events"][index], error)
            else:
                results[index] = {"id": event.pk, "status": 201 if created else 200, "errors": []}
                if created:
                    # Out-of-range timestamps are clamped, which must preserve their order.
                    min_timestamp = event.created_at + MICROSECOND
        return Response({"results": [results[index] for index in sorted(results)]})


def _compute_age(body: Mapping[str, Any], sent_at: datetime) -> timedelta:
    """Return an event's age. Its id breaks ties, so the order is the same in any batch split."""
    age: timedelta = sent_at - body["time"] - body["id"].int % 1000 * MICROSECOND
    return age


def _build_failure(raw_event: Any, error: Refusal | ValidationError) -> dict[str, Any]:
    """Return the batch result of a rejected event."""
    event_id = raw_event.get("id") if isinstance(raw_event, dict) else None
    return {
        "id": event_id if isinstance(event_id, str) else None,
        "status": get_status(error),
        **build_envelope(get_errors(error)),
    }


class BookingView(StaffAPIView, CatalogueView):
    """Confirms or cancels a booking. Staff only."""

    body_fields = None

    def put(self, request: Request, reference: UUID) -> Response:
        self.require_staff("recommender.change_event")
        status = BOOKING_STATUS_SERIALIZER.run_validation(self.body)["status"]
        booking = set_booking(self.catalogue, reference, confirmed=status == "confirmed")
        return Response(
            {"reference": reference, "status": status, self.catalogue.item_name: booking.item}
        )
