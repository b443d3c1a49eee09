"""The best k solutions of a multiple-choice knapsack with integer costs.

Slots are reduced to their k-skybands, merged one at a time, and pruned after each merge. A
Lagrangian bound keeps the merges small. For any multiplier m >= 0, let an option's *reduced cost*
be the amount by which its `utility - m * cost` is below the best of its slot. A package's utility
is then a constant minus its *gap*: the sum of its reduced costs, plus `m * (limit - total)`. A pass
enumerates the packages whose reduced costs sum to at most `max_gap`, which rises until k packages
have a gap within it. No package outside the pass can then be better.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices, thin_rows

type Costs = NDArray[np.int64]

MAX_MERGE_PAIRS = 1_000_000
"""Bounds time and memory. Only a utility that is almost proportional to cost reaches it."""
GAP_GROWTH_FACTOR = 1.6
MIN_GAP = 1e-9
"""Smaller reduced costs may be rounding error, so the first pass includes them all."""


class Solutions(NamedTuple):
    """The result of `find_top_packages`."""

    indices: RowIndices
    """A row for each package, best first, with the index of its option in each slot."""
    is_exact: bool
    """False if a merge was subsampled to `MAX_MERGE_PAIRS`. The packages still fit the limit."""


class _Partials(NamedTuple):
    """Packages over some of the slots."""

    indices: RowIndices
    costs: Costs
    utilities: Floats
    reduced_costs: Floats

    def take(self, rows: RowIndices | slice) -> _Partials:
        return _Partials(
            self.indices[rows], self.costs[rows], self.utilities[rows], self.reduced_costs[rows]
        )


def get_skyband_indices(costs: Costs, utilities: Floats, count: int) -> RowIndices:
    """Return the indices of a superset of the `count`-skyband, by ascending cost.

    Each omitted option has `count` retained ones that cost no more and have no lower utility.
    """
    order = costs.argsort()
    if len(order) <= count:
        return order
    # In a matrix of width `count`, the running maxima of the columns are distinct cheaper options.
    sorted_utilities = utilities[order]
    blocks = sorted_utilities[: len(order) // count * count].reshape(-1, count)
    thresholds = np.maximum.accumulate(blocks).min(axis=1).repeat(count)
    mask = np.ones(len(order), dtype=bool)
    mask[count:] = sorted_utilities[count:] > thresholds[: len(order) - count]
    return order[mask]


def find_top_packages(
    costs: Sequence[Costs], utilities: Sequence[Floats], limit: int, count: int
) -> Solutions:
    """Return the `count` packages of highest summed utility whose summed cost is within `limit`.

    `costs` and `utilities` have a non-empty array for each slot. Ties are broken arbitrarily.
    """
    min_costs = [int(slot_costs.min()) for slot_costs in costs]
    if (spare_cost := limit - sum(min_costs)) < 0:
        return Solutions(np.empty((0, len(costs)), dtype=np.intp), True)
    skybands = []
    for slot_costs, slot_utilities, min_cost in zip(costs, utilities, min_costs, strict=True):
        rows = get_skyband_indices(slot_costs, slot_utilities, count)
        # Relative to the slot's minimum, so that one limit applies to every partial package.
        extra_costs = slot_costs[rows] - min_cost
        stop = extra_costs.searchsorted(spare_cost, "right")
        skybands.append((rows[:stop], extra_costs[:stop], slot_utilities[rows[:stop]]))
    multiplier = _compute_multiplier([skyband[1:] for skyband in skybands], spare_cost)
    slots = []
    for rows, extra_costs, slot_utilities in skybands:
        values = slot_utilities - multiplier * extra_costs
        slot = _Partials(rows[:, None], extra_costs, slot_utilities, values.max() - values)
        slots.append(slot.take(slot.reduced_costs.argsort()))

    reduced_costs = np.concatenate([slot.reduced_costs for slot in slots])
    reduced_costs = np.sort(reduced_costs[reduced_costs > 0])
    # The tolerance keeps rounding in the sums from omitting a package in the last pass.
    final_gap = sum(float(slot.reduced_costs[-1]) for slot in slots) * (1 + 1e-9)
    initial_rank = int(len(slots) * (4 * count) ** (1 / len(slots)))
    max_gap = float(reduced_costs[:initial_rank].max(initial=MIN_GAP))
    while True:
        packages, is_exact = _merge_slots(slots, spare_cost, count, max_gap)
        gaps = packages.reduced_costs + multiplier * (spare_cost - packages.costs)
        kth_gap = float(gaps.max()) if len(gaps) == count else np.inf
        if kth_gap <= max_gap or max_gap >= final_gap or (not is_exact and len(gaps) == count):
            return Solutions(packages.indices, is_exact)
        max_gap = min(GAP_GROWTH_FACTOR * max_gap, kth_gap * (1 + 1e-9))


def _compute_multiplier(skybands: Sequence[tuple[Costs, Floats]], limit: int) -> float:
    """Return the dual value of `limit` in the linear relaxation, which gives the tightest bound."""
    segments = []
    for costs, utilities in skybands:
        front_mask = utilities == np.maximum.accumulate(utilities)
        hull: list[tuple[int, float, float]] = []  # Cost, utility and the slope that leads there.
        for cost, utility in zip(
            costs[front_mask].tolist(), utilities[front_mask].tolist(), strict=True
        ):
            slope = np.inf
            while hull:
                last_cost, last_utility, last_slope = hull[-1]
                if cost > last_cost and (
                    (slope := (utility - last_utility) / (cost - last_cost)) < last_slope
                ):
                    break
                hull.pop()
            hull.append((cost, utility, slope))
        segments += [(end[2], end[0] - start[0]) for start, end in pairwise(hull)]
    for slope, cost in sorted(segments, reverse=True):
        if (limit := limit - cost) < 0:
            return slope
    return 0.0


def _merge_slots(
    slots: Sequence[_Partials], limit: int, count: int, max_gap: float
) -> tuple[_Partials, bool]:
    """Return the best packages with reduced costs within `max_gap`, and whether none was skipped.

    Each of `slots` is sorted by reduced cost.
    """
    first, *others = (
        slot.take(slice(slot.reduced_costs.searchsorted(max_gap, "right"))) for slot in slots
    )
    merged, is_exact = first, True
    for slot in others:
        merged = merged.take(get_skyband_indices(merged.costs, merged.utilities, count))
        match_counts = slot.reduced_costs.searchsorted(max_gap - merged.reduced_costs, "right")
        if match_counts.sum() > MAX_MERGE_PAIRS:
            merged, slot, is_exact = _subsample(merged), _subsample(slot), False
            match_counts = slot.reduced_costs.searchsorted(max_gap - merged.reduced_costs, "right")
        left = np.arange(len(match_counts)).repeat(match_counts)
        right = np.arange(len(left)) - (match_counts.cumsum() - match_counts)[left]
        costs = merged.costs[left] + slot.costs[right]
        feasible = (costs <= limit).nonzero()[0]
        left, right = left[feasible], right[feasible]
        merged = _Partials(
            np.concatenate([merged.indices[left], slot.indices[right]], axis=1),
            costs[feasible],
            merged.utilities[left] + slot.utilities[right],
            merged.reduced_costs[left] + slot.reduced_costs[right],
        )
    return merged.take(get_top_k_indices(merged.utilities, count)), is_exact


def _subsample(partials: _Partials) -> _Partials:
    """Return an even sample by cost, in the original order. It includes the cheapest."""
    return partials.take(np.sort(thin_rows(partials.costs.argsort(), isqrt(MAX_MERGE_PAIRS))))
