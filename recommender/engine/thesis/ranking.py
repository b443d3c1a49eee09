"""Section 3.4: the items of highest expected utility, and a few at random."""

import numpy as np

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.candidate_set import CandidateSet


def compute_expected_utility(
    features: Floats, draws: Floats, probabilities: Floats | None = None
) -> Floats:
    """Return each item's mean utility. Draws follow the posterior, so weigh equally by default."""
    mean = draws.mean(axis=0, dtype=float) if probabilities is None else probabilities @ draws
    utilities: Floats = features @ mean
    return utilities


def select_with_exploration(
    ranked_rows: RowIndices,
    candidates: CandidateSet,
    random_fraction: float,
    rng: np.random.Generator,
) -> RowIndices:
    """Return the top rows followed by random ones, which are unseen while any remain."""
    random_count = round(candidates.slate_size * random_fraction)
    top_rows = ranked_rows[: candidates.slate_size - random_count]
    remaining_mask = candidates.eligible_mask.copy()
    remaining_mask[top_rows] = False
    selected_rows = top_rows
    for mask in (remaining_mask & candidates.unseen_mask, remaining_mask & ~candidates.unseen_mask):
        rows = np.flatnonzero(mask)
        count = min(len(rows), candidates.slate_size - len(selected_rows))
        selected_rows = np.append(selected_rows, rng.choice(rows, count, replace=False))
    return complete_slate(selected_rows, ranked_rows, candidates)


def complete_slate(
    selected_rows: RowIndices, ranked_rows: RowIndices, candidates: CandidateSet
) -> RowIndices:
    """Return `selected_rows`, replacing the last with top unseen rows to meet the novelty quota."""
    return candidates.apply_novelty_quota(
        np.append(selected_rows, ranked_rows[~np.isin(ranked_rows, selected_rows)])
    )
