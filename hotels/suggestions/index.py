"""An inverted index of names in NumPy arrays, which knows nothing of the database.

A document is one name, in one group (its destination). A query word matches a term of the name, or
a context word of the group, so "marais paris" finds Le Marais. The lookup's cost is bounded: the
rarest words select at most `MAX_CANDIDATES` documents, and only those are scored.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotels.suggestions.vocabulary import PREFIX_SIMILARITY, TermMatches, Vocabulary

type Ids = NDArray[np.int32]

MAX_CANDIDATES = 2500
MAX_POSTINGS = 150_000
STOP_WORDS = frozenset([
    "a", "an", "and", "at", "d", "de", "del", "der", "des", "di", "du", "el", "hotel", "hotels",
    "il", "in", "l", "la", "le", "les", "of", "the",
])  # fmt: skip
STOP_WORD_WEIGHT, UNMATCHED_STOP_WORD_PENALTY = 0.2, 0.12
CONTEXT_DISCOUNT, COVERAGE_WEIGHT, WORD_ORDER_BONUS = 0.95, 0.4, 0.005
MIN_PARTIAL_COVERAGE = 0.7
GROUP_PREFIX = "\0"
"""Each document has one synthetic term for its group, which no query word can equal."""


class Document(NamedTuple):
    """A normalised name. `prior` is added to its score."""

    name: str
    group: int
    prior: float


class Match(NamedTuple):
    """A document that matches a query. An exact, complete match scores 1 plus its prior."""

    document: int
    score: float
    unmatched_words: tuple[int, ...] = ()
    """The indices of the query words that the document does not account for."""


class _Comparison(NamedTuple):
    similarities: NDArray[np.floating]
    """By query word and candidate, from 0 to 1."""
    coverage: NDArray[np.floating]
    """The weighted share of each candidate's name that the query matches."""


