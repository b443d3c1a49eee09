"""Matching of a header's words to hotel fields."""

import re
from difflib import get_close_matches

from hotels.importing.parsers.currencies import find_currencies, load_currency_aliases
from hotels.importing.vocabulary import (
    CONCEPTS,
    FIELD_RULES,
    UNITS,
    UNKNOWN_WORD_FIELDS,
    index_synonyms,
)
from recommender.tables.cells import INVISIBLE_CHARACTERS
from recommender.tables.text import normalise_text

type Rank = tuple[bool, int, int]
"""Whether a word is unknown, the rule's index, and the count of extra words. Lower is better."""

UNIT_NAMES = index_synonyms(UNITS)
CONCEPT_BY_WORD = {
    word: concept for concept, words in CONCEPTS.items() for word in normalise_text(words).split()
}
RULES = {
    field: ([set(rule.split()) for rule in required.split(",")], {*optional.split(), "hotel", "-"})
    for field, (required, optional) in FIELD_RULES.items()
}
EXACT_HEADERS = {"@type": "type", "generated": "generated"}
SCALE = re.compile(
    r"(?:/|out[ _]of|sur|sobre|von|su|\b(?:of|de|[01] ?[-–]))[ _]*(5|10|20|100)\b|(%)", re.I
)
WORD_SEPARATOR = re.compile(r"[\s_()\[\],/]+")
WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+")
# These also name currencies, but not in a header.
NON_CURRENCY_WORDS = {"all", "top", "try", "cup", "std", "fr", "ft"}
MIN_TYPO_LENGTH, MIN_TYPO_SIMILARITY = 6, 0.85


def parse_unit(text: str) -> str | None:
    return next(filter(None, map(UNIT_NAMES.get, split_words(text))), None)


def parse_scale(text: str) -> int | None:
    match = SCALE.search(text)
    return int(match[1] or 100) if match else None


def parse_header_currency(header: str) -> frozenset[str] | None:
    words = [
        word
        for word in [*WORD_SEPARATOR.split(header), *WORD_BOUNDARY.split(header)]
        if word.lower() not in NON_CURRENCY_WORDS or word == "TRY"
        if not set(split_words(word)) <= CONCEPT_BY_WORD.keys() or not word.isascii() or "$" in word
    ]
    return next(filter(None, map(find_currencies, words)), None)


def parse_header_nights(header: str) -> int | None:
    """Return the nights that a price header states: 2 for "Price (2 nights)", 1 for "Nightly"."""
    for count, word in re.findall(r"(\d+)[ _-]*([^\W\d_]+)", header):
        if find_concepts(word) == ["night"] and int(count):
            return int(count)
    return 1 if "night" in find_concepts(header) else None


def split_words(text: str) -> list[str]:
    """Return the normalised words of `text`, split at punctuation, digits and camel case."""
    return normalise_text(WORD_BOUNDARY.sub(" ", INVISIBLE_CHARACTERS.sub("", text))).split()


def look_up_word(word: str) -> str | None:
    """Return the concept of `word` or of its singular."""
    forms = [word, *(word.removesuffix(suffix) for suffix in ("s", "es", "en") if len(word) > 3)]
    return next(filter(None, map(CONCEPT_BY_WORD.get, forms)), None)


def classify_word(word: str) -> list[str]:
    """Return the concepts of a plain, compound or misspelt word, or ["?"] if it is unknown."""
    if concept := look_up_word(word):
        return [concept]
    if word in UNIT_NAMES or word in load_currency_aliases():
        return ["unit"]
    for index in range(3, min(len(word), 30) - 1):
        head, tail = look_up_word(word[:index]), look_up_word(word[index:])
        if head and tail and tail != "-":
            return [head, tail]
    if len(word) >= MIN_TYPO_LENGTH:
        similar_words = [other for other in CONCEPT_BY_WORD if other[0] == word[0]]
        for other in get_close_matches(word, similar_words, 1, MIN_TYPO_SIMILARITY):
            return [CONCEPT_BY_WORD[other]]
    return ["?"]


def find_concepts(header: str) -> list[str]:
    """Return the concept of each word. An unknown word in parentheses is a remark, and dropped."""
    title, _, remark = re.sub(r" \(column \d+\)$", "", SCALE.sub(" ", header)).partition("(")
    concepts = [concept for word in split_words(title) for concept in classify_word(word)]
    remarks = [concept for word in split_words(remark) for concept in classify_word(word)]
    return concepts + [concept for concept in remarks if concept != "?"]


def match_fields(header: str) -> dict[str, Rank]:
    """Return the rank of each field that `header` can denote."""
    if field := EXACT_HEADERS.get(header.removeprefix("item.").lower()):
        return {field: (False, 0, 0)}
    if len(header) > 200 or header[:1].isdigit() or header.endswith("@type"):
        return {}
    concepts, ranks = find_concepts(header), {}
    present, has_unknown = set(concepts) - {"?"}, "?" in concepts
    for field, (rules, optional) in RULES.items():
        if has_unknown and field not in UNKNOWN_WORD_FIELDS:
            continue
        for index, required in enumerate(rules):
            if required <= present <= required | optional:
                extra_count = sum(concept not in (*required, "unit") for concept in concepts)
                # `hotel_id` is more specific than `id`. `@id` is a URL, and so the last resort.
                extra_count += 5 * ("@" in header) - 2 * ("hotel" in present)
                ranks[field] = (has_unknown, index, extra_count)
                break
    return ranks


def match_header(header: str) -> tuple[str, Rank] | None:
    """Return the best field and its rank, for a header whose words are all known."""
    matches = [match for match in match_fields(header).items() if not match[1][0]]
    return min(matches, key=lambda match: match[1], default=None)
