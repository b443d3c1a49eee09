"""Reason codes for the items of a caller's list, as "kind:feature:label"."""

import numpy as np

from recommender.engine.click_model.inputs import CandidateList
from recommender.engine.click_model.model import ScoreContributions
from recommender.engine.click_model.scales import get_learned_numbers

MIN_ADVANTAGE = 0.25
"""In logits, over the list's median, for a group of terms to count as a reason."""
MIN_PERCENTILE = 0.75


def get_list_reasons(
    candidates: CandidateList, contributions: ScoreContributions
) -> list[list[str]]:
    """Return each item's codes, personal ones first. Each compares the item with its list."""
    items, interacted = candidates.items, {event.key for event in candidates.interactions}
    masks = {"opened::": np.array([key in interacted for key in items.keys])}
    for code, logits in ("taste::", contributions.taste), ("popular::", contributions.item_bias):
        masks[code] = logits > np.median(logits) + MIN_ADVANTAGE
    for number in get_learned_numbers(candidates.features):
        values = np.sign(number.prefer) * np.array(items.column(number.name), dtype=float)
        known_values = np.sort(values[~np.isnan(values)])
        worse_counts = np.where(np.isnan(values), 0, known_values.searchsorted(values))
        masks[f"merit:{number.name}:"] = worse_counts >= max(MIN_PERCENTILE * len(known_values), 1)
    return [[code for code, mask in masks.items() if mask[row]] for row in range(len(items))]
