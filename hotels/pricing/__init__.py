"""Prices and availability for a stay and a party."""

from hotels.pricing.options import RoomOption, list_room_options
from hotels.pricing.quotes import OfferTable, add_stay_prices, quote_hotels
from hotels.pricing.requests import MAX_CHILD_AGE, MAX_NIGHTS, MAX_ROOMS, OfferRequest, Party, Stay

__all__ = [
    "MAX_CHILD_AGE",
    "MAX_NIGHTS",
    "MAX_ROOMS",
    "OfferRequest",
    "OfferTable",
    "Party",
    "RoomOption",
    "Stay",
    "add_stay_prices",
    "list_room_options",
    "quote_hotels",
]
