import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from recommender.engine.strategies.baselines import PopularityStrategy
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation import simulator
from recommender.evaluation.metrics import Estimate, SimulationResults
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.sessions import StrategyRecommender, run_session
from recommender.evaluation.simulator import Simulator, UserSeed
from recommender.evaluation.user_models import (
    USER_MODELS,
    ItemFeatures,
    SimulatedUser,
    UnsuitableCatalogueError,
)
from tests.support.factories import build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(1, 1000))
DESCENDING_UTILITY_USER = SimulatedUser(-np.arange(1000.0), is_noisy=False)


class FixedRecommender:
    def __init__(self, rows):
        self.rows = np.array(rows)

    def get_slate(self):
        return self.rows

    def record_clicks(self, slate, clicks):
        pass


def get_slates(results):
    return [[round_result.slate.tolist() for round_result in rounds] for rounds in results.sessions]


def test_metrics_count_shown_items():
    rounds = run_session(DESCENDING_UTILITY_USER, FixedRecommender([200, 199, 99, 49, 9]), None)
    means = {name: estimate.mean for name, estimate in SimulationResults([rounds]).summary.items()}
    assert [means[f"top{k}"] for k in (200, 100, 50, 10)] == pytest.approx([80, 60, 40, 20])
    assert (means["found"], means["distinct200"]) == (100, 4)


def test_estimate_has_mean_and_standard_error():
    assert Estimate.from_values(np.array([10.0, 30.0])) == pytest.approx((20, 10))


def test_thesis_mse_cancels_where_squared_distance_does_not():
    user = SimulatedUser(np.zeros(1), is_noisy=False, errors=np.array([[0.5, -0.5]]))
    first = run_session(user, FixedRecommender([0]), None)[0]
    assert (first.mse, first.squared_distance) == (0, 0.5)


def test_drift_user_is_ranked_by_new_utilities_after_round_ten():
    user = SimulatedUser(
        DESCENDING_UTILITY_USER.utilities,
        False,
        after_drift=SimulatedUser(np.arange(1000.0), False),
    )
    rounds = run_session(user, FixedRecommender([0, 999]), None)
    assert [round_result.clicks for round_result in rounds] == [[0]] * 10 + [[1]] * 10
    assert rounds[10].ranks.tolist() == [999, 0]


def test_a_search_puts_one_of_the_best_200_in_the_first_slate_only():
    rounds = run_session(
        DESCENDING_UTILITY_USER,
        FixedRecommender(range(500, 507)),
        np.random.default_rng(0),
        3,
        True,
    )
    assert [(round_result.ranks < 200).sum() for round_result in rounds] == [1, 0, 0]


@pytest.mark.parametrize("kind", [kind for kind in USER_MODELS if kind != "calibrated"])
def test_every_user_model_mostly_clicks_its_best_item(kind):
    user, rng, _ = UserSeed(0, kind, 0).create_user(ItemFeatures(ITEM_INDEX))
    slate = np.argsort(user.ranks)[[900, 0, 800]]
    click_counts = np.bincount(
        [position for _ in range(200) for position in user.sample_clicks(slate, rng)]
    )
    assert click_counts[1] > 0.75 * click_counts.sum()


def test_calibrated_user_repeats_clicks_and_otherwise_reads_down():
    user, rng, _ = UserSeed(0, "calibrated", 0).create_user(ItemFeatures(ITEM_INDEX))
    slate = np.argsort(user.ranks)[300:307]
    steps = np.diff([user.sample_clicks(slate, rng)[0] for _ in range(1000)])
    assert np.mean(steps == 0) == pytest.approx(0.42, abs=0.05)
    assert np.sum(steps == 1) > 1.5 * np.sum(steps == -1)


def test_browser_user_clicks_several_items_or_none():
    results = Simulator(ITEM_INDEX, user_count=4, workers=WorkerPool(1)).simulate(
        PopularityStrategy, "browser"
    )
    assert {len(round_result.clicks) for rounds in results.sessions for round_result in rounds} >= {
        0,
        1,
        2,
    }


def test_skipped_slate_is_attached_to_next_choice_only():
    recommender = StrategyRecommender(PopularityStrategy(), ITEM_INDEX, np.random.default_rng(0))
    for rows, clicks in [([1, 2], []), ([3, 4, 5], [0, 2]), ([6, 7], [1])]:
        recommender.record_clicks(np.array(rows), clicks)
    first, second = recommender.choices
    assert (first.skipped_slate.keys, first.strengths) == (["1", "2"], (1, 0, 1))
    assert second.skipped_slate is None


@pytest.mark.parametrize("kind", ["district", "amenities"])
def test_catalogue_without_required_feature_is_rejected(kind):
    with pytest.raises(UnsuitableCatalogueError, match=f"{kind} guests need"):
        UserSeed(0, kind, 0).create_user(
            ItemFeatures(build_item_index([{"price": 1}, {"price": 2}]))
        )


def test_results_depend_on_the_seed_and_not_on_the_number_of_cores():
    serial, parallel, reseeded = (
        get_slates(
            Simulator(ITEM_INDEX, seed, 3, WorkerPool(process_count)).simulate(
                TasteStrategy, "noisy"
            )
        )
        for seed, process_count in [(0, 1), (0, 2), (1, 1)]
    )
    assert serial == parallel != reseeded


def test_warm_up_refits_every_200_users_and_keeps_last_population(monkeypatch):
    monkeypatch.setattr(simulator, "WARM_UP_ROUNDS", 1)
    history_counts, population = [], {"format": 1, "lifts": {"1": 1}}

    class FitsOnce(PopularityStrategy):
        def fit(self, histories, rng):
            history_counts.append(len(histories))
            return population if len(history_counts) == 1 else None

    assert Simulator(ITEM_INDEX, workers=WorkerPool(1)).warm_up(FitsOnce) == population
    assert history_counts == [200, 400, 600]


def test_warm_up_users_differ_from_evaluated_users():
    evaluated_user, warm_up_user = (
        UserSeed(0, "linear", 0, is_warm_up).create_user(ItemFeatures(ITEM_INDEX))[0]
        for is_warm_up in (False, True)
    )
    assert not np.allclose(evaluated_user.utilities, warm_up_user.utilities)
