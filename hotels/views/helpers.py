"""The page decorator, query-string helpers and image policy that the views share."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any
from urllib.parse import urlencode, urlsplit
from uuid import UUID

from babel.numbers import is_currency
from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.csp import CSP, build_policy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from rest_framework.exceptions import ValidationError

from hotels.catalogue import get_exchange_rates, parse_hotel_query
from hotels.models import Destination
from hotels.presentation.formatting import LOCALE, negotiate_locale
from hotels.search.query import (
    FILTERS,
    LOCATION_PARAMETERS,
    PRICE_PARAMETERS,
    TRIP_PARAMETERS,
    HotelQuery,
    parse_query,
)
from recommender.api.errors import flatten_errors
from recommender.host import one_moment

SAFE_HOST_PATTERN = re.compile(r"[a-z0-9*.-]+(:[0-9]+)?", re.IGNORECASE)
SEARCH_PARAMETERS = *dict.fromkeys([*TRIP_PARAMETERS, *FILTERS]), "sort", "view"
PAGED_PARAMETERS = *SEARCH_PARAMETERS, "sorting", "page"
CURRENCY_COOKIE = "currency"
type View = Callable[..., HttpResponse]


def site_page(view: View) -> View:
    """Make `view` read-only and uncached, with the browser's locale and one catalogue snapshot."""

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        locale = negotiate_locale(request.headers.get("Accept-Language", "")[:200])
        with LOCALE.set(locale), one_moment():
            return view(request, **kwargs)

    return require_safe(never_cache(wrapper))


def get_display_currency(request: HttpRequest) -> str:
    """Return the currency in the URL, or else in the cookie. Empty means each hotel's own."""
    for code in request.GET.get("currency"), request.COOKIES.get(CURRENCY_COOKIE):
        if code and is_currency(code.upper()):
            return code.upper()
    return ""


def get_currency_params(request: HttpRequest, destination: Destination) -> list[tuple[str, str]]:
    """Return the cookie's currency as a default parameter, if it has a rate in `destination`."""
    currency = "" if request.GET.get("currency") else get_display_currency(request)
    has_rate = currency and get_exchange_rates().get_factor(currency, destination.currency)
    return [("currency", currency)] if has_rate else []


def parse_slate_id(params: QueryDict) -> UUID | None:
    with suppress(ValueError):
        return UUID(params.get("slate", ""))
    return None


def filter_params(params: QueryDict, names: Iterable[str]) -> list[tuple[str, str]]:
    """Return the non-empty name and value pairs of `params` for `names`."""
    return [
        (name, value) for name in names if name in params for value in params.getlist(name) if value
    ]


def transfer_params(
    params: QueryDict, source: Destination | None, target: Destination, currency: str = ""
) -> list[tuple[str, str]]:
    """Return the search parameters for `source` that have the same meaning in `target`.

    Price limits in a display `currency` always do.
    """
    excluded: set[str] = set()
    if source and source != target:
        excluded = {"name", *LOCATION_PARAMETERS}
        if params.get("sort") == "near":
            excluded.add("sort")
        if source.currency != target.currency and not currency:
            excluded.update(PRICE_PARAMETERS)
    return filter_params(params, [name for name in SEARCH_PARAMETERS if name not in excluded])


class QueryStringBuilder:
    """Builds variants of a query string, and encodes the unchanged parameters only once."""

    def __init__(self, params: QueryDict, names: Iterable[str]) -> None:
        self._encoded = [(pair[0], urlencode([pair])) for pair in filter_params(params, names)]

    def build(self, **changes: str | int | list[str] | None) -> str:
        """Return the query string with `changes`. A false value removes its parameter."""
        parts = [encoded for name, encoded in self._encoded if name not in changes]
        parts += [urlencode({name: value}, doseq=True) for name, value in changes.items() if value]
        return f"?{'&'.join(parts)}"


def get_form_values(request: HttpRequest) -> dict[str, str]:
    return build_form_values(request.GET)


def build_form_values(params: QueryDict) -> dict[str, str]:
    """Return the text of each input. `guests` has no input, and fills that of `adults`."""
    # Django's templates are slow to resolve a missing key.
    values = defaultdict(str, {name: str(value) for name, value in params.items()})
    ages = ",".join(params.getlist("children")).replace(",", " ").split()
    values["children"] = ", ".join(ages)
    if not values["adults"] and re.fullmatch("[0-9]{1,9}", values["guests"]):
        values["adults"] = str(int(values["guests"]) - len(ages))
    return values


def validate_fields(params: Iterable[tuple[str, str]]) -> tuple[HotelQuery, dict[str, str]]:
    """Return the query and an error message by parameter. With an error, the query is empty."""
    try:
        return parse_hotel_query(QueryDict(urlencode(list(params)))), {}
    except ValidationError as exception:
        messages = {}
        for error in flatten_errors(exception.detail):
            name = str(error["field"])
            title = FILTERS[name].title if name in FILTERS else name
            messages[name] = f"{title}: {error['message']}"
        return parse_query({}), messages


def validate_query(params: Iterable[tuple[str, str]]) -> tuple[HotelQuery, list[str]]:
    """Return `validate_fields` of `params`, with the messages as a list."""
    query, messages = validate_fields(params)
    return query, list(messages.values())


def validate_trip(request: HttpRequest) -> tuple[HotelQuery, list[str]]:
    """Return `validate_query` of the request's dates, party and required terms."""
    return validate_query(filter_params(request.GET, TRIP_PARAMETERS))


def render_with_images(
    request: HttpRequest,
    template_name: str,
    context: dict[str, Any],
    photo_urls: Iterable[str] = (),
    status: int = 200,
) -> HttpResponse:
    """Render a page whose policy also allows the origins of `photo_urls` and of its open map."""
    response = render(request, template_name, context, status=status)
    urls = [*photo_urls, context["map"]["tiles"]] if context["map"] else photo_urls
    origins = {
        f"{urlsplit(url).scheme}://{host}"
        for url in urls
        if (host := get_safe_host(url.replace("{s}", "*")))
    }
    if origins:
        image_sources = [*settings.SECURE_CSP["img-src"], *sorted(origins)]
        response[CSP.HEADER_ENFORCE.value] = build_policy(
            settings.SECURE_CSP | {"img-src": image_sources}
        )
    return response


def get_safe_host(url: str) -> str:
    """Return the host of an http(s) `url` if it is safe to write in a header, or else ""."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and SAFE_HOST_PATTERN.fullmatch(parts.netloc):
            return parts.netloc.lower()
    return ""


def get_map_context(request: HttpRequest) -> dict[str, str] | None:
    """Return the map's settings once the visitor opens it. Its tiles come from a third party."""
    if request.GET.get("view") != "map":
        return None
    return {"tiles": settings.MAP_TILES, "credit": settings.MAP_CREDIT}
