import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from hotels.demo import generate_hotel_rows
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items, Number
from recommender.engine.strategies.base import SamplingMode, VisitorHistory
from recommender.engine.taste.biases import LOG_POSITIONS
from recommender.engine.taste.population import Population
from recommender.engine.taste.prior import Prior
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation.null_model import generate_null_log
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.replay import replay_log
from recommender.evaluation.sessions import StrategyRecommender
from tests.support.factories import build_choice, build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(3, 400))


def get_standardised_ranks(name):
    ranks = ITEM_INDEX.numeric_values[name].argsort().argsort()
    return (ranks - ranks.mean()) / ranks.std()


CHEAP_AND_CENTRAL = -2 * get_standardised_ranks("price") - 2 * get_standardised_ranks("distance_km")
UPMARKET_AND_QUIET = -CHEAP_AND_CENTRAL


def generate_history(utilities, rng, click_count=8, item_index=ITEM_INDEX):
    slates = [rng.choice(len(ITEM_INDEX), 7, replace=False) for _ in range(click_count)]
    positions = [rng.choice(7, p=softmax(utilities[rows])) for rows in slates]
    strengths = np.eye(7, dtype=int)[positions].tolist()
    return VisitorHistory(
        item_index,
        [build_choice(item_index, *pair) for pair in zip(slates, strengths, strict=True)],
    )


def generate_histories(cluster_utilities, size, seed=0):
    rng = np.random.default_rng(seed)
    return [
        generate_history(cluster_utilities[number % len(cluster_utilities)], rng)
        for number in range(size)
    ]


def fit_population(histories, current=None):
    parameters = TasteStrategy(current).fit(histories, np.random.default_rng(0))
    return json.loads(json.dumps(parameters))


def get_first_slate(parameters, item_index=ITEM_INDEX, seed=0):
    return StrategyRecommender(
        TasteStrategy(parameters), item_index, np.random.default_rng(seed)
    ).get_slate()


@pytest.fixture(scope="module")
def two_clusters():
    return fit_population(
        generate_histories([CHEAP_AND_CENTRAL, CHEAP_AND_CENTRAL, UPMARKET_AND_QUIET], 150)
    )


def test_fit_recovers_and_labels_the_clusters(two_clusters):
    weights = Counter()
    for weight, label in two_clusters["clusters"]:
        weights["cheap"] += weight * ("cheap" in label and "central" in label)
        weights["expensive"] += weight * ("upmarket" in label and "out of the centre" in label)
    assert weights == pytest.approx({"cheap": 2 / 3, "expensive": 1 / 3}, abs=0.1)
    assert two_clusters["held_out"]["after"] < two_clusters["held_out"]["before"]


def test_cold_start_slate_covers_both_clusters(two_clusters):
    slate = get_first_slate(two_clusters)
    for utilities in (CHEAP_AND_CENTRAL, UPMARKET_AND_QUIET):
        assert utilities[slate].max() > np.quantile(utilities, 0.9)


@pytest.mark.parametrize("seed", range(10))
def test_cold_start_slate_excludes_hotels_below_every_median(two_clusters, seed):
    for parameters in (None, two_clusters):
        slate = get_first_slate(parameters, seed=seed)
        price, distance, rating = (
            ITEM_INDEX.numeric_values[name][slate] - np.nanmedian(ITEM_INDEX.numeric_values[name])
            for name in ("price", "distance_km", "rating")
        )
        assert not ((price > 0) & (distance > 0) & (rating < 0)).any()


def test_population_transfers_to_a_catalogue_with_other_features(two_clusters):
    other_index = build_item_index(
        [
            {**hotel, "stars": None, "amenities": ["moat"][: number % 2]}
            for number, hotel in enumerate(generate_hotel_rows(4, 200))
        ]
    )
    prices = other_index.numeric_values["price"][get_first_slate(two_clusters, other_index)]
    assert prices.min() < np.quantile(other_index.numeric_values["price"], 0.2)
    assert prices.max() > np.quantile(other_index.numeric_values["price"], 0.8)


def test_candidate_with_higher_held_out_loss_is_rejected(two_clusters):
    assert (
        fit_population(
            generate_histories([CHEAP_AND_CENTRAL], 48)
            + generate_histories([UPMARKET_AND_QUIET], 12),
            two_clusters,
        )
        is None
    )


def test_too_few_visitors_give_no_population():
    assert fit_population(generate_histories([CHEAP_AND_CENTRAL], 10)) is None


