import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hotels.demo import generate_hotel_rows
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.strategies.base import SamplingMode
from recommender.engine.taste.selection import UtilityDraws, select_slate
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation.sessions import StrategyRecommender
from tests.support.factories import build_item_index

HOTELS = generate_hotel_rows(3, 300)


def simulate_session(hotels, round_count, get_utility):
    recommender = StrategyRecommender(
        TasteStrategy(), build_item_index(hotels), np.random.default_rng(0)
    )
    served_slates = []
    for _ in range(round_count):
        served_slates.append(slate := recommender.get_slate())
        recommender.record_clicks(
            slate, [int(np.argmax([get_utility(hotels[row]) for row in slate]))]
        )
    return recommender, served_slates


def test_slate_covers_both_modes_of_a_bimodal_posterior():
    design_matrix = np.float32([[1], [-1], [0.1], [0.09], [0]])
    draws, all_mask = np.float32([[1], [1], [-1]]), np.ones(5, dtype=bool)
    slate = select_slate(
        UtilityDraws(design_matrix, np.zeros(5), draws),
        np.arange(5),
        CandidateSet(all_mask, all_mask, 2),
        0,
    )
    assert slate.tolist() == [0, 1]


def test_non_monotonic_price_preference_is_learned():
    _, served_slates = simulate_session(
        HOTELS, 15, lambda hotel: -abs(np.log(float(hotel["price"]) / 220))
    )
    prices = np.array([float(HOTELS[row]["price"]) for row in np.concatenate(served_slates[-3:])])
    assert np.mean((prices > 170) & (prices < 285)) > 0.7


def test_preference_is_learned_from_three_hotels():
    hotels = [{**HOTELS[0], "price": price} for price in (80, 120, 400)]
    _, served_slates = simulate_session(hotels, 6, lambda hotel: hotel["price"])
    assert served_slates[0].tolist() == [0, 1, 2]
    assert served_slates[-1].tolist() == [2, 1, 0]


@pytest.mark.parametrize("hotel", [HOTELS[0], {}])
def test_identical_hotels_are_all_shown(hotel):
    recommender, served_slates = simulate_session([hotel] * 15, 5, lambda hotel: 0)
    assert set(np.concatenate(served_slates)) == set(range(15))
    assert recommender.sample_posterior(SamplingMode.FULL).rhat == 1


def test_preference_is_learned_with_a_third_of_values_missing():
    rng = np.random.default_rng(0)
    sparse_hotels = [
        {name: value for name, value in hotel.items() if rng.random() > 1 / 3} for hotel in HOTELS
    ]
    _, served_slates = simulate_session(
        sparse_hotels, 12, lambda hotel: hotel.get("distance_km", 3)
    )
    distances = np.array([hotel.get("distance_km", 3) for hotel in sparse_hotels])
    assert np.median(distances[served_slates[-1]]) > np.quantile(distances, 0.8)


def test_novelty_quota_is_met_while_unseen_hotels_remain():
    recommender, served_slates = simulate_session(HOTELS, 150, lambda hotel: -hotel["price"])
    seen_rows = set()
    for slate in served_slates:
        assert len(set(slate) - seen_rows) >= min(2, len(HOTELS) - len(seen_rows))
        seen_rows |= set(slate)
    assert np.isfinite(recommender.sample_posterior(SamplingMode.FULL).draws).all()


FEATURE_VALUES = st.none() | st.sampled_from([0, 1, 1, 3.5, 1e-3, 1e9])
DEGENERATE_HOTELS = st.fixed_dictionaries(
    {
        **dict.fromkeys(["price", "stars", "rating", "distance_km"], FEATURE_VALUES),
        **dict.fromkeys(["latitude", "longitude"], st.none() | st.floats(-90, 90)),
        "amenities": st.none() | st.lists(st.sampled_from(["wifi", "pool", "bar"])),
    }
)


@given(st.lists(DEGENERATE_HOTELS, min_size=1, max_size=12), st.randoms())
def test_any_catalogue_and_clicks_give_full_slates(hotels, random):
    recommender, served_slates = simulate_session(hotels, 5, lambda hotel: random.random())
    assert all(len(set(slate)) == len(slate) == min(7, len(hotels)) for slate in served_slates)
    assert np.isfinite(recommender.sample_posterior(SamplingMode.APPROXIMATE).draws).all()
