"""The catalogue's destinations, districts, landmarks and hotels, indexed by name."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from math import log10
from typing import Literal, NamedTuple

import numpy as np
import orjson
from django.db.models import Count, TextField
from django.db.models.functions import Cast, Length
from numpy.typing import NDArray

from hotels.catalogue import get_listed_hotels
from hotels.importing.parsers.lists import AMENITY_SYNONYMS
from hotels.importing.parsers.locations import load_country_codes
from hotels.models import Alias, Destination, Landmark
from hotels.suggestions.exonyms import find_exonyms
from hotels.suggestions.index import STOP_WORDS, Document, Match, NameIndex
from hotels.text import normalise_text
from recommender.tables.cells import normalise_header

type Kind = Literal["destination", "district", "landmark", "hotel", "search"]

PRIORS = {"destination": 0.07, "landmark": 0.05, "district": 0.04}
SIZE_PRIOR, ALIAS_PENALTY = 0.005, 0.025
"""The prior of each tenfold increase in hotel count, and the cost of matching an alias."""
COUNTRY_BONUS, CURRENT_DESTINATION_BONUS = 0.03, 0.03
MAX_COUNTRY_WORDS, MAX_AMENITY_NAMES = 4, 5000
COUNTRY_ALIASES = {"england": "GB", "scotland": "GB", "wales": "GB", "britain": "GB", "uk": "GB"}
COUNTRY_ALIASES |= {"holland": "NL", "czech republic": "CZ", "turkey": "TR", "uae": "AE"}


class City(NamedTuple):
    """The columns of a `Destination` that suggestions use."""

    pk: int
    name: str
    slug: str
    country: str
    currency: str
    region_id: int | None


class Place(NamedTuple):
    """What a name refers to. A hotel's name and point are read when it is suggested."""

    kind: Kind
    city: City
    name: str = ""
    point: tuple[float, float] | None = None
    hotel_id: int | None = None


class PlaceMatch(NamedTuple):
    """A place, with the fields of its `Match`."""

    place: Place
    score: float
    unmatched_words: tuple[int, ...] = ()


@cache
def _load_countries() -> dict[str, str]:
    return load_country_codes() | COUNTRY_ALIASES


