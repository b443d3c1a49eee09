"""The likelihood of a visitor's choices given the weights: a multinomial logit with lapses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from recommender.engine.arrays import Floats
from recommender.engine.candidates.filters import Search
from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import Column
from recommender.engine.feedback.choices import Choice, EventStrength
from recommender.engine.taste.biases import ClickBiases


class NoiseParameters(NamedTuple):
    """How closely one kind of evidence follows the utility."""

    inverse_temperature: float
    lapse_rate: float


# A more deliberate event follows the utility more closely, and is less often a lapse.
EVENT_NOISE: dict[int, NoiseParameters] = {
    EventStrength.DISMISS: NoiseParameters(1.0, 0.05),
    EventStrength.CLICK: NoiseParameters(1.0, 0.06),
    EventStrength.SAVE: NoiseParameters(1.3, 0.02),
    EventStrength.BOOK_CLICK: NoiseParameters(1.6, 0.01),
    EventStrength.BOOKING: NoiseParameters(2.0, 0.005),
}
SKIPPED_SLATE_NOISE = NoiseParameters(0.3, 0.7)
FILTER_NOISE = NoiseParameters(0.7, 0.2)


@dataclass(frozen=True)
class Comparison:
    """One option chosen over some alternatives.

    The alternatives' logits minus the winner's are `feature_differences @ weights + offsets`.
    """

    feature_differences: Floats
    offsets: Floats
    lapse_rate: float
    """The probability that the winner was chosen uniformly at random."""
    rows: Sequence[int] = ()
    """The slate row of the event, if any, followed by the rows of the alternatives."""

    @property
    def alternative_count(self) -> int:
        return len(self.feature_differences)

    @property
    def lapse_probability(self) -> float:
        """The joint probability of a lapse and of this winner."""
        return self.lapse_rate / (self.alternative_count + 1)


def iter_comparisons(
    choice: Choice, basis: Basis, click_biases: ClickBiases, prior_mean: Floats, is_new_search: bool
) -> Iterator[Comparison]:
    """Yield every comparison that `choice` implies."""
    design_matrix = basis.encode_from(choice.basis, choice.shown_items)
    if is_new_search and choice.basis.scope == basis.scope:
        for difference in _iter_filter_differences(choice.search, basis):
            yield _make_comparison(difference[None], FILTER_NOISE)
    yield from iter_slate_comparisons(
        choice, choice.preferences, design_matrix, click_biases, prior_mean
    )
    winner = int(np.argmax(choice.strengths))
    if choice.strengths[winner] > 0:
        if len(design_matrix) == 1:
            # Without a slate, the alternative is the average item, whose encoding is zero.
            yield _make_comparison(-design_matrix, EVENT_NOISE[choice.strengths[0]])
        if choice.skipped_slate:
            alternatives = basis.encode_from(choice.basis, choice.skipped_slate)
            yield _make_comparison(alternatives[:7] - design_matrix[winner], SKIPPED_SLATE_NOISE)
    for dismissed_row, neutral_rows in choice.dismissals:
        baseline = design_matrix[neutral_rows].mean(axis=0) if neutral_rows else 0
        differences = design_matrix[[dismissed_row]] - baseline
        yield _make_comparison(differences, EVENT_NOISE[EventStrength.DISMISS], [dismissed_row])


def iter_slate_comparisons(
    choice: Choice,
    preferences: Sequence[tuple[int, list[int]]],
    design_matrix: Floats,
    click_biases: ClickBiases,
    prior_mean: Floats,
) -> Iterator[Comparison]:
    """Yield a comparison of each chosen item with its alternatives in the same slate.

    In a caller's list, the click model's logits include the average visitor's utility. The utility
    of `prior_mean` is subtracted there, so that the average is counted once.
    """
    if choice.candidates:
        logits = click_biases.click_model.score_list(choice.candidates).total
        logit_by_key = dict(zip(choice.candidates.items.keys, logits.tolist(), strict=True))
        offsets: Floats = np.array(
            [logit_by_key[key] for key in choice.shown_items.keys], np.float32
        )
    else:
        offsets = click_biases.get_logit_offsets(choice.shown_items.keys)
    for winner, losers in preferences:
        if losers:
            inverse_temperature, lapse_rate = EVENT_NOISE[choice.strengths[winner]]
            differences = inverse_temperature * (design_matrix[losers] - design_matrix[winner])
            offset_differences = offsets[losers] - offsets[winner]
            if choice.candidates:
                offset_differences -= differences @ prior_mean
            yield Comparison(differences, offset_differences, lapse_rate, [winner, *losers])


def compute_click_probabilities(
    utilities: Floats, keys: Sequence[str], click_biases: ClickBiases
) -> Floats:
    """Return each item's click probability, averaged over draws. `utilities` is draws × items."""
    logits = utilities + click_biases.get_logit_offsets(keys)
    logit_probabilities = softmax(logits, axis=-1).mean(axis=-2)
    lapse_rate = EVENT_NOISE[EventStrength.CLICK].lapse_rate
    probabilities: Floats = (1 - lapse_rate) * logit_probabilities + lapse_rate / len(keys)
    return probabilities


