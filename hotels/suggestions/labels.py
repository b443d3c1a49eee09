"""The text of suggestions."""

from collections.abc import Iterator
from datetime import date
from functools import cache

from babel import Locale
from django.utils.translation import gettext as _

from hotels.presentation.formatting import format_day, format_money, format_number
from hotels.presentation.reasons import format_stars
from hotels.pricing.requests import REQUIREMENTS
from hotels.search.query import BOUND_FILTERS, FILTERS
from hotels.suggestions.gazetteer import City, Gazetteer, Place
from hotels.suggestions.sentences import Filters


@cache
def _load_country_names() -> dict[str, str]:
    return dict(Locale("en").territories)


def format_place(place: Place, gazetteer: Gazetteer) -> str:
    """Return the place's name, its destination, and what distinguishes that from a namesake."""
    city = _format_city(place.city, gazetteer)
    return city if place.kind == "destination" else f"{place.name}, {city}"


def _format_city(city: City, gazetteer: Gazetteer) -> str:
    if not gazetteer.has_namesake(city):
        return city.name
    region = gazetteer.get_region(city)
    qualifiers = [region.name if region else "", _load_country_names().get(city.country, "")]
    return ", ".join([city.name, *(list(filter(None, qualifiers)) or [city.slug])])


def format_filters(filters: Filters, currency: str) -> Iterator[str]:
    """Yield a short description of each filter that a sentence can set, except its place."""
    for name, spec in BOUND_FILTERS.items():
        if name in filters and name != "radius_km":
            match spec.value_format:
                case "money":
                    value = format_money(filters[name], filters.get("currency", currency))
                case "stars":
                    value = format_stars(filters[name])
                case pattern:
                    value = format_number(filters[name], pattern)
            yield str(spec.label) % value
    if "guests" in filters or "adults" in filters:
        child_count = len(filters["children"].split(",")) if "children" in filters else 0
        yield _("Party of %s") % (filters.get("guests") or filters["adults"] + child_count)
    if filters.get("rooms", 1) > 1:
        yield _("%d rooms") % filters["rooms"]
    yield from (str(FILTERS[name].title) for name in REQUIREMENTS if name in filters)
    if "amenities" in filters:
        yield from (name.capitalize() for name in filters["amenities"].split(","))
    if "check_in" in filters:
        days = (date.fromisoformat(filters[name]) for name in ("check_in", "check_out"))
        yield " – ".join(map(format_day, days))
    if filters.get("sort") == "price":
        yield _("Cheapest first")
