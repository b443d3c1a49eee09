"""Scoring of a caller's list by any strategy, for both serving and replay."""

import numpy as np

from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.inputs import CandidateList
from recommender.engine.click_model.model import ScoreContributions
from recommender.engine.strategies.base import PosteriorSample, Strategy
from recommender.engine.taste.strategy import TasteStrategy


def score_candidates(
    strategy: Strategy, candidates: CandidateList, item_index: ItemIndex, posterior: PosteriorSample
) -> ScoreContributions:
    """Return the contributions to each score. Without a click model, all of it is `taste`.

    `item_index` is the one that `posterior` was sampled in, and need not contain the candidates.
    """
    if isinstance(strategy, TasteStrategy):
        return strategy.score_candidates(candidates, item_index.basis, posterior)
    zeros = np.zeros(len(candidates.items))
    scores = strategy.score_items(item_index, posterior, candidates.items)
    return ScoreContributions(zeros, zeros, zeros, zeros, scores)
