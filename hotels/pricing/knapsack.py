"""The cheapest combination of rooms for a party, in many hotels at once."""

import numpy as np

from hotels.pricing.hotel_rates import Cents
from hotels.pricing.requests import Party
from hotels.pricing.room_rates import Integers

MAX_STATES = 200_000
"""The size of the table for one chunk of hotels, which bounds memory for any party."""


def compute_min_costs(
    starts: Integers, costs: Cents, capacities: Integers, counts: Integers, party: Party
) -> Cents:
    """Return each hotel's least cost of `party.rooms` rooms that hold the party, or infinity.

    `costs`, `capacities` and `counts` describe room types, grouped by hotel. `starts` has the
    index of each hotel's first one. This is a bounded knapsack with a cardinality constraint.
    """
    if party.rooms == 1:
        is_feasible = (counts > 0) & (capacities >= party.guests)
        return np.minimum.reduceat(np.where(is_feasible, costs, np.inf), starts)
    max_capacities = np.maximum.reduceat(capacities * (counts > 0), starts)
    type_counts = np.diff(starts, append=len(costs))
    hotels = np.flatnonzero(max_capacities * party.rooms >= party.guests)
    # In this order, the hotels that have an n-th room type are a prefix of each chunk.
    hotels = hotels[np.argsort(-type_counts[hotels], kind="stable")]
    # Each room holds at least one guest, so the state counts only the guests beyond those.
    extra_guests = np.arange(party.guests - party.rooms + 1)
    chunk_size = MAX_STATES // (len(extra_guests) * (party.rooms + 1))
    min_costs = np.full(len(starts), np.inf)
    for start in range(0, len(hotels), chunk_size):
        chunk = hotels[start : start + chunk_size]
        # table[r, g, h] is the least cost of r rooms that hold r + g guests in hotel h.
        table = np.full((party.rooms + 1, len(extra_guests), len(chunk)), np.inf)
        table[0, 0] = 0
        flat_table = table.reshape(party.rooms + 1, -1)
        for offset in range(type_counts[chunk[0]]):
            rooms = starts[chunk[type_counts[chunk] > offset]] + offset
            remaining_guests = np.maximum(extra_guests[:, None] - (capacities[rooms] - 1), 0)
            sources = remaining_guests * len(chunk) + np.arange(len(rooms))
            room_costs, room_counts = costs[rooms], counts[rooms]
            for taken in range(room_counts.max()):
                # A combination with fewer than `taken` rooms cannot already hold that many.
                candidates = flat_table[taken:-1].take(sources, axis=1)
                candidates += np.where(room_counts > taken, room_costs, np.inf)
                targets = table[taken + 1 :, :, : len(rooms)]
                np.minimum(targets, candidates, out=targets)
        min_costs[chunk] = table[-1, -1]
    return min_costs
