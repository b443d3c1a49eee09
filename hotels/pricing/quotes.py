"""The cheapest offer of each of many hotels. Amounts are whole cents until they are returned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from django.db.models import QuerySet

from hotels.models import MAX_PARTY, Hotel
from hotels.pricing.currencies import load_exchange_rates
from hotels.pricing.hotel_rates import CENTS, RateTable, add_base_prices
from hotels.pricing.knapsack import compute_min_costs
from hotels.pricing.requests import MAX_ROOMS, OfferRequest, Stay
from hotels.pricing.rooms import RoomTable
from recommender.host import Quotes, QuoteTable

COST_SCALE = MAX_ROOMS + 1
"""A cost is cents times this, plus the count of estimated rooms, so a firm price wins a tie."""


class OfferTable:
    """Prices some hotels for any request. Prices are compared in `currency`, if it is given."""

    def __init__(self, hotels: QuerySet[Hotel], currency: str = "") -> None:
        rows = list(
            hotels.order_by("pk").values_list(
                "pk", CENTS, "max_guests", "has_calendar", "destination__currency"
            )
        )
        ids, cents, capacities, has_calendar, currencies = (
            zip(*rows, strict=True) if rows else [()] * 5
        )
        self._keys, hotel_ids = list(map(str, ids)), np.array(ids, np.int64)
        self._base_cents = np.array(cents, float)
        self._capacities = np.array([capacity or MAX_PARTY for capacity in capacities])
        self._has_calendar = np.array(has_calendar, bool)
        self._currency = currency
        self._currencies, self._currency_indices = np.unique(currencies, return_inverse=True)
        is_converted = currency and set(currencies) - {currency}
        self._exchange_rates = load_exchange_rates() if is_converted else None
        self._rates, self._rooms = RateTable(hotel_ids), RoomTable(hotels)
        room_hotel_ids, self._room_starts = np.unique(self._rooms.hotel_ids, return_index=True)
        # A hotel that was added between the two queries has rooms, but no row.
        self._is_known = np.isin(room_hotel_ids, hotel_ids)
        self._room_rows = np.searchsorted(hotel_ids, room_hotel_ids[self._is_known])

    def get_quotes(self, request: OfferRequest) -> QuoteTable:
        """Return each hotel's `price`, `local_price` and `is_estimate` (1 or 0).

        Prices are the nightly mean for all the rooms. `local_price` is in the hotel's currency.
        """
        party, stay = request.party, request.stay
        rate_cents, unpriced_nights, is_open = self._rates.sum_nights(stay)
        cents = add_base_prices(rate_cents, unpriced_nights, self._base_cents) * party.rooms
        is_estimate = unpriced_nights > 0
        available = self._capacities * party.rooms >= party.guests
        # The terms of a hotel without room types are unknown.
        available &= not (request.breakfast or request.free_cancellation)
        if stay:
            available &= ~(self._has_calendar & is_estimate)
        if len(self._rooms):
            prices = self._rooms.get_prices(stay)
            costs = compute_min_costs(
                self._room_starts,
                prices.cents * COST_SCALE + prices.is_estimate,
                self._rooms.capacities,
                self._rooms.count_bookable(prices, request),
                party,
            )[self._is_known]
            available[self._room_rows] = is_feasible = np.isfinite(costs)
            cents[self._room_rows], is_estimate[self._room_rows] = np.divmod(
                np.where(is_feasible, costs, 0).astype(np.int64), COST_SCALE
            )
        available &= is_open
        local_prices = np.where(available, cents / (100 * request.nights), self._base_cents / 100)
        numbers = {
            "price": local_prices * self._get_factors(),
            "local_price": local_prices,
            "is_estimate": is_estimate.astype(float),
        }
        return QuoteTable(self._keys, available, numbers)

    def _get_factors(self) -> Any:
        """Return each hotel's factor to the table's currency. A missing or stale rate gives NaN."""
        if not (rates := self._exchange_rates):
            return 1.0
        factors = [rates.get_factor(code, self._currency) for code in self._currencies.tolist()]
        return np.array(factors, float)[self._currency_indices]

    def get_overrides(self, request: OfferRequest) -> Quotes:
        """Return `get_quotes`, or nothing if it equals the base values, which saves re-encoding."""
        if not self._keys:
            return {}
        quotes = self.get_quotes(request)
        is_unchanged = (
            not self._exchange_rates
            and quotes.available.all()
            and quotes.numbers["is_estimate"].all()
            and np.array_equal(quotes.numbers["local_price"], self._base_cents / 100, True)
        )
        return {} if is_unchanged else quotes


def quote_hotels(hotels: QuerySet[Hotel], request: OfferRequest, currency: str = "") -> Quotes:
    """Return `OfferTable.get_quotes` for `hotels`, with no cache. None means unavailable."""
    return OfferTable(hotels, currency).get_quotes(request)


def add_stay_prices(
    hotel: Mapping[str, Any], nightly_price: float | None, stay: Stay | None, is_estimate: Any = 0
) -> dict[str, Any]:
    """Return a copy of `hotel` with the nightly price, and the total of `stay` if there is one."""
    priced_hotel = {**hotel, "price": nightly_price and round(nightly_price, 2)}
    if stay:
        priced_hotel["total"] = nightly_price and round(nightly_price * stay.nights, 2)
        priced_hotel["is_estimate"] = bool(nightly_price and is_estimate)
    return priced_hotel
