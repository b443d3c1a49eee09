"""The display values of hotel cards, which `jinja2/hotels/macros.jinja` renders."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest
from django.middleware.csrf import get_token
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from hotels.bookings import price_hotels
from hotels.catalogue import HOTELS, get_exchange_rates
from hotels.presentation.formatting import format_number
from hotels.presentation.prices import PriceText, format_prices
from hotels.presentation.reasons import format_near_name, format_reason, format_stars
from hotels.search.query import HotelQuery
from hotels.views.helpers import get_display_currency, get_form_values, get_safe_host
from recommender.host import Entry, items_with, visitor_of
from users import shortlists

MAX_CARD_AMENITIES = 5


@dataclass(slots=True)
class Card:
    """One hotel in one section of a page. `hotel` is its JSON representation."""

    hotel: Mapping[str, Any]
    section: str
    anchor: str
    url: str
    action_url: str
    book_url: str
    is_saved: bool
    is_compared: bool
    is_dismissed: bool
    photo_url: str
    coordinates: str
    star_symbols: str
    star_label: str
    rating: str
    location: str
    amenities: str
    nightly_price: str
    total_price: str
    original_price: str
    """The amount in the hotel's currency, if the others are converted."""
    is_estimate: bool
    is_capacity_unknown: bool
    reason: str = ""
    is_exploratory: bool = False
    is_promoted: bool = False
    stay_label: str = ""
    trip_form: str = ""
    """The HTML of the form for a shortlisted hotel's own trip."""


