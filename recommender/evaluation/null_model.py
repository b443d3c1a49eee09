"""Generated logs of visitors without preferences, to test whether a model infers false ones."""

import numpy as np
from scipy.special import softmax

from recommender.engine.candidates.index import ItemIndex
from recommender.evaluation.choice_log import ChoiceLog, LoggedSlate

ITEM_BIAS_STD = 0.8


def generate_null_log(
    item_index: ItemIndex,
    visitor_count: int,
    slate_count: int,
    rng: np.random.Generator,
    size: int = 7,
) -> tuple[ChoiceLog, dict[str, float]]:
    """Return a log whose clicks depend only on position and item bias, and the true biases."""
    item_biases, position_biases = (
        rng.normal(0, ITEM_BIAS_STD, len(item_index)),
        -0.9 * np.log(np.arange(1, size + 1)),
    )
    logged_slates = []
    for visitor, slate in np.ndindex(visitor_count, slate_count):
        rows = rng.choice(len(item_index), size, replace=False)
        clicked_position = rng.choice(size, p=softmax(item_biases[rows] + position_biases))
        clicked = [bool(position == clicked_position) for position in range(size)]
        logged_slates.append(
            LoggedSlate(str(visitor), str(slate), item_index.items.take(rows.tolist()), clicked)
        )
    features = [encoder.name for encoder in item_index.basis.numeric_encoders]
    return ChoiceLog(features, logged_slates), dict(
        zip(item_index.items.keys, item_biases.tolist(), strict=True)
    )
