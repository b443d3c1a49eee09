"""A generated catalogue with a large vocabulary, and queries whose right answer is known."""

import unicodedata
from collections.abc import Iterator
from random import Random
from string import ascii_lowercase
from typing import Any, NamedTuple

from babel import Locale

COUNTRIES = ["FR", "IT", "ES", "DE", "PT", "US", "GB", "JP", "BR"]
ONSETS = [
    "b", "br", "c", "ch", "d", "f", "g", "gr", "h", "j", "k", "l", "m", "n", "p", "pr", "qu", "r",
    "s", "st", "t", "tr", "v", "w", "z",
]  # fmt: skip
VOWELS = ["a", "a", "e", "e", "i", "i", "o", "o", "u", "é", "ö", "ai", "ou"]
CODAS = ["", "", "", "", "l", "n", "r", "s", "m"]
HOTEL_PATTERNS = (
    "Hotel {},{} Hotel,Grand Hotel {},{} Inn,Villa {},{} {} Suites,The {} {},Casa {} {}"
)
LANDMARK_PATTERNS = "{} Tower,{} Cathedral,Museum of {},{} Park,{} Central Station"
DISTRICT_PATTERNS = "{},{},Old {},Saint-{},{} Heights"
SENTENCE_PARTS = [
    ("with a pool", {"amenities": "pool"}),
    ("under 150", {"max_price": 150}),
    ("4 stars", {"min_stars": 4}),
    ("rated 8+", {"min_rating": 8}),
    ("for 3 people", {"guests": 3}),
    ("3 to 7 April 2099", {"check_in": "2099-04-03", "check_out": "2099-04-07"}),
]
VARIANTS = "exact", "case and accents", "word order", "typo", "country", "alias", "sentence"


class Target(NamedTuple):
    """A place, and the filters that identify it."""

    name: str
    city: str
    country: str
    filters: dict[str, Any]
    alias: str = ""


class Query(NamedTuple):
    """A text, and the filters that the first suggestion must include."""

    variant: str
    text: str
    filters: dict[str, Any]


class GeneratedNames:
    """The rows of `import_hotels` and `import_landmarks`, with one city for each 100 hotels."""

    def __init__(self, seed: int, hotel_count: int) -> None:
        self._random = random = Random(seed)
        self.hotels: list[dict[str, Any]] = []
        self.landmarks: list[dict[str, Any]] = []
        self.targets: dict[str, list[Target]] = {
            kind: [] for kind in ("destination", "district", "landmark", "hotel")
        }
        self._words = [self._generate_word() for _ in range(max(100, hotel_count // 2))]
        names = (self._generate_word() for _ in range(max(2, hotel_count // 100)))
        cities = list({remove_accents(name).lower(): name for name in names}.items())
        weights = [1 / (rank + 10) for rank in range(len(cities))]
        for (slug, city), weight in zip(cities, weights, strict=True):
            size = max(5, round(hotel_count * weight / sum(weights)))
            self._add_city(city, slug, random.choice(COUNTRIES), size)

    def generate_queries(self, query_count: int) -> Iterator[Query]:
        """Yield queries for random targets, with an equal share for each of `VARIANTS`."""
        random = self._random
        for index in range(query_count):
            variant = VARIANTS[index % len(VARIANTS)]
            kinds = {"alias": ["destination", "landmark"], "sentence": list(self.targets)[:3]}
            kind = random.choice(kinds.get(variant, list(self.targets)))
            name, city, country, filters, alias = random.choice(self.targets[kind])
            # Names repeat between cities, so any other place's query includes its city.
            suffix = "" if kind == "destination" else f" {city}"
            text = name + suffix
            match variant:
                case "case and accents":
                    text = random.choice([str.lower, str.upper])(remove_accents(text))
                case "word order":
                    text = " ".join(random.sample(text.split(), len(text.split())))
                case "typo":
                    text = self._add_typo(name) + suffix
                case "country":
                    text = f"{text}, {Locale('en').territories[country]}"
                case "alias":
                    text = alias + suffix
                case "sentence":
                    (first, filters_a), (second, filters_b) = random.sample(SENTENCE_PARTS, 2)
                    text = f"hotel {'near' if kind == 'landmark' else 'in'} {text} {first} {second}"
                    filters = filters | filters_a | filters_b
            yield Query(variant, text, filters)

    def _add_city(self, city: str, slug: str, country: str, size: int) -> None:
        def add_target(kind: str, name: str, alias: str = "", /, **filters: str) -> None:
            target = Target(name, city, country, {"destination": slug, **filters}, alias)
            self.targets[kind].append(target)

        def add_row(name: str, alias: str, **point: float) -> None:
            row = {"name": name, "city": city, "latitude": "", "longitude": "", "aliases": alias}
            self.landmarks.append(row | point)

        add_target("destination", city, alias := self._generate_word())
        add_row(city, alias)
        for name in dict.fromkeys(self._generate_name(LANDMARK_PATTERNS) for _ in range(3)):
            add_target("landmark", name, alias := self._generate_word(), near_name=name)
            add_row(name, alias, latitude=45, longitude=5)
        districts = [self._generate_name(DISTRICT_PATTERNS) for _ in range(5)]
        for name in districts:
            add_target("district", name, district=name)
        for index in range(size):
            name = self._generate_name(HOTEL_PATTERNS)
            add_target("hotel", name, name=name)
            row = {"id": f"{slug}-{index}", "name": name, "city": city, "country": country}
            self.hotels.append(row | {"district": districts[index % 5], "amenities": "wifi|pool"})

    def _generate_word(self) -> str:
        syllables = range(self._random.choice([2, 2, 3]))
        parts = (self._random.choice(part) for _ in syllables for part in (ONSETS, VOWELS, CODAS))
        return "".join(parts).title()

    def _generate_name(self, patterns: str) -> str:
        """Fill a pattern with words whose frequencies are skewed, as in real names."""
        words = (self._words[int(len(self._words) * self._random.random() ** 2)] for _ in range(2))
        return self._random.choice(patterns.split(",")).format(*words)

    def _add_typo(self, text: str) -> str:
        """Delete, insert, replace or transpose at a random letter."""
        random = self._random
        index = random.choice([i for i in range(len(text) - 1) if text[i : i + 2].isalpha()])
        (first, second), letter = text[index : index + 2], random.choice(ascii_lowercase)
        edits = second, first + letter + second, letter + second, second + first
        return text[:index] + random.choice(edits) + text[index + 2 :]


def remove_accents(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
