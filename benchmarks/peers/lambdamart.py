"""LightGBM's LambdaMART, on each item's features and how they relate to the visitor's clicks."""

from collections.abc import Sequence

import lightgbm
import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.peers.scorer import Scorer, get_item_rows, get_standardised_columns
from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import PopulationParameters, VisitorHistory

SETTINGS = {
    "objective": "lambdarank",
    "eval_at": [3],
    "learning_rate": 0.1,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.8,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
MAX_TREES = 200


class LambdaMart(Scorer):
    """A LambdaMART ranker. Before its first fit it serves random slates, as training data."""

    name = "lambdamart"

    def __init__(self, population: PopulationParameters | None = None) -> None:
        self.model = lightgbm.Booster(model_str=population["trees"]) if population else None

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters:
        held_out = rng.random(len(histories)) < 0.15
        training, validation = (
            build_dataset(
                [
                    history
                    for history, is_held_out in zip(histories, held_out, strict=True)
                    if is_held_out == is_validation
                ]
            )
            for is_validation in (False, True)
        )
        early_stopping = lightgbm.early_stopping(30, verbose=False)
        model = lightgbm.train(
            SETTINGS, training, MAX_TREES, [validation], callbacks=[early_stopping]
        )
        return {"format": 1, "trees": model.model_to_string()}

    def score_all_items(
        self, item_index: ItemIndex, choices: Sequence[Choice], rng: np.random.Generator
    ) -> Floats:
        if self.model is None:
            return rng.random(len(item_index))
        return self.model.predict(
            build_features(item_index, choices, np.arange(len(item_index))), num_threads=1
        )


def build_dataset(histories: Sequence[VisitorHistory]) -> lightgbm.Dataset:
    """Return one query for each slate, with features from earlier clicks and position debiasing."""
    tables, labels = [], []
    for history in histories:
        for index, choice in enumerate(history.choices):
            rows = get_item_rows(history.item_index, choice.shown_items)
            tables.append(build_features(history.item_index, history.choices[:index], rows))
            labels.append(np.maximum(choice.strengths, 0))
    return lightgbm.Dataset(
        np.vstack(tables),
        np.concatenate(labels),
        group=[len(table) for table in tables],
        position=np.concatenate([np.arange(len(table)) for table in tables]),
    )


def build_features(item_index: ItemIndex, choices: Sequence[Choice], rows: RowIndices) -> Floats:
    numbers, tags, coordinates = (
        get_standardised_columns(item_index, kind) for kind in ("slope", "tag", "axis")
    )
    item_values = numbers[rows]
    if not choices:
        unknown = np.full((len(rows), 5 * item_values.shape[1] + 9), np.nan)
        return np.column_stack([item_values, np.zeros(len(rows)), unknown])
    shown = np.concatenate([get_item_rows(item_index, choice.shown_items) for choice in choices])
    clicked = shown[np.concatenate([choice.strengths for choice in choices]) > 0]
    clicked_values = numbers[clicked]
    mean_values, recent_mean = clicked_values.mean(axis=0), clicked_values[-3:].mean(axis=0)
    preference = mean_values - numbers[shown].mean(axis=0)
    tag_preference = tags[clicked].mean(axis=0) - tags[shown].mean(axis=0)
    distances = cdist(item_values, clicked_values)
    return np.column_stack(
        [
            item_values,
            np.full(len(rows), len(choices)),
            item_values - mean_values,
            item_values - recent_mean,
            item_values - clicked_values[-1],
            np.abs(item_values - mean_values) / (clicked_values.std(axis=0) + 0.3),
            item_values * preference,
            item_values @ preference,
            tags[rows] @ tag_preference,
            distances.min(axis=1),
            distances.mean(axis=1),
            distances[:, -1],
            np.linalg.norm(item_values - recent_mean, axis=1),
            np.linalg.norm(coordinates[rows] - coordinates[clicked].mean(axis=0), axis=1),
            np.bincount(clicked, minlength=len(item_index))[rows],
            np.bincount(shown, minlength=len(item_index))[rows],
        ]
    )
