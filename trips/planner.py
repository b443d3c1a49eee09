"""The packages for a plan, shared by the pages and the API."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.utils.translation import gettext as _

from hotels.presentation.formatting import format_money
from recommender.host import Package, PackageReason, Visitor, recommend_packages
from trips.itineraries import Itinerary, Part, Stop, get_minor_unit
from trips.plans import Plan
from trips.repricing import PricedPart, PricedTrip, Status
from trips.slots import PlannedSlot, build_slots


class Proposal(NamedTuple):
    """A recommended package, with the sentences that compare it with the others."""

    position: int
    trip: PricedTrip
    reasons: list[str]


class EmptySlot(NamedTuple):
    """A required part that nothing can fill."""

    leg: int
    kind: str
    message: str


class Proposals(NamedTuple):
    """The result of a plan. `min_total` is None if there is an empty slot."""

    slate_id: UUID | None
    proposals: list[Proposal]
    min_total: Decimal | None
    empty_slots: list[EmptySlot]


def propose_trips(plan: Plan, visitor: Visitor | None) -> Proposals:
    """Return the best packages within the budget, and record their slate for `visitor`."""
    slots, combinations = build_slots(plan, visitor)
    result = recommend_packages(
        visitor,
        [planned.slot for planned in slots],
        plan.budget,
        plan.size,
        precision=get_minor_unit(plan.currency),
        combinations=combinations,
    )
    return Proposals(
        result.slate,
        [_build_proposal(plan, slots, package) for package in result.packages],
        result.min_total,
        [_describe_empty_slot(slots[index]) for index in result.empty_slot_indices],
    )


def _build_proposal(plan: Plan, slots: Sequence[PlannedSlot], package: Package) -> Proposal:
    stops, parts = [], []
    for index, (planned, item) in enumerate(zip(slots, package.items, strict=True)):
        if item is None:
            continue
        origin, destination = planned.alternatives[item.search_index]
        search = planned.slot.searches[item.search_index]
        if planned.kind == "hotel":
            trip_query = plan.legs[planned.leg_index].query.trip_query
            stops.append(Stop(destination.slug, destination.name, {**search.occasion}, trip_query))
        identity = index, planned.leg_index, planned.kind, item.key, item.item["name"]
        part = Part(*identity, search.scope, origin.slug, planned.person_count, item.cost)
        parts.append(PricedPart(part, Status.UNCHANGED, item.item, item.cost))
    plain_parts = [priced.part for priced in parts]
    itinerary = Itinerary(stops, plain_parts, plan.budget, plan.currency, plan.data)
    reasons = [_format_reason(reason, slots, itinerary) for reason in package.reasons]
    trip = PricedTrip(itinerary, parts)
    return Proposal(package.position, trip, reasons or [_("Within your budget.")])


def _format_reason(reason: PackageReason, slots: Sequence[PlannedSlot], trip: Itinerary) -> str:
    amount = format_money(float(reason.amount), trip.currency)
    if reason.slot_index is None:
        return _("The cheapest of these trips, by %s.") % amount
    planned = slots[reason.slot_index]
    subjects = {
        "hotel": _("the hotel in %s"),
        "activity": _("things to do in %s"),
        "transport": _("getting to %s"),
    }
    subject = subjects[planned.kind] % trip.stops[planned.leg_index].name
    sentence = (
        _("Saves %(amount)s on %(subject)s, against the average of the others.")
        if reason.kind == "saves"
        else _("Spends %(amount)s more on %(subject)s than the average of the others.")
    )
    return sentence % {"amount": amount, "subject": subject}


def _describe_empty_slot(planned: PlannedSlot) -> EmptySlot:
    origins, destinations = (
        " / ".join(dict.fromkeys(city.name for city in cities))
        for cities in zip(*planned.alternatives, strict=True)
    )
    if planned.slot.locked_key:
        message = _("Stop %(number)d, %(name)s: what you locked no longer suits. Unlock it.")
    elif planned.kind == "hotel":
        message = _("Stop %(number)d, %(name)s: no hotel suits these dates, party and filters.")
    else:
        message = _("Stop %(number)d, %(name)s: we know of no transport from %(origin)s then.")
    values = {"number": planned.leg_index + 1, "name": destinations, "origin": origins}
    return EmptySlot(planned.leg_index, planned.kind, message % values)
