"""A rule-based parser of English sentences into search filters."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple

from hotels.importing.parsers.currencies import load_currency_aliases
from hotels.suggestions import dates
from hotels.text import normalise_text
from recommender.tables.numbers import to_number

type Filters = dict[str, Any]
type Handler = Callable[[re.Match[str]], Filters]

FAMILY_SIZE, CENTRAL_KM, GOOD_RATING, MAX_AMENITY_WORDS = 4, 2, 8, 4
NUMBER_WORDS = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
]  # fmt: skip
KM_PER_UNIT = {"k": 1.0, "m": 0.001, "mi": 1.609}
SEPARATOR = " | "
"""Replaces a parsed phrase, so that its neighbours do not form another."""

COUNT = rf"(?:\d{{1,3}}|{'|'.join(NUMBER_WORDS)})"
NUMBER = r"\d(?:[\d,.]{0,14}\d)?"
CURRENCY = (
    r"(?:[€$£¥₹]|euros?|eur|usd|dollars?|gbp|pounds?|chf|yen|jpy|cad|aud|inr|idr|sek|nok|dkk)"
)
AMOUNT = rf"(?:{CURRENCY} ?)?{NUMBER}(?: ?{CURRENCY})?"
NIGHTLY = r"(?: ?(?:/ ?|a |per |each )night)?"
AT_LEAST = r"(?:(?:at least|min(?:imum)?|over|above|from|more than|of) )?"
OR_MORE = r"(?: ?\+| (?:or|and) (?:more|better|above|higher|up)| plus)?"
AT_MOST = (
    r"(?:under|below|(?:no more|not more|less|cheaper) than|up to|at most|max(?:imum)?"
    r"|budget(?: of)?|<=?)"
)
OR_LESS = rf" (?:or|and) (?:less|fewer|lower|below|under)(?! than| ?(?:{CURRENCY} ?)?\d)"
DISTANCE_UNIT = r"km|kilomet(?:re|er)s?|m|met(?:re|er)s|mi|miles?"
# A number with one of these units is no nightly price, even if no rule understands it.
NO_UNIT = (
    rf"(?![\d.,]*(?: ?{CURRENCY})?[ -]?(?:(?:{DISTANCE_UNIT}|mins?|pp)\b"
    r"|stars?|\*|minutes|hours?|years?|rooms?|nights|beds?|reviews|(?:in )?total"
    r"|(?:/ ?|a |per |each )(?:week|month|person|head)\b))"
)
PEOPLE = r"(?:adults?|child(?:ren)?|kids?|guests?|people|persons?|travell?ers?)"
CENTRE = r"(?:the )?(?:(?:city|town) )?(?:centre|center|downtown)"
DISTANCE = rf"(?:within|{AT_MOST}) (?P<value>{NUMBER}) ?(?P<unit>{DISTANCE_UNIT})"
NEGATION = (
    r"(?:(?:do not|don\W?t) (?:need|want)|no need for"
    r"|no|not|non|without|except|excluding|avoid|outside|far from|away from)"
)
PROXIMITY_WORDS = frozenset(["near", "nearby", "close", "next", "around", "by", "beside"])
PLACE_PREPOSITIONS = PROXIMITY_WORDS | {"in", "at", "to"}
FILLER_WORDS = PLACE_PREPOSITIONS | frozenset([
    "a", "accommodation", "an", "and", "any", "book", "d", "find", "for", "from", "has", "have",
    "hotel", "hotels", "i", "is", "like", "looking", "m", "me", "need", "of", "on", "place",
    "places", "please", "room", "s", "show", "some", "somewhere", "stay", "that", "the", "us",
    "want", "we", "which", "with", "would",
])  # fmt: skip


class Clause(NamedTuple):
    """A phrase and its filters. It has none if it was recognised but cannot be applied."""

    text: str
    filters: Filters
    currencies: frozenset[str] = frozenset()
    """The codes that the phrase's currency can denote, if it has one."""


@dataclass
class Sentence:
    """The clauses of a sentence, and the other words, which may name a place."""

    clauses: list[Clause] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


def parse_sentence(text: str, amenities: Mapping[str, str], today: date) -> Sentence:
    """Parse `text`. `amenities` has the canonical names by synonym, without spaces."""
    return _Parser(text, today).parse(amenities)


