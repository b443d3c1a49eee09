"""The eligible and unseen items of a request, and the novelty quota."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recommender.engine.arrays import Floats, Mask, RowIndices, get_top_k_indices


@dataclass(frozen=True)
class CandidateSet:
    """The items that a slate may contain, and the size of the slate."""

    eligible_mask: Mask
    """The items that pass every hard filter."""
    unseen_mask: Mask
    """The eligible items that this visitor has never been shown."""
    slate_size: int = 7

    @cached_property
    def eligible_rows(self) -> RowIndices:
        """The rows of the eligible items."""
        return self.eligible_mask.nonzero()[0]

    @property
    def novelty_quota(self) -> int:
        """The minimum number of unseen items in a slate: 2 in every 7, while any remain."""
        return min(-(-2 * self.slate_size // 7), int(np.count_nonzero(self.unseen_mask)))

    def build_shortlist(self, scores: Floats, depth: int = 60) -> RowIndices:
        """Return the top `depth` eligible rows and unseen rows, by `scores` of the whole index."""
        shortlist_mask = np.zeros(len(scores), dtype=bool)
        for rows in (self.eligible_rows, self.unseen_mask.nonzero()[0]):
            shortlist_mask[rows[get_top_k_indices(scores[rows], max(depth, self.slate_size))]] = (
                True
            )
        return shortlist_mask.nonzero()[0]

    def apply_novelty_quota(self, ranked_rows: RowIndices) -> RowIndices:
        """Return a slate of the top `ranked_rows` that meets the novelty quota."""
        slate_mask = np.zeros(len(ranked_rows), dtype=bool)
        slate_mask[np.flatnonzero(self.unseen_mask[ranked_rows])[: self.novelty_quota]] = True
        slate_mask[np.flatnonzero(~slate_mask)[: self.slate_size - slate_mask.sum()]] = True
        return ranked_rows[slate_mask]

    def is_shortlist_sufficient(self, shortlist: RowIndices) -> bool:
        """Return whether a cached shortlist can fill a slate and has enough unseen items left."""
        min_unseen_count = min(3 * self.slate_size, int(np.count_nonzero(self.unseen_mask)))
        return bool(
            len(shortlist) >= min(self.slate_size, len(self.eligible_rows))
            and np.count_nonzero(self.unseen_mask[shortlist]) >= min_unseen_count
        )
