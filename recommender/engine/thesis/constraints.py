"""Section 3.2: a click among n items gives n - 1 inequalities, each `row @ weights > 0`."""

from collections.abc import Sequence

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.features.basis import Basis
from recommender.engine.feedback.choices import Choice
from recommender.engine.thesis.preprocessing import scale_items


def build_constraint_matrix(basis: Basis, choices: Sequence[Choice]) -> Floats:
    """Return a unit row for each pair, oldest first. Items with equal features give zeros."""
    blocks = [np.empty((0, len(basis.numeric_encoders)))]
    for choice in choices:
        features = scale_items(basis, choice.shown_items, choice.basis)
        winners, losers = np.array(choice.pairs, dtype=int).reshape(-1, 2).T
        blocks.append(features[winners] - features[losers])
    rows = np.concatenate(blocks)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    unit_rows: Floats = rows / np.where(lengths > 0, lengths, 1)
    return unit_rows
