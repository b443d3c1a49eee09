"""Preferences that a visitor states by filtering a search and then opening a result.

Clicks within a filtered list say nothing about the filter, because every item passes it, and the
prior gives most labels and districts too little variance for one comparison to matter. A filter
therefore adds its own term to the utility, with a probability that later choices update.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, Mask, normalise_log_weights, thin_rows
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.encoders import LOCATION_KINDS, Column
from recommender.engine.feedback.choices import Choice

INITIAL_PROBABILITY, MIN_PROBABILITY = 0.97, 0.05
SURVIVAL_PROBABILITY = 0.97
"""That a preference outlasts one choice made without its filter."""
LAPSE_RATE = 0.15
ADVANTAGE_LOGITS = 4
"""The advantage of a matching item, when a later choice is used to test the preference."""
ADVANTAGE_STDS = 3
"""The advantage of a matching item in a draw, in standard deviations of that draw's utilities."""
MAX_PREFERENCES = 12
MAX_REGRESSION_ROWS, MAX_SCALE_ROWS = 2000, 64
RIDGE_PENALTY = 1e-4
MIN_EXPLAINED_VARIANCE = 0.1
"""A filter that its columns explain less well, such as a word in items' names, is ignored."""


class StatedPreference(NamedTuple):
    """A filter as a direction in the basis, and the probability that it still applies."""

    direction: Floats
    """Scaled so that the mean matching item has an advantage of 1."""
    probability: float


StatedPreferences = Mapping[Hashable, StatedPreference]
"""By the filtered feature, label or area, oldest first."""


def update_stated_preferences(
    preferences: StatedPreferences, choice: Choice, item_index: ItemIndex
) -> StatedPreferences:
    """Return `preferences` after `choice`, with those of its filters added."""
    if choice.ends_session:
        return {}
    winner = int(np.argmax(choice.strengths))
    if choice.strengths[winner] <= 0 or not (preferences or choice.search.filters):
        return preferences
    design_matrix = item_index.basis.encode_from(choice.basis, choice.shown_items)
    updated = {}
    for key, (direction, probability) in preferences.items():
        probability = update_preference_probability(probability, design_matrix @ direction, winner)
        if probability >= MIN_PROBABILITY:
            updated[key] = StatedPreference(direction, probability)
    for key, direction in _iter_filter_directions(choice, item_index.base_index):
        updated.pop(key, None)
        updated[key] = StatedPreference(direction, INITIAL_PROBABILITY)
    return dict(list(updated.items())[-MAX_PREFERENCES:])


def update_preference_probability(probability: float, matches: Floats, winner: int) -> float:
    """Return `probability` after a choice of the item `winner`. A matching item's value is 1."""
    probabilities = normalise_log_weights(ADVANTAGE_LOGITS * matches.astype(float))
    ratio = LAPSE_RATE + (1 - LAPSE_RATE) * len(probabilities) * float(probabilities[winner])
    return SURVIVAL_PROBABILITY * probability * ratio / (probability * ratio + 1 - probability)


def compute_advantages(draws: Floats, item_index: ItemIndex) -> Floats:
    """Return the advantage of a matching item in each draw, in logits."""
    stds = (draws @ thin_rows(item_index.design_matrix, MAX_SCALE_ROWS).T).std(axis=1)
    advantages: Floats = ADVANTAGE_STDS * np.maximum(stds, 1)
    return advantages


def apply_stated_preferences(
    preferences: StatedPreferences, draws: Floats, item_index: ItemIndex, rng: np.random.Generator
) -> Floats:
    """Return `draws` with each preference added to a fraction of them equal to its probability."""
    directions, probabilities = map(np.array, zip(*preferences.values(), strict=True))
    active_mask = rng.random((len(draws), 1)) < probabilities
    shifts = compute_advantages(draws, item_index)[:, None] * (active_mask @ directions)
    shifted_draws: Floats = (draws + shifts).astype(np.float32)
    return shifted_draws


def _iter_filter_directions(
    choice: Choice, item_index: ItemIndex
) -> Iterator[tuple[Hashable, Floats]]:
    """Yield a key and a direction for each filter. Only labels transfer between scopes."""
    search, basis = choice.search, item_index.basis
    for name, labels in search.tags.items():
        for label in labels:
            if (column := Column(name, "tag", label)) in basis.column_indices:
                yield column, np.array([other == column for other in basis.columns], np.float32)
    if choice.basis.scope != basis.scope:
        return
    filters: list[tuple[Hashable, Search, list[Column]]] = []
    for encoder in basis.numeric_encoders:
        at_least, at_most = (
            {name: bound for name, bound in bounds.items() if name == encoder.name}
            for bounds in (search.at_least, search.at_most)
        )
        if at_least or at_most:
            filters.append((encoder.name, Search("", at_least, at_most), encoder.columns))
    area = Search(
        text=search.text, circles=search.circles, boxes=search.boxes, locality=search.locality
    )
    if area.filters:
        columns = [column for column in basis.columns if column.kind in LOCATION_KINDS]
        filters.append((LOCATION_KINDS, area, columns))
    for key, single_filter, columns in filters:
        mask = item_index.get_filter_mask(single_filter)
        if (direction := regress_mask(item_index, mask, columns)) is not None:
            yield key, direction


def regress_mask(item_index: ItemIndex, mask: Mask, columns: list[Column]) -> Floats | None:
    """Return the direction within `columns` that best predicts `mask`, or None if none does."""
    targets = thin_rows(mask, MAX_REGRESSION_ROWS)
    if not columns or targets.all() or not targets.any():
        return None
    indices = [item_index.basis.column_indices[column] for column in columns]
    matrix = thin_rows(item_index.design_matrix, MAX_REGRESSION_ROWS)[:, indices].astype(float)
    matrix -= matrix.mean(axis=0)
    gram = matrix.T @ matrix + RIDGE_PENALTY * len(matrix) * np.eye(len(indices))
    weights = np.linalg.solve(gram, targets @ matrix)
    fitted = matrix @ weights
    # For a binary target, this difference is the explained fraction of the variance.
    advantage = fitted[targets].mean() - fitted[~targets].mean()
    if advantage < MIN_EXPLAINED_VARIANCE:
        return None
    direction = np.zeros(len(item_index.basis.columns), dtype=np.float32)
    direction[indices] = weights / advantage
    return direction
