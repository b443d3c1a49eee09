"""The home page."""

from math import inf
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from hotels.presentation.prices import format_approximate
from hotels.search.destination_ranking import MAX_DESTINATIONS, DestinationMatch, match_destinations
from hotels.search.destinations import DestinationSummary, get_destination_index, price_summaries
from hotels.views.cards import CardBuilder
from hotels.views.helpers import site_page, validate_trip
from hotels.views.lists import build_recent_cards

NO_MATCH = DestinationMatch(-inf, None)


@site_page
def show_home(request: HttpRequest) -> HttpResponse:
    return render_destinations(request, {})


def _format_lowest_price(summary: DestinationSummary, builder: CardBuilder) -> str:
    price, currency = summary.lowest_price, summary.destination.currency
    prices = builder.format_prices({"price": price, "currency": currency})
    if price and summary.is_converted:
        return prices.nightly if prices.original else format_approximate(price, currency)
    return f"{prices.nightly} ({prices.original})" if prices.original else prices.nightly


def render_destinations(
    request: HttpRequest,
    extra_context: dict[str, Any],
    summaries: list[DestinationSummary] | None = None,
) -> HttpResponse:
    """Render `summaries`, or the largest destinations, in the order of the visitor's taste."""
    trip, errors = validate_trip(request)
    builder, matches = CardBuilder(request, trip), {}
    if builder.visitor:
        matches = match_destinations(builder.visitor, trip, builder.dismissed_keys)
    summaries = (summaries or get_destination_index().summaries)[:MAX_DESTINATIONS]
    rows = [
        (row, matches.get(row.destination.pk, NO_MATCH)) for row in price_summaries(summaries, trip)
    ]
    context = builder.get_context()
    context |= {
        "errors": errors,
        "tiles": [
            (
                summary,
                _format_lowest_price(summary, builder),
                match.hotel and builder.build(match.hotel, "match", None),
            )
            for summary, match in sorted(rows, key=lambda row: -row[1].score)
        ],
        "is_ranked": bool(matches),
        "link_query": "&".join(filter(None, [trip.trip_query, builder.currency_query])),
        "destination_name": request.GET.get("destination", "")[:200],
        "recent": build_recent_cards(builder, 4),
    }
    return render(request, "hotels/home.html", context | extra_context)
