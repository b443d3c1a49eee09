"""Replay an event log: fit on the earlier users, and rank each later user's clicked lists."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, Mask, RowIndices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.event_log import (
    ClickedList,
    LoggedEvent,
    VisitorLog,
    build_visitor_log,
)
from recommender.engine.click_model.inputs import ListKind
from recommender.engine.click_model.training import fit_click_model
from recommender.engine.feedback.choices import Choice, EventStrength, get_recent_choices
from recommender.engine.strategies.base import SamplingMode, Strategy, VisitorHistory
from recommender.engine.strategies.scoring import score_candidates
from recommender.engine.taste.strategy import TasteStrategy
from recommender.evaluation.choice_log import ChoiceLogError
from recommender.evaluation.metrics import MetricResult, compare_paired_values
from recommender.evaluation.simulator import StrategyFactory

LOGGED_ORDER = "logged_order"
TRAINING_FRACTION = 0.65
MAX_CLUSTERED_USERS = 2000
NDCG_CUTOFF = 38
CLICK_GAIN, BOOKING_GAIN = 1, 31
"""2 ** relevance - 1, for the relevances 1 and 5 of the ICDM 2013 contest."""


class ListMetrics(NamedTuple):
    """The accuracy of one ranking, or NaN where a metric does not apply."""

    mrr: float
    ndcg: float
    mrr_last: float
    """For each user's last clicked list."""
    mrr_new: float
    """For a user with interactions who clicks on no interacted item, among the other items."""
    hit: float


@dataclass(frozen=True)
class EventReplayResults:
    """The metrics of every test list, for the logged order and each strategy."""

    user_indices: RowIndices
    metrics: Mapping[str, Floats]
    """By strategy name, with a row for each list and a column for each field of `ListMetrics`."""

    def summarise(self, baseline: str = LOGGED_ORDER) -> dict[str, dict[str, MetricResult]]:
        """Return the results by strategy and metric, omitting metrics that apply to no list."""
        summary: dict[str, dict[str, MetricResult]] = {name: {} for name in self.metrics}
        for column, metric in enumerate(ListMetrics._fields):
            baseline_values = self.metrics[baseline][:, column]
            if not (mask := ~np.isnan(baseline_values)).any():
                continue
            for name, table in self.metrics.items():
                values, users = table[mask, column], self.user_indices[mask]
                summary[name][metric] = compare_paired_values(values, baseline_values[mask], users)
        return summary


def replay_events(
    item_index: ItemIndex,
    users: Iterable[Sequence[LoggedEvent]],
    strategies: Mapping[str, StrategyFactory],
    training_fraction: float = TRAINING_FRACTION,
    max_training_lists: int | None = None,
    seed: int = 0,
) -> EventReplayResults:
    """Score `strategies` and the logged order. Each of `users` is one user's events, oldest first.

    `item_index` covers the catalogue. `max_training_lists` keeps only the latest training users.
    """
    training, test = split_users(item_index, users, training_fraction)
    if max_training_lists is not None:
        counts = np.cumsum([len(log.lists) for log in training[::-1]])
        kept_count = int(counts.searchsorted(max_training_lists, "right"))
        training = training[len(training) - kept_count :] if max_training_lists else []
    scores: dict[str, list[list[Floats]]] = {
        LOGGED_ORDER: [
            [np.zeros(len(clicked.candidates.items)) for clicked in log.lists] for log in test
        ]
    }
    for name, factory in strategies.items():
        rng = np.random.default_rng(seed)
        strategy = fit_strategy(factory, item_index, training, rng)
        scores[name] = [score_user(strategy, item_index, log, rng) for log in test]
    metrics = {
        name: np.array(
            [
                compute_list_metrics(clicked, list_scores, clicked is log.lists[-1])
                for log, user_scores in zip(test, all_scores, strict=True)
                for clicked, list_scores in zip(log.lists, user_scores, strict=True)
            ]
        )
        for name, all_scores in scores.items()
    }
    return EventReplayResults(
        np.arange(len(test)).repeat([len(log.lists) for log in test]), metrics
    )