def test_one_very_active_visitor_has_bounded_influence():
    other_histories, rng = generate_histories([CHEAP_AND_CENTRAL], 100), np.random.default_rng(1)
    target_row = int(CHEAP_AND_CENTRAL.argmin())
    slates = [
        [target_row, *rng.choice(np.delete(np.arange(400), target_row), 6, replace=False)]
        for _ in range(1000)
    ]
    active_history = VisitorHistory(
        ITEM_INDEX, [build_choice(ITEM_INDEX, rows, [4, 0, 0, 0, 0, 0, 0]) for rows in slates]
    )

    def get_cold_start_scores(histories):
        strategy = TasteStrategy(fit_population(histories))
        posterior = strategy.repair(ITEM_INDEX, []).sample(
            SamplingMode.FULL, np.random.default_rng(0)
        )
        return strategy.score_items(ITEM_INDEX, posterior, ITEM_INDEX.items)

    baseline_scores, influenced_scores = (
        get_cold_start_scores(other_histories),
        get_cold_start_scores([active_history, *other_histories]),
    )
    assert np.corrcoef(baseline_scores, influenced_scores)[0, 1] > 0.98
    assert (influenced_scores < influenced_scores[target_row]).mean() < 0.05


def test_training_visitors_of_the_active_population_are_not_held_out():
    histories = generate_histories([CHEAP_AND_CENTRAL], 60)
    active = fit_population(histories)
    assert fit_population(histories, active) is None
    new_histories = generate_histories([UPMARKET_AND_QUIET], 40, seed=1)
    assert fit_population(histories + new_histories, active)["newest"] != active["newest"]


def test_visitors_without_slate_comparisons_are_excluded():
    link_choices = [build_choice(ITEM_INDEX, [row], [1]) for row in range(30)]
    unusable_histories = [
        VisitorHistory(ITEM_INDEX, [*link_choices, build_choice(ITEM_INDEX, range(3), [-1, 0, 0])])
    ] * 15
    assert fit_population(unusable_histories + generate_histories([CHEAP_AND_CENTRAL], 40))[
        "shares"
    ]


def test_last_of_many_features_is_learned():
    rng, names = np.random.default_rng(0), [f"f{number}" for number in range(30)]
    values = {name: rng.normal(size=400).tolist() for name in names}
    item_index = ItemIndex([Number(name) for name in names], Items(ITEM_INDEX.items.keys, values))
    histories = [
        generate_history(3 * item_index.numeric_values["f29"], rng, item_index=item_index)
        for _ in range(50)
    ]
    assert "high f29" in fit_population(histories)["clusters"][0][1]


@given(st.sets(st.integers(0, len(ITEM_INDEX.basis.columns) - 1), min_size=1))
def test_population_with_a_column_subset_gives_a_positive_definite_prior(column_indices):
    columns, covariances = (
        [ITEM_INDEX.basis.columns[index] for index in column_indices],
        np.eye(len(column_indices))[None] / 1e3,
    )
    population = Population(
        columns, Prior(np.ones(1), np.zeros((1, len(column_indices))), covariances)
    )
    prior = population.build_prior(ITEM_INDEX.basis.columns, ITEM_INDEX.basis.numeric_encoders)
    assert np.linalg.eigvalsh(prior.covariances).min() > 0


@pytest.mark.parametrize(("size", "has_prices"), [(7, True), (7, False), (20, True)])
def test_null_data_recovers_biases_without_spurious_preferences(size, has_prices):
    prices = np.random.default_rng(0).uniform(50, 300, 40)
    item_index = build_item_index([{"price": price if has_prices else None} for price in prices])
    log, item_biases = generate_null_log(item_index, 240, 10, np.random.default_rng(1), size)
    populations = []

    class RecordingStrategy(TasteStrategy):
        def fit(self, histories, rng):
            populations.append(super().fit(histories, rng))
            return populations[-1]

    loss = replay_log(log, RecordingStrategy, workers=WorkerPool(1)).log_loss
    click_biases, positions = (
        Population.from_json(populations[0]).click_biases,
        -0.9 * LOG_POSITIONS[:size],
    )
    bias_range = click_biases.position_biases[size - 1] - click_biases.position_biases[0]
    assert bias_range == pytest.approx(positions[-1], rel=0.25)
    assert (
        np.corrcoef(click_biases.get_item_biases(list(item_biases)), list(item_biases.values()))[
            0, 1
        ]
        > 0.8
    )
    test_slates = [slate for slate in log.slates if int(slate.visitor) % 2 and slate.slate != "0"]
    logits = [[item_biases[key] for key in slate.shown.keys] for slate in test_slates] + positions
    true_loss = -np.log(
        softmax(logits, axis=1)[np.array([slate.clicked for slate in test_slates])]
    ).mean()
    assert loss < true_loss + 0.06
