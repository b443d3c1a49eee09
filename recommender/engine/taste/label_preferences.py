"""Preferences for labels that have no column in the basis.

A column for every label would make each round's cost quadratic in the number of labels. Instead,
the few such labels that a visitor repeatedly clicks, or filters by, are each tested against the
choices like a stated preference. Those that pass add a term to the utility.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.preferences import get_session_choices
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import EXAMINATION_DEPTH, Choice
from recommender.engine.strategies.base import LabelWeight
from recommender.engine.taste.stated_preferences import (
    INITIAL_PROBABILITY,
    MAX_PREFERENCES,
    compute_advantages,
    update_preference_probability,
)

MIN_CLICKED_ITEMS = 3
EXPECTED_LABEL_COUNT, MAX_PRIOR_PROBABILITY = 0.5, 0.01
"""The prior number of preferred labels outside the basis, and the limit for any one of them."""
MIN_ACTIVE_PROBABILITY = 0.5


class _FirstClick(NamedTuple):
    """A visitor's first click on an item."""

    choice: Choice
    rows: list[int]
    """The slate row of the item, followed by those of the alternatives not clicked before."""


def infer_label_weights(
    item_index: ItemIndex, choices: Sequence[Choice], draws: Floats
) -> list[LabelWeight]:
    """Return a weight, on the scale of `draws`, for each preferred label outside the basis."""
    if not item_index.rows_by_tag:
        return []
    clicks = list(_iter_first_clicks(get_session_choices(choices)))
    return [
        LabelWeight(
            feature, label, probability * float(compute_advantages(draws, item_index).mean())
        )
        for feature in item_index.rows_by_tag
        for label in _select_candidate_labels(item_index, feature, clicks)
        if (probability := _compute_probability(item_index, feature, label, clicks))
        >= MIN_ACTIVE_PROBABILITY
    ]


def compute_label_utilities(
    label_weights: Sequence[LabelWeight], items: ItemIndex | Items
) -> Floats:
    """Return the sum of the weights of each item's labels."""
    utilities = np.zeros(len(items), dtype=np.float32)
    for feature, label, weight in label_weights:
        if isinstance(items, ItemIndex):
            utilities[items.rows_by_tag.get(feature, {}).get(label, [])] += weight
        else:
            utilities[[label in (labels or ()) for labels in items.column(feature)]] += weight
    return utilities


def _iter_first_clicks(choices: Sequence[Choice]) -> Iterator[_FirstClick]:
    """Yield one click for each item. Repeated clicks would credit every label of that item."""
    clicked_keys = set[str]()
    for choice in choices:
        keys = choice.shown_items.keys
        for winner, losers in choice.preferences:
            if keys[winner] not in clicked_keys:
                clicked_keys.add(keys[winner])
                alternatives = (row for row in losers if keys[row] not in clicked_keys)
                yield _FirstClick(choice, [winner, *alternatives])


def _get_basis_labels(item_index: ItemIndex, feature: str) -> frozenset[str]:
    columns = item_index.basis.columns
    return item_index.base_index.get_derived(
        (LabelWeight, feature),
        lambda: frozenset(column.label for column in columns if column.feature == feature),
    )


def _select_candidate_labels(
    item_index: ItemIndex, feature: str, clicks: Sequence[_FirstClick]
) -> list[str]:
    """Return at most `MAX_PREFERENCES` labels: filters first, then by excess of clicks."""
    basis_labels, counts = _get_basis_labels(item_index, feature), Counter[str]()
    for choice, rows in clicks:
        counts.update(choice.shown_items.column(feature)[rows[0]] or ())
    priorities = {
        label: count - len(clicks) * _get_frequency(item_index, feature, label)
        for label, count in counts.items()
        if count >= MIN_CLICKED_ITEMS and label not in basis_labels
    }
    for number, (choice, _) in enumerate(clicks, len(clicks) + 1):
        labels = choice.search.tags.get(feature, ())
        priorities |= {label: number for label in labels if label not in basis_labels}
    return sorted(priorities, key=lambda label: -priorities[label])[:MAX_PREFERENCES]


def _get_frequency(item_index: ItemIndex, feature: str, label: str) -> float:
    return len(item_index.rows_by_tag[feature].get(label, ())) / max(len(item_index), 1)


def _compute_probability(
    item_index: ItemIndex, feature: str, label: str, clicks: Sequence[_FirstClick]
) -> float:
    """Return the probability that the visitor prefers `label` after `clicks`."""
    label_count = len(item_index.rows_by_tag[feature]) - len(_get_basis_labels(item_index, feature))
    probability = prior = min(EXPECTED_LABEL_COUNT / max(label_count, 1), MAX_PRIOR_PROBABILITY)
    for choice, rows in clicks:
        if label in choice.search.tags.get(feature, ()):
            probability = INITIAL_PROBABILITY
            continue
        item_labels = choice.shown_items.column(feature)
        matches: list[float] = [label in (item_labels[row] or ()) for row in rows]
        if len(item_labels) == 1:
            # An item reached by a link is compared with average items.
            matches += [_get_frequency(item_index, feature, label)] * EXAMINATION_DEPTH
        # A preference can begin at any time, so earlier clicks never push it below the prior.
        probability = max(update_preference_probability(probability, np.array(matches), 0), prior)
    return probability
