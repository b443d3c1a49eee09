import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotels.demo import generate_hotel_rows
from recommender.engine.candidates.filters import Search
from recommender.engine.features.basis import Basis
from recommender.engine.strategies.base import SamplingMode
from recommender.engine.strategies.registry import STRATEGIES
from tests.support.factories import build_item_index

HOTELS = list(generate_hotel_rows(1, 80))
ONE_REVIEW, MANY_REVIEWS = {"rating": 10, "review_count": 1}, {"rating": 9.3, "review_count": 500}


@pytest.mark.parametrize("name", ["taste", "popular"])
@pytest.mark.parametrize("other_hotels", [[], HOTELS])
def test_one_perfect_review_ranks_below_500_good_reviews(name, other_hotels):
    item_index, strategy = (
        build_item_index([HOTELS[0] | ONE_REVIEW, HOTELS[0] | MANY_REVIEWS, *other_hotels]),
        STRATEGIES[name](),
    )
    posterior = strategy.repair(item_index, []).sample(
        SamplingMode.APPROXIMATE, np.random.default_rng(0)
    )
    one_review_score, many_reviews_score = strategy.score_index(item_index, posterior)[:2]
    assert many_reviews_score > one_review_score


@settings(max_examples=30)
@given(st.lists(st.tuples(st.floats(0, 9.3), st.none() | st.integers(0, 5000)), max_size=9))
def test_sorting_uses_shrunk_values_and_filters_use_raw_values(other_hotels):
    item_index = build_item_index(
        [
            ONE_REVIEW,
            MANY_REVIEWS,
            *({"rating": rating, "review_count": count} for rating, count in other_hotels),
        ]
    )
    order = item_index.get_sorted_rows(Search(), "-rating").tolist()
    assert order.index(1) < order.index(0)
    assert item_index.get_sorted_rows(Search(at_least={"rating": 10}), "-rating").tolist() == [0]


def test_ratings_without_counts_are_not_shrunk():
    item_index = build_item_index(hotel | {"review_count": None} for hotel in HOTELS)
    assert item_index.basis.get_ranking_values("rating", item_index.items) == [
        hotel["rating"] for hotel in HOTELS
    ]


def test_json_round_trip_preserves_shrinkage():
    item_index = build_item_index(HOTELS)
    assert (
        Basis.from_json(item_index.basis.to_json()).encode(item_index.items)
        == item_index.design_matrix
    ).all()
