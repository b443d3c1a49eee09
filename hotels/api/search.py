"""Endpoints for destinations, search results, facet counts and near misses."""

from collections.abc import Iterable
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api import serializers
from hotels.api.hotels import parse_trip
from hotels.api.schema import describe_endpoint
from hotels.api.serializers import DESTINATION_NAME_SERIALIZER, TRIP_FIELDS
from hotels.catalogue import (
    HOTELS,
    add_display_prices,
    get_exchange_rates,
    get_price_currency,
    parse_hotel_query,
)
from hotels.presentation.prices import format_converted_near_miss
from hotels.search.destinations import DestinationSummary, get_destination_index, price_summaries
from hotels.search.facets import HotelFacets, Option, relax_filters
from hotels.search.query import FILTER_FIELDS, QUERY_SERIALIZER
from recommender.api.base import VisitorAPIView
from recommender.api.pagination import PAGE_FIELDS, Page
from recommender.host import Facets, browse, near_misses, one_moment


class DestinationsView(VisitorAPIView):
    """Lists destinations, with their hotel counts and lowest prices."""

    query_fields = dict(DESTINATION_NAME_SERIALIZER.fields) | TRIP_FIELDS | PAGE_FIELDS

    @describe_endpoint(
        "list_destinations",
        "Towns and regions, largest first",
        {200: serializers.DestinationsSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    def get(self, request: Request) -> Response:
        name = DESTINATION_NAME_SERIALIZER.run_validation(request.query_params)["name"]
        trip, page = parse_trip(request.query_params), Page.from_request(request)
        index = get_destination_index()
        matches = index.filter_by_name(name)
        page_summaries = price_summaries(matches[page.bounds], trip)
        slug_by_id = {row.destination.pk: row.destination.slug for row in index.summaries}
        results = [
            _serialize_destination(summary, slug_by_id, trip.currency) for summary in page_summaries
        ]
        return Response(page.build_body(len(matches), results))


def _serialize_destination(
    summary: DestinationSummary, slug_by_id: dict[int, str], currency: str
) -> dict[str, Any]:
    destination, price = summary.destination, summary.lowest_price
    prices = add_display_prices({"price": price, "currency": destination.currency}, currency)
    return {
        "slug": destination.slug,
        "name": destination.name,
        "region": destination.region_id and slug_by_id[destination.region_id],
        "currency": destination.currency,
        "hotel_count": summary.hotel_count,
        "lowest_price": price and round(price, 2),
        "is_converted": summary.is_converted,
        **({"display": prices["display"]} if currency else {}),
    }


class CurrenciesView(VisitorAPIView):
    """Lists the currencies that prices can be converted between."""

    @describe_endpoint(
        "list_currencies",
        "The display currencies",
        {200: serializers.CurrenciesSerializer},
        allow_anonymous=True,
    )
    def get(self, request: Request) -> Response:
        return Response({"results": get_exchange_rates().list_currencies()})


class SearchView(VisitorAPIView):
    """Returns one page of search results."""

    query_fields = dict(QUERY_SERIALIZER.fields)

    @describe_endpoint(
        "search",
        "Search",
        {200: serializers.ResultsSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    @one_moment()
    def get(self, request: Request) -> Response:
        query = parse_hotel_query(request.query_params)
        page = Page(request, query.page, query.page_size)
        results = browse(
            HOTELS, self.visitor, query.search, query.order, page.number, page.size, query.sorting
        )
        hotels = [
            add_display_prices(entry.item, query.currency) | {"promoted": entry.promoted}
            for entry in results.entries
        ]
        if query.circle:
            hotels = [hotel | {"near_km": query.compute_near_km(hotel)} for hotel in hotels]
        metadata = {"slate": results.slate, "outdated": results.outdated}
        return Response(page.build_body(results.count, hotels) | metadata)


class FacetsView(VisitorAPIView):
    """Returns the result count for each filter option, and for each filter's removal."""

    query_fields = FILTER_FIELDS

    @describe_endpoint(
        "count_filters",
        "What each filter would find, in this search",
        {200: serializers.FiltersSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    @one_moment()
    def get(self, request: Request) -> Response:
        query = parse_hotel_query(request.query_params)
        scope = query.search.scope
        facets = HotelFacets(scope, query, get_price_currency(query))
        groups = [
            {"name": group.name, "title": group.title, "options": _serialize_inputs(group.options)}
            for group in facets.get_groups()
        ]
        return Response(
            {
                "count": facets.count(query.search),
                "filters": groups,
                "price_limits": _serialize_links(facets.get_price_limits()),
                "relaxations": _serialize_links(facets.get_relaxations()),
            }
        )


def _serialize_inputs(options: Iterable[Option]) -> list[dict[str, Any]]:
    return [
        {
            "label": option.label,
            "count": option.count,
            "value": option.value,
            "chosen": option.is_selected,
        }
        for option in options
    ]


def _serialize_links(options: Iterable[Option]) -> list[dict[str, Any]]:
    return [
        {"label": option.label, "count": option.count, "changes": option.changes}
        for option in options
    ]


class NearMissesView(VisitorAPIView):
    """Returns high-scoring hotels that only a relaxed search matches."""

    query_fields = FILTER_FIELDS

    @describe_endpoint(
        "near_misses",
        "Good hotels just outside the filters",
        {200: serializers.NearMissesSerializer},
        query=query_fields,
        allow_anonymous=True,
    )
    @one_moment()
    def get(self, request: Request) -> Response:
        query = parse_hotel_query(request.query_params)
        search = query.search
        # Validates the destination, which is not loaded below if no filter can be relaxed.
        Facets(HOTELS, search)
        misses = near_misses(HOTELS, self.visitor, search, relax_filters(search))
        results = [
            add_display_prices(entry.item, query.currency)
            | {"reasons": [format_converted_near_miss(entry.item, query, misses.best_match)]}
            for entry in misses.entries
        ]
        return Response(
            {"slate": misses.slate, "best_match": misses.best_match, "results": results}
        )
