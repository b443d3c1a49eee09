"""The JSON that the search page's map loads."""

from typing import Any

import orjson
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _

from hotels.catalogue import HOTELS, add_display_prices
from hotels.search.destinations import get_destination_index
from hotels.search.query import FILTERS, LOCATION_FEATURE
from hotels.views.helpers import (
    filter_params,
    get_currency_params,
    get_display_currency,
    site_page,
    validate_query,
)
from recommender.host import MAX_ZOOM, Marker, get_map_markers, visitor_of

ZOOM_LEVELS = {str(zoom): zoom for zoom in range(MAX_ZOOM + 1)}
HOTEL_FIELDS = "id", "name", "price", "currency"


@site_page
def list_markers(request: HttpRequest, slug: str) -> HttpResponse:
    """Return the markers at `zoom` of the hotels that match the filters, including `bbox`."""
    if not (destination := get_destination_index().get_by_slug(slug)):
        raise Http404
    params = filter_params(request.GET, FILTERS) + get_currency_params(request, destination)
    query, errors = validate_query([*params, ("destination", slug)])
    if (zoom := ZOOM_LEVELS.get(request.GET.get("zoom", "0"))) is None:
        message = _("The zoom must be a whole number from 0 to %d.") % MAX_ZOOM
        return JsonResponse({"errors": [message]}, status=400)
    if errors:
        return JsonResponse({"errors": errors}, status=400)
    markers = get_map_markers(HOTELS, visitor_of(request), query.search, LOCATION_FEATURE, zoom)
    currency = get_display_currency(request)
    body = orjson.dumps({"markers": [_serialize_marker(marker, currency) for marker in markers]})
    return HttpResponse(body, content_type="application/json")


def _serialize_marker(marker: Marker, currency: str) -> dict[str, Any]:
    cluster = marker.cluster
    return {
        "point": (cluster.latitude, cluster.longitude),
        "count": cluster.size,
        "bbox": cluster.box,
        "best": cluster.is_highlighted,
        "divisible": cluster.is_divisible,
        "hotels": [
            add_display_prices({name: hotel[name] for name in HOTEL_FIELDS}, currency)
            for hotel in marker.items
        ],
    }
