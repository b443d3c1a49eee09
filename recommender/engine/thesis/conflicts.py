"""Section 3.2.1: drop the oldest constraints until a linear program can satisfy the rest."""

from bisect import bisect_left
from functools import cache

import numpy as np
import scipy  # Submodules load on first use, so other strategies avoid the slow import.

from recommender.engine.arrays import Floats, Mask

MIN_MARGIN = 1e-7
"""The solver's tolerance. A region with a smaller margin is treated as empty."""


def find_interior_point(rows: Floats) -> Floats | None:
    """Return the weights in [-1, 1] that maximise the smallest margin, or None if infeasible.

    Zero weights satisfy every `row @ weights >= 0`, so a feasibility test alone finds no conflict.
    """
    row_count, weight_count = rows.shape
    if not row_count:
        return np.zeros(weight_count)
    # With no integer variable, `milp` is HiGHS's linear solver, with less overhead than `linprog`.
    solution = scipy.optimize.milp(
        np.append(np.zeros(weight_count), -1),
        constraints=scipy.optimize.LinearConstraint(
            np.column_stack([rows, -np.ones(row_count)]), 0
        ),
        bounds=scipy.optimize.Bounds(-1, np.append(np.ones(weight_count), np.inf)),
        options={"presolve": False},
    )
    if solution.x is None:
        return None
    weights: Floats = np.clip(solution.x[:weight_count], -1, 1)
    return weights if (rows @ weights).min() > MIN_MARGIN else None


def resolve_conflicts(rows: Floats, max_constraints: int) -> tuple[Mask, Floats]:
    """Return the mask of rows that stay active, and a point that satisfies them."""
    nonzero_rows = np.flatnonzero(rows.any(axis=1))[-max_constraints:]

    @cache
    def solve_without_oldest(drop_count: int) -> Floats | None:
        return find_interior_point(rows[nonzero_rows[drop_count:]])

    def is_feasible(drop_count: int) -> bool:
        return solve_without_oldest(drop_count) is not None

    # Feasibility is monotonic in `drop_count`, so bisection equals dropping rows one by one.
    drop_count = (
        0 if is_feasible(0) else bisect_left(range(len(nonzero_rows)), True, lo=1, key=is_feasible)
    )
    active = np.zeros(len(rows), dtype=bool)
    active[nonzero_rows[drop_count:]] = True
    start = solve_without_oldest(drop_count)
    assert start is not None
    return active, start
