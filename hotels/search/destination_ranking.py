"""Destinations in the order of a visitor's taste, each with its best match."""

from collections.abc import Collection, Iterable, Iterator
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from django.db.models import F

from hotels.bookings import price_hotels
from hotels.catalogue import HOTELS, get_listed_hotels
from hotels.features import FIELDS, build_feature_row
from hotels.models import Destination
from hotels.search.destinations import get_destination_index
from hotels.search.query import HotelQuery
from recommender.host import Items, Visitor, get_blocked_keys, get_derived, score_across_scopes

MAX_DESTINATIONS, MAX_SAMPLED_HOTELS = 24, 6000
TOP_SHARE = 0.1
"""A destination's score is the mean over this share of its hotels, so its size has no effect."""
MATCH_CANDIDATE_COUNT = 4


class DestinationMatch(NamedTuple):
    """A destination's score, and the JSON of its best available hotel."""

    score: float
    hotel: dict[str, Any] | None


class _Sample(NamedTuple):
    items: Items
    rows_by_destination: dict[Destination, range]


def match_destinations(
    visitor: Visitor, trip: HotelQuery, dismissed_keys: Collection[str]
) -> dict[int, DestinationMatch]:
    """Return the matches of the largest destinations by id, or none if the taste is unknown."""
    if not visitor.revision:
        return {}
    scores = score_across_scopes(HOTELS, visitor, _convert_sample)
    if scores is None or len(scores) != len((sample := _get_sample()).items):
        return {}
    keys, capacities = sample.items.keys, sample.items.values["max_guests"]
    party, mean_scores, candidate_keys = trip.offer.party, {}, {}
    for destination, rows in sample.rows_by_destination.items():
        ranked_rows = rows.start + np.argsort(-scores[rows.start : rows.stop], kind="stable")
        mean_scores[destination.pk] = scores[ranked_rows[: int(len(rows) * TOP_SHARE) + 1]].mean()
        excluded_keys = {*dismissed_keys, *get_blocked_keys(HOTELS, destination.slug)}
        candidate_keys[destination.pk] = [
            keys[row]
            for row in ranked_rows[:100].tolist()
            if keys[row] not in excluded_keys and capacities[row] * party.rooms >= party.guests
        ][:MATCH_CANDIDATE_COUNT]
    priced_hotels = price_hotels([key for keys in candidate_keys.values() for key in keys], trip)
    hotels = {str(hotel["id"]): hotel for hotel in priced_hotels if not hotel["obstacle"]}
    return {
        pk: DestinationMatch(
            float(mean_scores[pk]), next(filter(None, map(hotels.get, keys)), None)
        )
        for pk, keys in candidate_keys.items()
    }


def _get_sample() -> _Sample:
    return get_derived(HOTELS, "destination_sample", _load_sample)


def _load_sample() -> _Sample:
    """Load up to `MAX_SAMPLED_HOTELS`. Small destinations are whole, and the rest share equally."""
    summaries = get_destination_index().summaries[:MAX_DESTINATIONS]
    rows: list[dict[str, Any]] = []
    rows_by_destination = {}
    for remaining_count, summary in reversed(list(enumerate(summaries, 1))):
        limit = (MAX_SAMPLED_HOTELS - len(rows)) // remaining_count
        stride, start = -(-(summary.hotel_count or 1) // limit), len(rows)
        rows += _read_rows(summary.destination, stride, limit)
        if len(rows) > start:
            rows_by_destination[summary.destination] = range(start, len(rows))
    return _Sample(Items.from_rows(HOTELS.features, rows), rows_by_destination)


def _read_rows(destination: Destination, stride: int, limit: int) -> Iterator[dict[str, Any]]:
    hotels = get_listed_hotels().filter_destinations([destination]).order_by("pk")
    hotels = hotels.alias(remainder=F("pk") % stride).filter(remainder=0)
    for hotel in hotels.values("pk", *FIELDS)[:limit]:
        # A preferred neighbourhood says nothing about another city.
        yield build_feature_row(hotel["pk"], hotel | {"latitude": None, "longitude": None})


def _convert_sample(scope: str) -> Items:
    """Return the sample, with each foreign price at its relative level among those of `scope`."""
    items, rows_by_destination = _get_sample()
    if not (source := get_destination_index().get_by_slug(scope)):
        return items
    prices = list(items.values["price"])
    foreign_rows = [
        rows for row, rows in rows_by_destination.items() if row.currency != source.currency
    ]
    if foreign_rows:
        source_hotels = get_listed_hotels().filter_destinations([source])
        source_median = _get_median(source_hotels.values_list("price", flat=True)[:500])
        for rows in foreign_rows:
            factor = source_median / _get_median(prices[rows.start : rows.stop])
            prices[rows.start : rows.stop] = [prices[row] and prices[row] * factor for row in rows]
    return Items(items.keys, {**items.values, "price": prices})


def _get_median(prices: Iterable[Any]) -> float:
    return float(median([price for price in prices if price] or [1]))
