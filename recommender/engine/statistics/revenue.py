"""Comparison of revenue per visitor, whose variance may be infinite until it is winsorised."""

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.statistics.confidence_sequence import Difference, estimate_difference

CAP_QUANTILE = 0.99


def compute_revenue_cap(a: Floats, b: Floats) -> float:
    """Return the `CAP_QUANTILE` of the positive revenues, or 0 if there are none.

    It pools the arms, so equal arms remain exchangeable after capping.
    """
    revenues = np.r_[a[a > 0], b[b > 0]]
    return float(np.quantile(revenues, CAP_QUANTILE, method="lower")) if len(revenues) else 0.0


def compare_revenue(a: Floats, b: Floats, paired: bool) -> Difference | None:
    """Estimate the difference in capped revenue, or return None if data is insufficient."""
    cap = compute_revenue_cap(a, b)
    return estimate_difference(np.minimum(a, cap), np.minimum(b, cap), paired)
