"""Replay a choice log: predict each visitor's choices from their earlier ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items, Number
from recommender.engine.feedback.choices import Choice, EventStrength, get_recent_choices
from recommender.engine.strategies.base import PopulationParameters, SamplingMode, VisitorHistory
from recommender.evaluation.choice_log import ChoiceLog, ChoiceLogError
from recommender.evaluation.metrics import MetricResult, compare_paired_values
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.sessions import make_choice
from recommender.evaluation.simulator import RecommenderFactory, StrategyFactory

MAX_FITTED_VISITORS = 3000
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class ReplayMetrics:
    """The accuracy of a replay."""

    click_count: int
    hit: float
    mrr: float
    log_loss: float
    paired_metrics: Mapping[str, MetricResult]
    """The hit rate and the MRR, each beside that of the logged order."""


class Prediction(NamedTuple):
    """The scores or click probabilities of one slate, and the clicked positions."""

    values: Floats
    are_probabilities: bool
    clicks: RowIndices
    visitor_index: int = 0


def replay_log(
    log: ChoiceLog,
    strategy_factory: StrategyFactory,
    seed: int = 0,
    workers: WorkerPool | None = None,
) -> ReplayMetrics:
    """Fit the population on the 1st, 3rd, 5th... visitors, and evaluate on the others."""
    item_index = _build_item_index(log)
    visitors = _group_choices_by_visitor(log, item_index)
    training, test = visitors[::2][-MAX_FITTED_VISITORS:], visitors[1::2]
    if not any(len(choices) > 1 for choices in test):
        raise ChoiceLogError(
            "There is nothing to predict: none of the 2nd, 4th, 6th... visitors "
            "clicked on two slates."
        )

    def predict(
        training_visitors: list[list[Choice]], test_visitors: list[list[Choice]]
    ) -> list[Prediction]:
        factory = RecommenderFactory(
            strategy_factory,
            _fit_population(strategy_factory, item_index, training_visitors, seed),
            item_index,
        )
        predict_visitor = partial(_predict_visitor, factory, test_visitors, seed)
        results = (workers or WorkerPool()).map(predict_visitor, range(len(test_visitors)))
        return [prediction for visitor_predictions in results for prediction in visitor_predictions]

    predictions = predict(training, test)
    inverse_temperature = 0.0
    if not all(prediction.are_probabilities for prediction in predictions):
        # Cross-fit the temperature: a population is overconfident on its training visitors.
        halves = training[::2], training[1::2]
        inverse_temperature = _fit_inverse_temperature(predict(*halves) + predict(*halves[::-1]))
    return score_predictions(predictions, inverse_temperature)


def score_predictions(
    predictions: Sequence[Prediction], inverse_temperature: float
) -> ReplayMetrics:
    """Return the hit rate, MRR and log loss. Ties score their expectation under random order."""
    hits, reciprocals = [], []
    for values, _, clicks, _ in predictions:
        for value in values[clicks]:
            ranks = (values > value).sum() + 1 + np.arange((values == value).sum())
            hits.append(np.mean(ranks == 1))
            reciprocals.append(np.mean(1 / ranks))
    loss = _compute_log_loss(predictions, inverse_temperature)
    positions = 1 + np.concatenate([prediction.clicks for prediction in predictions])
    visitors = np.array([index for *_, clicks, index in predictions for _ in clicks])
    hit = compare_paired_values(np.array(hits), (positions == 1).astype(float), visitors)
    mrr = compare_paired_values(np.array(reciprocals), 1 / positions, visitors)
    return ReplayMetrics(len(hits), hit.value.mean, mrr.value.mean, loss, {"hit": hit, "mrr": mrr})


def _compute_log_loss(predictions: Sequence[Prediction], inverse_temperature: float) -> float:
    probabilities = [
        (values if are_probabilities else scipy.special.softmax(inverse_temperature * values))[
            clicks
        ]
        for values, are_probabilities, clicks, _ in predictions
    ]
    return float(-np.log(np.maximum(np.concatenate(probabilities), MIN_PROBABILITY)).mean())


def _fit_inverse_temperature(predictions: Sequence[Prediction]) -> float:
    """Return the softmax inverse temperature that minimises the log loss."""
    std = (
        float(np.mean([prediction.values.std() for prediction in predictions]))
        if predictions
        else 0
    )
    if not std:
        return 0

    def compute_loss(scaled: float) -> float:
        return _compute_log_loss(predictions, scaled / std)

    best = scipy.optimize.fminbound(compute_loss, 0, 30)
    return float(best) / std


def _build_item_index(log: ChoiceLog) -> ItemIndex:
    """Return an index of every item, with the features of its last impression."""
    last_impressions = {
        key: (slate.shown, row) for slate in log.slates for row, key in enumerate(slate.shown.keys)
    }
    values = {
        name: [shown.values[name][row] for shown, row in last_impressions.values()]
        for name in log.features
    }
    return ItemIndex([Number(name) for name in log.features], Items(list(last_impressions), values))


def _group_choices_by_visitor(log: ChoiceLog, item_index: ItemIndex) -> list[list[Choice]]:
    rng = np.random.default_rng(0)
    choices: dict[str, list[Choice]] = {}
    skipped_slates: dict[str, Items] = {}
    for slate in log.slates:
        visitor_choices = choices.setdefault(slate.visitor, [])
        if any(slate.clicked):
            skipped_slate = skipped_slates.pop(slate.visitor, None)
            visitor_choices.append(
                make_choice(item_index, slate.shown, slate.clicked, skipped_slate, rng)
            )
        else:
            skipped_slates[slate.visitor] = slate.shown
    return list(choices.values())


def _fit_population(
    strategy_factory: StrategyFactory,
    item_index: ItemIndex,
    visitors: list[list[Choice]],
    seed: int,
) -> PopulationParameters | None:
    histories = [
        VisitorHistory(item_index, get_recent_choices(choices)) for choices in visitors if choices
    ]
    return strategy_factory(None).fit(histories, np.random.default_rng(seed))


def _predict_visitor(
    factory: RecommenderFactory, visitors: list[list[Choice]], seed: int, index: int
) -> list[Prediction]:
    strategy, item_index, choices = factory.strategy, factory.item_index, visitors[index]
    rng = np.random.default_rng([seed, index])
    predictions = []
    for choice_count, choice in enumerate(choices[1:], 1):
        posterior = strategy.repair(item_index, get_recent_choices(choices[:choice_count])).sample(
            SamplingMode.APPROXIMATE, rng
        )
        probabilities = strategy.predict_click_probabilities(
            item_index, posterior, choice.shown_items
        )
        values = (
            strategy.score_items(item_index, posterior, choice.shown_items)
            if probabilities is None
            else probabilities
        )
        clicks = np.flatnonzero(np.equal(choice.strengths, EventStrength.CLICK))
        predictions.append(
            Prediction(values.astype(float), probabilities is not None, clicks, index)
        )
    return predictions
