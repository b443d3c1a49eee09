"""The hotel features that the recommender learns from and filters on."""

from collections.abc import Mapping
from typing import Any

from hotels.models import MAX_PARTY, Attribute
from recommender.host import Feature, Number, Place, Tags

FEATURES: list[Feature] = [
    Number("price", prefer=-1, log=True, budget=True, words=("cheap", "upmarket")),
    Number("stars", prefer=0.5, words=("simple", "many-starred")),
    Number("distance_km", prefer=-1, words=("central", "out of the centre")),
    Number("rating", prefer=1, words=("modestly rated", "well rated"), counted_by="review_count"),
    Number("review_count", learn=False),
    Number("amenity_count", prefer=0.5, words=("no-frills", "well equipped")),
    Number("max_guests", learn=False),
    Tags("amenities"),
    Place("place"),
]
FIELDS = [
    "price",
    "stars",
    "distance_km",
    "rating",
    "review_count",
    "max_guests",
    "amenities",
    "latitude",
    "longitude",
]


def build_feature_row(key: object, hotel: Mapping[str, Any]) -> dict[str, Any]:
    """Return the feature row of `hotel`, which maps `FIELDS` to values."""
    amenities = hotel.get("amenities")
    return {
        **hotel,
        "key": key,
        "amenity_count": None if amenities is None else len(amenities),
        # Many catalogues give no capacity, and a party of two must not empty the search.
        "max_guests": hotel.get("max_guests") or MAX_PARTY,
        "place": (hotel.get("latitude"), hotel.get("longitude")),
    }


CATALOGUE_FEATURES: list[Feature] = [
    *FEATURES,
    Tags("property_type"),
    # `price` is in the scope's currency, and this is in the hotel's.
    Number("local_price", learn=False),
    Number("is_estimate", learn=False),
]
"""The features of stored hotels, before the operator's attributes."""


def build_attribute_feature(attribute: Attribute) -> Feature:
    if attribute.kind == Attribute.Kind.LABEL:
        return Tags(attribute.feature_name)
    words = f"low {attribute.title}", f"high {attribute.title}"
    # The weight of a secondary feature, such as stars.
    return Number(attribute.feature_name, prefer=attribute.prefer / 2, words=words)
