"""The distinct words of all names, with exact, prefix and fuzzy lookup."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

EXACT_SIMILARITY, PREFIX_SIMILARITY, TYPO_PENALTY = 100, 78, 20
MIN_TYPO_LENGTH, MIN_TWO_TYPO_LENGTH = 3, 8
MAX_TYPO_TERMS = 30
LAST_CHARACTER = "\U0010ffff"


class TermMatches(NamedTuple):
    """The terms that one query word may stand for."""

    similarities: dict[int, int]
    """A percentage by term id, for the word itself and its near spellings."""
    completions: range
    """The ids of the terms that begin with the word."""


class Vocabulary:
    """Sorted terms. A term's id is its index, so the terms with one prefix form a range."""

    def __init__(self, sorted_terms: list[str]) -> None:
        self.terms = sorted_terms
        # One edit preserves either the first letter or the last two, so a lookup needs to scan
        # only the buckets that share one of those, at nearly the same length.
        self._buckets: dict[tuple[int, str], list[str]] = defaultdict(list)
        for term in sorted_terms:
            if len(term) >= MIN_TYPO_LENGTH and not term.isdigit():
                self._buckets[len(term), term[0]].append(term)
                self._buckets[len(term), term[-2:]].append(term)

    def find_id(self, word: str) -> int | None:
        index = bisect_left(self.terms, word)
        return index if self.terms[index : index + 1] == [word] else None

    def match(self, word: str, *, allow_prefix: bool, allow_typos: bool) -> TermMatches:
        """Return the terms that equal `word`, or optionally begin with it or nearly equal it."""
        similarities = self._match_typos(word) if allow_typos else {}
        if (term_id := self.find_id(word)) is not None:
            similarities[term_id] = EXACT_SIMILARITY
        start = bisect_left(self.terms, word)
        stop = bisect_left(self.terms, word + LAST_CHARACTER) if allow_prefix else start
        return TermMatches(similarities, range(start, stop))

    def _match_typos(self, word: str) -> dict[int, int]:
        if len(word) < MIN_TYPO_LENGTH or word.isdigit():
            return {}
        max_edits = 2 if len(word) >= MIN_TWO_TYPO_LENGTH else 1
        candidates: list[str] = []
        for length in range(len(word) - 1, len(word) + 2):
            for affix in word[0], word[-2:]:
                candidates += self._buckets.get((length, affix), ())
        matches = process.extract(
            word, candidates, scorer=OSA.distance, score_cutoff=max_edits, limit=MAX_TYPO_TERMS
        )
        return {
            bisect_left(self.terms, term): EXACT_SIMILARITY - 5 - TYPO_PENALTY * int(edit_count)
            for term, edit_count, _ in matches
        }
