"""A collaborative filtering model that is addressed by item key."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.cache import Kept
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.collaborative.matrix import FoldInModel, Json, RatingMatrix
from recommender.engine.features.types import Items
from recommender.engine.feedback.ratings import SKIPPED_RATING, ItemRating, derive_ratings
from recommender.engine.strategies.base import VisitorHistory

MIN_VISITORS = 3
IMPLICIT_NEGATIVE_COUNT = 20


def collect_visitor_ratings(histories: Sequence[VisitorHistory]) -> list[list[ItemRating]]:
    """Return the imported and observed ratings of each visitor who has any."""
    return [
        visitor_ratings
        for history in histories
        if (visitor_ratings := [*history.imported_ratings, *derive_ratings(history.choices)])
    ]


def _add_implicit_negatives(
    ratings: Sequence[ItemRating], popular_keys: Sequence[str]
) -> Sequence[ItemRating]:
    """Add `popular_keys` as skipped items if all the ratings are implicit and positive.

    A visitor who only followed links has skipped nothing, and positive ratings alone have no
    variance to correlate.
    """
    if not ratings or any(rating.is_explicit or not rating.is_positive for rating in ratings):
        return ratings
    clicked_keys = {rating.key for rating in ratings}
    return [
        *ratings,
        *(ItemRating(key, SKIPPED_RATING) for key in popular_keys if key not in clicked_keys),
    ]


class CollaborativeModel:
    """A fitted predictor, and the item key of each of its columns, most liked first."""

    def __init__(self, keys: Sequence[str], predictor: FoldInModel) -> None:
        self.keys, self.predictor = keys, predictor
        self._column_by_key = {key: index for index, key in enumerate(keys)}
        self._cache_key = object()
        # One request needs the same visitor's predictions several times.
        self._prediction_cache: Kept[tuple[ItemRating, ...], Floats] = Kept(32)

    @classmethod
    def fit(
        cls,
        predictor_class: type[FoldInModel],
        visitors: Sequence[Sequence[ItemRating]],
        rng: np.random.Generator,
    ) -> Self | None:
        """Fit a model on each visitor's ratings. Return None for fewer than `MIN_VISITORS`."""
        if len(visitors) < MIN_VISITORS:
            return None
        like_counts: Counter[str] = Counter()
        for visitor_ratings in visitors:
            like_counts.update({rating.key: rating.is_positive for rating in visitor_ratings})
        keys = [key for key, _ in like_counts.most_common()]
        column_by_key = {key: index for index, key in enumerate(keys)}
        visitors = [
            _add_implicit_negatives(visitor_ratings, keys[:IMPLICIT_NEGATIVE_COUNT])
            for visitor_ratings in visitors
        ]
        ratings = RatingMatrix(
            np.repeat(
                np.arange(len(visitors)), [len(visitor_ratings) for visitor_ratings in visitors]
            ),
            np.array(
                [
                    column_by_key[rating.key]
                    for visitor_ratings in visitors
                    for rating in visitor_ratings
                ]
            ),
            np.array(
                [rating.value for visitor_ratings in visitors for rating in visitor_ratings],
                dtype=float,
            ),
            (len(visitors), len(keys)),
        )
        return cls(keys, predictor_class.fit(ratings, rng))

    def predict(self, ratings: Sequence[ItemRating], items: ItemIndex | Items) -> Floats:
        """Return two rows: each item's baseline, and the visitor's lift above it."""
        predictions = self._prediction_cache.of(tuple(ratings), lambda: self._fold_in(ratings))
        if isinstance(items, Items):
            return predictions[:, self._find_columns(items)]
        return predictions[:, self.get_columns(items)]

    def get_columns(self, item_index: ItemIndex) -> RowIndices:
        """Return the model's column for each row of the index, or -1 for an unknown item."""
        return item_index.base_index.get_derived(
            self._cache_key, lambda: self._find_columns(item_index.items)
        )

    def _find_columns(self, items: Items) -> RowIndices:
        return np.array([self._column_by_key.get(key, -1) for key in items.keys], dtype=np.intp)

    def _fold_in(self, ratings: Sequence[ItemRating]) -> Floats:
        """Return baselines and lifts by column, with a last column for unknown items."""
        known_ratings = [rating for rating in ratings if rating.key in self._column_by_key]
        if not known_ratings:
            return np.zeros((2, len(self.keys) + 1))
        augmented_ratings = _add_implicit_negatives(
            known_ratings, self.keys[:IMPLICIT_NEGATIVE_COUNT]
        )
        baseline, lifts = self.predictor.fold_in(
            np.array([self._column_by_key[rating.key] for rating in augmented_ratings]),
            np.array([rating.value for rating in augmented_ratings], dtype=float),
        )
        return np.array([np.append(baseline, np.median(baseline)), np.append(lifts, 0)])

    def to_json(self) -> Json:
        return {"keys": list(self.keys), "predictor": self.predictor.to_json()}

    @classmethod
    def from_json(cls, predictor_class: type[FoldInModel], stored: Json) -> Self:
        return cls(stored["keys"], predictor_class.from_json(stored["predictor"]))
