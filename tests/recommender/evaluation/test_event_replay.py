"""Replay of generated event logs."""

import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from recommender.engine.click_model.event_log import Impression, ItemEvent, build_visitor_log
from recommender.engine.strategies.registry import STRATEGIES
from recommender.evaluation.browsing import generate_browsing_logs
from recommender.evaluation.event_replay import (
    LOGGED_ORDER,
    compute_list_metrics,
    replay_events,
    split_users,
)
from recommender.evaluation.metrics import estimate_clustered_mean
from tests.support.factories import build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(3, 400))
USERS = generate_browsing_logs(ITEM_INDEX, 500, seed=1)


def test_generated_visits_are_short_and_over_a_third_of_clicks_return_to_an_item():
    logs = [build_visitor_log(ITEM_INDEX.features, events) for events in USERS]
    is_repeat = [
        any(interaction.key == event.key for interaction in candidates.interactions)
        for log in logs
        for _, candidates, ((_, event),) in log.lists
    ]
    assert np.median([len(log.lists) for log in logs]) == 1
    assert 1 / 3 < np.mean(is_repeat) < 0.45
    assert any(clicked.impression.search.filters for log in logs for clicked in log.lists)


def test_no_training_event_follows_a_test_list():
    training, test = split_users(ITEM_INDEX, USERS[::-1], 0.65)
    last_time = max(clicked.impression.timestamp for log in training for clicked in log.lists)
    assert (len(training), len(test)) == (325, 175)
    assert last_time < min(log.lists[0].impression.timestamp for log in test)


def test_metrics_of_a_worked_example():
    items = ITEM_INDEX.take(list(range(4)))
    events = [
        ItemEvent(items.keys[0], "view", 0),
        Impression(1, 1, items),
        ItemEvent(items.keys[2], "click", 2, 1),
        ItemEvent(items.keys[3], "booking", 3, 1),
    ]
    (clicked,) = build_visitor_log(ITEM_INDEX.features, events).lists
    ndcg = (1 / 2 + 31 / np.log2(5)) / (31 + 1 / np.log2(3))
    metrics = compute_list_metrics(clicked, np.zeros(4), is_last=True)
    assert metrics == pytest.approx((1 / 3, ndcg, 1 / 3, 1 / 2, 0))


def test_repeating_each_users_values_does_not_shrink_the_standard_error():
    values, users = np.array([0.0, 1, 1, 3]), np.arange(4)
    repeated = estimate_clustered_mean(values.repeat(5), users.repeat(5))
    assert repeated == pytest.approx(estimate_clustered_mean(values, users))


@pytest.mark.parametrize("max_training_lists", [0, None])
def test_taste_beats_the_logged_order_and_popularity(max_training_lists):
    strategies = {name: STRATEGIES[name] for name in ("taste", "popular")}
    results = replay_events(ITEM_INDEX, USERS, strategies, max_training_lists=max_training_lists)
    for baseline in (LOGGED_ORDER, "popular"):
        difference = results.summarise(baseline)["taste"]["mrr"].difference
        assert difference.mean > 3 * difference.standard_error


def test_log_without_clicked_lists_is_rejected():
    with pytest.raises(ValueError, match="no impression with a click"):
        replay_events(ITEM_INDEX, [[ItemEvent("1", "booking", 0)]], {})
