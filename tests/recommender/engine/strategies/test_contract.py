"""The contract that every strategy in `STRATEGIES` must satisfy."""

import json
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotels.demo import generate_hotel_rows
from hotels.features import FEATURES
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import EventStrength, get_recent_choices
from recommender.engine.strategies.base import LinearUtilityModel, SamplingMode, VisitorHistory
from recommender.engine.strategies.registry import STRATEGIES
from recommender.engine.thesis.config import ThesisConfig
from tests.support.factories import build_choice, build_item_index

HOTELS = list(generate_hotel_rows(1, 150))
ITEM_INDEX = build_item_index(HOTELS)
DEGENERATE_INDEXES = {
    "one hotel": build_item_index(HOTELS[:1]),
    "three hotels": build_item_index(HOTELS[:3]),
    "identical hotels": build_item_index([HOTELS[0]] * 9),
    "all values missing": build_item_index([{}] * 9),
    "some values missing": build_item_index(
        {**hotel, "stars": None, "price": hotel["price"] if number % 2 else None}
        for number, hotel in enumerate(HOTELS[:30])
    ),
}
STRATEGY_OPTIONS = {"thesis": {"config": ThesisConfig(samples=200)}}
"""Shorter chains, to keep the suite quick."""


def make_cheapest_choices(item_index, count, seed=0):
    rng, choices = np.random.default_rng(seed), []
    for _ in range(count):
        rows = rng.permutation(len(item_index))[:7]
        cheapest_position = np.nan_to_num(item_index.numeric_values["price"][rows]).argmin()
        choices.append(
            build_choice(item_index, rows, (np.arange(len(rows)) == cheapest_position).astype(int))
        )
    return choices


def get_strategy_factory(name):
    return partial(STRATEGIES[name], **STRATEGY_OPTIONS.get(name, {}))


@cache
def fit_population(name):
    histories = [
        VisitorHistory(ITEM_INDEX, make_cheapest_choices(ITEM_INDEX, 6, seed)) for seed in range(60)
    ]
    parameters = get_strategy_factory(name)().fit(histories, np.random.default_rng(0))
    return json.loads(json.dumps(parameters, allow_nan=False))


@pytest.fixture(
    scope="module",
    params=[(name, start) for name in STRATEGIES for start in ("cold", "warm")],
    ids="-".join,
)
def make_strategy(request):
    name, start = request.param
    return lambda: get_strategy_factory(name)(fit_population(name) if start == "warm" else None)


def sample_posterior(strategy, item_index, choices, mode=SamplingMode.APPROXIMATE):
    return strategy.repair(item_index, choices).sample(mode, np.random.default_rng(0))


def serve_slate(strategy, item_index, choices, candidates=None):
    all_mask, rng = np.ones(len(item_index), dtype=bool), np.random.default_rng(0)
    candidates = candidates or CandidateSet(all_mask, all_mask)
    posterior = sample_posterior(strategy, item_index, choices)
    shortlist = strategy.rank(item_index, posterior, candidates, rng)
    assert candidates.eligible_mask[shortlist].all()
    return strategy.select(item_index, posterior, shortlist, candidates, rng)


@pytest.mark.parametrize("name", STRATEGIES)
def test_strategy_is_registered_by_name_and_fits_versioned_json(name):
    assert get_strategy_factory(name)().name == name
    assert isinstance(fit_population(name)["format"], int)


def test_fit_without_choices_returns_none(make_strategy):
    assert make_strategy().fit([], np.random.default_rng(0)) is None
    assert make_strategy().fit([VisitorHistory(ITEM_INDEX, [])], np.random.default_rng(0)) is None


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    eligible_fraction=st.sampled_from([0, 0.02, 0.3, 1]),
    unseen_fraction=st.sampled_from([0, 0.02, 0.3, 1]),
    size=st.integers(1, 50),
    click_count=st.sampled_from([0, 1, 5]),
)
def test_slate_is_full_and_eligible_and_meets_the_novelty_quota(
    make_strategy, seed, eligible_fraction, unseen_fraction, size, click_count
):
    rng = np.random.default_rng(seed)
    eligible_mask = rng.random(len(ITEM_INDEX)) < eligible_fraction
    candidates = CandidateSet(
        eligible_mask, eligible_mask & (rng.random(len(ITEM_INDEX)) < unseen_fraction), size
    )
    slate = serve_slate(
        make_strategy(),
        ITEM_INDEX,
        make_cheapest_choices(ITEM_INDEX, click_count, seed),
        candidates,
    )
    assert len(slate) == len(set(slate)) == min(size, eligible_mask.sum())
    assert eligible_mask[slate].all()
    assert candidates.unseen_mask[slate].sum() >= candidates.novelty_quota


