import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recommender.engine.thesis.conflicts import find_interior_point, resolve_conflicts


def get_active_mask(rows, limit=500):
    mask, start = resolve_conflicts(np.array(rows, dtype=float), limit)
    assert (np.array(rows)[mask] @ start > 0).all()
    assert np.abs(start).max() <= 1
    return mask.tolist()


def test_older_of_two_opposite_constraints_is_dropped():
    assert get_active_mask([[1, 0], [-1, 0]]) == [False, True]


def test_all_constraints_older_than_a_conflict_are_dropped():
    assert get_active_mask([[0, 1], [1, 0], [0, 1], [-1, 0]]) == [False, False, True, True]


def test_conflict_among_three_rows_is_detected():
    assert get_active_mask([[1, 0], [0, 1], [-0.6, -0.8]]) == [False, True, True]


def test_duplicate_rows_do_not_conflict():
    assert get_active_mask([[1, 0]] * 3) == [True] * 3


def test_zero_row_is_inactive_and_older_rows_stay_active():
    assert get_active_mask([[1, 0], [0, 0], [0, 1]]) == [True, False, True]


def test_narrow_region_is_feasible():
    assert get_active_mask([[1, 1e-5], [-1, 1e-5]]) == [True, True]


def test_oldest_constraints_over_the_limit_are_dropped():
    assert get_active_mask([[1, 0]] * 3, limit=2) == [False, True, True]


@given(st.integers(0, 10_000), st.integers(1, 14), st.integers(1, 5))
def test_bisection_matches_sequential_dropping(seed, row_count, weight_count):
    rows = np.random.default_rng(seed).normal(size=(row_count, weight_count))
    drop_count = next(
        start for start in range(row_count) if find_interior_point(rows[start:]) is not None
    )
    assert get_active_mask(rows) == [False] * drop_count + [True] * (row_count - drop_count)
