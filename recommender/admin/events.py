"""The list and detail pages of events."""

from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.template.loader import render_to_string

from recommender.admin.event_log import VisitorDataAdmin
from recommender.admin.item_search import search_events
from recommender.catalogues.labels import get_titles, get_titles_by_key
from recommender.models import Event


@admin.register(Event)
class EventAdmin(VisitorDataAdmin):
    """Shows an event with its item, visitor and slate."""

    window_field = "created_at"
    list_display = [
        "type",
        "render_item_link",
        "render_visitor_link",
        "format_status",
        "catalogue",
        "created_at",
    ]
    list_filter = ["type"]
    search_help_text = "An id or a visitor's number, or an item's name for recent events."

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        titles = get_titles((event.catalogue, event.item) for event in changelist.result_list)
        for event in changelist.result_list:
            event.item_title = titles[event.catalogue, event.item]
        return changelist

    def build_search_filter(self, request: HttpRequest, term: str) -> Q:
        events = search_events(self.admin_site, request, term)
        return super().build_search_filter(request, term) | Q(pk__in=events.values("pk"))

    @admin.display(description="Item")
    def render_item_link(self, event: Any) -> str:
        template = "admin/recommender/detail/partials.html#item_link"
        return render_to_string(template, {"item": event.item_title})

    @admin.display(description="Status")
    def format_status(self, event: Event) -> str:
        return "Undone" if event.undone else "Standing"

    def get_detail_context(self, request: HttpRequest, event: Event) -> dict[str, Any]:
        item_title = get_titles_by_key(event.catalogue, [event.item])[event.item]
        return {"title": f"{event.get_type_display()}: {item_title}", "item_title": item_title}
