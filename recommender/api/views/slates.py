"""Endpoints that recommend items for a search, and that rank the client's own candidates."""

from typing import Any

from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.serializers import SLATE_OPTIONS_SERIALIZER
from recommender.api.views.base import CatalogueView
from recommender.catalogues.versions import one_moment
from recommender.engine.candidates.filters import Search
from recommender.engine.explanations.reasons import EXPLORING_REASON
from recommender.exceptions import Refusal
from recommender.serving.reranking import rank
from recommender.serving.results import Picks
from recommender.serving.slates import recommend
from recommender.tracking.impressions import validate_search_size


class ServingView(CatalogueView):
    """The base class of views that serve a slate from one catalogue snapshot."""

    body_fields = None

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # The snapshot includes authentication, whose query also reads the catalogue versions.
        with one_moment():
            return super().dispatch(*args, **kwargs)


class SlatesView(ServingView):
    """Recommends items that match the filters."""

    def post(self, request: Request) -> Response:
        options = SLATE_OPTIONS_SERIALIZER.run_validation(self.body)
        filters = {name: value for name, value in self.body.items() if name not in options}
        search = self.catalogue.parse_search(filters)
        validate_search_size(search)
        recommendations = recommend(
            self.catalogue, self.visitor, search, options["size"], explained=options["explain"]
        )
        response_body = _serialize_slate(recommendations, self.catalogue.item_name)
        if options["explain"]:
            for item in response_body["items"]:
                codes = item["reasons"]
                item.update(reasons=self.hooks.reasons(codes), exploring=EXPLORING_REASON in codes)
        return Response(response_body, 201 if recommendations.slate else 200)


class RankingsView(ServingView):
    """Ranks the client's candidates."""

    def post(self, request: Request) -> Response:
        search_fields, keys_field = dict(self.body), f"{self.catalogue.item_name}s"
        keys = self.serializers.candidates.run_validation(search_fields)[keys_field]
        raw_keys = search_fields.pop(keys_field)
        search = self.catalogue.parse_search(search_fields) if search_fields else Search()
        validate_search_size(search)
        if search.filters.keys() - {"occasion"}:
            message = f"A ranking takes no filters. Send only the {keys_field} that pass yours."
            raise Refusal(None, "filtered", message)
        ranking = rank(
            self.catalogue, self.visitor, keys, search.occasion, scope=search.scope or None
        )
        omitted_ids = []
        if len(ranking.entries) < len(keys):
            ranked_keys = {entry.key for entry in ranking.entries}
            raw_by_key = dict(zip(keys, raw_keys, strict=True))
            omitted_ids = [raw for key, raw in raw_by_key.items() if key not in ranked_keys]
        response_body = _serialize_slate(ranking, self.catalogue.item_name)
        return Response(response_body | {"left_out": omitted_ids}, 201 if ranking.slate else 200)


def _serialize_slate(recommendations: Picks, item_name: str) -> dict[str, Any]:
    items = [
        {"position": position, item_name: item, "reasons": reasons, "promoted": promoted}
        for position, _, item, reasons, promoted in recommendations.entries
    ]
    return {
        "id": recommendations.slate,
        "strategy": recommendations.strategy,
        "fallback": recommendations.fallback,
        "items": items,
    }
