"""Selection of a diverse slate of packages."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.packages.aggregates import compute_terms
from recommender.engine.packages.knapsack import find_top_packages, get_skyband_indices
from recommender.engine.packages.options import Options

POOL_SIZE = 40
"""The packages that are rescored with the minimum rating, for each position of the slate."""
REPEAT_PENALTY = 0.6
"""The utility that an item loses for each earlier package that has it, in standard deviations."""

type Combination = Sequence[Options]
"""Non-empty options for each slot, of which any may be combined."""


class SelectedPackage(NamedTuple):
    """One package of a slate."""

    options: Options
    """An entry for each slot."""
    utility: float
    """The weighted mean of its items' utilities."""
    terms: Floats


def select_packages(
    combinations: Sequence[Combination],
    quantities: Sequence[int],
    limit: int,
    term_weights: Floats,
    size: int,
) -> list[SelectedPackage]:
    """Return up to `size` distinct packages within `limit`, each from one of `combinations`.

    Each position takes the best package after the penalties for items that earlier ones have.
    """
    slot_weights = np.array(quantities) / sum(quantities)
    searches = [
        _PackageSearch(combination, slot_weights, limit, term_weights, size)
        for combination in combinations
    ]
    selected: list[SelectedPackage] = []
    # Penalties only lower scores, so an earlier score is an upper bound (lazy greedy selection).
    heap = [(-np.inf, index) for index in range(len(searches))]
    current_packages: dict[int, SelectedPackage] = {}
    while heap and len(selected) < size:
        index = heap[0][1]
        if index in current_packages:
            selected.append(current_packages[index])
            current_packages.clear()
        elif result := searches[index].find_next_package(selected):
            score, current_packages[index] = result
            heapq.heapreplace(heap, (-score, index))
        else:
            heapq.heappop(heap)
    return selected


class _PackageSearch:
    """The options of one combination, reduced to those that a slate can need."""

    def __init__(
        self,
        combination: Combination,
        slot_weights: Floats,
        limit: int,
        term_weights: Floats,
        size: int,
    ) -> None:
        self.slot_weights, self.limit, self.term_weights = slot_weights, limit, term_weights
        self.slots: list[Options] = []
        self.scores: list[Floats] = []
        total_weight, rating_weight, _ = term_weights
        for options, weight in zip(combination, slot_weights, strict=True):
            # The total and the mean rating are additive, so the search itself maximises them.
            scores = weight * (options.utilities + rating_weight * np.nan_to_num(options.ratings))
            scores += total_weight / max(limit, 1) * options.costs
            indices = get_skyband_indices(options.costs, scores, POOL_SIZE + size)
            self.slots.append(options.take(indices))
            self.scores.append(scores[indices])

    def find_next_package(
        self, selected: Sequence[SelectedPackage]
    ) -> tuple[float, SelectedPackage] | None:
        """Return the best package that is not in `selected` with its score, or None."""
        selected_ids = np.array([package.options.item_ids for package in selected], dtype=np.int64)
        selected_ids = selected_ids.reshape(len(selected), len(self.slots))
        penalties = [
            REPEAT_PENALTY * weight * (options.item_ids == ids[:, None]).sum(axis=0)
            for options, weight, ids in zip(
                self.slots, self.slot_weights, selected_ids.T, strict=True
            )
        ]
        slot_scores = list(map(np.subtract, self.scores, penalties, strict=True))
        costs = [options.costs for options in self.slots]
        indices = find_top_packages(costs, slot_scores, self.limit, POOL_SIZE).indices.T
        # Each array of `pool` has a row for each package and a column for each slot.
        pool = Options._make(
            np.array(columns).T
            for columns in zip(*map(Options.take, self.slots, indices, strict=True), strict=True)
        )
        is_new = (pool.item_ids != selected_ids[:, None]).any(axis=2).all(axis=0)
        if not is_new.any():
            return None
        cost_shares = pool.costs.sum(axis=1) / max(self.limit, 1)
        terms = compute_terms(cost_shares, pool.ratings, self.slot_weights)
        utilities = pool.utilities @ self.slot_weights
        scores = (
            utilities
            + terms @ self.term_weights
            - sum(map(np.take, penalties, indices, strict=True))
        )
        best = int(np.where(is_new, scores, -np.inf).argmax())
        options = Options._make(column[best] for column in pool)
        return float(scores[best]), SelectedPackage(options, float(utilities[best]), terms[best])
