"""The click model's terms, its fit, its stored form, and its sum with the taste posterior."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model import training
from recommender.engine.click_model.event_log import Impression, ItemEvent, build_visitor_log
from recommender.engine.click_model.inputs import CandidateList, Interaction, ListKind
from recommender.engine.click_model.model import ClickModel
from recommender.engine.click_model.terms import build_design_matrix, get_terms
from recommender.engine.click_model.training import fit_click_model
from recommender.engine.features.types import Items, Number
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import SamplingMode, VisitorHistory
from recommender.engine.strategies.hybrid import HybridStrategy
from recommender.engine.taste.strategy import TasteStrategy

FEATURES = Number("price", prefer=-1, log=True, budget=True), Number("rating", prefer=1)
CATALOGUE = Items(
    [str(key) for key in range(200)],
    {
        "price": np.geomspace(40, 400, 200).tolist(),
        "rating": np.random.default_rng(0).uniform(5, 10, 200).tolist(),
    },
)
ITEM_INDEX = ItemIndex(FEATURES, CATALOGUE)
ITEMS = Items(list("abcd"), {"price": [50, 100, 200, None], "rating": [6, None, 8, 9]})


def generate_logs(count, compute_logits, kind=ListKind.ORDERED):
    """Return `count` visitors who each click once, by the logits of a random list's rows."""
    rng, logs = np.random.default_rng(0), []
    for _ in range(count):
        rows = rng.choice(len(CATALOGUE), 10, replace=False)
        items, winner = CATALOGUE.take(rows), (compute_logits(rows) + rng.gumbel(size=10)).argmax()
        events = Impression(1, 0, items, kind), ItemEvent(items.keys[winner], "click", 1, 1)
        logs.append(build_visitor_log(FEATURES, events))
    return logs


STEEP_LOGS = generate_logs(1500, lambda rows: -2 * np.log(np.arange(1, 11)) + 3 * (rows == 7))
STEEP_MODEL = fit_click_model(FEATURES, CATALOGUE, STEEP_LOGS)


def test_terms_of_a_worked_example():
    interactions = [
        Interaction("elsewhere", "click", 0, 400),
        Interaction("c", "click", 1, 999, ITEMS.keys),
        Interaction("c", "save", 2),
        Interaction("c", "view", 10),
    ]
    matrix = build_design_matrix(CandidateList(FEATURES, ITEMS, interactions, 30), {})
    names = [term.name for term in get_terms(FEATURES, ListKind.ORDERED)]
    mean_log_price = (np.log(200) + np.log(400) / 2) / 1.5
    expected = {
        "log_position": np.log([1, 2, 3, 4]),
        "anchor_distance": np.log([3, 2, 1, 2]),
        "above_anchor": [1, 1, 0, 0],
        "fresh_last_viewed": [0, 0, 0.1, 0],
        "interaction_count": np.log([1, 1, 4, 1]),
        "repeat_clicks": np.log([1, 1, 2, 1]),
        "price_distance": mean_log_price - np.log([50, 100, 200, 100]),
        "relative_price": np.log([0.5, 1, 1, 1]),
        "rating:quantile": [0.5, 1.5, 1.5, 2.5],
        "rating:missing": [0, 1, 0, 0],
    }
    for name, values in expected.items():
        assert matrix[names.index(name)] == pytest.approx(values), name


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(*[st.none() | st.floats(-10, 1e6)] * 2), max_size=8), st.randoms())
def test_unordered_scores_are_finite_and_independent_of_the_order(values, random):
    rows = ({"key": key, "price": pair[0], "rating": pair[1]} for key, pair in enumerate(values))
    items, order = Items.from_rows(FEATURES, rows), random.sample(range(len(values)), len(values))
    candidates = CandidateList(
        FEATURES, items, [Interaction("1", "view", 0)], 5, ListKind.UNORDERED
    )
    for model in (ClickModel(), STEEP_MODEL):
        scores = model.score_list(candidates).total
        shuffled = model.score_list(replace(candidates, items=items.take(order))).total
        assert np.isfinite(scores).all()
        assert shuffled == pytest.approx(scores[order])


