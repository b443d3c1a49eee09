"""The list and detail pages of constraints."""

from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import HttpRequest

from recommender.admin.event_log import VisitorDataAdmin
from recommender.catalogues.labels import get_titles_by_key
from recommender.models import Constraint, Slate

MAX_PAIRS = 500


@admin.register(Constraint)
class ConstraintAdmin(VisitorDataAdmin):
    """Shows the weighted pairwise preferences that one choice implies."""

    window_field = "slate__created_at"
    deferred_fields = ["pairs"]
    list_display = ["__str__", "render_visitor_link", "status"]
    list_filter = ["status"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = (
            super().get_queryset(request).annotate(catalogue=F("slate__catalogue"))
        )
        return rows

    def get_window_values(self) -> QuerySet[Any, Any]:
        """Return the slates' creation times, because a constraint has no timestamp."""
        return Slate.objects.order_by("-created_at").values_list("created_at", flat=True)

    def get_detail_context(self, request: HttpRequest, constraint: Any) -> dict[str, Any]:
        pairs = constraint.pairs[:MAX_PAIRS]
        keys = [key for pair in pairs for key in pair[:2]]
        titles = get_titles_by_key(constraint.catalogue, keys)
        rows = [(titles[preferred], titles[other], weight) for preferred, other, weight in pairs]
        return {"pairs": rows}