def _make_comparison(
    differences: Floats, noise: NoiseParameters, rows: Sequence[int] = ()
) -> Comparison:
    """Return a comparison without position or item biases."""
    offsets = np.zeros(len(differences), dtype=np.float32)
    return Comparison(noise.inverse_temperature * differences, offsets, noise.lapse_rate, rows)


def _iter_filter_differences(search: Search, basis: Basis) -> Iterator[Floats]:
    """Yield for each filter the mean encoding of the items it excludes minus those it includes."""
    for encoder in basis.numeric_encoders:
        if encoder.name not in search.at_least and encoder.name not in search.at_most:
            continue
        values = np.array(encoder.knots)
        low = search.at_least.get(encoder.name, -np.inf)
        high = search.at_most.get(encoder.name, np.inf)
        included_mask = (low <= values) & (values <= high)
        if included_mask.any() and not included_mask.all():
            encoded = encoder.encode(values)
            difference = encoded[~included_mask].mean(axis=0) - encoded[included_mask].mean(axis=0)
            yield _expand_to_basis(basis, encoder.columns, difference)
    for name, labels in search.tags.items():
        for label in labels:
            if (column := Column(name, "tag", label)) in basis.column_indices:
                yield _expand_to_basis(basis, [column], np.array([-1.0]))


def _expand_to_basis(basis: Basis, columns: list[Column], values: Floats) -> Floats:
    """Return a vector over the basis with `values` at `columns` and zeros elsewhere."""
    vector = np.zeros(len(basis.columns), dtype=np.float32)
    vector[[basis.column_indices[column] for column in columns]] = values
    return vector


class Likelihood:
    """Comparisons stacked so that one matrix product evaluates them for many draws."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        counts = np.array([comparison.alternative_count for comparison in comparisons])
        lapse_rates = np.array([comparison.lapse_rate for comparison in comparisons])
        self._feature_differences = np.concatenate(
            [comparison.feature_differences for comparison in comparisons]
        ).T
        self._offsets = np.concatenate([comparison.offsets for comparison in comparisons])
        self._group_indicators = np.eye(len(comparisons), dtype=np.float32).repeat(counts, axis=0)
        self._attention_probabilities = (1 - lapse_rates).astype(np.float32)
        self.lapse_probabilities = np.array(
            [comparison.lapse_probability for comparison in comparisons], dtype=np.float32
        )

    def compute_probabilities(self, draws: Floats) -> Floats:
        """Return the probability of each comparison's outcome (columns) under each draw (rows)."""
        logits = draws @ self._feature_differences
        logits += self._offsets
        # Beyond these limits the result is unchanged, and single precision would overflow.
        odds = np.exp(np.clip(logits, -40, 40, out=logits), out=logits)
        probabilities: Floats = self._attention_probabilities / (1 + odds @ self._group_indicators)
        return probabilities + self.lapse_probabilities