class NameIndex:
    """Indexes `documents`. If too many match a query, the earlier ones are preferred."""

    def __init__(self, documents: Iterable[Document], contexts: Mapping[int, Iterable[str]]):
        """Build the index. `contexts` has the context words of each group."""
        ids_by_term: dict[str, int] = defaultdict(count().__next__)
        terms, lengths, groups, priors = array("i"), array("i"), array("i"), array("f")
        for name, group, prior in documents:
            words = f"{name} {GROUP_PREFIX}{group}".split()
            terms.extend(map(ids_by_term.__getitem__, words))
            lengths.append(len(words))
            groups.append(group)
            priors.append(prior)
        self.vocabulary = Vocabulary(sorted(ids_by_term))
        term_count = len(ids_by_term)
        sorted_ids = np.argsort([ids_by_term[term] for term in self.vocabulary.terms])
        del ids_by_term
        self.groups, self._priors = np.asarray(groups), np.asarray(priors)
        self._lengths = np.asarray(lengths)
        self._starts = np.cumsum(self._lengths, dtype=np.int32) - self._lengths
        self._terms = sorted_ids.astype(np.int32)[np.asarray(terms)]
        document_ids = np.repeat(np.arange(len(lengths), dtype=np.int32), self._lengths)
        self._postings = document_ids[np.argsort(self._terms, kind="stable")]
        self._offsets = np.append(0, np.bincount(self._terms, minlength=term_count).cumsum())
        self._term_weights = np.array(
            [_get_term_weight(term) for term in self.vocabulary.terms], dtype=np.float32
        )
        self._group_terms: dict[int, list[int]] = defaultdict(list)
        for group, context_words in contexts.items():
            group_term = self.vocabulary.find_id(f"{GROUP_PREFIX}{group}")
            for term_id in set(map(self.vocabulary.find_id, context_words)):
                if term_id is not None and group_term is not None:
                    self._group_terms[term_id].append(group_term)

    def __len__(self) -> int:
        return len(self._lengths)

    def search(
        self, words: Sequence[str], limit: int, group_bonuses: NDArray[np.float32] | None = None
    ) -> list[Match]:
        """Return the best documents that match all `words` but the stop words.

        The last word may be incomplete. `group_bonuses` is added to the scores, and -inf excludes.
        """
        is_required = np.array([word not in STOP_WORDS for word in words], dtype=bool)
        if not is_required.any():
            is_required[:] = True
        matches = [
            self._match_word(word, allow_prefix=index == len(words) - 1)
            for index, word in enumerate(words)
        ]
        required = [match for match, flag in zip(matches, is_required, strict=True) if flag]
        if not required or not len(candidates := self._select_candidates(required)):
            return []
        similarities, coverage = self._compare(matches, candidates)
        scores = (
            (1 - COVERAGE_WEIGHT) * similarities[is_required].mean(axis=0)
            + COVERAGE_WEIGHT * coverage
            - UNMATCHED_STOP_WORD_PENALTY * (similarities[~is_required] == 0).sum(axis=0)
            + self._priors[candidates]
        )
        if group_bonuses is not None:
            scores += group_bonuses[self.groups[candidates]]
        # A document that matches only by context is not what the query names.
        is_named = coverage > 0
        scores[~(similarities[is_required].all(axis=0) & is_named)] = -np.inf
        query_terms = list(map(self.vocabulary.find_id, words))
        results = []
        for index in _get_best_indices(scores, limit):
            start, length = self._starts[candidates[index]], self._lengths[candidates[index]]
            is_identical = self._terms[start : start + length - 1].tolist() == query_terms
            score = float(scores[index]) + WORD_ORDER_BONUS * is_identical
            results.append(Match(int(candidates[index]), score))
        return sorted(results, key=lambda match: -match.score)

    def search_within(
        self,
        words: Sequence[str],
        word_weights: Sequence[float],
        document_count: int,
        group_bonuses: NDArray[np.float32] | None = None,
    ) -> Match | None:
        """Return the best of the first `document_count` documents whose name is among `words`."""
        matches = [self._match_word(word, allow_prefix=False) for word in words]
        postings = [
            term_postings[: term_postings.searchsorted(np.int32(document_count))][:MAX_CANDIDATES]
            for word, match in zip(words, matches, strict=True)
            if word not in STOP_WORDS
            for term_postings in self._get_postings(match)
        ]
        if not postings or not len(candidates := np.unique(np.concatenate(postings))):
            return None
        similarities, coverage = self._compare(matches, candidates)
        scores = np.asarray(word_weights) @ similarities + COVERAGE_WEIGHT * coverage
        scores += self._priors[candidates]
        if group_bonuses is not None:
            scores += group_bonuses[self.groups[candidates]]
        scores[coverage < MIN_PARTIAL_COVERAGE] = -np.inf
        for index in _get_best_indices(scores, 1):
            unmatched = tuple(np.flatnonzero(similarities[:, index] == 0).tolist())
            return Match(int(candidates[index]), float(scores[index]), unmatched)
        return None

    def _match_word(self, word: str, *, allow_prefix: bool) -> TermMatches:
        """Return the terms of `word`, including those of the groups that it is context for."""
        is_stop_word = word in STOP_WORDS
        match = self.vocabulary.match(word, allow_prefix=allow_prefix, allow_typos=not is_stop_word)
        if not is_stop_word:
            completions = dict.fromkeys(match.completions[:50], PREFIX_SIMILARITY)
            for term_id, similarity in (completions | match.similarities).items():
                for group_term in self._group_terms.get(term_id, ())[:MAX_CANDIDATES]:
                    match.similarities[group_term] = max(
                        match.similarities.get(group_term, 0), int(similarity * CONTEXT_DISCOUNT)
                    )
        return match

    def _get_postings(self, match: TermMatches) -> list[Ids]:
        offsets, completions = self._offsets, match.completions
        postings = [
            self._postings[offsets[term] : offsets[term + 1]] for term in match.similarities
        ]
        if completions:
            postings.append(self._postings[offsets[completions.start] : offsets[completions.stop]])
        return postings

    def _select_candidates(self, matches: Sequence[TermMatches]) -> Ids:
        """Intersect the words' postings, rarest first, until few enough documents remain."""
        postings = sorted(map(self._get_postings, matches), key=lambda lists: sum(map(len, lists)))
        if not postings[0]:
            return np.empty(0, dtype=np.int32)
        candidates: Ids = np.concatenate(postings[0])
        for word_postings in postings[1:]:
            if len(candidates) <= MAX_CANDIDATES or sum(map(len, word_postings)) > MAX_POSTINGS:
                break
            mask = np.zeros(len(self), dtype=bool)
            mask[np.concatenate(word_postings)] = True
            candidates = candidates[mask[candidates]]
        if len(candidates) > MAX_CANDIDATES:
            candidates = np.partition(candidates, MAX_CANDIDATES)[:MAX_CANDIDATES]
        candidates = np.sort(candidates)
        return candidates[np.diff(candidates, prepend=-1) > 0]

    def _compare(self, matches: Sequence[TermMatches], candidates: Ids) -> _Comparison:
        lengths = self._lengths[candidates]
        starts = lengths.cumsum() - lengths
        term_indices = np.repeat(self._starts[candidates] - starts, lengths)
        terms = self._terms[term_indices + np.arange(len(term_indices))].astype(np.intp)
        percentages = np.empty((len(matches), len(terms)), dtype=np.uint8)
        for row, match in enumerate(matches):
            by_term = np.zeros(len(self._term_weights), dtype=np.uint8)
            by_term[match.completions.start : match.completions.stop] = PREFIX_SIMILARITY
            term_ids = list(match.similarities)
            by_term[term_ids] = np.maximum(by_term[term_ids], list(match.similarities.values()))
            percentages[row] = by_term[terms]
        weights = self._term_weights[terms]
        matched_weights = np.add.reduceat(percentages.max(axis=0) * weights, starts) / 100
        return _Comparison(
            np.maximum.reduceat(percentages, starts, axis=1) / np.float32(100),
            matched_weights / np.maximum(np.add.reduceat(weights, starts), STOP_WORD_WEIGHT),
        )


def _get_term_weight(term: str) -> float:
    return 0 if term.startswith(GROUP_PREFIX) else STOP_WORD_WEIGHT if term in STOP_WORDS else 1


def _get_best_indices(scores: NDArray[np.floating], limit: int) -> list[int]:
    """Return the indices of the highest finite scores. Ties are in index order."""
    indices = np.flatnonzero(np.isfinite(scores))
    return [int(index) for index in indices[np.argsort(-scores[indices], kind="stable")[:limit]]]
