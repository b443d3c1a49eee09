"""The current prices and availability of an itinerary."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum, auto
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from hotels.presentation.formatting import format_money
from hotels.search.destinations import get_destination_index
from hotels.search.query import get_earliest_check_in
from recommender.host import Search, Slot, recommend_packages
from trips.catalogues import CATALOGUE_BY_KIND, build_route_search
from trips.itineraries import Itinerary, Part, Stop, get_minor_unit
from trips.models import Transport
from trips.plans import MAX_BUDGET
from trips.slots import get_factor


class Status(StrEnum):
    """How a part compares with its state in the itinerary."""

    UNCHANGED = auto()
    CHANGED = auto()
    SOLD_OUT = auto()
    PAST = auto()
    NO_EXCHANGE_RATE = auto()


class PricedPart(NamedTuple):
    """A part with its current JSON and total. Both are None if it cannot be priced."""

    part: Part
    status: Status
    item: Any = None
    total: Decimal | None = None


@dataclass(frozen=True)
class PricedTrip:
    """An itinerary with the current state of each part."""

    itinerary: Itinerary
    parts: list[PricedPart]

    @property
    def total(self) -> Decimal:
        """The sum over the parts that still have a price."""
        return sum((priced.total or Decimal(0) for priced in self.parts), Decimal(0))

    @property
    def remaining(self) -> Decimal:
        return self.itinerary.budget - self.total

    @property
    def is_complete(self) -> bool:
        return all(priced.total is not None for priced in self.parts)

    def group_by_stop(self) -> list[tuple[Stop, list[PricedPart]]]:
        return [
            (stop, [priced for priced in self.parts if priced.part.leg == index])
            for index, stop in enumerate(self.itinerary.stops)
        ]

    def with_current_prices(self) -> Itinerary:
        """Return the itinerary with the current total of each part that has one."""
        parts = [
            part if total is None else part._replace(total=total)
            for part, _status, _item, total in self.parts
        ]
        return replace(self.itinerary, parts=parts)

    def list_changes(self) -> list[str]:
        """Return a sentence for each part that has changed."""
        sentences = {
            Status.CHANGED: _("%(name)s was %(before)s, and is now %(after)s."),
            Status.SOLD_OUT: _("%(name)s has sold out, or is no longer offered."),
            Status.PAST: _("The date of %(name)s has passed."),
            Status.NO_EXCHANGE_RATE: _("We have no current exchange rate for %(name)s."),
        }
        currency = self.itinerary.currency
        return [
            sentences[status]
            % {
                "name": part.name,
                "before": format_money(float(part.total), currency),
                "after": format_money(float(total or 0), currency),
            }
            for part, status, _item, total in self.parts
            if status in sentences
        ]


def reprice_trip(itinerary: Itinerary) -> PricedTrip:
    """Price every part of `itinerary` again. Nothing is recorded."""
    return PricedTrip(itinerary, [reprice_part(itinerary, part) for part in itinerary.parts])


def reprice_part(itinerary: Itinerary, part: Part) -> PricedPart:
    """Price `part` as a package of one locked slot, so that it is rounded as when it was planned.

    The plan's filters are not applied: a hotel that now exceeds one has not sold out.
    """
    stop, today = itinerary.stops[part.leg], get_earliest_check_in()
    if (stop.stay.check_out if part.kind == "activity" else stop.stay.check_in) < today:
        return PricedPart(part, Status.PAST)
    if not (origin := get_destination_index().get_by_slug(part.origin)):
        return PricedPart(part, Status.SOLD_OUT)
    if (factor := get_factor(origin, itinerary.currency)) is None:
        return PricedPart(part, Status.NO_EXCHANGE_RATE)
    search = Search(part.scope, occasion=stop.occasion if part.kind == "hotel" else {})
    if part.kind == "transport":
        # Between two stays, a departure can pass before the next check-in does.
        if Transport.objects.filter(pk=part.key, date__lt=today).exists():
            return PricedPart(part, Status.PAST)
        first_day = max(itinerary.stops[part.leg - 1].stay.check_out, today)
        search = build_route_search(origin.slug, stop.slug, first_day, stop.stay.check_in)
    slot = Slot(
        CATALOGUE_BY_KIND[part.kind],
        search,
        quantity=stop.stay.nights if part.kind == "hotel" else 1,
        cost_multiplier=factor * part.person_count,
        locked_key=part.key,
    )
    precision = get_minor_unit(itinerary.currency)
    # The recommender bounds `limit` in minor units, and KWD has 1,000 of them to a unit.
    limit = MAX_BUDGET * min(Decimal(1), 100 * precision)
    for package in recommend_packages(None, [slot], limit, 1, precision=precision).packages:
        if item := package.items[0]:
            status = Status.UNCHANGED if item.cost == part.total else Status.CHANGED
            return PricedPart(part, status, item.item, item.cost)
    return PricedPart(part, Status.SOLD_OUT)
