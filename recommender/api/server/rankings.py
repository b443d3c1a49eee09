"""`POST server/rankings/`: the ranking of an operator's own candidates."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.serializers import (
    StrictSerializer,
)
from recommender.api.server.base import ServerView
from recommender.api.server.fields import ExternalIdField, parse_candidates
from recommender.candidates.context import get_catalogue_context
from recommender.models import ApiKey
from recommender.serving.external_ranking import rank_external
from recommender.visitors.external import get_or_create_external_visitor


class RankingOptionsSerializer(StrictSerializer):
    user = ExternalIdField(
        default=None,
        allow_null=True,
        help_text="Your own id. It asserts consent. Without it, nothing is recorded.",
    )
    ordered = serializers.BooleanField(default=True, help_text="False if your order is arbitrary.")
    explain = serializers.BooleanField(default=False, help_text="Add reason codes.")


RANKING_OPTIONS_SERIALIZER = RankingOptionsSerializer()


class ServerRankingsView(ServerView):
    """Ranks candidates by the operator's ids, at the values in the request."""

    required_scope = ApiKey.Scope.RANKINGS
    body_fields = None

    def post(self, request: Request) -> Response:
        body, field = dict(self.body), f"{self.catalogue.item_name}s"
        candidates = body.pop(field, None)
        options = RANKING_OPTIONS_SERIALIZER.run_validation(body)
        features = get_catalogue_context(self.catalogue).item_index.features
        external_ids, live_values = parse_candidates(features, field, candidates)
        ranking = rank_external(
            self.catalogue,
            get_or_create_external_visitor(options["user"]) if options["user"] else None,
            external_ids,
            live_values,
            is_ordered=options["ordered"],
            is_explained=options["explain"],
        )
        pairs = zip(ranking.indices, ranking.scores, strict=True)
        items: list[dict[str, Any]] = [
            {"position": position, "external_id": external_ids[index], "score": score}
            for position, (index, score) in enumerate(pairs, 1)
        ]
        for index in ranking.promoted_indices:
            items[ranking.indices.index(index)]["promoted"] = True
        for item, reasons in zip(items, ranking.reasons, strict=False):
            item["reasons"] = reasons
        omitted_indices = set(range(len(external_ids))).difference(ranking.indices)
        response_body = {
            "id": ranking.slate,
            "strategy": ranking.provenance.strategy,
            "fallback": ranking.provenance.fallback,
            "items": items,
            "left_out": [external_ids[index] for index in sorted(omitted_indices)],
        }
        return Response(response_body, 201 if ranking.slate else 200)
