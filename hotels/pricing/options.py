"""The combinations of rooms that one hotel offers to a party."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from hotels.models import Hotel, RoomType
from hotels.pricing.requests import OfferRequest, Party
from hotels.pricing.rooms import UNLIMITED, RoomPrices, RoomTable

MAX_COMBINATIONS = 12


class RoomSelection(NamedTuple):
    """Some rooms of one type. `rooms_left` is None if it is unknown."""

    room_type: RoomType
    quantity: int
    rooms_left: int | None


@dataclass(frozen=True)
class RoomOption:
    """A bookable combination. `total` is for the whole stay, in the hotel's currency."""

    rooms: tuple[RoomSelection, ...]
    total: Decimal
    is_estimate: bool

    @property
    def key(self) -> str:
        """An identifier for a form or a URL, such as "12x1-14x2"."""
        return "-".join(f"{room.room_type.pk}x{room.quantity}" for room in self.rooms)


class RoomOptions(NamedTuple):
    """The options, cheapest first, or else the reason why there are none."""

    options: list[RoomOption]
    reason: str = ""
    """One of no_room_types, capacity, requirements, min_stay and unavailable."""
    min_stay: int | None = None
    """With the reason min_stay: the fewest nights for which the hotel has an option."""


class Combination(NamedTuple):
    """Rooms as (room table index, quantity) pairs. The field order is the sort order."""

    cents: int
    estimate_count: int
    quantities: tuple[tuple[int, int], ...]


def list_room_options(hotel: Hotel, request: OfferRequest) -> RoomOptions:
    """Return every fitting room, or for several rooms, the cheapest `MAX_COMBINATIONS`."""
    table, party, stay = RoomTable(Hotel.objects.filter(pk=hotel.pk)), request.party, request.stay
    if not len(table):
        return RoomOptions([], "no_room_types")
    if table.capacities.max() * party.rooms < party.guests:
        return RoomOptions([], "capacity")
    if stay and hotel.rates.filter(night__in=stay.dates, price=None).exists():
        return RoomOptions([], "unavailable")
    prices = table.get_prices(stay)
    limit = len(table) if party.rooms == 1 else MAX_COMBINATIONS
    if not (combinations := _find_combinations(table, prices, request, limit)):
        return _explain_unavailability(table, prices, request)
    room_types = RoomType.objects.in_bulk(table.ids.tolist())
    rooms_left = [None if count == UNLIMITED else count for count in prices.rooms_left.tolist()]
    return RoomOptions(
        [
            RoomOption(
                tuple(
                    RoomSelection(room_types[int(table.ids[index])], quantity, rooms_left[index])
                    for index, quantity in quantities
                ),
                Decimal(cents).scaleb(-2),
                bool(estimate_count),
            )
            for cents, estimate_count, quantities in combinations
        ]
    )


def _explain_unavailability(
    table: RoomTable, prices: RoomPrices, request: OfferRequest
) -> RoomOptions:
    for min_stay in sorted(set(prices.min_stay[prices.min_stay > request.nights].tolist())):
        relaxed_prices = prices._replace(min_stay=prices.min_stay * (prices.min_stay > min_stay))
        if _find_combinations(table, relaxed_prices, request, 1):
            return RoomOptions([], "min_stay", min_stay)
    has_other_terms = _find_combinations(
        table, prices, OfferRequest(request.stay, request.party), 1
    )
    return RoomOptions([], "requirements" if has_other_terms else "unavailable")


def _find_combinations(
    table: RoomTable, prices: RoomPrices, request: OfferRequest, limit: int
) -> list[Combination]:
    """Return the `limit` cheapest combinations, by k-best dynamic programming."""
    party: Party = request.party
    max_capacity = int(table.capacities.max())
    # Keyed by the rooms and the guests that remain to be allocated.
    states = {(party.rooms, party.guests): [Combination(0, 0, ())]}
    for index, count in enumerate(table.count_bookable(prices, request).tolist()):
        next_states = defaultdict(list, {state: [*found] for state, found in states.items()})
        for (rooms, guests), combinations in states.items():
            for quantity in range(1, min(count, rooms) + 1):
                remaining_guests = max(0, guests - quantity * int(table.capacities[index]))
                if remaining_guests > (rooms - quantity) * max_capacity:
                    continue
                cents = quantity * int(prices.cents[index])
                estimate_count = quantity * int(prices.is_estimate[index])
                next_states[rooms - quantity, remaining_guests] += [
                    Combination(
                        previous.cents + cents,
                        previous.estimate_count + estimate_count,
                        (*previous.quantities, (index, quantity)),
                    )
                    for previous in combinations
                ]
        states = {state: sorted(found)[:limit] for state, found in next_states.items()}
    return states.get((0, 0), [])
