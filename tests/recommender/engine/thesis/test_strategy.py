import subprocess
import sys

import numpy as np
import pytest

from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.strategies.base import PosteriorSample, SamplingMode, VisitorHistory
from recommender.engine.thesis.clustering import Clusters
from recommender.engine.thesis.config import ThesisConfig
from recommender.engine.thesis.preprocessing import scale_index, scale_items
from recommender.engine.thesis.strategy import Thesis
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX = build_item_index(
    {"price": price, "stars": stars} for price in (100, 200, 500) for stars in (1, 3, 5)
)
LOW_PRICE_HIGH_STARS, HIGH_PRICE_LOW_STARS = [-0.8, 0.8], [0.8, -0.8]
CENTROIDS = np.array([LOW_PRICE_HIGH_STARS, HIGH_PRICE_LOW_STARS])
POPULATION = Clusters(["price", "stars"], CENTROIDS, CENTROIDS[:, None]).to_json()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def select_slate(strategy, posterior, size, rng):
    candidates = CandidateSet(
        np.ones(len(ITEM_INDEX), dtype=bool), np.ones(len(ITEM_INDEX), dtype=bool), size
    )
    shortlist = strategy.rank(ITEM_INDEX, posterior, candidates, rng)
    return strategy.select(ITEM_INDEX, posterior, shortlist, candidates, rng).tolist()


def test_features_are_min_max_scaled_with_median_imputation():
    item_index = build_item_index({"price": price} for price in (100, 200, 500, None))
    assert scale_index(item_index).ravel().tolist() == [0, 0.25, 1, 0.25]


def test_items_from_another_scope_use_its_scaling():
    expensive_index = build_item_index(({"price": price} for price in (1000, 3000)), "dear")
    assert scale_items(ITEM_INDEX.basis, expensive_index.items, expensive_index.basis).tolist() == [
        [0, 0],
        [1, 0],
    ]


def test_dropped_constraint_has_zero_weight():
    choices = [
        build_choice(ITEM_INDEX, [0, 3], [1, 0]),
        build_choice(ITEM_INDEX, [0, 3, 6], [0, 0, 1]),
    ]
    assert Thesis().repair(ITEM_INDEX, choices).get_constraint_weights() == [[0], [1, 1]]


def test_fifty_draws_satisfy_the_constraint(rng):
    posterior = (
        Thesis()
        .repair(ITEM_INDEX, [build_choice(ITEM_INDEX, [0, 6], [1, 0])])
        .sample(SamplingMode.APPROXIMATE, rng)
    )
    assert posterior.draws.shape == (50, 2)
    assert (posterior.draws[:, 0] < 0).all()
    assert posterior.ess > 100
    assert posterior.rhat < 1.05


def test_constant_chain_has_effective_sample_size_one(rng):
    item_index = build_item_index(
        {"price": price, "stars": stars} for price, stars in [(1, 1), (2, 2.0001), (3, 3)]
    )
    evidence = Thesis().repair(item_index, [build_choice(item_index, range(3), [0, 1, 0])])
    assert evidence.get_constraint_weights() == [[1, 1]]
    assert evidence.sample(SamplingMode.APPROXIMATE, rng).ess == 1


def test_ties_are_broken_by_row_order(rng):
    assert select_slate(Thesis(), PosteriorSample(np.array([[-1.0, 0]]), 1), 7, rng)[:5] == [
        0,
        1,
        2,
        3,
        4,
    ]


def test_cold_start_slate_has_top_item_of_each_centroid(rng):
    strategy = Thesis(POPULATION)
    assert select_slate(
        strategy, strategy.repair(ITEM_INDEX, []).sample(SamplingMode.APPROXIMATE, rng), 2, rng
    ) == [2, 6]


@pytest.mark.parametrize(("click_count", "cluster_draw_count"), [(1, 50), (3, 50), (4, 0)])
def test_first_three_clicks_add_draws_from_majority_cluster(rng, click_count, cluster_draw_count):
    choices = [build_choice(ITEM_INDEX, [2, 6], [0, 1])] * click_count
    draws = (
        Thesis(POPULATION).repair(ITEM_INDEX, choices).sample(SamplingMode.APPROXIMATE, rng).draws
    )
    assert len(draws) == 50 + cluster_draw_count
    assert np.allclose(draws[50:], HIGH_PRICE_LOW_STARS)


def test_fit_clusters_visitor_draws_in_descending_size(rng):
    def make_history(mean_weights):
        draws = np.vstack([rng.normal(mean_weights, 0.05, (50, 2)), np.ones((50, 2))])
        return VisitorHistory(
            ITEM_INDEX, [build_choice(ITEM_INDEX, [0, 1], [1, 0])], PosteriorSample(draws, 1)
        )

    histories = [
        make_history(HIGH_PRICE_LOW_STARS),
        make_history(LOW_PRICE_HIGH_STARS),
        make_history(LOW_PRICE_HIGH_STARS),
    ]
    population = Thesis(config=ThesisConfig(clusters=2)).fit(histories, rng)
    assert population["features"] == ["price", "stars"]
    assert np.array(population["centroids"]) == pytest.approx(CENTROIDS, abs=0.03)


def test_population_json_keys_are_stable():
    assert POPULATION == {
        "format": 1,
        "features": ["price", "stars"],
        "centroids": [[-0.8, 0.8], [0.8, -0.8]],
        "members": [[[-0.8, 0.8]], [[0.8, -0.8]]],
    }


def test_unknown_population_format_is_rejected():
    with pytest.raises(ValueError, match="format 99"):
        Thesis(POPULATION | {"format": 99})


def test_clusters_are_projected_by_feature_name():
    clusters = Clusters.from_json(POPULATION)
    assert clusters.project(["stars", "rating"]).centroids.tolist() == [[0.8, 0], [-0.8, 0]]
    assert clusters.project(["rating"]) is None


@pytest.mark.parametrize(
    "setting", [{"lag": 0}, {"lag": 1.5}, {"grid_step": float("nan")}, {"ranking_samples": 10_001}]
)
def test_invalid_setting_is_rejected(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        ThesisConfig(**setting)


def test_other_strategies_do_not_load_numba():
    code = "import sys, recommender.engine.strategies.registry; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
