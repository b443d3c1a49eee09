"""Endpoints for the visitor's preference profile, and for their adjustments to it."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from recommender.api.views.base import CatalogueView
from recommender.models import Adjustment
from recommender.serving.adjustments import record_adjustment
from recommender.serving.profile import portrait
from recommender.tracking.adjustments import undo_adjustment


class PreferenceProfileView(CatalogueView):
    """Returns the visitor's observed ranges, inferred preferences and adjustments."""

    def get(self, request: Request) -> Response:
        profile = portrait(self.catalogue, self.require_visitor())
        if profile is None:
            empty_lists = dict.fromkeys(["leanings", "observations", "adjustments"], ())
            return Response({"scope": None, "opened": 0, "earlier_trips": False, **empty_lists})
        labels = self.hooks.leanings(profile.leanings, profile.scope)
        preferences = [
            {
                "code": preference.code,
                "text": label,
                "hits": preference.match_count,
                "opened": preference.clicked_count,
                "share": float(preference.item_mask.mean()),
                "sureness": preference.probability,
                "filtered": preference.is_filtered,
                "confirmed": preference.is_confirmed,
            }
            for preference, label in zip(profile.leanings, labels, strict=True)
        ]
        return Response(
            {
                "scope": profile.scope,
                "opened": profile.opened,
                "earlier_trips": profile.earlier_trips,
                "leanings": preferences,
                "observations": [entry._asdict() for entry in profile.get_observations()],
                "adjustments": [
                    _serialize_adjustment(adjustment, self.catalogue.item_name)
                    for adjustment in profile.adjustments
                ],
            }
        )


class FavouredRangesView(CatalogueView):
    """Returns the value ranges and the areas of the items that rank highest for the visitor."""

    def get(self, request: Request) -> Response:
        profile = portrait(self.catalogue, self.require_visitor())
        ranges, areas = profile.compute_ranges() if profile else ([], [])
        return Response(
            {
                "scope": profile and profile.scope,
                "ranges": [asdict(value_range) for value_range in ranges],
                "areas": [asdict(area) for area in areas],
            }
        )


class AdjustmentsView(CatalogueView):
    """Records one adjustment."""

    body_fields = None

    def post(self, request: Request) -> Response:
        visitor, item_name = self.require_visitor(), self.catalogue.item_name
        body = self.serializers.adjustment.run_validation(self.body)
        adjustment, created = record_adjustment(
            self.catalogue,
            visitor,
            body["action"],
            leaning=body["leaning"],
            item=body[item_name],
            feature=body["feature"],
            slate_id=body["slate"],
            adjustment_id=body["id"],
        )
        return Response(_serialize_adjustment(adjustment, item_name), 201 if created else 200)


class AdjustmentView(CatalogueView):
    """Undoes one adjustment."""

    def delete(self, request: Request, id: UUID) -> Response:
        undo_adjustment(self.require_visitor(), id)
        return Response(status=204)


def _serialize_adjustment(adjustment: Adjustment, item_name: str) -> dict[str, Any]:
    return {
        "id": adjustment.pk,
        "action": adjustment.action,
        "code": adjustment.code,
        "scope": adjustment.scope,
        item_name: adjustment.item or None,
        "value": adjustment.value,
    }
