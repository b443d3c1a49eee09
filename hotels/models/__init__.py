"""The models of the hotel catalogue."""

from hotels.models.attributes import Attribute
from hotels.models.bulk_changes import BulkChange, BulkChangeBatch, SavedMapping
from hotels.models.destinations import Destination, slugify_destination
from hotels.models.exchange_rates import ExchangeRate
from hotels.models.hotels import Hotel, HotelQuerySet
from hotels.models.landmarks import Alias, Landmark, NamesVersion
from hotels.models.rates import Rate
from hotels.models.rooms import RoomRateBlock, RoomType
from hotels.models.validators import (
    HTTP_URL_PATTERN,
    MAX_AMENITY_LENGTH,
    MAX_DISTANCE_KM,
    MAX_PARTY,
    MAX_URL_LENGTH,
    validate_amenities,
    validate_photos,
    validate_web_address,
)

__all__ = [
    "HTTP_URL_PATTERN",
    "MAX_AMENITY_LENGTH",
    "MAX_DISTANCE_KM",
    "MAX_PARTY",
    "MAX_URL_LENGTH",
    "Alias",
    "Attribute",
    "BulkChange",
    "BulkChangeBatch",
    "Destination",
    "ExchangeRate",
    "Hotel",
    "HotelQuerySet",
    "Landmark",
    "NamesVersion",
    "Rate",
    "RoomRateBlock",
    "RoomType",
    "SavedMapping",
    "slugify_destination",
    "validate_amenities",
    "validate_photos",
    "validate_web_address",
]
