"""Generated event logs of users who browse result lists as those of a public hotel log do."""

import numpy as np

from recommender.engine.arrays import RowIndices
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.event_log import Impression, ItemEvent, LoggedEvent
from recommender.evaluation.user_models import (
    PRICE,
    ItemFeatures,
    SimulatedUser,
    create_calibrated_user,
)

LIST_SIZE = 25
SECONDS_BETWEEN_USERS, MEAN_SECONDS_BETWEEN_EVENTS = 600, 40
FIRST_EXIT_PROBABILITY, LATER_EXIT_PROBABILITY = 0.58, 0.4
NEW_SEARCH_PROBABILITY, FILTER_PROBABILITY = 0.25, 0.15
VIEW_PROBABILITY = 0.25


def generate_browsing_logs(
    item_index: ItemIndex, user_count: int, seed: int = 0
) -> list[list[LoggedEvent]]:
    """Return each user's events, oldest first, on lists in a noisy order of the average utility.

    Visits are short. A user may filter by price, view an item before clicking it, click the last
    item again, or read on down the list from it.
    """
    rng, item_features = np.random.default_rng(seed), ItemFeatures(item_index)
    return [
        _generate_visit(item_features, number * SECONDS_BETWEEN_USERS, rng)
        for number in range(user_count)
    ]


def _generate_visit(
    item_features: ItemFeatures, timestamp: float, rng: np.random.Generator
) -> list[LoggedEvent]:
    user = create_calibrated_user(item_features, rng)
    events: list[LoggedEvent] = []
    position: int | None = None
    exit_probability = FIRST_EXIT_PROBABILITY
    while True:
        if position is None:
            search, rows = _sample_results(item_features, user, rng)
        position = user.sample_position(rows, position, rng)
        items, list_id = item_features.item_index.take(rows.tolist()), len(events)
        if rng.random() < VIEW_PROBABILITY:
            events.append(ItemEvent(items.keys[position], "view", timestamp))
            timestamp += rng.exponential(MEAN_SECONDS_BETWEEN_EVENTS)
        events.append(Impression(list_id, timestamp, items, search=search))
        events.append(ItemEvent(items.keys[position], "click", timestamp, list_id))
        timestamp += rng.exponential(MEAN_SECONDS_BETWEEN_EVENTS)
        if rng.random() < exit_probability:
            return events
        exit_probability = LATER_EXIT_PROBABILITY
        if rng.random() < NEW_SEARCH_PROBABILITY:
            position = None


def _sample_results(
    item_features: ItemFeatures, user: SimulatedUser, rng: np.random.Generator
) -> tuple[Search, RowIndices]:
    """Return a search and its results. It may cap the price at that of the user's best items."""
    item_index, prices = item_features.item_index, item_features.raw_values[:, PRICE]
    search, rows = Search(item_index.basis.scope), np.arange(len(item_index))
    if rng.random() < FILTER_PROBABILITY:
        max_price = float(prices[user.ranks < LIST_SIZE].max())
        search, rows = Search(search.scope, at_most={"price": max_price}), rows[prices <= max_price]
    rows = rng.permutation(rows)[:LIST_SIZE]
    scores = item_features.robust_scaled[rows] @ [-0.5, 0.3, -0.4, 0.5, 0.2]
    return search, rows[np.argsort(-scores + rng.normal(0, 0.3, len(rows)))]
