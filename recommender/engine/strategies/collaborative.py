"""Strategies that rank by the rating predicted from other visitors' ratings."""

from collections.abc import Sequence

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.collaborative.als import AlsModel
from recommender.engine.collaborative.knn import ItemKnnModel, UserKnnModel
from recommender.engine.collaborative.matrix import Predictor
from recommender.engine.collaborative.model import CollaborativeModel, collect_visitor_ratings
from recommender.engine.features.types import Items
from recommender.engine.strategies.base import (
    Fallback,
    PopulationParameters,
    PosteriorSample,
    RatingBasedStrategy,
    VisitorHistory,
)
from recommender.engine.strategies.baselines import FORMAT
from recommender.engine.strategies.content import ProfileStrategy
from recommender.engine.strategies.rating_based import ItemScoringStrategy, attribute_leave_one_out

NO_MODEL, NO_OVERLAP = "no_model", "no_overlap"
MIN_LIFT = 1e-3
"""On the 0 to 10 rating scale. If no item's lift exceeds it, the model is not used."""
TIE_BREAK_WEIGHT = 1e-3


class CollaborativeStrategy(ItemScoringStrategy, RatingBasedStrategy):
    """Ranks by predicted rating. The `profile` strategy breaks ties, and is the fallback."""

    predictor_class: type[Predictor]

    def __init__(self, population: PopulationParameters | None = None) -> None:
        super().__init__(population)
        self._profile = ProfileStrategy()
        self.model = (
            CollaborativeModel.from_json(self.predictor_class, population["crowd"])
            if population
            else None
        )

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        model = CollaborativeModel.fit(
            self.predictor_class, collect_visitor_ratings(histories), rng
        )
        if model is None:
            return None
        popular_population = super().fit(histories, rng) or {"format": FORMAT, "lifts": {}}
        return popular_population | {"crowd": model.to_json()}

    def _get_applicable_model(
        self, item_index: ItemIndex, posterior: PosteriorSample
    ) -> CollaborativeModel | None:
        """Return the model, unless it predicts no lift for this visitor on any item."""
        lifts = self.model.predict(posterior.ratings, item_index)[1] if self.model else np.zeros(0)
        return self.model if (np.abs(lifts) > MIN_LIFT).any() else None

    def get_fallback(self, item_index: ItemIndex, posterior: PosteriorSample) -> Fallback | None:
        if self._get_applicable_model(item_index, posterior):
            return None
        cause = NO_OVERLAP if self.model else NO_MODEL
        return self._profile.get_fallback(item_index, posterior) or Fallback(
            ProfileStrategy.name, cause
        )

    def score_personalised(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items | None = None
    ) -> Floats | None:
        content_scores = self._profile.score_personalised(item_index, posterior, items)
        if not (model := self._get_applicable_model(item_index, posterior)):
            return content_scores
        ratings: Floats = model.predict(posterior.ratings, items or item_index).sum(axis=0)
        return ratings if content_scores is None else ratings + TIE_BREAK_WEIGHT * content_scores

    def get_source_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, rows: Sequence[int]
    ) -> list[str | None]:
        if not (model := self._get_applicable_model(item_index, posterior)):
            return self._profile.get_source_items(item_index, posterior, rows)
        return attribute_leave_one_out(
            posterior,
            item_index,
            rows,
            lambda reduced: model.predict(reduced.ratings, item_index)[1],
        )


class UserKnnStrategy(CollaborativeStrategy):
    """User-based k-nearest neighbours. Its population holds individual visitors' ratings."""

    name, predictor_class = "user_knn", UserKnnModel

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        population = super().fit(histories, rng)
        return population and population | {"personal": True}


class ItemKnnStrategy(CollaborativeStrategy):
    """Item-based k-nearest neighbours."""

    name, predictor_class = "item_knn", ItemKnnModel


class FactorsStrategy(CollaborativeStrategy):
    """Matrix factorisation."""

    name, predictor_class = "factors", AlsModel

    def compute_distances(self, item_index: ItemIndex, row: int) -> Floats:
        """Return the factor distance from `row` to every row. It is infinite for unrated items."""
        if not self.model or (columns := self.model.get_columns(item_index))[row] < 0:
            return np.full(len(item_index), np.inf)
        assert isinstance(self.model.predictor, AlsModel)
        return np.append(self.model.predictor.compute_distances(columns[row]), np.inf)[columns]