class _Parser:
    """Applies the rules in order. Each removes the phrases that it matches from the text."""

    def __init__(self, text: str, today: date) -> None:
        self.text = " ".join(re.sub("[–—]", "-", text.lower()).split())
        self.today, self.sentence = today, Sentence()

    def parse(self, amenities: Mapping[str, str]) -> Sentence:
        self._extract_stay()
        self._extract_quality()
        self._extract_distance()
        self._extract_rooms()
        self._extract_party()
        self._extract_price()
        self._extract_negations(amenities)
        self._extract(r"cheap(?:est)?|budget|affordable|inexpensive", lambda _: {"sort": "price"})
        self._extract_amenities(amenities)
        return self.sentence

    def _extract(self, pattern: str, handler: Handler, *, has_currency: bool = False) -> None:
        def add_clause(match: re.Match[str]) -> str:
            filters: Filters = {}
            # A negated phrase, or an impossible date or number, has no filters.
            with suppress(ValueError, OverflowError):
                filters = {} if match["negation"] else handler(match)
            sign = re.search(CURRENCY, match[0]) if has_currency else None
            currencies = load_currency_aliases().get(sign[0]) if sign else None
            self.sentence.clauses.append(Clause(match[0], filters, currencies or frozenset()))
            return SEPARATOR

        prefix = rf"(?<![\w/])(?<!\d[.,])(?P<negation>{NEGATION} (?!more than))?"
        self.text = re.sub(rf"{prefix}(?:{pattern})(?![\w/]|[.,]\d)", add_clause, self.text)

    def _extract_stay(self) -> None:
        today = self.today

        def parse_range(match: re.Match[str]) -> Filters:
            return _format_stay(*dates.parse_range(match["start"], match["end"], today))

        for pattern in dates.RANGE_PATTERNS:
            self._extract(pattern, parse_range)
        self._extract(dates.END_ONLY_PATTERN, lambda _: {})
        duration_pattern = rf"\b(?P<count>{COUNT}|a(?= week)) (?P<unit>nights?|weeks?)\b"
        night_count = None
        duration = re.search(duration_pattern, self.text)
        if duration and re.search(rf"\b(?:{dates.DATE}|{dates.WEEKEND_PATTERN})\b", self.text):
            night_count = _parse_count(duration["count"]) * (7 if "week" in duration[0] else 1)
            self.text = self.text.replace(duration[0], SEPARATOR, 1)

        def format_stay(start: date, end: date | None = None) -> Filters:
            if night_count is not None or end is None:
                end = start + timedelta(1 if night_count is None else night_count)
            return _format_stay(start, end)

        self._extract(
            dates.WEEKEND_PATTERN, lambda m: format_stay(*dates.get_weekend(m["which"], today))
        )
        self._extract(dates.DATE, lambda match: format_stay(dates.parse_date(match[0], today)))
        # These cannot be applied: a duration with no date, and 3/4, which has two readings.
        self._extract(duration_pattern, lambda _: {})
        self._extract(r"\d\d?/(?!10\b)\d\d?(?:/\d{2,4})?", lambda _: {})

    def _extract_quality(self) -> None:
        stars = rf"(?P<value>\d(?:\.5)?|{COUNT})(?: ?(?:-|to|or) ?[345])?\+?[ -]?(?:stars?|\*|★)"
        # No filter is an upper bound on stars or rating.
        for pattern in (
            rf"{AT_MOST} {stars}",
            stars + OR_LESS,
            rf"(?:rated|rating|scored?) {AT_MOST} (?:10|\d(?:[.,]\d)?)",
            rf"(?:rated|rating|scored?) (?:10|\d(?:[.,]\d)?){OR_LESS}",
        ):
            self._extract(pattern, lambda _: {})
        self._extract(
            AT_LEAST + stars + OR_MORE, lambda match: {"min_stars": _parse_number(match["value"])}
        )
        self._extract("luxury|luxurious", lambda _: {"min_stars": 5})
        score = r"(?P<value>\d\d?(?:[.,]\d)?)"
        for pattern in (
            rf"(?:guest )?(?:rated|rating|scored?) {AT_LEAST * 2}{score}"
            rf"(?:/10| out of 10)?{OR_MORE}",
            rf"{AT_LEAST}{score}{OR_MORE} ?(?:(?:guest )?(?:rating|rated|score)|/10|out of 10)",
        ):
            self._extract(pattern, lambda match: {"min_rating": _parse_number(match["value"])})
        self._extract(
            r"(?:well|highly|top)[ -](?:rated|reviewed)|(?:good|great) (?:reviews|ratings?)",
            lambda _: {"min_rating": GOOD_RATING},
        )

    def _extract_distance(self) -> None:
        self._extract(
            rf"{DISTANCE} (?:of|from) {CENTRE}", lambda match: {"max_distance_km": _parse_km(match)}
        )
        self._extract(DISTANCE, lambda match: {"radius_km": _parse_km(match)})
        # No filter is a lower bound on distance.
        self._extract(
            rf"(?:more than|over|at least|beyond) {NUMBER} ?(?:{DISTANCE_UNIT})"
            rf"(?: (?:away )?from {CENTRE})?",
            lambda _: {},
        )
        self._extract(
            rf"(?:in|near|close to) {CENTRE}(?= of| in| with| for| ?[|,]|$)"
            r"|(?:city|town) cent(?:re|er)|central(?! park| station)",
            lambda _: {"max_distance_km": CENTRAL_KM},
        )

    def _extract_rooms(self) -> None:
        self._extract(
            rf"(?P<count>{COUNT}) rooms?", lambda match: {"rooms": _parse_count(match["count"])}
        )
        self._extract(
            r"free cancell?ation|(?<!non-)(?:fully )?refundable",
            lambda _: {"free_cancellation": "true"},
        )
        self._extract(r"breakfast included|including breakfast", lambda _: {"breakfast": "true"})

    def _extract_party(self) -> None:
        def parse_family(match: re.Match[str]) -> Filters:
            adults, ages = _parse_count(match["adults"]), re.findall(r"\d+", match["ages"])
            if len(ages) != _parse_count(match["children"]):
                raise ValueError("The number of ages differs from the number of children.")
            return {"adults": adults, "children": ",".join(ages)}

        self._extract(
            rf"(?:family (?:of )?)?(?P<adults>{COUNT}|an) adults?(?:,| and| with| \+| &)? "
            rf"(?P<children>{COUNT}|a) (?:child(?:ren)?|kids?),? (?:\(?age[ds]? |\()"
            r"(?P<ages>\d\d?(?:(?:,? and|,| &) ?\d\d?)*)(?: years?(?: old)?)?\)?",
            parse_family,
        )

        def count_people(match: re.Match[str]) -> Filters:
            counts = re.findall(rf"\b(?:{COUNT}|an?)\b", match["people"])
            return {"guests": sum(map(_parse_count, counts))}

        # In "kids under 12", the number is an age and not a price.
        self._extract(
            r"(?:(?<=kid )|(?<=kids )|(?<=child )|(?<=children ))"
            rf"(?:under|below|over|above) (?:1[0-8]|\d)(?! ?{CURRENCY})",
            lambda _: {},
        )
        group = rf"(?:{COUNT}|an?) {PEOPLE}"
        children = rf"(?:{COUNT}|a) (?:child(?:ren)?|kids?)"
        # Children without a number of adults do not give the party's size.
        self._extract(
            rf"(?:family (?:of )?)?(?!{children}\b(?!(?:,| and| with) {group}))"
            rf"(?P<people>{group}(?:(?:,| and| with| \+| &)? {group})*)",
            count_people,
        )
        self._extract(rf"(?:(?:family|party|group) of|sleeps) (?P<people>{COUNT})", count_people)
        self._extract(
            rf"for (?P<people>\d|1[0-2]|{'|'.join(NUMBER_WORDS)})(?! ?{CURRENCY}){NO_UNIT}",
            count_people,
        )
        has_party = any(
            clause.filters.keys() & {"guests", "adults"} for clause in self.sentence.clauses
        )
        if not has_party:
            self._extract(
                r"(?<!holy )family(?:[ -]friendly)?|families", lambda _: {"guests": FAMILY_SIZE}
            )
            self._extract("couples?", lambda _: {"guests": 2})
            self._extract("solo", lambda _: {"guests": 1})

    def _extract_price(self) -> None:
        for pattern, names in (
            (rf"between {AMOUNT} and {AMOUNT}", ["min_price", "max_price"]),
            (rf"{AMOUNT}(?: ?- ?| to ){AMOUNT}", ["min_price", "max_price"]),
            (rf"{AT_MOST} ?{AMOUNT}", ["max_price"]),
            (rf"{AMOUNT}{NIGHTLY} (?:or less|max)", ["max_price"]),
            (rf"{AMOUNT}{NIGHTLY} (?:or more|and up)(?! than| to)", ["min_price"]),
            (rf"(?:{CURRENCY} ?{NUMBER}|{NUMBER} ?{CURRENCY})\+", ["min_price"]),
            (rf"(?:over|above|more than|at least|from|min(?:imum)?|>=?) ?{AMOUNT}", ["min_price"]),
            (
                rf"{CURRENCY} ?{NUMBER}|{NUMBER} ?{CURRENCY}|{NUMBER}(?= (?:a|per) night)",
                ["max_price"],
            ),
        ):
            self._extract(
                rf"(?:{pattern}){NO_UNIT}{NIGHTLY}", _build_price_handler(names), has_currency=True
            )

    def _extract_negations(self, amenities: Mapping[str, str]) -> None:
        """Extract each negation with its word or amenity name, and any alternatives after "or"."""
        pattern = rf"\b({NEGATION}[ -](?:(?:an?|the|in|near|too) )*)([^\s|,][^|,]*)"
        while match := re.search(pattern, self.text):
            words, end = match[2].split(), 0
            while True:
                names = [normalise_text(word).replace(" ", "") for word in words[end:]]
                end += _match_amenity(names, amenities)[0] or 1
                if not (conjunction := re.match(r"n?or (?:an? |the )?", " ".join(words[end:]))):
                    break
                end += len(conjunction[0].split())
            self.sentence.clauses.append(Clause(match[1] + " ".join(words[:end]), {}))
            remainder = " ".join(words[end:]) + self.text[match.end() :]
            self.text = self.text[: match.start()] + SEPARATOR + remainder

    def _extract_amenities(self, amenities: Mapping[str, str]) -> None:
        """Extract the longest amenity name at each word, and keep the other words."""
        words = normalise_text(self.text).split()
        while words:
            length, name = _match_amenity(words, amenities)
            if length:
                self.sentence.clauses.append(Clause(" ".join(words[:length]), {"amenities": name}))
                del words[:length]
            else:
                self.sentence.words.append(words.pop(0))


