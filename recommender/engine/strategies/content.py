"""Content-based strategies, which need no data from other visitors."""

from collections.abc import Sequence

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.feedback.ratings import MAX_RATING, MIN_POSITIVE_RATING
from recommender.engine.ranking.similarity import (
    get_item_vectors,
    normalise_rows,
    to_feature_vectors,
)
from recommender.engine.strategies.base import Fallback, PosteriorSample, RatingBasedStrategy
from recommender.engine.strategies.rating_based import ItemScoringStrategy

NOTHING_LIKED = Fallback("popular", "nothing_liked")


def _get_rated_vectors(item_index: ItemIndex, posterior: PosteriorSample) -> tuple[Floats, Floats]:
    """Return the vectors of the items that the visitor interacted with, and their ratings."""
    ratings = np.array([rating.value for rating in posterior.ratings if rating.has_event])
    return to_feature_vectors(item_index.basis, posterior.draws[: len(ratings)]), ratings


def _get_candidate_vectors(item_index: ItemIndex, items: Items | None) -> Floats:
    return (
        get_item_vectors(item_index)
        if items is None
        else to_feature_vectors(item_index.basis, item_index.basis.encode(items))
    )


def _has_liked_item(posterior: PosteriorSample) -> bool:
    return any(rating.is_positive for rating in posterior.ratings)


def compute_profile(rated_vectors: Floats, ratings: Floats) -> Floats:
    """Return the mean of `rated_vectors`, weighted by `ratings`."""
    return ratings @ rated_vectors / float(ratings.sum())


class ContentStrategy(ItemScoringStrategy, RatingBasedStrategy):
    """The base of strategies that need a liked item, and attribute results to the most similar."""

    def get_fallback(self, item_index: ItemIndex, posterior: PosteriorSample) -> Fallback | None:
        return None if _has_liked_item(posterior) else NOTHING_LIKED

    def get_source_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, rows: Sequence[int]
    ) -> list[str | None]:
        liked = [rating.key for rating in posterior.ratings if rating.is_positive]
        if not liked:
            return [None] * len(rows)
        similarities = self._compute_similarities(
            item_index, posterior, get_item_vectors(item_index)[list(rows)]
        )
        closest = [
            liked[row_similarities.argmax()] if row_similarities.max() > 0.5 else None
            for row_similarities in similarities
        ]
        keys = [item_index.items.keys[row] for row in rows]
        return [None if key in liked else source for key, source in zip(keys, closest, strict=True)]

    @staticmethod
    def _compute_similarities(
        item_index: ItemIndex, posterior: PosteriorSample, candidate_vectors: Floats
    ) -> Floats:
        """Return the similarity of each candidate to each liked item, weighted by its rating."""
        rated_vectors, ratings = _get_rated_vectors(item_index, posterior)
        similarities: Floats = (
            candidate_vectors
            @ rated_vectors[ratings >= MIN_POSITIVE_RATING].T
            * ratings[ratings >= MIN_POSITIVE_RATING]
            / MAX_RATING
        )
        return similarities


class CaseStrategy(ContentStrategy):
    """Ranks by the highest similarity to any one liked item."""

    name = "case"

    def score_personalised(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items | None = None
    ) -> Floats | None:
        if not _has_liked_item(posterior):
            return None
        candidate_vectors = _get_candidate_vectors(item_index, items)
        scores: Floats = self._compute_similarities(item_index, posterior, candidate_vectors).max(
            axis=1
        )
        return scores


class ProfileStrategy(ContentStrategy):
    """Ranks by cosine similarity to the rating-weighted mean of the visitor's items."""

    name = "profile"

    def score_personalised(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items | None = None
    ) -> Floats | None:
        if not _has_liked_item(posterior):
            return None
        return normalise_rows(_get_candidate_vectors(item_index, items)) @ normalise_rows(
            compute_profile(*_get_rated_vectors(item_index, posterior))
        )
