"""The base class of strategies that score items from a visitor's ratings."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.preferences import Leaning
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice
from recommender.engine.feedback.ratings import ItemRating, derive_ratings
from recommender.engine.strategies.base import (
    PopulationParameters,
    PosteriorSample,
    SamplingMode,
    Strategy,
    VisitorHistory,
)
from recommender.engine.strategies.baselines import EmptyEvidence, PopularityStrategy

MAX_RATED_ITEMS = 200
"""The number of a visitor's most recent items whose feature rows are stored."""
MAX_ATTRIBUTED_ITEMS = 6


@dataclass(frozen=True)
class RatingEvidence(EmptyEvidence):
    """Choices that are converted to item ratings, with no sampling."""

    basis: Basis

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        """Return the ratings, with the feature rows of interacted items in place of draws.

        Those items come first in the ratings, in the same order as the rows.
        """
        ratings = derive_ratings(self.choices)
        interacted = [rating for rating in ratings if rating.has_event][-MAX_RATED_ITEMS:]
        source_by_key = {
            key: (choice, row)
            for choice in self.choices
            for row, key in enumerate(choice.shown_items.keys)
        }
        rows = np.zeros((max(len(interacted), 1), len(self.basis.columns)), dtype=np.float32)
        for index, rating in enumerate(interacted):
            choice, row = source_by_key[rating.key]
            rows[index] = self.basis.encode_from(choice.basis, choice.shown_items.take([row]))[0]
        skipped = [rating for rating in ratings if not rating.has_event]
        return PosteriorSample(rows, len(self.choices), ratings=interacted + skipped)


class ItemScoringStrategy(Strategy):
    """Ranks by `score_personalised`, and by the `popular` strategy where that returns None."""

    def __init__(self, population: PopulationParameters | None = None) -> None:
        self._popular = PopularityStrategy(population)

    @staticmethod
    def get_weight_names(basis: Basis) -> list[str]:
        return [str(column) for column in basis.columns]

    @abstractmethod
    def score_personalised(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items | None = None
    ) -> Floats | None:
        """Score `items`, or the whole index if it is None. Return None without evidence."""

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        return self._popular.fit(histories, rng)

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> RatingEvidence:
        return RatingEvidence(choices, item_index.basis)

    def rank(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        return candidates.build_shortlist(self._score_for_slate(item_index, posterior))

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        scores = self._score_for_slate(item_index, posterior)[shortlist]
        return candidates.apply_novelty_quota(shortlist[get_top_k_indices(scores, len(shortlist))])

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        scores = self.score_personalised(item_index, posterior, items)
        return self._popular.score_items(item_index, posterior, items) if scores is None else scores

    def score_index(self, item_index: ItemIndex, posterior: PosteriorSample) -> Floats:
        scores = self.score_personalised(item_index, posterior)
        return self._popular.score_index(item_index, posterior) if scores is None else scores

    def infer_preferences(
        self, item_index: ItemIndex, posterior: PosteriorSample, choices: Sequence[Choice]
    ) -> list[Leaning]:
        return []

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> None:
        """Return None: the scores define only an order."""

    def _score_for_slate(self, item_index: ItemIndex, posterior: PosteriorSample) -> Floats:
        """Score the index so that items which the visitor rated explicitly come last."""
        scores = self.score_index(item_index, posterior)
        rated_rows = [
            item_index.row_by_key[rating.key]
            for rating in posterior.ratings
            if rating.is_explicit and rating.key in item_index.row_by_key
        ]
        return scores - item_index.make_mask(rated_rows) * float(
            1 + 2 * np.abs(scores).max(initial=0)
        )


def attribute_leave_one_out(
    posterior: PosteriorSample,
    item_index: ItemIndex,
    rows: Sequence[int],
    score_items: Callable[[PosteriorSample], Floats],
) -> list[str | None]:
    """Return, for each row, the liked item whose removal lowers its score most, or None."""
    liked = [rating for rating in posterior.ratings if rating.is_positive][-MAX_ATTRIBUTED_ITEMS:]

    def compute_centred_scores(ratings: Sequence[ItemRating]) -> Floats:
        scores = score_items(replace(posterior, ratings=ratings))
        return scores[list(rows)] - float(scores.mean())

    if not liked or not rows:
        return [None] * len(rows)
    full_scores, losses = compute_centred_scores(posterior.ratings), []
    for liked_rating in liked:
        other_ratings = [rating for rating in posterior.ratings if rating is not liked_rating]
        is_other_item = [item_index.items.keys[row] != liked_rating.key for row in rows]
        losses.append((full_scores - compute_centred_scores(other_ratings)) * is_other_item)
    return [
        liked[row_losses.argmax()].key if row_losses.max() > 1e-6 else None
        for row_losses in np.array(losses).T
    ]


class Scorer(ItemScoringStrategy):
    """A strategy defined by one method. Subclasses set `name` and implement `score`."""

    @abstractmethod
    def score(self, items: Items, liked: Items) -> ArrayLike:
        """Return a score for each item, higher for better, given the liked items of this scope."""

    def score_personalised(
        self, item_index: ItemIndex, posterior: PosteriorSample, shown: Items | None = None
    ) -> Floats:
        items = item_index.items if shown is None else shown
        liked_rows = [
            item_index.row_by_key[rating.key]
            for rating in posterior.ratings
            if rating.is_positive and rating.key in item_index.row_by_key
        ]
        scores = np.array(self.score(items, item_index.items.take(liked_rows)), dtype=float)
        if scores.shape != (len(items),) or not np.isfinite(scores).all():
            raise ValueError(f"{self.name}: `score` must give one finite number for each item.")
        popularity = (
            self._popular.score_index(item_index, posterior)
            if shown is None
            else self._popular.score_items(item_index, posterior, shown)
        )
        # Popularity breaks ties, which are common before any click. Complex numbers sort by real
        # part, then by imaginary part.
        _, ranks = np.unique(scores + 1j * popularity, return_inverse=True)
        return ranks.astype(float)
