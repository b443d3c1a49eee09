"""The peers' shared features and slate selection, which match the built-in strategies'."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import PosteriorSample, SamplingMode
from recommender.engine.strategies.baselines import EmptyEvidence


@lru_cache(maxsize=16)
def get_standardised_columns(item_index: ItemIndex, *kinds: str) -> Floats:
    """Return the basis columns of these `kinds`, with their log and outlier transforms."""
    columns = item_index.design_matrix[
        :, [column.kind in kinds for column in item_index.basis.columns]
    ]
    return columns / np.maximum(columns.std(axis=0), 1e-6)


def get_item_rows(item_index: ItemIndex, items: Items) -> RowIndices:
    return np.array([item_index.row_by_key[key] for key in items.keys])


@dataclass(frozen=True)
class ScorerEvidence(EmptyEvidence):
    scorer: Scorer
    item_index: ItemIndex

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        return PosteriorSample(
            self.scorer.score_all_items(self.item_index, self.choices, rng)[None], len(self.choices)
        )


class Scorer(ABC):
    """A strategy whose posterior is one score for each item."""

    @abstractmethod
    def score_all_items(
        self, item_index: ItemIndex, choices: Sequence[Choice], rng: np.random.Generator
    ) -> Floats: ...

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> ScorerEvidence:
        return ScorerEvidence(choices, self, item_index)

    def rank(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        return candidates.build_shortlist(posterior.draws[0])

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        return candidates.apply_novelty_quota(
            shortlist[get_top_k_indices(posterior.draws[0, shortlist], len(shortlist))]
        )

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, shown: Items
    ) -> Floats:
        return posterior.draws[0, get_item_rows(item_index, shown)]

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, shown: Items
    ) -> None:
        return None
