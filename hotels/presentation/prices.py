"""The text of prices that may be converted to a display currency."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hotels.catalogue import get_exchange_rates, get_price_currency
from hotels.presentation.formatting import format_money
from hotels.presentation.reasons import format_near_miss
from hotels.search.query import HotelQuery

MIN_ROUNDED_AMOUNT = 20


class PriceText(NamedTuple):
    """A nightly price and a total. If they are converted, `original` is the hotel's own amount."""

    nightly: str
    total: str
    original: str = ""


def format_approximate(amount: float, currency: str) -> str:
    """Return `amount` marked as approximate, and in whole units unless it is small."""
    rounded_amount = round(amount) if amount >= MIN_ROUNDED_AMOUNT else amount
    return f"≈\N{NO-BREAK SPACE}{format_money(rounded_amount, currency)}"


def format_prices(offer: Mapping[str, Any], factor: float | None, currency: str) -> PriceText:
    """Return the prices of a hotel's or an option's JSON, times `factor` in `currency` if given."""
    price, total, source = offer["price"], offer.get("total"), offer["currency"]
    if not price:
        return PriceText("", "")
    if not factor or currency == source:
        return PriceText(format_money(price, source), format_money(total, source) if total else "")
    return PriceText(
        format_approximate(price * factor, currency),
        format_approximate(total * factor, currency) if total else "",
        format_money(total or price, source),
    )


def format_converted_near_miss(
    hotel: Mapping[str, Any], query: HotelQuery, best_match: Mapping[str, Any] | None
) -> str:
    """Return `format_near_miss`, with every amount in the currency of the price limits."""
    currency, search = get_price_currency(query), query.search
    if "price" in search.at_most:
        limit = search.at_most["price"] / query.price_factor
        search = replace(search, at_most={**search.at_most, "price": limit})
    return format_near_miss(
        _convert_price(hotel, currency), search, best_match and _convert_price(best_match, currency)
    )


def _convert_price(hotel: Mapping[str, Any], currency: str) -> dict[str, Any]:
    """Return `hotel` priced in `currency`. Without a current rate, its price is unknown."""
    factor = get_exchange_rates().get_factor(hotel["currency"], currency)
    price = factor and hotel["price"] and round(hotel["price"] * factor, 2)
    return {**hotel, "price": price, "currency": currency}