@pytest.mark.parametrize("item_index", DEGENERATE_INDEXES.values(), ids=DEGENERATE_INDEXES)
def test_degenerate_catalogue_is_served_and_fitted(make_strategy, item_index):
    choices = make_cheapest_choices(item_index, 2)
    for history in ([], choices):
        assert len(set(serve_slate(make_strategy(), item_index, history))) == min(
            7, len(item_index)
        )
    json.dumps(
        make_strategy().fit([VisitorHistory(item_index, choices)] * 3, np.random.default_rng(0)),
        allow_nan=False,
    )


def test_choices_from_a_scope_with_other_features_are_accepted(make_strategy):
    other_index = build_item_index([{**hotel, "rating": None} for hotel in HOTELS[:60]], "other")
    assert len(serve_slate(make_strategy(), ITEM_INDEX, make_cheapest_choices(other_index, 2))) == 7
    assert len(serve_slate(make_strategy(), other_index, make_cheapest_choices(ITEM_INDEX, 2))) == 7


def test_long_history_is_served(make_strategy):
    assert (
        len(
            serve_slate(
                make_strategy(),
                ITEM_INDEX,
                get_recent_choices(make_cheapest_choices(ITEM_INDEX, 1000)),
            )
        )
        == 7
    )


def test_same_seed_and_history_give_the_same_slate(make_strategy):
    choices, reused_strategy = make_cheapest_choices(ITEM_INDEX, 4), make_strategy()
    serve_slate(reused_strategy, ITEM_INDEX, make_cheapest_choices(ITEM_INDEX, 3, seed=9))
    assert (
        serve_slate(reused_strategy, ITEM_INDEX, choices).tolist()
        == serve_slate(make_strategy(), ITEM_INDEX, choices).tolist()
    )


@settings(max_examples=15)
@given(
    st.lists(
        st.lists(st.sampled_from(EventStrength), min_size=1, max_size=9).filter(any), max_size=4
    )
)
def test_every_pair_gets_a_weight(make_strategy, slate_strengths):
    choices = [
        build_choice(ITEM_INDEX, range(len(strengths)), strengths) for strengths in slate_strengths
    ]
    weights = make_strategy().repair(ITEM_INDEX, choices).get_constraint_weights()
    assert [len(pair_weights) for pair_weights in weights] == [
        len(choice.pairs) for choice in choices
    ]
    assert all(0 <= weight <= 1 for pair_weights in weights for weight in pair_weights)


@pytest.mark.parametrize("mode", SamplingMode)
def test_posterior_sample_is_small_and_finite(make_strategy, mode):
    posterior = sample_posterior(
        make_strategy(), ITEM_INDEX, make_cheapest_choices(ITEM_INDEX, 2), mode
    )
    assert posterior.choice_count == 2
    assert posterior.draws.ndim == 2
    assert 1 <= len(posterior.draws) <= 500
    assert np.isfinite(posterior.draws).all()


def test_items_outside_the_index_are_scored(make_strategy):
    strategy, rows = make_strategy(), [{"key": "new", "price": 1e7}, {"key": "blank"}]
    posterior = sample_posterior(strategy, ITEM_INDEX, make_cheapest_choices(ITEM_INDEX, 2))
    items = Items.from_rows(FEATURES, rows)
    assert np.isfinite(strategy.score_items(ITEM_INDEX, posterior, items)).tolist() == [True, True]
    probabilities = strategy.predict_click_probabilities(ITEM_INDEX, posterior, items)
    assert probabilities is None or (
        probabilities.min() > 0 and probabilities.sum() == pytest.approx(1, abs=1e-4)
    )


@pytest.mark.parametrize("name", STRATEGIES)
def test_price_sensitive_visitor_and_population_get_cheap_hotels(name):
    prices = ITEM_INDEX.numeric_values["price"]
    slate = serve_slate(
        get_strategy_factory(name)(fit_population(name)),
        ITEM_INDEX,
        make_cheapest_choices(ITEM_INDEX, 12, seed=99),
    )
    assert np.median(prices[slate]) < np.quantile(prices, 0.3)


def test_taste_scores_follow_from_its_linear_utility_model():
    strategy = STRATEGIES["taste"](fit_population("taste") | {"appeal": {"0": 2.0}})
    basis, items = ITEM_INDEX.basis, ITEM_INDEX.items
    assert isinstance(strategy, LinearUtilityModel)
    assert not isinstance(STRATEGIES["popular"](), LinearUtilityModel)
    posterior = sample_posterior(strategy, ITEM_INDEX, make_cheapest_choices(ITEM_INDEX, 2))
    weights, biases = posterior.draws.mean(axis=0), strategy.get_item_biases(items)
    assert len(strategy.get_weight_features(basis)) == len(weights)
    assert biases[:2].tolist() == [2, 0]
    expected_scores = strategy.encode_items(basis, items) @ weights + biases
    assert strategy.score_index(ITEM_INDEX, posterior) == pytest.approx(expected_scores, abs=1e-4)
