"""The OpenAPI annotation of `POST server/rankings/`."""

from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.schemas.inspectors import DefaultSchema

from hotels.api.schema import describe_endpoint
from hotels.api.serializers import build_serializer_class
from hotels.catalogue import HOTELS
from recommender.api.serializers import MAX_KEY_LENGTH, MAX_RANKING_SIZE
from recommender.api.server.fields import get_live_fields
from recommender.api.server.rankings import (
    RANKING_OPTIONS_SERIALIZER,
    ServerRankingsView,
)

CandidateSerializer = build_serializer_class(
    "ServerCandidate",
    {"external_id": serializers.CharField(max_length=MAX_KEY_LENGTH)},
    {
        name: serializers.FloatField(required=False, allow_null=True)
        for name in get_live_fields(HOTELS.features)
    },
)


def annotate_server_ranking_view() -> None:
    """Add the request and response types, with the hotels' live fields, to the plugin's view."""
    item_fields = {
        "position": serializers.IntegerField(),
        "external_id": serializers.CharField(),
        "score": serializers.FloatField(help_text="Comparable only within this response."),
        "promoted": serializers.BooleanField(required=False, help_text="A rule moved it up."),
        "reasons": serializers.ListField(child=serializers.CharField(), required=False),
    }
    ranking_fields = {
        "id": serializers.UUIDField(allow_null=True, help_text="Null if nothing was recorded."),
        "strategy": serializers.CharField(),
        "fallback": serializers.DictField(child=serializers.CharField(), allow_null=True),
        "items": build_serializer_class("ServerRankedItem", item_fields)(many=True),
        "left_out": serializers.ListField(child=serializers.CharField()),
    }
    ranking = build_serializer_class("ServerRanking", ranking_fields)
    candidates = {"hotels": CandidateSerializer(many=True, max_length=MAX_RANKING_SIZE)}
    ServerRankingsView.schema = DefaultSchema()  # type: ignore[assignment]
    extend_schema_view(
        post=describe_endpoint(
            "server_rank",
            "Order your own candidates by your own ids, with an API key",
            {201: ranking, 200: ranking},
            request=build_serializer_class(
                "ServerCandidates", RANKING_OPTIONS_SERIALIZER.fields, candidates
            ),
            example={"user": "u1", "hotels": [{"external_id": "h17", "price": 120}]},
        )
    )(ServerRankingsView)
