"""Infer the preferences that both a visitor's clicks and their posterior support.

The prior favours a low price for everyone, so the posterior alone is no evidence. Each trait gets
a log likelihood ratio of the clicks against random ones. It is significant if it exceeds the
maximum over all traits in most simulations of random clicks (Westfall and Young, 1993).

A random click is drawn from the list that was shown. Recommendations adapt to earlier clicks, which
hides the preference that they follow, so a click on one is also compared with the whole scope.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, Mask, thin_rows
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.traits import (
    MAX_SAMPLED_ITEMS,
    Trait,
    TraitEncoder,
    compute_contrast,
)
from recommender.engine.feedback.choices import Choice

MIN_CLICKED_ITEMS = 3
MIN_MATCH_FRACTION = 2 / 3
MIN_PROBABILITY = 0.55
FAMILY_ERROR_RATE = 0.05
SECONDARY_MARGIN = -1.0
"""Once one trait is significant the clicks are not random, so others need this much less."""
LAPSE_RATE = 0.1
"""The probability that a visitor with a preference clicks at random."""
FILTER_LOG_RATIO = 2.3
"""The evidence of having filtered for a trait: a likelihood ratio of 10."""
MAX_TESTED_CLICKS = 12
MIN_REFERENCE_ITEMS = 10
MAX_IMPLIED_FRACTION = 0.7
"""A tag is omitted if more than this fraction of the items with stronger traits have it."""
SIMULATED_POSITIONS = np.random.default_rng(0).random((MAX_TESTED_CLICKS, 300))
"""Each simulated click's relative position. They are fixed, so that a reload changes nothing."""


@dataclass(frozen=True)
class Leaning:
    """A trait that the visitor is inferred to prefer, or has confirmed."""

    kind: str
    """See `Trait.kind`."""
    feature: str
    label: str
    match_count: int
    """The number of clicked items that have the trait."""
    clicked_count: int
    probability: float
    """The posterior probability that items with the trait have a higher mean utility."""
    item_mask: Mask
    """The items of the index that have the trait."""
    is_filtered: bool = False
    """Whether the visitor also filtered a search for the trait."""
    is_confirmed: bool = False

    @property
    def trait(self) -> Trait:
        return Trait(self.kind, self.feature, self.label)

    @property
    def code(self) -> str:
        return self.trait.code


class Click(NamedTuple):
    """The first positive event on one item."""

    choice: Choice
    rows: list[int]
    """The item's row in the slate, then the examined rows that had not been clicked yet."""


def get_session_choices(choices: Sequence[Choice]) -> list[Choice]:
    """Return the choices after the last session boundary."""
    last_boundary = max(
        (index for index, choice in enumerate(choices) if choice.ends_session), default=-1
    )
    return list(choices[last_boundary + 1 :])


def get_session_clicks(choices: Sequence[Choice]) -> list[Click]:
    """Return a click for each item with a positive event in the current session, oldest first."""
    # A repeated click is not independent evidence, nor is skipping an item already clicked.
    clicks: dict[str, Click] = {}
    for choice in get_session_choices(choices):
        keys = choice.shown_items.keys
        examined_rows = range(len(choice.examined_strengths))
        for row, _ in choice.preferences:
            if keys[row] not in clicks:
                clicks[keys[row]] = click = Click(choice, [row])
                click.rows.extend(other for other in examined_rows if keys[other] not in clicks)
    return list(clicks.values())


def infer_preferences(
    item_index: ItemIndex, draws: Floats, choices: Sequence[Choice]
) -> list[Leaning]:
    """Return the inferred preferences, strongest first. `draws` are in the index's basis."""
    if len(clicks := get_session_clicks(choices)) < MIN_CLICKED_ITEMS:
        return []
    encoder = _get_encoder(item_index)
    match_counts = _encode_clicked_items(encoder, clicks).sum(axis=0)
    is_frequent = match_counts >= MIN_MATCH_FRACTION * len(clicks)
    if not is_frequent.any():
        return []
    margins, filtered_mask = _test_traits(item_index, encoder, clicks[-MAX_TESTED_CLICKS:])
    if margins[is_frequent].max() <= 0:
        return []
    candidate_columns = np.flatnonzero(is_frequent & (margins > SECONDARY_MARGIN))
    preferences: list[Leaning] = []
    tested_subjects = set()
    for column in sorted(candidate_columns, key=lambda i: -margins[i]):
        if (trait := encoder.traits[column]).subject in tested_subjects:
            continue
        tested_subjects.add(trait.subject)
        mask, contrast = _get_statistics(item_index, trait)
        if not filtered_mask[column] and _is_redundant(trait, mask, preferences):
            continue
        if (probability := _compute_probability(draws, contrast)) >= MIN_PROBABILITY:
            counts = int(match_counts[encoder.traits.index(trait)]), len(clicks)
            preferences.append(
                Leaning(*trait, *counts, probability, mask, bool(filtered_mask[column]))
            )
    return preferences


def build_confirmed_preference(
    item_index: ItemIndex, draws: Floats, choices: Sequence[Choice], trait: Trait
) -> Leaning:
    """Return the preference for a confirmed `trait`, however few clicks support it."""
    encoder, clicks = _get_encoder(item_index), get_session_clicks(choices)
    match_count, (mask, contrast) = 0, _get_statistics(item_index, trait)
    if trait in encoder.traits:
        match_count = int(
            _encode_clicked_items(encoder, clicks)[:, encoder.traits.index(trait)].sum()
        )
    probability = _compute_probability(draws, contrast)
    return Leaning(*trait, match_count, len(clicks), probability, mask, is_confirmed=True)


