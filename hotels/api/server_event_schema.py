"""The OpenAPI annotations of the server API's events and users."""

from drf_spectacular.utils import (
    PolymorphicProxySerializer,
    extend_schema_field,
    extend_schema_view,
)
from rest_framework import serializers
from rest_framework.schemas.inspectors import DefaultSchema

from hotels.api.schema import NO_CONTENT, describe_endpoint
from hotels.api.serializers import (
    ErrorsSerializer,
    ExportedEventSerializer,
    ExportedSlateSerializer,
    ExportSerializer,
    build_serializer_class,
)
from hotels.api.server_ranking_schema import CandidateSerializer
from recommender.api.server import events, users
from recommender.tables.event_records import MAX_LIST_SIZE

IMPRESSION_FIELDS = {
    **events.IMPRESSION_SERIALIZER.fields,
    "hotels": CandidateSerializer(many=True, min_length=1, max_length=MAX_LIST_SIZE),
}


@extend_schema_field(
    PolymorphicProxySerializer(
        "ServerRecord",
        [events.ServerEventSerializer, build_serializer_class("Impression", IMPRESSION_FIELDS)],
        resource_type_field_name=None,
    )
)
class ServerRecordField(serializers.DictField):
    """An event or an impression."""


class ServerOutcomeSerializer(ErrorsSerializer):
    status = serializers.IntegerField(help_text="201 if new, 200 if already stored, or a 4xx.")
    left_out = serializers.ListField(child=serializers.CharField(), required=False)


class UserEventSerializer(ExportedEventSerializer):
    type = serializers.CharField()  # type: ignore[assignment]
    external_id = serializers.CharField(allow_null=True, required=False)
    value = serializers.FloatField(allow_null=True)
    currency = serializers.CharField(allow_blank=True)


class UserSlateSerializer(ExportedSlateSerializer):
    external_ids = serializers.ListField(
        child=serializers.CharField(allow_null=True), required=False
    )


class UserExportSerializer(ExportSerializer):
    events = UserEventSerializer(many=True)
    slates = UserSlateSerializer(many=True)


def annotate_server_event_views() -> None:
    """Add the request and response types to the plugin's views."""
    records = serializers.ListField(child=ServerRecordField(), max_length=events.MAX_BATCH_SIZE)
    results = {"results": ServerOutcomeSerializer(many=True)}
    endpoints = {
        events.ServerEventsView: describe_endpoint(
            "server_record_events",
            "Record your own impressions and events, with an API key",
            {200: build_serializer_class("ServerOutcomes", results)},
            request=build_serializer_class("ServerBatch", {"events": records}),
            example={"events": [{"user": "u1", "type": "view", "external_id": "h17"}]},
        ),
        users.UserMergeView: describe_endpoint(
            "server_merge_users",
            "Move one user's history to another, with an API key",
            {200: build_serializer_class("Merged", {"merged": serializers.BooleanField()})},
            request=users.UserMergeSerializer,
            example={"from_user": "session-7", "to_user": "u1"},
        ),
        users.UserExportView: describe_endpoint(
            "server_export_user",
            "All that is held about a user, with an API key",
            {200: UserExportSerializer, 404: ErrorsSerializer},
            request=users.ServerUserSerializer,
            example={"user": "u1"},
        ),
        users.UserErasureView: describe_endpoint(
            "server_erase_user",
            "Erase a user, with an API key",
            NO_CONTENT,
            request=users.ServerUserSerializer,
            example={"user": "u1"},
        ),
    }
    for view, endpoint in endpoints.items():
        view.schema = DefaultSchema()  # type: ignore[assignment]
        extend_schema_view(post=endpoint)(view)
