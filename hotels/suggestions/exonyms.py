"""Names of cities in other languages, from the time zone names in Babel's CLDR data."""

from collections import defaultdict
from functools import cache

from babel import Locale, localedata
from babel.core import get_global

from hotels.text import normalise_text

LANGUAGES = [
    "en", "it", "de", "es", "fr", "pt", "nl", "pl", "cs", "sv", "da", "ro", "tr", "el", "ru",
]  # fmt: skip


@cache
def _load_cities() -> dict[str, list[tuple[str, set[str]]]]:
    """Return the country and all the names of each city, by each of its normalised names."""
    countries = get_global("zone_territories")
    names = {zone: {normalise_text(zone.rpartition("/")[2])} for zone in countries}
    for language in LANGUAGES:
        for zone, zone_data in Locale(language).time_zones.items():
            if zone in names and "city" in zone_data:
                names[zone].add(normalise_text(zone_data["city"]))
        # Babel never evicts locale data, which would otherwise stay in a web worker.
        localedata.clear_caches()
    cities = defaultdict(list)
    for zone, zone_names in names.items():
        for name in zone_names:
            cities[name].append((countries[zone], zone_names))
    return dict(cities)


def find_exonyms(name: str, country: str) -> set[str]:
    """Return the normalised names of the city `name`. An empty `country` matches any."""
    return {
        exonym
        for city_country, exonyms in _load_cities().get(normalise_text(name), ())
        if country in ("", city_country)
        for exonym in exonyms
    }