def _get_encoder(item_index: ItemIndex) -> TraitEncoder:
    base_index = item_index.base_index
    return base_index.get_derived(TraitEncoder, lambda: TraitEncoder(base_index))


def _encode_clicked_items(encoder: TraitEncoder, clicks: Sequence[Click]) -> Mask:
    return encoder.encode([(choice.basis, choice.shown_items, rows[:1]) for choice, rows in clicks])


def _get_statistics(item_index: ItemIndex, trait: Trait) -> tuple[Mask, Floats | None]:
    """Return the trait's mask and contrast, which all visitors share."""
    cache: dict[Trait, tuple[Mask, Floats | None]] = item_index.get_derived(Trait, dict)
    if trait not in cache:
        mask = trait.get_mask(item_index)
        cache[trait] = mask, compute_contrast(item_index, mask)
    return cache[trait]


def _compute_probability(draws: Floats, contrast: Floats | None) -> float:
    return 0 if contrast is None else float(np.count_nonzero(draws @ contrast > 0) / len(draws))


def _is_redundant(trait: Trait, mask: Mask, stronger: Sequence[Leaning]) -> bool:
    """Return whether one of the `stronger` preferences explains the clicks on `trait`."""
    if trait.kind == "near":
        return any(other.feature == trait.feature for other in stronger)
    masks = [other.item_mask for other in stronger]
    return trait.kind == "tag" and any(
        np.count_nonzero(mask & other) > MAX_IMPLIED_FRACTION * count
        for other in (*masks, *accumulate(masks, np.logical_and))
        if (count := np.count_nonzero(other)) >= MIN_REFERENCE_ITEMS
    )


class _ChoiceSet(NamedTuple):
    """The items from which a random click is drawn."""

    matrix: Mask
    match_ratios: Floats
    """The log likelihood ratio of a click on an item that has each trait."""
    miss_ratios: Floats
    item_ratios: Floats
    """The ratio of a click on each item, for each trait."""

    @classmethod
    def from_matrix(cls, matrix: Mask) -> _ChoiceSet:
        counts = matrix.sum(axis=0, dtype=np.float32)
        match_ratios = np.log(LAPSE_RATE + (1 - LAPSE_RATE) * len(matrix) / np.maximum(counts, 1))
        # A trait that no item has could not have been chosen.
        miss_ratios = np.float32(np.log(LAPSE_RATE)) * (counts > 0)
        return cls(matrix, match_ratios, miss_ratios, np.where(matrix, match_ratios, miss_ratios))


def _test_traits(
    item_index: ItemIndex, encoder: TraitEncoder, clicks: Sequence[Click]
) -> tuple[Floats, Mask]:
    """Return each column's log likelihood ratio minus the critical value, and if it is filtered."""
    shown = encoder.encode([(choice.basis, choice.shown_items, rows) for choice, rows in clicks])
    scope_set = item_index.get_derived(
        _ChoiceSet, lambda: _ChoiceSet.from_matrix(encoder.encode_sample(item_index))
    )
    # The first recommendations have not adapted until the visitor has returned for more.
    is_adapted = clicks[0].choice is not clicks[-1].choice
    observed = encoder.log_priors.copy()
    simulated = np.tile(observed, (SIMULATED_POSITIONS.shape[1], 1))
    filtered_mask = implied_mask = np.zeros(len(observed), dtype=bool)
    reference_set, filters, start = scope_set, dict[str, object](), 0
    for (choice, rows), positions in zip(clicks, SIMULATED_POSITIONS, strict=False):
        search = replace(choice.search, occasion={}, text="")
        if search.filters != filters:
            filters = search.filters
            implied_mask = np.array([trait.is_implied_by(search) for trait in encoder.traits])
            filtered_mask = filtered_mask | implied_mask
            reference_set = _filter_choice_set(item_index, scope_set, search)
        matrix, start = shown[start : start + len(rows)], start + len(rows)
        # An item without alternatives, such as a followed link, is compared with the scope.
        null_set = reference_set if len(rows) == 1 else _ChoiceSet.from_matrix(matrix)
        match_ratios, miss_ratios = null_set.match_ratios, null_set.miss_ratios
        if is_adapted and choice.is_recommended:
            null_set = reference_set
            match_ratios = np.maximum(match_ratios, reference_set.match_ratios)
        match_ratios = np.where(implied_mask, scope_set.match_ratios, match_ratios)
        observed += np.where(matrix[0], match_ratios, miss_ratios)
        simulated += null_set.item_ratios[(positions * len(null_set.matrix)).astype(np.intp)]
    maxima = np.sort(simulated.max(axis=1))
    critical_value = maxima[int((1 - FAMILY_ERROR_RATE) * len(maxima))]
    # The offset makes a tie insignificant despite rounding errors.
    return observed + FILTER_LOG_RATIO * filtered_mask - critical_value - 1e-3, filtered_mask


def _filter_choice_set(item_index: ItemIndex, scope_set: _ChoiceSet, search: Search) -> _ChoiceSet:
    """Return the items of `scope_set` that pass the filters, or all if those do not apply here."""
    names = {*search.at_least, *search.at_most, *search.tags, *search.circles, *search.boxes}
    if search.scope != item_index.basis.scope or names - item_index.items.values.keys():
        return scope_set
    matrix = scope_set.matrix[thin_rows(item_index.get_filter_mask(search), MAX_SAMPLED_ITEMS)]
    return _ChoiceSet.from_matrix(matrix) if len(matrix) >= MIN_REFERENCE_ITEMS else scope_set
