"""The non-personal strategies: popularity, and a sort by one feature."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, check_format, get_top_k_indices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.preferences import Leaning
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import (
    PopulationParameters,
    PosteriorSample,
    SamplingMode,
    VisitorHistory,
)

SORT_PREFIX = "sort:"


FORMAT = 1
PRIOR_VISITOR_COUNT = 20
"""The pseudo-count of visitors who chose each item at the mean rate."""
TIE_BREAK_WEIGHT = 1e-4


@dataclass(frozen=True)
class EmptyEvidence:
    """The evidence of a strategy that learns no weights. Every constraint stays active."""

    choices: Sequence[Choice]

    def get_constraint_weights(self) -> list[list[float]]:
        return [[1.0] * len(choice.pairs) for choice in self.choices]

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        return PosteriorSample(np.empty((1, 0), dtype=np.float32), len(self.choices))


class PopularityStrategy:
    """Ranks items by how often visitors chose them when they were shown."""

    name = "popular"

    def __init__(self, population: PopulationParameters | None = None) -> None:
        if population:
            check_format(population, FORMAT, f"{self.name} population")
        self._lifts: dict[str, float] = population["lifts"] if population else {}
        self._score_cache_key = object()

    @staticmethod
    def get_weight_names(basis: Basis) -> list[str]:
        return []

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        """Estimate each item's choice rate minus the mean. A visitor counts once for each item."""
        visitor_counts: Counter[str] = Counter()
        strength_sums: Counter[str] = Counter()
        for history in histories:
            max_strengths: dict[str, int] = {}
            for choice in history.choices:
                for key, strength in zip(choice.shown_items.keys, choice.strengths, strict=True):
                    max_strengths[key] = max(int(strength), max_strengths.get(key, 0))
            visitor_counts.update(max_strengths.keys())
            strength_sums.update(max_strengths)
        if not strength_sums.total():
            return None
        mean_rate = strength_sums.total() / visitor_counts.total()
        lifts = {
            key: round((strength_sums[key] - mean_rate * count) / (count + PRIOR_VISITOR_COUNT), 5)
            for key, count in visitor_counts.items()
        }
        return {"format": FORMAT, "lifts": lifts}

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> EmptyEvidence:
        return EmptyEvidence(choices)

    def rank(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        return candidates.build_shortlist(self.score_index(item_index, posterior))

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        scores = self.score_index(item_index, posterior)[shortlist]
        return candidates.apply_novelty_quota(shortlist[get_top_k_indices(scores, len(shortlist))])

    def score_index(self, item_index: ItemIndex, posterior: PosteriorSample) -> Floats:
        """Return the scores of the whole index, cached on it: they are the same for everyone."""
        return item_index.get_derived(
            self._score_cache_key, lambda: self.score_items(item_index, posterior, item_index.items)
        )

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        """Return the lifts. Each feature's `prefer` breaks ties, and so decides a cold start."""
        scores = np.array([self._lifts.get(key, 0.0) for key in items.keys])
        for encoder in item_index.basis.numeric_encoders:
            values = np.array(item_index.basis.get_ranking_values(encoder.name, items), dtype=float)
            percentiles = np.interp(values, encoder.knots, encoder.percentiles)
            scores += TIE_BREAK_WEIGHT * encoder.prior_direction * np.nan_to_num(percentiles - 0.5)
        return scores

    def infer_preferences(
        self, item_index: ItemIndex, posterior: PosteriorSample, choices: Sequence[Choice]
    ) -> list[Leaning]:
        return []

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> None:
        """Return None: this strategy has no click model."""


class SortStrategy(PopularityStrategy):
    """Ranks items by the feature in its name, such as "sort:price" or "sort:-rating"."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.order = name, name.removeprefix(SORT_PREFIX)

    def fit(self, histories: Sequence[VisitorHistory], rng: np.random.Generator) -> None:
        """Return None: a sort has no parameters."""

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        """Return the top of the sort, ignoring the novelty quota."""
        scores = self.score_index(item_index, posterior)[shortlist]
        return shortlist[get_top_k_indices(scores, candidates.slate_size)]

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        """Return the signed feature values. Missing values score lowest."""
        feature_name = self.order.removeprefix("-")
        values = np.array(item_index.basis.get_ranking_values(feature_name, items), dtype=float)
        scores = values if self.order.startswith("-") else -values
        return np.where(np.isnan(scores), np.nanmin(scores, initial=0) - 1, scores)
