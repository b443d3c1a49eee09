"""A visitor's explicit adjustments to their preferences, and their effect on posterior draws."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, Mask
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.preferences import Leaning, build_confirmed_preference
from recommender.engine.explanations.traits import Trait, compute_contrast
from recommender.engine.features.encoders import LOCATION_KINDS, Column
from recommender.engine.feedback.choices import Choice
from recommender.engine.taste.stated_preferences import (
    StatedPreference,
    apply_stated_preferences,
    regress_mask,
)


class TraitAdjustment(NamedTuple):
    """The confirmation or removal of an inferred preference."""

    trait: Trait
    is_confirmed: bool


class ItemRequest(NamedTuple):
    """A request for the items of `mask`, such as those cheaper than one item."""

    code: str
    """The reason code of an item that satisfies it."""
    feature: str
    """Empty if it concerns all features."""
    mask: Mask


class Adjustments(NamedTuple):
    """The adjustments in force in one scope, newest first."""

    traits: Sequence[TraitAdjustment] = ()
    requests: Sequence[ItemRequest] = ()


def adjust_draws(
    adjustments: Adjustments, draws: Floats, item_index: ItemIndex, rng: np.random.Generator
) -> Floats:
    """Return `draws` without the removed preferences, and with the confirmed and requested ones."""
    draws, columns = draws.copy(), item_index.basis.columns
    targets = [
        (mask, [column for column in columns if feature in ("", column.feature)])
        for _, feature, mask in adjustments.requests
    ]
    for trait, is_confirmed in adjustments.traits:
        target = trait.get_mask(item_index), _get_trait_columns(trait, columns)
        if is_confirmed:
            targets.append(target)
        else:
            _remove_preference(draws, item_index, *target)
    preferences: dict[Hashable, StatedPreference] = {
        index: StatedPreference(direction, 1)
        for index, target in enumerate(targets)
        if (direction := regress_mask(item_index, *target)) is not None
    }
    return apply_stated_preferences(preferences, draws, item_index, rng) if preferences else draws


def _get_trait_columns(trait: Trait, columns: Sequence[Column]) -> list[Column]:
    if trait.kind == "area":
        return [column for column in columns if column.kind in LOCATION_KINDS]
    if trait.kind == "tag":
        return [column for column in columns if column == (trait.feature, "tag", trait.label)]
    return [column for column in columns if column.feature == trait.feature]


def _remove_preference(
    draws: Floats, item_index: ItemIndex, mask: Mask, columns: list[Column]
) -> None:
    """Zero `columns` in place, and cancel the advantage that correlated features give `mask`."""
    draws[:, [item_index.basis.column_indices[column] for column in columns]] = 0
    direction, contrast = (
        regress_mask(item_index, mask, columns),
        compute_contrast(item_index, mask),
    )
    if direction is not None and contrast is not None:
        draws -= np.outer(np.maximum(draws @ contrast, 0), direction)


def adjust_preferences(
    adjustments: Adjustments,
    preferences: Sequence[Leaning],
    item_index: ItemIndex,
    draws: Floats,
    choices: Sequence[Choice],
) -> list[Leaning]:
    """Return the confirmed preferences, then those of `preferences` that were not adjusted."""
    inferred = {preference.trait: preference for preference in preferences}
    confirmed = [
        replace(inferred[trait], is_confirmed=True)
        if trait in inferred
        else build_confirmed_preference(item_index, draws, choices, trait)
        for trait, is_confirmed in adjustments.traits
        if is_confirmed
    ]
    subjects = {trait.subject for trait, _ in adjustments.traits}
    return [preference for preference in confirmed if preference.item_mask.any()] + [
        preference for preference in preferences if preference.trait.subject not in subjects
    ]
