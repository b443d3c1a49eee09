"""The target of the search form, which redirects to what the search box's text means."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from hotels.models import Destination, slugify_destination
from hotels.search.destinations import get_destination_index
from hotels.search.query import LOCATION_PARAMETERS, TRIP_PARAMETERS
from hotels.suggestions.suggest import MAX_QUERY_LENGTH, Suggestion, suggest
from hotels.views.helpers import (
    SEARCH_PARAMETERS,
    filter_params,
    get_currency_params,
    site_page,
    transfer_params,
)
from hotels.views.home import render_destinations

MIN_SCORE_MARGIN = 0.004
"""The lead by which the first suggestion is followed without asking."""
MIN_HOTEL_SCORE = 0.85


@site_page
def find_destination(request: HttpRequest) -> HttpResponse:
    """Redirect to the search or the hotel that the form describes, or list the candidates.

    `choice` is the query string of the suggestion that the visitor selected, if any.
    """
    index, text = get_destination_index(), request.GET.get("destination", "")
    if len(text) > MAX_QUERY_LENGTH:
        return render_destinations(request, {"max_query_length": MAX_QUERY_LENGTH})
    source = index.get_by_slug(slugify_destination(request.GET.get("from", "")[:200]))
    if url := _build_url(request, source, dict(parse_qsl(request.GET.get("choice", "")))):
        return HttpResponseRedirect(url)
    slug = slugify_destination(text)
    # Two cities may share a name, and changing the dates must not switch between them.
    is_unchanged = source and slugify_destination(source.name) == slug
    if url := _build_url(
        request, source, {"destination": source.slug if source and is_unchanged else slug}
    ):
        return HttpResponseRedirect(url)

    suggestions = suggest(text, source.slug if source else "")
    if suggestions and "destination" not in suggestions[0].filters:
        params = _merge_params(
            filter_params(request.GET, TRIP_PARAMETERS), _get_choice(suggestions[0])
        )
        return render_destinations(
            request, {"sentence": suggestions[0], "link_query": urlencode(params)}
        )
    links = [(entry, _build_url(request, source, _get_choice(entry))) for entry in suggestions]
    links = [(entry, url) for entry, url in links if url]
    if links and _is_unambiguous(suggestions):
        return HttpResponseRedirect(links[0][1])
    matches = index.filter_by_name(slug)
    if slug and len(matches) == 1 and all(entry.kind == "hotel" for entry in suggestions):
        choice = {"destination": matches[0].destination.slug}
        return HttpResponseRedirect(_build_url(request, source, choice))
    context = {"candidates": links, "is_unknown": not (links or matches)}
    return render_destinations(request, context, matches if slug and matches else None)


def _is_unambiguous(suggestions: list[Suggestion]) -> bool:
    first, *others = suggestions
    if first.kind == "search" or not others:
        return True
    min_score = MIN_HOTEL_SCORE if first.kind == "hotel" else 0
    return first.score >= max(min_score, others[0].score + MIN_SCORE_MARGIN)


def _get_choice(suggestion: Suggestion) -> dict[str, Any]:
    return suggestion.filters | {"hotel": suggestion.hotel_id, "ignored": suggestion.ignored}


def _build_url(request: HttpRequest, source: Destination | None, choice: Mapping[str, Any]) -> str:
    """Return the URL of `choice` with the form's other fields, or "" if it has no destination."""
    if not (target := get_destination_index().get_by_slug(choice.get("destination", ""))):
        return ""
    if (hotel_id := str(choice.get("hotel"))).isascii() and hotel_id.isdigit():
        trip_params = filter_params(request.GET, TRIP_PARAMETERS)
        return reverse("hotels:hotel", args=[hotel_id[:18]], query=trip_params)
    params = transfer_params(request.GET, source, target, _get_limit_currency(request, source))
    if choice.keys() & {"name", *LOCATION_PARAMETERS}:
        params = [
            (name, value)
            for name, value in params
            if name not in ("name", *LOCATION_PARAMETERS) and (name, value) != ("sort", "near")
        ]
    return reverse("hotels:search", args=[target.slug], query=_merge_params(params, choice))


def _get_limit_currency(request: HttpRequest, source: Destination | None) -> str:
    """Return the display currency of the price limits, or "" if they are in that of `source`."""
    defaults = dict(get_currency_params(request, source)) if source else {}
    return request.GET.get("currency") or defaults.get("currency", "")


def _merge_params(
    params: list[tuple[str, str]], choice: Mapping[str, Any]
) -> list[tuple[str, str]]:
    """Return `params`, with those that `choice` sets replaced."""
    changes = {
        name: str(choice[name])
        for name in (*SEARCH_PARAMETERS, "ignored")
        if choice.get(name) not in (None, "")
    }
    replaced = set(changes)
    if replaced & {"guests", "adults"}:
        replaced |= {"guests", "adults", "children"}
    return [*((name, value) for name, value in params if name not in replaced), *changes.items()]