def _match_amenity(words: Sequence[str], amenities: Mapping[str, str]) -> tuple[int, str]:
    """Return the word count and name of the longest amenity that starts `words`, or 0 and ""."""
    for length in range(min(MAX_AMENITY_WORDS, len(words)), 0, -1):
        key = "".join(words[:length]).removeprefix("free")
        is_filler = words[0] in FILLER_WORDS or words[length - 1] in FILLER_WORDS
        name = amenities.get("".join(words[:length])) or amenities.get(key)
        if not is_filler and (name := name or amenities.get(key.removesuffix("s"))):
            return length, name
    return 0, ""


def _build_price_handler(names: list[str]) -> Handler:
    return lambda match: dict(
        zip(names, map(_parse_number, re.findall(NUMBER, match[0])), strict=True)
    )


def _parse_count(text: str) -> int:
    if text in NUMBER_WORDS:
        return NUMBER_WORDS.index(text) + 1
    return 1 if text in ("a", "an") else int(text)


def _parse_number(text: str) -> float:
    """Parse a number, in which a mark before exactly three digits separates thousands."""
    if text in NUMBER_WORDS:
        return _parse_count(text)
    value = to_number(text if text[0] == "0" else re.sub(r"[.,](?=\d{3}(?!\d))", "", text))
    return int(value) if value.is_integer() else value


def _parse_km(match: re.Match[str]) -> float:
    unit = "mi" if match["unit"].startswith("mi") else match["unit"][0]
    return round(_parse_number(match["value"]) * KM_PER_UNIT[unit], 3)


def _format_stay(check_in: date, check_out: date) -> Filters:
    return {"check_in": check_in.isoformat(), "check_out": check_out.isoformat()}
