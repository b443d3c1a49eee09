"""A destination's search page."""

from collections.abc import Iterable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from hotels.catalogue import HOTELS, get_exchange_rates
from hotels.presentation.prices import format_converted_near_miss
from hotels.search.destinations import get_destination_index
from hotels.search.facets import HotelFacets, Option, relax_filters
from hotels.search.query import (
    FILTERS,
    PARTY_PARAMETERS,
    PRICE_PARAMETERS,
    SORTS,
    TRIP_PARAMETERS,
    HotelQuery,
)
from hotels.views.cards import CardBuilder
from hotels.views.helpers import (
    PAGED_PARAMETERS,
    SEARCH_PARAMETERS,
    QueryStringBuilder,
    filter_params,
    get_currency_params,
    get_map_context,
    render_with_images,
    site_page,
    validate_fields,
)
from recommender.host import browse, near_misses, observed, recommend

MAX_CLICKED_PICKS = 2
MAX_IGNORED_LENGTH = 500
BAR_PARAMETERS = "check_in", "check_out", *PARTY_PARAMETERS
PANEL_PARAMETERS = [name for name in FILTERS if name not in BAR_PARAMETERS]
PANEL_HIDDEN_PARAMETERS = *BAR_PARAMETERS, "district", "near", "near_name", "bbox", "sort", "view"


@site_page
def search_hotels(request: HttpRequest, slug: str) -> HttpResponse:
    """Render the filters, picks, results and near misses of the destination `slug`."""
    if not (destination := get_destination_index().get_by_slug(slug)):
        raise Http404
    params = filter_params(request.GET, PAGED_PARAMETERS)
    params += [*get_currency_params(request, destination), ("destination", slug)]
    query, errors = validate_fields([("sort", "best"), *params])
    if errors:
        # The panel shows the valid filters, so that a correction does not lose them.
        query, _errors = validate_fields(pair for pair in params if pair[0] not in errors)
    has_rate = get_exchange_rates().get_factor(query.currency, destination.currency)
    facets = HotelFacets(slug, query, query.currency if has_rate else destination.currency)
    builder = CardBuilder(request, query)
    context = builder.get_context() | _build_form_context(request, facets, builder.currency)
    context |= {
        "destination": destination,
        "destination_name": destination.name,
        "stay": query.stay,
        "errors": [text for name, text in errors.items() if name not in PRICE_PARAMETERS],
        "price_errors": [text for name, text in errors.items() if name in PRICE_PARAMETERS],
        "is_invalid": bool(errors),
        "trip_names": " ".join(TRIP_PARAMETERS),
        "ignored_words": request.GET.get("ignored", "")[:MAX_IGNORED_LENGTH],
        "map": get_map_context(request),
    }
    if errors:
        return render_with_images(request, "hotels/search.html", context, status=400)

    urls = QueryStringBuilder(request.GET, PAGED_PARAMETERS)
    count = facets.count(query.search)
    page_count = max(1, -(-count // query.page_size))
    context |= _build_list_context(request, query, builder, urls)
    if query.page > page_count:
        # A frozen order that has lost hotels may still have some that the visitor has not seen.
        if not context["results"]:
            return HttpResponseRedirect(urls.build(page=page_count))
        page_count = query.page
    context |= {
        "count": count,
        "page": query.page,
        "page_count": page_count,
        "sort_links": _build_sort_links(request, builder, facets, urls),
        "list_url": urls.build(view=None),
        "map_url": urls.build(view="map"),
        "previous_url": query.page > 1 and urls.build(page=query.page - 1),
        "next_page_url": query.page < page_count and urls.build(page=query.page + 1),
    }
    if not count:
        relaxations = [option for option in facets.get_relaxations() if option.count]
        relaxations.sort(key=lambda option: -(option.count or 0))
        context["relaxations"] = _build_option_links(request, relaxations)
        if query.guests:
            context |= {"party": query.offer.party, "is_party_too_large": not facets.fits_party()}
            extra_rooms = filter(None, [facets.get_extra_room_option()])
            context["extra_rooms"] = _build_option_links(request, extra_rooms)
    return render_with_images(request, "hotels/search.html", context)


def _build_option_links(
    request: HttpRequest, options: Iterable[Option]
) -> list[tuple[Option, str]]:
    urls = QueryStringBuilder(request.GET, SEARCH_PARAMETERS)
    return [(option, urls.build(**option.changes)) for option in options]


def _build_form_context(
    request: HttpRequest, facets: HotelFacets, display_currency: str
) -> dict[str, Any]:
    currency_params = [("currency", facets.currency)] if display_currency else []
    price_params = filter_params(request.GET, PRICE_PARAMETERS)
    return {
        "more_amenities_label": _("More amenities"),
        "more_options_label": _("More"),
        "price_currency": facets.currency,
        "groups": facets.get_groups(),
        "has_price_filter": bool(price_params) or facets.has_values("price"),
        "price_limits": _build_option_links(request, facets.get_price_limits()),
        "active_filters": _build_option_links(request, facets.get_active_filters()),
        # Each of the two forms submits the other's fields as hidden inputs.
        "bar_hidden_params": filter_params(request.GET, [*PANEL_PARAMETERS, "sort", "view"]),
        "panel_hidden_params": filter_params(request.GET, PANEL_HIDDEN_PARAMETERS)
        + currency_params,
    }


def _build_list_context(
    request: HttpRequest, query: HotelQuery, builder: CardBuilder, urls: QueryStringBuilder
) -> dict[str, Any]:
    visitor, search, context = observed(request), query.search, dict[str, Any]()
    if query.page == 1:
        picks = recommend(
            HOTELS, visitor, search, reuse=True, most_opened=MAX_CLICKED_PICKS, explained=True
        )
        misses = near_misses(HOTELS, visitor, search, relax_filters(search))
        context["picks"] = builder.build_from_entries(picks.entries, "pick", picks.slate)
        context["best_match"] = misses.best_match
        context["near_misses"] = builder.build_from_entries(misses.entries, "near", misses.slate)
        for card in context["near_misses"]:
            card.reason = format_converted_near_miss(card.hotel, query, misses.best_match)
    page = browse(HOTELS, visitor, search, query.order, query.page, query.page_size, query.sorting)
    context["results"] = builder.build_from_entries(page.entries, "result", page.slate)
    if visitor and page.outdated:
        context["rerank_url"] = urls.build(page=None, sorting=visitor.revision)
    return context


def _build_sort_links(
    request: HttpRequest, builder: CardBuilder, facets: HotelFacets, urls: QueryStringBuilder
) -> list[tuple[str, str, bool]]:
    """Return the label, URL and selection state of each sort that the destination supports."""
    labels = {
        "best": _("Best for you") if builder.visitor else _("Recommended"),
        "price": _("Price"),
        "rating": _("Rating"),
        "distance": _("Distance"),
    }
    if facets.query.circle:
        labels["near"] = _("Nearest")
        del labels["distance"]
    selected = request.GET.get("sort") or "best"
    # Selecting "best" explicitly reranks with the visitor's current revision.
    versions = {"best": builder.visitor.revision} if builder.visitor else {}
    return [
        (label, urls.build(sort=sort, page=None, sorting=versions.get(sort)), sort == selected)
        for sort, label in labels.items()
        if sort in ("best", "near", selected) or facets.has_values(SORTS[sort].removeprefix("-"))
    ]
