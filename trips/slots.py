"""The translation of a plan to the recommender's slots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from math import inf
from typing import NamedTuple

from django.utils.translation import gettext as _

from hotels.catalogue import HOTELS, get_exchange_rates
from hotels.models import Destination
from hotels.pricing import OfferRequest
from hotels.search.destination_ranking import MAX_DESTINATIONS, match_destinations
from hotels.search.destinations import get_destination_index
from recommender.host import Facets, Refusal, Search, Slot, Visitor
from trips.catalogues import CATALOGUE_BY_KIND, build_route_search
from trips.plans import EXCLUSION_FIELDS, LOCK_FIELDS, Leg, Plan

MAX_OPEN_DESTINATIONS, MAX_ROUTES = 5, 100

type Route = tuple[Destination, ...]
"""A destination for each leg."""


class Alternative(NamedTuple):
    """One search of a slot. `origin` is where its item starts, and so gives its currency."""

    origin: Destination
    destination: Destination


class PlannedSlot(NamedTuple):
    """A slot with its meaning. `alternatives` has one entry for each of its searches."""

    slot: Slot
    leg_index: int
    kind: str
    alternatives: list[Alternative]
    person_count: int


def build_slots(
    plan: Plan, visitor: Visitor | None
) -> tuple[list[PlannedSlot], list[list[int]] | None]:
    """Return the slots of `plan`, and the combinations of their searches if there are several."""
    routes = _list_routes(plan, visitor)
    slots, columns = [], []
    for leg_index, leg in enumerate(plan.legs):
        for kind in CATALOGUE_BY_KIND:
            if not _is_included(plan, routes[0], leg_index, kind):
                _reject_adjustments(leg, leg_index, kind)
                continue
            origin_index = leg_index - (kind == "transport")
            by_route = [Alternative(route[origin_index], route[leg_index]) for route in routes]
            alternatives = list(dict.fromkeys(by_route))
            slots.append(_build_slot(plan, leg_index, kind, alternatives))
            columns.append(list(map(alternatives.index, by_route)))
    return slots, [list(row) for row in zip(*columns, strict=True)] if len(routes) > 1 else None


def _is_included(plan: Plan, route: Route, leg_index: int, kind: str) -> bool:
    if kind == "transport":
        return plan.has_transport and leg_index > 0 and route[leg_index - 1] != route[leg_index]
    return kind == "hotel" or plan.has_activities


def _reject_adjustments(leg: Leg, leg_index: int, kind: str) -> None:
    if leg.locked_keys[kind] or leg.excluded_keys[kind]:
        name = (LOCK_FIELDS if leg.locked_keys[kind] else EXCLUSION_FIELDS)[kind]
        message = _("This stop has no such part to lock or swap.")
        raise Refusal(f"legs[{leg_index}].{name}", "not_planned", message)


def _build_slot(
    plan: Plan, leg_index: int, kind: str, alternatives: list[Alternative]
) -> PlannedSlot:
    leg = plan.legs[leg_index]
    factors = [_require_factor(origin, plan.currency) for origin, _destination in alternatives]
    searches = []
    for (origin, destination), factor in zip(alternatives, factors, strict=True):
        if kind == "hotel":
            searches.append(_build_hotel_search(leg, destination, factor))
        elif kind == "activity":
            searches.append(Search(destination.slug))
        else:
            days = plan.legs[leg_index - 1].stay.check_out, leg.stay.check_in
            searches.append(build_route_search(origin.slug, destination.slug, *days))
    # A hotel's price is already that of the whole party.
    party = OfferRequest.from_occasion(leg.query.search.occasion).party
    person_count = 1 if kind == "hotel" else party.guests
    slot = Slot(
        CATALOGUE_BY_KIND[kind],
        searches,
        quantity=leg.stay.nights if kind == "hotel" else 1,
        cost_multiplier=[factor * person_count for factor in factors],
        locked_key=leg.locked_keys[kind],
        excluded_keys=leg.excluded_keys[kind],
        is_optional=kind == "activity",
        rating_feature="rating" if kind == "hotel" else None,
        name=f"Leg {leg_index + 1}: {kind}",
    )
    return PlannedSlot(slot, leg_index, kind, alternatives, person_count)


def get_factor(destination: Destination, currency: str) -> float | None:
    """Return the units of `currency` for one of the destination's, or None without a rate."""
    return get_exchange_rates().get_factor(destination.currency or currency, currency)


def _require_factor(destination: Destination, currency: str) -> float:
    if (factor := get_factor(destination, currency)) is None:
        message = _(
            "We have no current exchange rate from %(source)s, which %(name)s uses, to %(target)s."
        ) % {"source": destination.currency, "name": destination.name, "target": currency}
        raise Refusal("currency", "missing_exchange_rate", message)
    return factor


def _build_hotel_search(leg: Leg, destination: Destination, factor: float) -> Search:
    """Return the leg's search in `destination`, with price bounds in that one's currency."""
    search = leg.query.search
    at_least, at_most = (
        {name: value / factor if name == "price" else value for name, value in bounds.items()}
        for bounds in (search.at_least, search.at_most)
    )
    return replace(search, scope=destination.slug, at_least=at_least, at_most=at_most)


def _list_routes(plan: Plan, visitor: Visitor | None) -> list[Route]:
    """Return the routes to consider. An open leg never repeats another leg's destination."""
    known = [leg.destination or _get_locked_destination(leg) for leg in plan.legs]
    fixed = {destination for destination in known if destination}
    options = [
        [destination] if destination else _shortlist_cities(plan, leg, visitor, fixed)
        for leg, destination in zip(plan.legs, known, strict=True)
    ]
    distinct_count = len(fixed) + known.count(None)
    distinct_routes = (route for route in product(*options) if len(set(route)) == distinct_count)
    if not (routes := list(islice(distinct_routes, MAX_ROUTES))):
        message = _("No other destination has a hotel for this stop. Name one, or relax a filter.")
        open_indices = (index for index, destination in enumerate(known) if not destination)
        index = min(open_indices, key=lambda index: len(options[index]))
        raise Refusal(f"legs[{index}].destination", "no_destination", message)
    return routes


def _get_locked_destination(leg: Leg) -> Destination | None:
    slug = (key := leg.locked_keys["hotel"]) and HOTELS.scope_of(key)
    return get_destination_index().get_by_slug(slug) if slug else None


def _shortlist_cities(
    plan: Plan, leg: Leg, visitor: Visitor | None, excluded: set[Destination]
) -> Sequence[Destination]:
    """Return the cities that best match the visitor's taste and have a hotel for `leg`."""
    destinations = [summary.destination for summary in get_destination_index().summaries]
    region_ids = {destination.region_id for destination in destinations}
    cities = [city for city in destinations if city.pk not in region_ids and city not in excluded]
    matches = match_destinations(visitor, leg.query, ()) if visitor else {}
    cities.sort(key=lambda city: -matches[city.pk].score if city.pk in matches else inf)
    factors = {city: factor for city in cities if (factor := get_factor(city, plan.currency))}
    if cities and not factors:
        _require_factor(cities[0], plan.currency)

    def iter_available_cities() -> Iterator[Destination]:
        for city, factor in islice(factors.items(), MAX_DESTINATIONS):
            search = _build_hotel_search(leg, city, factor)
            if Facets(HOTELS, search).count(search):
                yield city

    return list(islice(iter_available_cities(), MAX_OPEN_DESTINATIONS))
