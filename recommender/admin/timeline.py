"""The paginated sections of the visitor page. Each takes a fixed number of queries."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, F
from django.http import HttpRequest

from recommender.admin.event_log import can_view
from recommender.admin.slates import MAX_EVENTS, format_filters, format_ordering
from recommender.catalogues.labels import FeatureLabels, get_titles
from recommender.models import Constraint, Event, Visitor

PAGE_SIZE = 12
MAX_TITLES = 3


def get_timeline_context(request: HttpRequest, visitor: Visitor) -> dict[str, Any]:
    """Return one page of the visitor's slates with their events, newest first."""
    queryset = visitor.slates.defer("features", "reasons").order_by("-created_at", "-pk")
    page = Paginator(queryset, PAGE_SIZE).get_page(request.GET.get("slates"))
    slates, events = list(page), []
    if can_view(request, Event):
        page_events = Event.objects.filter(slate__in=slates).order_by("-created_at")
        events = list(page_events[:MAX_EVENTS])[::-1]
    titles = get_titles(
        [(slate.catalogue, key) for slate in slates for key in slate.items[:MAX_TITLES]]
        + [(event.catalogue, event.item) for event in events]
    )
    entries = [
        {
            "slate": slate,
            "ordering": format_ordering(slate),
            "filters": format_filters(slate, FeatureLabels("", "")),
            "titles": [titles[slate.catalogue, key] for key in slate.items[:MAX_TITLES]],
            "omitted_count": max(len(slate.items) - MAX_TITLES, 0),
            "events": [
                (event, titles[event.catalogue, event.item], slate.items.index(event.item) + 1)
                for event in events
                if event.slate_id == slate.pk and event.item in slate.items
            ],
        }
        for slate in slates
    ]
    return {"page": page, "entries": entries}


def get_constraints_context(request: HttpRequest, visitor: Visitor) -> dict[str, Any]:
    """Return one page of the visitor's constraints, newest first, and their counts by status."""
    counts = dict(visitor.constraints.values_list("status").annotate(Count("pk")))
    queryset = visitor.constraints.annotate(catalogue=F("slate__catalogue"))
    paginator = Paginator(queryset.order_by("-slate__created_at", "-pk"), PAGE_SIZE)
    page = paginator.get_page(request.GET.get("constraints"))
    preferred_keys: dict[Any, list[str]] = {
        constraint: list(dict.fromkeys(pair[0] for pair in constraint.pairs)) for constraint in page
    }
    titles = get_titles(
        (constraint.catalogue, key)
        for constraint, keys in preferred_keys.items()
        for key in keys[:MAX_TITLES]
    )
    rows = [
        {
            "constraint": constraint,
            "titles": [titles[constraint.catalogue, key] for key in keys[:MAX_TITLES]],
            "omitted_count": max(len(keys) - MAX_TITLES, 0),
            "alternative_count": len({pair[1] for pair in constraint.pairs}),
            "min_weight": min((pair[2] for pair in constraint.pairs), default=None),
        }
        for constraint, keys in preferred_keys.items()
    ]
    status_counts = [
        (label, counts[status]) for status, label in Constraint.Status.choices if status in counts
    ]
    return {"page": page, "rows": rows, "status_counts": status_counts}
