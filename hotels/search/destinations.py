"""The destination index, which each process caches until the catalogue changes."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cached_property, lru_cache
from math import inf
from typing import Any, NamedTuple

from django.db.models import Count, Min
from django.utils import timezone

from hotels.catalogue import HOTEL_ID_PATTERN, HOTELS, get_exchange_rates, get_listed_hotels
from hotels.models import Destination, Hotel, slugify_destination
from hotels.pricing import quote_hotels
from hotels.search.query import HotelQuery
from recommender.host import edition_of, get_blocked_keys

CITY_FIELDS = "destination", "destination__region", "destination__currency"
MAX_SLUG_LENGTH = 100
MAX_CACHED_DESTINATIONS = 1000
MAX_PRICED_HOTELS = 20_000
"""Pricing a trip reads every hotel of the summaries, which must not delay the home page."""


class DestinationSummary(NamedTuple):
    """A destination's hotel count and lowest nightly price. `None` means not computed."""

    destination: Destination
    hotel_count: int | None
    lowest_price: float | None
    """In the destination's currency. Hotels without a current rate to that are left out."""
    is_converted: bool = False


def _summarise_without(destination: Destination, keys: frozenset[str]) -> DestinationSummary:
    """Return the summary of `destination` without the hotels that have `keys`."""
    hotels = get_listed_hotels().filter_destinations([destination])
    hotels = hotels.exclude(pk__in=filter(HOTEL_ID_PATTERN.fullmatch, keys))
    rows = hotels.values_list(*CITY_FIELDS).annotate(Count("pk"), Min("price"))
    return _summarise([destination], rows)[0]


class DestinationIndex:
    """The destinations of one catalogue version.

    Each part loads lazily, so that after a change a search page makes only indexed lookups.
    """

    def __init__(self) -> None:
        self._load_by_slug = lru_cache(MAX_CACHED_DESTINATIONS)(
            lambda slug: Destination.objects.filter(slug=slug).first()
        )
        self.summarise_without = lru_cache(MAX_CACHED_DESTINATIONS)(_summarise_without)

    def get_by_slug(self, slug: str) -> Destination | None:
        # PostgreSQL rejects a NUL, and a long slug would be retained as a cache key.
        if "\0" in slug or len(slug) > MAX_SLUG_LENGTH:
            return None
        return self._load_by_slug(slug)

    def filter_by_name(self, text: str) -> list[DestinationSummary]:
        """Return the summaries whose name contains `text`, ignoring case and accents."""
        slug = slugify_destination(text)
        return [
            summary
            for summary in self.summaries
            if slug in slugify_destination(summary.destination.name)
        ]

    @cached_property
    def has_generated_hotels(self) -> bool:
        return Hotel.objects.filter(generated=True).exists()

    @cached_property
    def summaries(self) -> list[DestinationSummary]:
        """Every destination that has hotels, in descending order of hotel count."""
        rows = get_listed_hotels().values_list(*CITY_FIELDS).annotate(Count("pk"), Min("price"))
        summaries = _summarise(Destination.objects.order_by("name"), rows)
        return sorted(
            (summary for summary in summaries if summary.hotel_count),
            key=lambda summary: -(summary.hotel_count or 0),
        )


def _summarise(
    destinations: Iterable[Destination], rows: Iterable[Any]
) -> list[DestinationSummary]:
    """Summarise `rows`, each of which has `CITY_FIELDS`, a hotel count and their lowest price."""
    counts: dict[int | None, int] = defaultdict(int)
    prices: dict[int | None, dict[str, float]] = defaultdict(dict)
    for city_id, region_id, currency, count, price in rows:
        for pk in city_id, region_id:
            counts[pk] += count
            if price:
                prices[pk][currency] = min(float(price), prices[pk].get(currency, inf))
    rates, summaries = get_exchange_rates(), []
    for destination in destinations:
        converted_prices = [
            (price * factor, currency != destination.currency)
            for currency, price in prices[destination.pk].items()
            if (factor := rates.get_factor(currency, destination.currency))
        ]
        lowest = min(converted_prices, default=(None, False))
        summaries.append(DestinationSummary(destination, counts[destination.pk], *lowest))
    return summaries


def get_destination_index() -> DestinationIndex:
    return _get_index_for_version(edition_of(HOTELS), timezone.now().date())


@lru_cache(maxsize=1)
def _get_index_for_version(items_version: int, today: date) -> DestinationIndex:
    """Return a new index. `today` is in the cache key, because exchange rates expire."""
    return DestinationIndex()


def price_summaries(
    summaries: list[DestinationSummary], trip: HotelQuery
) -> list[DestinationSummary]:
    """Return `summaries` for `trip`, with no counts or prices above `MAX_PRICED_HOTELS`."""
    destinations = [summary.destination for summary in summaries]
    blocked_keys = {row.pk: frozenset(get_blocked_keys(HOTELS, row.slug)) for row in destinations}
    if not trip.has_trip:
        return [
            get_destination_index().summarise_without(summary.destination, keys)
            if (keys := blocked_keys[summary.destination.pk])
            else summary
            for summary in summaries
        ]
    if sum(summary.hotel_count or 0 for summary in summaries) > MAX_PRICED_HOTELS:
        return [DestinationSummary(destination, None, None) for destination in destinations]
    hotels = get_listed_hotels().filter_destinations(destinations)
    quotes = quote_hotels(hotels, trip.offer)
    rows = []
    for pk, *destination_ids, currency in hotels.values_list("pk", *CITY_FIELDS):
        if quote := quotes.get(str(pk)):
            # A hotel may be blocked in its city and not in its region, or the reverse.
            ids = [None if str(pk) in blocked_keys.get(id_, ()) else id_ for id_ in destination_ids]
            rows.append((*ids, currency, 1, quote["price"]))
    return _summarise(destinations, rows)
