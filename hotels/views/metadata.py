"""What search engines read: a hotel's meta description and JSON-LD, and the sitemaps."""

import json
from typing import Any

from django.contrib.sitemaps import Sitemap
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from hotels.catalogue import get_listed_hotels
from hotels.models import Destination, Hotel
from hotels.search.destinations import get_destination_index

MAX_DESCRIPTION_LENGTH = 160
SCRIPT_ESCAPES = {ord(character): f"\\u{ord(character):04X}" for character in "<>&"}


def build_meta_description(hotel: Hotel) -> str:
    text = hotel.description or _("%(name)s in %(city)s: prices, rooms and location.") % {
        "name": hotel.name,
        "city": hotel.destination.name,
    }
    return Truncator(" ".join(text.split())).chars(MAX_DESCRIPTION_LENGTH)


def build_json_ld(request: HttpRequest, hotel: Hotel, photos: list[str]) -> SafeString:
    """Return the hotel's schema.org data, escaped so that no text can close its script element."""
    address = {"streetAddress": hotel.address, "addressLocality": hotel.destination.name}
    point = {"latitude": hotel.latitude, "longitude": hotel.longitude}
    rating = {"ratingValue": hotel.rating, "bestRating": 10, "worstRating": 0}
    data = _build_node(
        "Hotel" if hotel.property_type in ("", "hotel") else "LodgingBusiness",
        name=hotel.name,
        url=request.build_absolute_uri(hotel.get_absolute_url()),
        description=hotel.description,
        image=photos,
        address=_build_node("PostalAddress", **address),
        geo=None if hotel.latitude is None else _build_node("GeoCoordinates", **point),
        starRating=_build_node("Rating", ratingValue=hotel.stars) if hotel.stars else None,
        aggregateRating=_build_node("AggregateRating", **rating, reviewCount=hotel.review_count)
        if hotel.rating is not None and hotel.review_count
        else None,
        amenityFeature=[
            _build_node("LocationFeatureSpecification", name=name, value=True)
            for name in hotel.amenities or ()
        ],
    )
    text = json.dumps({"@context": "https://schema.org", **data})
    return SafeString(text.translate(SCRIPT_ESCAPES))


def _build_node(type_name: str, **properties: Any) -> dict[str, Any]:
    known = {name: value for name, value in properties.items() if value not in (None, "", [])}
    return {"@type": type_name, **known}


class DestinationSitemap(Sitemap):  # type: ignore[type-arg]
    """The search page of each destination that has hotels."""

    def items(self) -> list[Destination]:
        return [summary.destination for summary in get_destination_index().summaries]


class HotelSitemap(Sitemap):  # type: ignore[type-arg]
    """The page of each listed hotel."""

    # The protocol allows 50,000 URLs in a file, which would take seconds to render.
    limit = 5000

    def items(self) -> QuerySet[Hotel, int]:
        return get_listed_hotels().order_by("pk").values_list("pk", flat=True)

    def location(self, item: int) -> str:
        return reverse("hotels:hotel", args=[item])


SITEMAPS = {"destinations": DestinationSitemap, "hotels": HotelSitemap}