def test_visitor_log_hides_later_events_and_separates_listless_ones():
    events = [
        ItemEvent("a", "view", 0),
        Impression("first", 1, ITEMS),
        ItemEvent("b", "click", 2, "first"),
        ItemEvent("z", "booking", 3, "first"),
        Impression("unclicked", 4, ITEMS),
    ]
    (clicked,), listless_events, _ = build_visitor_log(FEATURES, events)
    assert clicked.candidates.interactions == (Interaction("a", "view", 0),)
    assert clicked.events == [(1, events[2])]
    assert listless_events == [events[0], events[3]]


def test_fit_recovers_the_position_slope_and_an_item_bias():
    assert STEEP_MODEL.weights["log_position"] == pytest.approx(-2, abs=0.3)
    assert max(STEEP_MODEL.item_biases, key=STEEP_MODEL.item_biases.get) == "7"


def test_small_batches_give_nearly_the_same_weights(monkeypatch):
    monkeypatch.setattr(training, "BATCH_ITEM_COUNT", 2000)
    model = fit_click_model(FEATURES, CATALOGUE, iter(STEEP_LOGS))
    assert model.weights == pytest.approx(STEEP_MODEL.weights, abs=0.15)


def test_served_slates_have_their_own_position_weight():
    logs = generate_logs(600, lambda rows: np.zeros(10), ListKind.SERVED)
    weights = fit_click_model(FEATURES, CATALOGUE, logs).weights
    assert weights["log_position"] == -1
    assert weights["served_log_position"] == pytest.approx(0, abs=0.15)


def test_visitor_weight_scales_the_evidence():
    def fit_bias(weight):
        log = build_visitor_log(FEATURES, [ItemEvent("3", "booking", 0)] * 50, weight)
        return fit_click_model(FEATURES, CATALOGUE, [log]).item_biases.get("3", 0)

    anonymous = fit_click_model(FEATURES, CATALOGUE, [], {"3": {"booking": 1}})
    assert 0 == fit_bias(0) < fit_bias(0.5) < fit_bias(1) == anonymous.item_biases["3"]
    light_logs = [log._replace(weight=1e-6) for log in STEEP_LOGS[:200]]
    weights = fit_click_model(FEATURES, CATALOGUE, light_logs).weights
    assert weights["log_position"] == pytest.approx(-1, abs=0.01)
    with pytest.raises(ValueError, match="weight must be"):
        fit_bias(-1)


@pytest.mark.parametrize("strategy_class", [TasteStrategy, HybridStrategy])
def test_click_model_survives_json_and_a_fit_of_the_clusters(strategy_class):
    histories = []
    for log in STEEP_LOGS[:60]:
        (_, candidates, ((row, _),)) = log.lists[0]
        strengths = tuple(int(index == row) for index in range(10))
        choice = Choice(candidates.items, strengths, ITEM_INDEX.basis, candidates=candidates)
        histories.append(VisitorHistory(ITEM_INDEX, [choice]))
    merged = strategy_class().merge_click_model(STEEP_MODEL)
    fitted = strategy_class(merged).fit(histories, np.random.default_rng(0))
    expected = STEEP_MODEL.score_list(candidates).total
    for parameters in (merged, fitted):
        strategy = strategy_class(json.loads(json.dumps(parameters)))
        assert strategy.score_candidates(candidates).total == pytest.approx(expected)
        # The click model has explained the positions in callers' lists.
        assert strategy.population.click_biases.position_biases[9] == pytest.approx(-0.69, abs=0.01)


def test_taste_is_zero_for_a_newcomer_and_follows_the_clicks_of_a_visitor():
    strategy, rng, choices = TasteStrategy(), np.random.default_rng(0), []
    candidates = CandidateList(FEATURES, CATALOGUE)

    def score_taste():
        posterior = strategy.repair(ITEM_INDEX, choices).sample(SamplingMode.APPROXIMATE, rng)
        return strategy.score_candidates(candidates, ITEM_INDEX.basis, posterior).taste

    assert not score_taste().any()
    for _ in range(8):
        items = CATALOGUE.take(rng.choice(200, 8, replace=False))
        ratings = items.column("rating")
        strengths = tuple(int(rating == min(ratings)) for rating in ratings)
        shown = CandidateList(FEATURES, items)
        choices.append(Choice(items, strengths, ITEM_INDEX.basis, candidates=shown))
    assert np.corrcoef(score_taste(), CATALOGUE.column("rating"))[0, 1] < -0.7
