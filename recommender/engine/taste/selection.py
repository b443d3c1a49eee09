"""Slate selection, by greedily maximising the expected utility of the slate's best item.

The same objective nearly maximises the value of information (Viappiani and Boutilier, 2010), so
exploration needs no random items.

Utilities are in logits, and their scale varies widely between draws, so that the draws with the
largest scale would decide the whole slate. Each draw's utilities are therefore normalised to the
range 0 to 1, relative to the best eligible items under that draw.
"""

from dataclasses import dataclass, replace

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices, thin_rows
from recommender.engine.candidates.candidate_set import CandidateSet

PROBE_DRAW_COUNT = 11
ITEMS_PER_PROBE = 12
MAX_PROBED_ITEMS = 6000
PROBE_GROUP_COUNT = 256
REFERENCE_ITEM_COUNT = 200
TOP_FRACTION = 0.05
"""The mean utility of this top fraction of the eligible items is normalised to 0.5."""
SCALE_FRACTION = 0.25
"""The distance from that mean to the boundary of this top fraction sets the scale."""
SIGMOID_SLOPE = 2.5
NOVELTY_BONUS = 0.03
"""The relative increase in the normalised utility of an unseen item."""
MIN_MEAN_WEIGHT, MEAN_WEIGHT_PER_CHOICE, MAX_MEAN_WEIGHT = 0.02, 0.012, 0.2
"""The weight of an item's own expected utility, which grows as less remains to be learned."""


@dataclass(frozen=True)
class UtilityDraws:
    """The utilities of an index's items under posterior draws, evaluated on demand."""

    design_matrix: Floats
    item_biases: Floats
    draws: Floats

    def evaluate_rows(self, rows: RowIndices | slice) -> Floats:
        """Return utilities with a row for each draw and a column for each of `rows`."""
        utilities: Floats = self.draws @ self.design_matrix[rows].T
        utilities += self.item_biases[rows]
        return utilities


def build_shortlist(utilities: UtilityDraws, candidates: CandidateSet) -> RowIndices:
    """Return the top eligible and unseen rows by mean utility, and the top rows of a few draws."""
    eligible_rows, item_count, draws = (
        candidates.eligible_rows,
        len(utilities.design_matrix),
        utilities.draws,
    )
    if not len(eligible_rows):
        return eligible_rows
    draw_weights = 1 / (utilities.evaluate_rows(thin_rows(eligible_rows, 48)).std(axis=1) + 1e-3)
    mean_draw = draw_weights @ draws / draw_weights.sum()
    probe_draws = thin_rows(draws, PROBE_DRAW_COUNT)
    # The mean finds the best items of a narrow posterior, so in a large scope probes may skip some.
    probed_rows = thin_rows(eligible_rows, MAX_PROBED_ITEMS)
    if 2 * len(probed_rows) > item_count:
        # One pass over all rows costs less than gathering most of them.
        stacked_draws = np.concatenate([mean_draw[None], probe_draws])
        scores = replace(utilities, draws=stacked_draws).evaluate_rows(slice(None))
        mean_scores, scores = scores[0], scores[1:]
        if len(probed_rows) < item_count:
            scores = scores.take(probed_rows, axis=1)
    else:
        mean_scores = utilities.design_matrix @ mean_draw + utilities.item_biases
        scores = replace(utilities, draws=probe_draws).evaluate_rows(probed_rows)
    depth = min(ITEMS_PER_PROBE, len(probed_rows))
    # The maxima of many groups nearly always include the overall top, and are fewer to partition.
    group_count = min(PROBE_GROUP_COUNT, len(probed_rows))
    grouped_scores = scores[:, : len(probed_rows) // group_count * group_count]
    group_maxima = grouped_scores.reshape(len(scores), -1, group_count).max(axis=1)
    top_mask = (scores >= np.partition(group_maxima, -depth)[:, -depth, None]).any(axis=0)
    shortlist_mask = np.zeros(item_count, dtype=bool)
    shortlist_mask[candidates.build_shortlist(mean_scores)] = True
    # Identical items all tie at the threshold, hence the limit.
    shortlist_mask[probed_rows[top_mask][: 2 * PROBE_DRAW_COUNT * depth]] = True
    return shortlist_mask.nonzero()[0]


def select_slate(
    utilities: UtilityDraws, shortlist: RowIndices, candidates: CandidateSet, choice_count: int
) -> RowIndices:
    """Greedily select a slate that meets the novelty quota, ordered by expected utility."""
    if not len(shortlist):
        return shortlist
    scores = _normalise_utilities(utilities, shortlist, candidates)
    draw_weights = np.full(len(scores), 1 / len(scores), dtype=np.float32)
    means = draw_weights @ scores
    bonuses = min(MIN_MEAN_WEIGHT + MEAN_WEIGHT_PER_CHOICE * choice_count, MAX_MEAN_WEIGHT) * means
    unseen_mask, remaining_quota = candidates.unseen_mask[shortlist], candidates.novelty_quota
    slate_maxima = np.zeros((len(scores), 1), dtype=np.float32)
    indices = []
    for remaining_count in range(min(candidates.slate_size, len(shortlist)), 0, -1):
        if remaining_count == remaining_quota:
            bonuses[~unseen_mask] = -np.inf
        index = int((draw_weights @ np.maximum(scores, slate_maxima) + bonuses).argmax())
        indices.append(index)
        slate_maxima = np.maximum(slate_maxima, scores[:, index, None])
        bonuses[index] = -np.inf
        remaining_quota -= bool(unseen_mask[index])
    return shortlist[indices][get_top_k_indices(means[indices], len(indices))]


def _normalise_utilities(
    utilities: UtilityDraws, rows: RowIndices, candidates: CandidateSet
) -> Floats:
    """Return the utilities of `rows`, mapped to 0 to 1 in each draw, with the novelty bonus."""
    reference_utilities = utilities.evaluate_rows(
        thin_rows(candidates.eligible_rows, REFERENCE_ITEM_COUNT)
    )
    reference_utilities.sort()
    count = reference_utilities.shape[1]
    top_means = reference_utilities[:, int(count * (1 - TOP_FRACTION)) :].mean(
        axis=1, keepdims=True
    )
    quantiles = reference_utilities[:, int((count - 1) * (1 - SCALE_FRACTION)), None]
    slopes = SIGMOID_SLOPE / np.maximum(top_means - quantiles, 1e-3)
    scores: Floats = 0.5 + 0.5 * np.tanh((utilities.evaluate_rows(rows) - top_means) * slopes)
    scores *= 1 + NOVELTY_BONUS * candidates.unseen_mask[rows]
    return scores