def split_users(
    item_index: ItemIndex, users: Iterable[Sequence[LoggedEvent]], training_fraction: float
) -> tuple[list[VisitorLog], list[VisitorLog]]:
    """Split at a quantile of the users' first click times, dropping later training events."""
    features = item_index.features
    logs = [(events, build_visitor_log(features, events)) for events in users if events]
    logs.sort(key=lambda pair: _get_start_time(*pair))
    start_times = [_get_start_time(events, log) for events, log in logs if log.lists]
    if not start_times:
        raise ChoiceLogError(
            "The log has no impression with a click, so there is nothing to predict."
        )
    cutoff = np.quantile(start_times, training_fraction)
    training, test = [], []
    for events, log in logs:
        if _get_start_time(events, log) < cutoff:
            earlier_events = (event for event in events if event.timestamp < cutoff)
            training.append(build_visitor_log(features, earlier_events))
        elif log.lists:
            test.append(log)
    return training, test


def _get_start_time(events: Sequence[LoggedEvent], log: VisitorLog) -> float:
    return log.lists[0].impression.timestamp if log.lists else events[0].timestamp


def fit_strategy(
    factory: StrategyFactory,
    item_index: ItemIndex,
    logs: Sequence[VisitorLog],
    rng: np.random.Generator,
) -> Strategy:
    """Return a strategy fitted on `logs`: first its click model, if any, and then the rest."""
    strategy, parameters = factory(None), None
    if isinstance(strategy, TasteStrategy):
        click_model = fit_click_model(item_index.features, item_index.items, logs)
        parameters = strategy.merge_click_model(click_model)
    histories = [
        VisitorHistory(
            item_index,
            get_recent_choices([_build_choice(item_index, clicked, rng) for clicked in log.lists]),
        )
        for log in [log for log in logs if log.lists][-MAX_CLUSTERED_USERS:]
    ]
    fitted = factory(parameters).fit(histories, rng) if histories else None
    return factory(fitted or parameters)


def score_user(
    strategy: Strategy, item_index: ItemIndex, log: VisitorLog, rng: np.random.Generator
) -> list[Floats]:
    """Return the scores of each clicked list, from the events before its impression."""
    scores = []
    choices_by_state: dict[tuple[int, int], Choice] = {}
    for count, clicked in enumerate(log.lists):
        choices = []
        for index, earlier in enumerate(log.lists[:count]):
            # An earlier list may be clicked again after this impression.
            time = clicked.impression.timestamp
            if events := [pair for pair in earlier.events if pair[1].timestamp <= time]:
                if (state := (index, len(events))) not in choices_by_state:
                    choices_by_state[state] = _build_choice(
                        item_index, earlier._replace(events=events), rng
                    )
                choices.append(choices_by_state[state])
        evidence = strategy.repair(item_index, get_recent_choices(choices))
        posterior = evidence.sample(SamplingMode.APPROXIMATE, rng)
        scores.append(score_candidates(strategy, clicked.candidates, item_index, posterior).total)
    return scores


def _build_choice(item_index: ItemIndex, clicked: ClickedList, rng: np.random.Generator) -> Choice:
    impression, candidates, events = clicked
    strengths = [0] * len(impression.items)
    for row, event in events:
        strengths[row] = max(strengths[row], EventStrength[event.type.upper()])
    return Choice(
        impression.items,
        tuple(strengths),
        item_index.basis,
        impression.timestamp,
        impression.search,
        slate_id=uuid.UUID(bytes=rng.bytes(16)),
        candidates=None if impression.kind is ListKind.SERVED else candidates,
    )


def compute_list_metrics(clicked: ClickedList, scores: Floats, is_last: bool) -> ListMetrics:
    """Return the metrics of ranking a list by `scores`. Ties keep the logged order."""
    gains = np.zeros(len(scores))
    for row, event in clicked.events:
        gains[row] = max(gains[row], BOOKING_GAIN if event.type == "booking" else CLICK_GAIN)
    order = np.argsort(-scores, kind="stable")
    gains = gains[order]
    discounts = 1 / np.log2(2 + np.arange(len(gains))[:NDCG_CUTOFF])
    ndcg = gains[:NDCG_CUTOFF] @ discounts / (np.sort(gains)[::-1][:NDCG_CUTOFF] @ discounts)
    interacted = {interaction.key for interaction in clicked.candidates.interactions}
    new_mask = np.array([key not in interacted for key in clicked.candidates.items.keys])[order]
    is_new = bool(interacted) and not gains[~new_mask].any()
    mrr = _compute_reciprocal_rank(gains > 0)
    mrr_new = _compute_reciprocal_rank(gains[new_mask] > 0) if is_new else np.nan
    return ListMetrics(mrr, float(ndcg), mrr if is_last else np.nan, mrr_new, float(mrr == 1))


def _compute_reciprocal_rank(clicked_mask: Mask) -> float:
    return 1 / (1 + int(clicked_mask.argmax()))
