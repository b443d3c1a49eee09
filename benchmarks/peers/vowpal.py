"""Vowpal Wabbit: pairwise logistic regression, with a model for each visitor over a shared one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.peers.scorer import Scorer, get_item_rows, get_standardised_columns
from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import PopulationParameters, VisitorHistory
from recommender.evaluation.simulator import WARM_UP_KINDS, Simulator, StrategyFactory

RATES = (0.02, 0.1, 0.5, 2.0)
MINOR_SCALES = (0.0, 0.3, 1.0)
"""The scale of tag and location features, relative to numeric ones. They overfit few clicks."""


@lru_cache(maxsize=4)
def build_features(item_index: ItemIndex, minor_scale: float) -> Floats:
    blocks = [
        get_standardised_columns(item_index, "slope"),
        get_standardised_columns(item_index, "square"),
    ]
    if minor_scale:
        blocks.append(minor_scale * get_standardised_columns(item_index, "tag", "axis", "radial"))
    return np.hstack(blocks)


class Vowpal(Scorer):
    name = "vowpal"

    def __init__(
        self,
        population: PopulationParameters | None = None,
        rate: float = 0.5,
        minor_scale: float = 0.3,
    ) -> None:
        self.population, self.rate, self.minor_scale = population, rate, minor_scale

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters:
        differences = np.vstack(
            [
                self._get_feature_differences(history.item_index, history.choices)
                for history in histories
            ]
        )
        weights = fit_weights(
            rng.permutation(differences), np.zeros(differences.shape[1]), rate=0.5
        )
        return {"format": 1, "weights": weights.tolist()}

    def score_all_items(
        self, item_index: ItemIndex, choices: Sequence[Choice], rng: np.random.Generator
    ) -> Floats:
        table = build_features(item_index, self.minor_scale)
        shared_weights = np.zeros(table.shape[1])
        if self.population:
            shared_weights[:] = self.population["weights"]
        else:
            shared_weights[: len(item_index.basis.numeric_encoders)] = [
                0.1 * encoder.prior_direction for encoder in item_index.basis.numeric_encoders
            ]
        return table @ fit_weights(
            self._get_feature_differences(item_index, choices), shared_weights, self.rate
        )

    def _get_feature_differences(self, item_index: ItemIndex, choices: Sequence[Choice]) -> Floats:
        table = build_features(item_index, self.minor_scale)
        differences = []
        for choice in choices:
            shown = table[get_item_rows(item_index, choice.shown_items)]
            differences += [shown[winner] - shown[loser] for winner, loser in choice.pairs]
        return np.reshape(differences, (len(differences), table.shape[1]))


def fit_weights(differences: Floats, shared_weights: Floats, rate: float) -> Floats:
    """Return the weights after one online pass, with the shared model as each example's base."""
    # Per-feature normalisation is off, as the features come scaled and it would undo that.
    model = Workspace(f"--loss_function logistic --noconstant --sgd -b 10 -l {rate} --quiet")
    line = "1 1 %.4f | " + " ".join(f"{index}:%.3f" for index in range(len(shared_weights)))
    for base, difference in zip(differences @ shared_weights, differences.tolist(), strict=True):
        model.learn(line % (base, *difference))
    weight_offsets = [model.get_weight(index) for index in range(len(shared_weights))]
    model.finish()
    return shared_weights + weight_offsets


def tune_hyperparameters(simulator: Simulator) -> StrategyFactory:
    """Return the factory that scores best on users other than the measured ones."""
    tuning_simulator = replace(simulator, seed=simulator.seed + 1, user_count=10)

    def compute_score(factory: StrategyFactory) -> float:
        return sum(
            tuning_simulator.simulate(factory, kind).summary["top200"].mean
            for kind in WARM_UP_KINDS
        )

    grid = [
        partial(Vowpal, rate=rate, minor_scale=scale) for rate in RATES for scale in MINOR_SCALES
    ]
    return max(grid, key=compute_score)
