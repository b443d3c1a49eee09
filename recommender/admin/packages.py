"""The list and detail pages of package slates."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from recommender.admin.event_log import VisitorDataAdmin, can_view
from recommender.catalogues.labels import get_titles_by_key
from recommender.models import Event, PackageSlate


@admin.register(PackageSlate)
class PackageSlateAdmin(VisitorDataAdmin):
    """Shows the packages as they were recorded, with their terms and events."""

    window_field = "created_at"
    deferred_fields = ["content"]
    list_display = ["__str__", "render_visitor_link", "catalogue", "created_at"]

    def get_detail_context(self, request: HttpRequest, slate: PackageSlate) -> dict[str, Any]:
        packages = slate.content["packages"]
        for index, slot in enumerate(slate.content["slots"]):
            items = [item for package in packages if (item := package["items"][index])]
            titles = get_titles_by_key(slot["catalogue"], [item["key"] for item in items])
            for item in items:
                item["title"] = titles[item["key"]]
        events = slate.events.order_by("created_at") if can_view(request, Event) else []
        return {"slots": slate.content["slots"], "packages": packages, "events": events}
