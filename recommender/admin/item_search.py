"""Search of a host's items by name, so that staff need not know an item's key."""

from typing import NamedTuple

from django.contrib.admin import AdminSite
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.catalogues.labels import get_listed_titles
from recommender.catalogues.registry import CATALOGUES
from recommender.exceptions import Refusal
from recommender.models import Event

MAX_MATCHES = 30
MAX_SEARCHED_ITEMS = 500
MAX_SEARCHED_EVENTS = 200_000
"""`Event.item` has no index, which would slow every click."""


class ItemMatch(NamedTuple):
    """One search result."""

    catalogue: str
    key: str
    title: str
    scope: str


def is_listed(catalogue: Catalogue, key: str) -> bool:
    """Return whether the item index of the item's scope contains `key`."""
    if not key.isprintable() or (scope := catalogue.scope_of(key)) is None:
        return False
    try:
        return key in get_serving_context(catalogue, scope).item_index.row_by_key
    except Refusal:
        return False


def can_search(site: AdminSite, request: HttpRequest, catalogue: Catalogue) -> bool:
    """Return whether the host's admin lets this user search the items, as autocomplete requires."""
    if not site.is_registered(catalogue.model):
        return False
    model_admin = site.get_model_admin(catalogue.model)
    return model_admin.has_view_permission(request) and bool(model_admin.get_search_fields(request))


def _search_keys(
    site: AdminSite, request: HttpRequest, catalogue: Catalogue, query: str
) -> list[str]:
    """Return the keys that the host's admin search matches, whether or not they are listed."""
    if not can_search(site, request, catalogue):
        return []
    model_admin = site.get_model_admin(catalogue.model)
    rows, _ = model_admin.get_search_results(request, model_admin.get_queryset(request), query)
    return list(map(str, rows.order_by("pk").values_list("pk", flat=True)[:MAX_SEARCHED_ITEMS]))


def search_events(site: AdminSite, request: HttpRequest, query: str) -> QuerySet[Event]:
    """Return the recent events on the items that match `query`. A number is an id, not a name."""
    condition = Q()
    for name, catalogue in () if query.isdigit() else CATALOGUES.items():
        if keys := _search_keys(site, request, catalogue, query):
            condition |= Q(catalogue=name, item__in=keys)
    if not condition:
        return Event.objects.none()
    timestamps = Event.objects.order_by("-created_at").values_list("created_at", flat=True)
    for cutoff in timestamps[MAX_SEARCHED_EVENTS - 1 : MAX_SEARCHED_EVENTS]:
        condition &= Q(created_at__gte=cutoff)
    return Event.objects.filter(condition)


def search_items(
    site: AdminSite, request: HttpRequest, catalogue: Catalogue, query: str
) -> list[ItemMatch]:
    """Return the item whose key equals `query`, then the matches of the host's admin search."""
    keys = [query] if is_listed(catalogue, query) else []
    keys += _search_keys(site, request, catalogue, query)[:MAX_MATCHES]
    name, scopes = catalogue.name, catalogue.scopes_of(keys)
    titles = get_listed_titles((name, key) for key in scopes)
    listed_keys = (key for key in dict.fromkeys(keys) if (name, key) in titles)
    return [ItemMatch(name, key, titles[name, key], scopes[key]) for key in listed_keys]
