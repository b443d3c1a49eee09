import numpy as np

from recommender.engine.strategies.base import VisitorHistory
from recommender.engine.strategies.baselines import PopularityStrategy
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX = build_item_index({"price": price} for price in (300, 100, 200))


def get_ranking(strategy):
    return np.argsort(-strategy.score_items(ITEM_INDEX, None, ITEM_INDEX.items)).tolist()


def test_cold_start_order_follows_the_prior_directions():
    assert get_ranking(PopularityStrategy()) == [1, 2, 0]


def test_each_visitor_counts_once_for_each_item():
    repeat_history = VisitorHistory(
        ITEM_INDEX, [build_choice(ITEM_INDEX, range(3), [0, 0, 1]) for _ in range(40)]
    )
    other_histories = [
        VisitorHistory(ITEM_INDEX, [build_choice(ITEM_INDEX, range(3), [1, 0, 0])])
    ] * 2
    population = PopularityStrategy().fit(
        [repeat_history, *other_histories], np.random.default_rng(0)
    )
    assert get_ranking(PopularityStrategy(population)) == [0, 2, 1]


def test_cached_scores_are_specific_to_the_population_and_the_overrides():
    cold_start, fitted = (
        PopularityStrategy(),
        PopularityStrategy({"format": 1, "lifts": {"0": 0.5}}),
    )
    overridden = ITEM_INDEX.apply_overrides({"2": {"price": 50}})
    assert cold_start.score_index(ITEM_INDEX, None).argmax() == 1
    assert fitted.score_index(ITEM_INDEX, None).argmax() == 0
    assert cold_start.score_index(overridden, None).tolist() == (
        cold_start.score_items(overridden, None, overridden.items).tolist()
    )
    assert cold_start.score_index(overridden, None)[2] > cold_start.score_index(ITEM_INDEX, None)[2]
