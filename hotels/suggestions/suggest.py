"""`suggest`: the interpretations of the text in the search box, best first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from django.utils import timezone
from django.utils.translation import gettext as _
from rest_framework.exceptions import ValidationError

from hotels.catalogue import HOTELS, get_exchange_rates
from hotels.models import RoomType
from hotels.search.query import parse_query
from hotels.suggestions.cache import get_gazetteer
from hotels.suggestions.gazetteer import Gazetteer, Kind, Place, PlaceMatch
from hotels.suggestions.labels import format_filters, format_place
from hotels.suggestions.sentences import (
    FILLER_WORDS,
    PLACE_PREPOSITIONS,
    PROXIMITY_WORDS,
    Clause,
    Filters,
    Sentence,
    parse_sentence,
)
from hotels.text import normalise_text

MAX_QUERY_LENGTH, MAX_SUGGESTIONS, MAX_NAME_WORDS = 200, 8, 16
LANDMARK_RADIUS_KM = 2
SENTENCE_SCORE = 0.88
"""A name that matches the whole text better than this outranks the text's reading as a sentence."""
MIN_PLACE_SCORE, MIN_HOTEL_SCORE = 0.6, 0.85
"""The scores at which the remaining words of a sentence name a place, or a hotel."""
PREPOSITION_WEIGHT = 1.5


@dataclass(frozen=True)
class Suggestion:
    """One interpretation. `filters` are query parameters of a search."""

    kind: Kind
    label: str
    filters: Filters
    score: float
    hotel_id: int | None = None
    ignored: str = ""
    """The words that were not understood, or could not be applied."""


def suggest(text: str, current_slug: str = "") -> list[Suggestion]:
    """Return the suggestions for `text`.

    `current_slug` is the destination on display. It breaks ties, and is the default of a sentence.
    """
    text = text[:MAX_QUERY_LENGTH].replace("\0", " ")
    if not (words := normalise_text(text).split()):
        return []
    gazetteer = get_gazetteer()
    matches = _search_names(gazetteer, words, MAX_SUGGESTIONS, current_slug)
    suggestions = [
        Suggestion(
            place.kind, format_place(place, gazetteer), _get_filters(place), score, place.hotel_id
        )
        for place, score, _unmatched in matches
    ]
    if not matches or matches[0].score < SENTENCE_SCORE:
        sentence = parse_sentence(text, gazetteer.amenities, timezone.localdate())
        if (sentence.clauses or not matches) and (
            suggestion := _interpret(sentence, gazetteer, current_slug)
        ):
            # A sentence with unknown words is more likely the start of a name that matches it all.
            suggestions.insert(len(suggestions) if suggestion.ignored else 0, suggestion)
    return suggestions[:MAX_SUGGESTIONS]


def _search_names(
    gazetteer: Gazetteer, words: Sequence[str], limit: int, current_slug: str
) -> list[PlaceMatch]:
    if len(words) > MAX_NAME_WORDS:
        return []
    return list(_describe_hotels(gazetteer.search(words, limit, current_slug)))


def _describe_hotels(matches: Sequence[PlaceMatch]) -> Iterator[PlaceMatch]:
    """Yield `matches` with the hotels' names and points, without any hotel that is now retired."""
    hotels = HOTELS.describe([str(place.hotel_id) for place, *_ in matches if place.hotel_id])
    for match in matches:
        if match.place.hotel_id is None:
            yield match
        elif hotel := hotels.get(str(match.place.hotel_id)):
            point = None if hotel["latitude"] is None else (hotel["latitude"], hotel["longitude"])
            yield match._replace(place=match.place._replace(name=hotel["name"], point=point))


def _get_filters(place: Place) -> Filters:
    filters: Filters = {"destination": place.city.slug}
    if place.kind == "district":
        filters["district"] = place.name
    elif place.kind == "hotel":
        filters["name"] = place.name
    elif place.point:
        filters |= {
            "near": "{:.6f},{:.6f}".format(*place.point),
            "near_name": place.name[:100],
            "radius_km": LANDMARK_RADIUS_KM,
            "sort": "near",
        }
    return filters


