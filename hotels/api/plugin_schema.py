"""OpenAPI annotations of the plugin's views, which must not depend on drf-spectacular."""

from drf_spectacular.utils import extend_schema_view

from hotels.api import serializers
from hotels.api.profile_schema import annotate_profile_views
from hotels.api.schema import NO_CONTENT, describe_endpoint
from hotels.api.serializers import build_serializer_class
from hotels.api.server_event_schema import annotate_server_event_views
from hotels.api.server_ranking_schema import annotate_server_ranking_view
from hotels.catalogue import HOTELS
from hotels.search.query import FILTER_FIELDS
from recommender.api import serializers as plugin_serializers
from recommender.api.views import events, slates, visitors

ITEM_SERIALIZERS = plugin_serializers.get_item_serializers(HOTELS.item_name)


def annotate_plugin_views() -> None:
    """Add the hotel site's request and response types to the plugin's views."""
    _annotate_slate_views()
    annotate_server_ranking_view()
    _annotate_event_views()
    _annotate_visitor_views()
    annotate_profile_views()
    annotate_server_event_views()


def _annotate_slate_views() -> None:
    options = plugin_serializers.SLATE_OPTIONS_SERIALIZER.fields
    extend_schema_view(
        post=describe_endpoint(
            "pick",
            "Picks for this visitor, within the filters",
            {201: serializers.SlateSerializer, 200: serializers.SlateSerializer},
            request=build_serializer_class("SlateSearch", FILTER_FIELDS, options),
            example={"destination": "paris", "max_price": 250, "explain": True},
            allow_anonymous=True,
        )
    )(slates.SlatesView)
    context = {name: FILTER_FIELDS[name] for name in ("destination", *serializers.TRIP_FIELDS)}
    extend_schema_view(
        post=describe_endpoint(
            "rank",
            "Order candidates by their `id`. For an `external_id`, use `server/rankings/`",
            {201: serializers.RankingSerializer, 200: serializers.RankingSerializer},
            request=build_serializer_class(
                "Candidates", ITEM_SERIALIZERS.candidates.fields, context
            ),
            example={"hotels": [1, 2, 3]},
            allow_anonymous=True,
        )
    )(slates.RankingsView)


def _annotate_event_views() -> None:
    extend_schema_view(
        get=describe_endpoint(
            "list_events",
            "The events that stand, newest first",
            {200: serializers.EventsSerializer},
            query=ITEM_SERIALIZERS.event_filter.fields,
        ),
        post=describe_endpoint(
            "record_event",
            "Record a click, save, dismissal, rating or book click",
            {201: serializers.RecordedSerializer, 200: serializers.RecordedSerializer},
            request=build_serializer_class("NewEvent", ITEM_SERIALIZERS.event.fields),
            example={"type": "click", "hotel": 1},
        ),
    )(events.EventsView)
    late_event = build_serializer_class("LateEvent", ITEM_SERIALIZERS.late_event.fields)
    batch_fields = {
        "sent_at": plugin_serializers.BATCH_SERIALIZER.fields["sent_at"],
        "events": late_event(many=True, max_length=plugin_serializers.MAX_BATCH_SIZE),
    }
    extend_schema_view(
        post=describe_endpoint(
            "record_events",
            "Record what happened offline, with a result for each event",
            {200: serializers.OutcomesSerializer},
            request=build_serializer_class("Batch", batch_fields),
        )
    )(events.BatchView)
    extend_schema_view(delete=describe_endpoint("undo_event", "Undo an event", NO_CONTENT))(
        events.EventView
    )
    extend_schema_view(
        put=describe_endpoint(
            "set_booking",
            "Confirm or cancel a booking",
            {200: serializers.BookingStateSerializer},
            request=plugin_serializers.BookingStatusSerializer,
        )
    )(events.BookingView)


def _annotate_visitor_views() -> None:
    extend_schema_view(
        post=describe_endpoint(
            "agree",
            "Agree to personalisation, and get a token",
            {201: serializers.TokenSerializer},
            request=plugin_serializers.ConsentSerializer,
            allow_anonymous=True,
        )
    )(visitors.VisitorsView)
    extend_schema_view(
        delete=describe_endpoint("erase", "Withdraw consent, and erase the history", NO_CONTENT)
    )(visitors.ErasureView)
    extend_schema_view(
        get=describe_endpoint(
            "export", "All that is held about the caller", {200: serializers.ExportSerializer}
        )
    )(visitors.ExportView)
    extend_schema_view(
        post=describe_endpoint(
            "forget",
            "Stop learning from one hotel",
            NO_CONTENT,
            request=build_serializer_class("Forgotten", ITEM_SERIALIZERS.item.fields),
            example={"hotel": 1},
        )
    )(visitors.ForgetItemView)
    extend_schema_view(
        post=describe_endpoint("new_trip", "Treat earlier clicks as only a hint", NO_CONTENT)
    )(visitors.NewSessionView)
