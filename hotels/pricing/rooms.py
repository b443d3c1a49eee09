"""The price and availability of each room type of some hotels, as arrays."""

from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from hotels.models import Hotel, RoomType
from hotels.pricing import room_rates
from hotels.pricing.hotel_rates import CENTS, Cents, add_base_prices
from hotels.pricing.requests import OfferRequest, Stay
from hotels.pricing.room_rates import Integers

UNLIMITED = room_rates.ROOMS_LEFT.max_value


class RoomPrices(NamedTuple):
    """For each room type: the price of one room for the whole stay, and its restrictions."""

    cents: Cents
    is_estimate: NDArray[np.bool_]
    min_stay: Integers
    rooms_left: Integers
    """Zero if it is closed or has no price, and `UNLIMITED` if the count is unknown."""


class RoomTable:
    """The room types on sale in some hotels, ordered by hotel id and then by their own."""

    def __init__(self, hotels: QuerySet[Hotel]) -> None:
        room_types = RoomType.objects.filter(hotel__in=hotels.values("pk"), retired=False)
        rows = room_types.order_by("hotel_id", "pk").values_list(
            CENTS,
            "pk",
            "hotel_id",
            "capacity",
            "breakfast",
            "free_cancellation",
            "hotel__has_calendar",
        )
        columns = np.fromiter(rows.iterator(), np.dtype((float, 7))).T.copy()
        self._base_cents = columns[0].copy()
        self.ids, self.hotel_ids, self.capacities = columns[1:4].astype(np.int64)
        self._breakfast, self._free_cancellation, self._has_calendar = columns[4:].astype(bool)
        blocks, slots = np.divmod(self.ids, room_rates.BLOCK_SIZE)
        self._blocks, block_indices = np.unique(blocks, return_inverse=True)
        self._slots = block_indices * room_rates.BLOCK_SIZE + slots

    def __len__(self) -> int:
        return len(self.ids)

    def get_prices(self, stay: Stay | None) -> RoomPrices:
        """Return the prices for `stay`, or without one, the base prices of one night."""
        if stay is None or not len(self):
            rooms_left = np.where(np.isnan(self._base_cents), 0, UNLIMITED)
            return RoomPrices(
                self._base_cents, np.ones(len(self), bool), np.zeros_like(self.ids), rooms_left
            )
        matrices = room_rates.read_rate_matrices(self._blocks, stay.check_in, stay.nights)
        summary = np.concatenate([_reduce_nights(matrix) for matrix in matrices], axis=1)
        rate_cents, unpriced_nights, min_stay, rooms_left = summary.take(self._slots, axis=1)
        cents = add_base_prices(rate_cents, unpriced_nights, self._base_cents)
        is_estimate = unpriced_nights > 0
        rooms_left[np.isnan(cents) | (is_estimate & self._has_calendar)] = 0
        return RoomPrices(cents, is_estimate, min_stay, rooms_left)

    def count_bookable(self, prices: RoomPrices, request: OfferRequest) -> Integers:
        """Return how many rooms of each type `request` may take."""
        is_suitable = prices.min_stay <= request.nights
        if request.breakfast:
            is_suitable &= self._breakfast
        if request.free_cancellation:
            is_suitable &= self._free_cancellation
        counts: Integers = np.minimum(prices.rooms_left, request.party.rooms) * is_suitable
        return counts


def _reduce_nights(rates: Integers) -> Integers:
    """Return each slot's sum of prices, unpriced nights, longest minimum stay and rooms left."""
    cents = rates >> room_rates.PRICE_CENTS.shift
    # Subtracting one wraps an unknown count around to `UNLIMITED`.
    rooms_left = ((rates - 1) & room_rates.ROOMS_LEFT.mask).min(axis=0)
    is_open = (np.bitwise_or.reduce(rates) & room_rates.IS_CLOSED.mask) == 0
    min_stay = (rates & room_rates.MIN_STAY.mask).max(axis=0) >> room_rates.MIN_STAY.shift
    return np.array([cents.sum(axis=0), (cents == 0).sum(axis=0), min_stay, rooms_left * is_open])