def _interpret(sentence: Sentence, gazetteer: Gazetteer, current_slug: str) -> Suggestion | None:
    """Return the search that `sentence` describes, or None if no part of it is understood."""
    place, ignored = _find_place(sentence, gazetteer, current_slug)
    is_named = place is not None
    if place is None and current_slug in gazetteer.groups_by_slug:
        city = gazetteer.cities[gazetteer.groups_by_slug[current_slug]]
        place = Place("destination", city, city.name)
    filters: Filters = {}
    # In "within 500 m of the beach", the distance is from an unknown point and not the centre.
    has_unknown_point = bool(ignored) and not (place and place.kind == "landmark")
    for clause in sentence.clauses:
        is_unusable = has_unknown_point and "radius_km" in clause.filters
        if is_unusable or (merged := _merge_clause(filters, clause, place)) is None:
            ignored.append(clause.text)
        else:
            filters = merged
    if not (is_named or filters):
        return None
    labels = list(format_filters(filters, place.city.currency if place else ""))
    kind: Kind = place.kind if place and not (filters or ignored) else "search"
    if place:
        label = format_place(place, gazetteer)
        labels.insert(0, _("Near %s") % label if place.kind == "landmark" else label)
        filters = _get_filters(place) | filters
    hotel_id = place.hotel_id if place and kind == "hotel" else None
    return Suggestion(
        kind, " · ".join(labels), filters, SENTENCE_SCORE, hotel_id, " ".join(ignored)
    )


def _find_place(
    sentence: Sentence, gazetteer: Gazetteer, current_slug: str
) -> tuple[Place | None, list[str]]:
    """Return the place that the sentence's remaining words name, and the words left over."""
    words, weights, follows_preposition = [], [], False
    for previous, word in pairwise(["", *sentence.words]):
        follows_preposition = previous in PLACE_PREPOSITIONS or (
            follows_preposition and previous == "the"
        )
        if word not in FILLER_WORDS:
            words.append(word)
            weights.append(PREPOSITION_WEIGHT if follows_preposition else 1)
    if not words:
        return None, []
    is_near = not PROXIMITY_WORDS.isdisjoint(sentence.words) or any(
        "radius_km" in clause.filters for clause in sentence.clauses
    )
    matches = _search_names(gazetteer, words, 3, current_slug)
    if is_near:
        # "Near the Louvre" means the landmark, even if a district has exactly that name.
        matches.sort(key=lambda match: -match.score - 0.25 * (match.place.kind == "landmark"))
    for place, score, _unmatched in matches:
        if score >= (MIN_HOTEL_SCORE if place.kind == "hotel" else MIN_PLACE_SCORE):
            if is_near and place.point:
                place = place._replace(kind="landmark", hotel_id=None)
            return place, []
    limit = MAX_NAME_WORDS
    if match := gazetteer.search_within(words[:limit], weights[:limit], current_slug):
        return match.place, [words[index] for index in match.unmatched_words] + words[limit:]
    return None, words


def _resolve_currency(codes: frozenset[str], place: Place | None) -> str:
    """Return the one of `codes` that an amount is in, or "" if that is ambiguous or has no rate."""
    target = place.city.currency if place else ""
    if target in codes:
        return target
    rates = get_exchange_rates()
    usable_codes = [code for code in codes if not target or rates.get_factor(code, target)]
    return usable_codes[0] if len(codes) == len(usable_codes) == 1 else ""


def _merge_clause(filters: Filters, clause: Clause, place: Place | None) -> Filters | None:
    """Return `filters` with those of `clause`, or None if it is invalid or contradicts them."""
    additions = dict(clause.filters)
    if "breakfast" in additions and not RoomType.objects.filter(retired=False).exists():
        additions = {"amenities": "breakfast"}
    if "amenities" in additions:
        names = [*filter(None, filters.get("amenities", "").split(",")), additions["amenities"]]
        return filters | {"amenities": ",".join(dict.fromkeys(names))}
    if "radius_km" in additions and not (place and place.kind == "landmark"):
        if place and place.kind != "destination":
            return None
        additions = {"max_distance_km": additions["radius_km"]}
    if additions and clause.currencies:
        if not (currency := _resolve_currency(clause.currencies, place)):
            return None
        additions["currency"] = currency
    is_conflict = any(filters.get(name, value) != value for name, value in additions.items())
    if not additions or is_conflict:
        return None
    try:
        parse_query((_get_filters(place) if place else {}) | filters | additions)
    except ValidationError:
        return None
    return filters | additions