class Gazetteer:
    """An immutable snapshot of the names. It has no prices, so a price change leaves it valid."""

    def __init__(self) -> None:
        hotel_counts, districts = self._load_cities()
        self._places: list[Place] = []
        """The place of each document that precedes the hotels' documents."""
        self._hotel_ids = array("q")
        self.amenities = dict(AMENITY_SYNONYMS)
        """The catalogue's amenity names, by the `normalise_header` of each synonym."""
        self._contexts: dict[int, list[str]] = defaultdict(list)
        self.index = NameIndex(self._iter_documents(hotel_counts, districts), self._contexts)
        self._countries = np.array([city.country for city in self.cities], dtype="U2")
        self.groups_by_slug = {city.slug: group for group, city in enumerate(self.cities)}
        name_counts = Counter(normalise_text(city.name) for city in self.cities)
        self._namesakes = {name for name, count in name_counts.items() if count > 1}

    def has_namesake(self, city: City) -> bool:
        return normalise_text(city.name) in self._namesakes

    def get_region(self, city: City) -> City | None:
        group = self._groups.get(city.region_id or 0)
        return None if group is None else self.cities[group]

    def search(self, words: Sequence[str], limit: int, current_slug: str = "") -> list[PlaceMatch]:
        """Return the distinct places that `words` name, with or without a trailing country."""
        bonuses = self._get_bonuses(current_slug)
        matches = self.index.search(words, 3 * limit, bonuses)
        other_words, country = self._split_country(words)
        if country and other_words:
            bonuses = self._get_bonuses(current_slug, country)
            matches += self.index.search(other_words, 3 * limit, bonuses)
        results = [self._resolve(match) for match in matches]
        if country and not other_words and len(" ".join(words)) > 3:
            cities = [self.cities[group] for group in np.flatnonzero(self._countries == country)]
            results += [
                PlaceMatch(Place("destination", city, city.name), 0.99) for city in cities[:limit]
            ]
        best_matches: dict[Place, PlaceMatch] = {}
        for result in sorted(results, key=lambda result: -result.score):
            best_matches.setdefault(result.place, result)
        return list(best_matches.values())[:limit]

    def search_within(
        self, words: Sequence[str], word_weights: Sequence[float], current_slug: str = ""
    ) -> PlaceMatch | None:
        """Return the best place, other than a hotel, whose name is among `words`."""
        other_words, country = self._split_country(words)
        attempts = [(other_words, country)] if country else []
        for attempt_words, attempt_country in [*attempts, (words, "")]:
            if match := self.index.search_within(
                attempt_words,
                word_weights[: len(attempt_words)],
                len(self._places),
                self._get_bonuses(current_slug, attempt_country),
            ):
                return self._resolve(match)
        return None

    def _split_country(self, words: Sequence[str]) -> tuple[Sequence[str], str]:
        """Return the words before a trailing country, and its code, or else `words` and ""."""
        for start in range(max(0, len(words) - MAX_COUNTRY_WORDS), len(words)):
            phrase = " ".join(words[start:])
            if phrase not in STOP_WORDS and (country := _load_countries().get(phrase)):
                return words[:start], country
        return words, ""

    def _get_bonuses(self, current_slug: str, country: str = "") -> NDArray[np.float32]:
        """Return a bonus for each city. One with no stored country may be in any `country`."""
        bonuses = np.zeros(len(self.cities), dtype=np.float32)
        if country:
            bonuses[:] = np.where(self._countries == "", -COUNTRY_BONUS, -np.inf)
            bonuses[self._countries == country] = 0
        if current_slug in self.groups_by_slug:
            bonuses[self.groups_by_slug[current_slug]] += CURRENT_DESTINATION_BONUS
        return bonuses

    def _resolve(self, match: Match) -> PlaceMatch:
        if match.document < len(self._places):
            place = self._places[match.document]
        else:
            hotel_id = self._hotel_ids[match.document - len(self._places)]
            place = Place(
                "hotel", self.cities[self.index.groups[match.document]], "", None, hotel_id
            )
        return PlaceMatch(place, match.score, match.unmatched_words)

    def _load_cities(self) -> tuple[Counter[int], dict[tuple[int, str], str]]:
        """Load the destinations that have hotels, and return their sizes and their districts."""
        cities = {row[0]: City(*row) for row in Destination.objects.values_list(*City._fields)}
        hotel_counts, districts = Counter[int](), dict[tuple[int, str], str]()
        rows = get_listed_hotels().values_list("destination", "district").annotate(n=Count("pk"))
        for pk, district, hotel_count in rows.order_by("-n", "district").iterator():
            if city := cities.get(pk):
                hotel_counts.update(dict.fromkeys(filter(None, [pk, city.region_id]), hotel_count))
                if district:
                    districts.setdefault((pk, normalise_text(district)), district)
        self.cities = [cities[pk] for pk, _ in hotel_counts.most_common() if pk in cities]
        self._groups = {city.pk: group for group, city in enumerate(self.cities)}
        return hotel_counts, districts

    def _iter_documents(
        self, hotel_counts: Counter[int], districts: dict[tuple[int, str], str]
    ) -> Iterator[Document]:
        for place, aliases in self._iter_places(districts):
            group, name = self._groups[place.city.pk], normalise_text(place.name)
            prior = PRIORS[place.kind] + SIZE_PRIOR * log10(hotel_counts[place.city.pk])
            for text in sorted({name, *map(normalise_text, aliases)} - {""}):
                self._places.append(place)
                if place.kind == "destination":
                    self._contexts[group] += text.split()
                yield Document(text, group, prior - ALIAS_PENALTY * (text != name))
        for group, city in enumerate(self.cities):
            if city.region_id in self._groups:
                self._contexts[group] += self._contexts[self._groups[city.region_id]]
        yield from self._iter_hotel_documents()

    def _iter_places(
        self, districts: dict[tuple[int, str], str]
    ) -> Iterator[tuple[Place, Sequence[str]]]:
        """Yield each place but the hotels, with its aliases."""
        cities = {city.pk: city for city in self.cities}
        aliases = defaultdict(list)
        for pk, district, name in Alias.objects.values_list("destination", "district", "name"):
            aliases[pk, normalise_text(district)].append(name)
        for city in self.cities:
            names = [*aliases.get((city.pk, ""), ()), *find_exonyms(city.name, city.country)]
            yield Place("destination", city, city.name), names
        fields = "destination", "name", "latitude", "longitude", "aliases"
        for pk, name, latitude, longitude, lines in Landmark.objects.values_list(*fields):
            if pk in cities:
                yield Place("landmark", cities[pk], name, (latitude, longitude)), lines.splitlines()
        for key, name in districts.items():
            yield Place("district", cities[key[0]], name), aliases.get(key, ())

    def _iter_hotel_documents(self) -> Iterator[Document]:
        amenity_names: set[str] = set()
        # A shorter name scores higher for the same words, so it is the better candidate.
        hotels = get_listed_hotels().order_by(Length("name"), "pk")
        rows = hotels.values_list("pk", "destination", "name", Cast("amenities", TextField()))
        for pk, city_id, name, amenities in rows.iterator():
            if amenities and len(amenity_names) < MAX_AMENITY_NAMES:
                amenity_names.update(orjson.loads(amenities) or ())
            if city_id in self._groups:
                self._hotel_ids.append(pk)
                yield Document(normalise_text(name), self._groups[city_id], 0)
        self.amenities |= {normalise_header(name): name for name in sorted(amenity_names)}