class CardBuilder:
    """Builds one request's cards, and holds the values that they share."""

    def __init__(self, request: HttpRequest, query: HotelQuery) -> None:
        self.request, self.query, self.visitor = request, query, visitor_of(request)
        self.next_url = request.POST.get("next") or request.get_full_path()
        self.back_url = ""
        """The search that the links of a hotel's page return to."""
        self._saved_ids = set(shortlists.get_hotel_ids(request, shortlists.SAVED))
        self._compared_ids = set(shortlists.get_hotel_ids(request, shortlists.COMPARED))
        # One call of `reverse`, where three for each card would dominate the page's time.
        self._url_prefix = reverse("hotels:hotel", args=[0]).removesuffix("0/")
        self._stay_label = _format_stay(query)
        self._star_labels: dict[float, str] = {}
        self.currency, self.exchange_rates = get_display_currency(request), get_exchange_rates()
        self._factors: dict[str, float | None] = {}
        # A currency in the URL overrides the cookie, so links must carry it.
        self.currency_query = f"currency={self.currency}" * bool(
            request.GET.get("currency") and self.currency
        )

    @cached_property
    def dismissed_keys(self) -> list[str]:
        if self.visitor and self.visitor.dismissed:
            return items_with(HOTELS, self.visitor, "dismiss")
        return []

    @cached_property
    def csrf_token(self) -> str:
        """The CSRF token. It is lazy, so that only a page with a form sets the cookie."""
        return get_token(self.request)

    @cached_property
    def labels(self) -> dict[str, str]:
        """The macros' text. It is here because makemessages does not read Jinja."""
        return {
            "save": _("Save"),
            "saved": _("Saved"),
            "compare": _("Compare"),
            "comparing": _("Comparing"),
            "dismiss": _("Not for me"),
            "dismissed": _("Hidden from your picks."),
            "undo": _("Undo"),
            "exploratory": _("Something different"),
            "cheaper": _("Cheaper"),
            "central": _("More central"),
            "similar": _("More like this"),
            "promoted": _("Promoted"),
            "rating": _("Guest rating out of 10:"),
            "no_price": _("Price on request"),
            "estimate": _("Estimated price"),
            "original_price": _("at the hotel"),
            "unknown_capacity": _("Capacity unknown: check that your party fits"),
            "per_night": _("a night"),
            "distance": _("%(km)s km from centre"),
        }

    def with_trip(self, trip: HotelQuery) -> Self:
        """Return a builder that prices and links its cards for `trip`."""
        builder = copy(self)
        builder.query, builder._stay_label = trip, _format_stay(trip)
        return builder

    def get_context(self) -> dict[str, Any]:
        """Return the template variables that every page with cards uses."""
        return {
            "builder": self,
            "is_personalised": self.visitor is not None,
            "next_url": self.next_url,
            "form_values": get_form_values(self.request),
            "trip_query": self.query.trip_query,
            "currencies": self.exchange_rates.list_currencies(),
        }

    def format_prices(self, offer: Mapping[str, Any]) -> PriceText:
        """Return the prices of a hotel's or an option's JSON, in the display currency."""
        if (source := offer["currency"]) not in self._factors:
            self._factors[source] = self.exchange_rates.get_factor(source, self.currency)
        return format_prices(offer, self._factors[source], self.currency)

    def build_for_option(self, card: Card, option: Mapping[str, Any]) -> Card:
        """Return `card` with the price and the booking link of a room option's JSON."""
        prices, separator = self.format_prices(option), "&" if "?" in card.book_url else "?"
        return replace(
            card,
            book_url=f"{card.book_url}{separator}option={option['key']}",
            nightly_price=prices.nightly,
            total_price=prices.total,
            original_price=prices.original,
            is_estimate=option.get("is_estimate", False),
        )

    def build_from_entries(
        self, entries: Iterable[Entry], section: str, slate_id: UUID | None = None
    ) -> list[Card]:
        """Return a card for each entry. A promoted one has no reason, which would mislead."""
        cards = []
        for entry in entries:
            card = self.build(entry.item, section, slate_id)
            if entry.promoted:
                card.is_promoted = True
            else:
                card.reason = format_reason(entry.reasons)
                card.is_exploratory = "exploring::" in entry.reasons
            cards.append(card)
        return cards

    def build_from_ids(
        self, hotel_ids: Sequence[int | str], section: str, slate_id: UUID | None = None
    ) -> list[Card]:
        """Return a card for each listed hotel, priced for the request's trip."""
        hotels = price_hotels(hotel_ids, self.query)
        return [self.build(hotel, section, slate_id) for hotel in hotels]

    def build(self, hotel: Mapping[str, Any], section: str, slate_id: UUID | None) -> Card:
        """Return the card of `hotel`. `section` distinguishes two cards of one hotel."""
        pk, stars, rating = hotel["id"], hotel["stars"] or 0, hotel["rating"]
        prices = self.format_prices(hotel)
        path = f"{self._url_prefix}{pk}/"
        back_query = self.back_url and urlencode({"back": self.back_url})
        slate_query = f"slate={slate_id}" if slate_id else ""
        params = "&".join(
            filter(None, [self.query.trip_query, self.currency_query, back_query, slate_query])
        )
        query_string = params and f"?{params}"
        distance = ""
        if (near_km := self.query.compute_near_km(hotel)) is not None:
            distance = _("%(km)s km from %(name)s") % {
                "km": format_number(near_km, "#,##0.##" if near_km < 1 else "#,##0.#"),
                "name": format_near_name(self.query),
            }
        elif hotel["distance_km"] is not None:
            distance = self.labels["distance"] % {"km": format_number(hotel["distance_km"])}
        if stars and stars not in self._star_labels:
            self._star_labels[stars] = format_stars(stars)
        latitude, longitude = hotel["latitude"], hotel["longitude"]
        return Card(
            hotel=hotel,
            section=section,
            anchor=f"{section}-{pk}",
            url=path + query_string,
            action_url=f"{path}mark/{query_string}",
            book_url=f"{path}book/{query_string}",
            is_saved=pk in self._saved_ids,
            is_compared=pk in self._compared_ids,
            is_dismissed=str(pk) in self.dismissed_keys,
            photo_url=_get_first_party_photo(hotel["photos"]),
            coordinates="" if latitude is None else f"{latitude},{longitude}",
            star_symbols="★" * int(stars) + "½" * bool(stars % 1),
            star_label=self._star_labels.get(stars, ""),
            rating="" if rating is None else format_number(rating, "0.0"),
            location=" · ".join(filter(None, [hotel["district"], distance])),
            amenities=" · ".join((hotel["amenities"] or [])[:MAX_CARD_AMENITIES]),
            nightly_price=prices.nightly,
            total_price=prices.total,
            original_price=prices.original,
            is_estimate=hotel.get("is_estimate", False),
            is_capacity_unknown=hotel["max_guests"] is None and self.query.offer.party.guests > 1,
            stay_label=self._stay_label,
        )


def _format_stay(trip: HotelQuery) -> str:
    nights = trip.stay.nights if trip.stay else 0
    return ngettext("for %d night", "for %d nights", nights) % nights


def _get_first_party_photo(urls: Sequence[str]) -> str:
    if hosts := settings.PHOTO_HOSTS:
        return next((url for url in urls if get_safe_host(url) in hosts), "")
    return ""
