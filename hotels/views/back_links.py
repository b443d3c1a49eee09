"""The link from a hotel's page to the search that led to it."""

from contextlib import suppress
from urllib.parse import unquote, urlencode, urlsplit

from django.http import HttpRequest, QueryDict
from django.urls import Resolver404, resolve

from hotels.models import Destination
from hotels.search.destinations import get_destination_index
from hotels.search.query import TRIP_PARAMETERS
from hotels.views.helpers import PAGED_PARAMETERS, filter_params

MAX_URL_LENGTH = 1500
"""Longer URLs, once encoded as a parameter, could exceed the server's request line limit."""


def find_originating_search(
    request: HttpRequest, trip_query: str
) -> tuple[Destination, str] | None:
    """Return the destination and URL of the search in `back`, or else in the Referer header.

    The URL is rebuilt from known parameters, so it is always local, and its trip is `trip_query`.
    """
    url = request.GET.get("back") or request.headers.get("Referer", "")
    with suppress(ValueError, Resolver404):
        parts = urlsplit(url if len(url) <= MAX_URL_LENGTH else url.partition("?")[0])
        match = resolve(unquote(parts.path))
        if (
            parts.netloc in ("", request.get_host())
            and match.view_name == "hotels:search"
            and (destination := get_destination_index().get_by_slug(match.kwargs["slug"]))
        ):
            names = [name for name in PAGED_PARAMETERS if name not in TRIP_PARAMETERS]
            filters = urlencode(filter_params(QueryDict(parts.query), names))
            query = "&".join(filter(None, [trip_query, filters]))
            return destination, destination.get_absolute_url() + (query and f"?{query}")
    return None
