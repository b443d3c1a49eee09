"""Reason codes for recommended items, as "kind:feature:label". The host renders them as text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from recommender.engine.arrays import Floats, Mask
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.preferences import Leaning

EXPLORING_REASON, OPENED_REASON, MATCHES_REASON = "exploring::", "opened::", "matches::"
LIKED_REASON_PREFIX = "liked::"
"""Its label is the title of the liked item."""
CONFIRMED_REASON_PREFIX = "confirmed::"
"""Its label is the code of a preference that the visitor confirmed."""
TOP_FRACTION = 0.05
"""An item outside this top fraction of the candidates, by expected utility, is exploratory."""
MIN_PERCENTILE = 0.6


def get_reason_codes(
    item_index: ItemIndex,
    rows: Sequence[int],
    candidates: CandidateSet,
    scores: Floats | None,
    preferences: Sequence[Leaning],
    clicked_mask: Mask,
) -> list[list[str]]:
    """Return the reason codes of each row. Without `scores`, no row is marked as exploratory."""
    use_counts: Counter[str] = Counter()
    reasons = []
    exploratory_rows = {
        row for row in rows if scores is not None and _is_exploratory(scores, row, candidates)
    }
    # An exploratory item gets no personal reason, because the two would contradict each other.
    personal_reasons = {
        row: [
            CONFIRMED_REASON_PREFIX * preference.is_confirmed + preference.code
            for preference in preferences
            if preference.item_mask[row] and row not in exploratory_rows
        ]
        for row in rows
    }
    unexplained_rows = [row for row in rows if not clicked_mask[row] and not personal_reasons[row]]
    attribute_reasons = (
        dict(
            zip(unexplained_rows, _get_attribute_reasons(item_index, unexplained_rows), strict=True)
        )
        if unexplained_rows
        else {}
    )
    for row in rows:
        if clicked_mask[row]:
            reasons.append([OPENED_REASON])
            continue
        # Of the reasons that apply, choose the one used least in this slate.
        reason = min(
            personal_reasons[row] or attribute_reasons[row],
            key=lambda code: use_counts[code],
            default=MATCHES_REASON,
        )
        use_counts[reason] += 1
        reasons.append([reason, EXPLORING_REASON] if row in exploratory_rows else [reason])
    return reasons


def _is_exploratory(scores: Floats, row: int, candidates: CandidateSet) -> bool:
    better_count = np.count_nonzero((scores > scores[row]) & candidates.eligible_mask)
    return bool(
        better_count
        >= max(2 * candidates.slate_size, TOP_FRACTION * np.count_nonzero(candidates.eligible_mask))
    )


def _get_attribute_reasons(item_index: ItemIndex, rows: Sequence[int]) -> list[list[str]]:
    """Return each row's non-personal reasons, by descending percentile of the feature."""
    percentiles_by_row: list[dict[str, float]] = [{} for _ in rows]
    for encoder in filter(
        lambda encoder: encoder.prior_direction, item_index.basis.numeric_encoders
    ):
        values = np.sign(encoder.prior_direction) * item_index.numeric_values[encoder.name]
        available_values = values[item_index.available]
        for row, percentiles in zip(rows, percentiles_by_row, strict=True):
            if (
                percentile := np.count_nonzero(available_values < values[row])
                / len(available_values)
            ) >= MIN_PERCENTILE:
                percentiles[f"merit:{encoder.name}:"] = percentile
    return [
        sorted(percentiles, key=percentiles.__getitem__, reverse=True)
        for percentiles in percentiles_by_row
    ]
