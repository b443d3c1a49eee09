from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.engine.packages import knapsack
from recommender.engine.packages.knapsack import find_top_packages


def sum_slots(columns, indices):
    return sum(map(np.take, columns, indices.T, strict=True))


def assert_equals_brute_force(costs, utilities, limit, count):
    feasible_mask = reduce(np.add.outer, costs) <= limit
    expected = np.sort(reduce(np.add.outer, utilities)[feasible_mask])[::-1][:count]
    indices, is_exact = find_top_packages(costs, utilities, limit, count)
    assert is_exact
    assert sum_slots(utilities, indices) == pytest.approx(expected, abs=1e-9)
    assert (sum_slots(costs, indices) <= limit).all()
    assert len(np.unique(indices, axis=0)) == len(indices)


OPTION = st.tuples(st.integers(0, 12), st.integers(-3, 3) | st.floats(-3, 3, width=32))


@settings(max_examples=300)
@given(
    st.lists(st.lists(OPTION, min_size=1, max_size=9), min_size=1, max_size=4),
    st.integers(0, 40),
    st.integers(1, 12),
)
def test_small_problems_with_ties_equal_brute_force(slots, limit, count):
    costs = [np.array([cost for cost, _ in slot]) for slot in slots]
    utilities = [np.array([utility for _, utility in slot], dtype=float) for slot in slots]
    assert_equals_brute_force(costs, utilities, limit, count)


@settings(max_examples=150)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(400, 300), (60, 50, 40), (12, 9, 10, 8, 11)]),
    st.sampled_from([0, 0.02, 1]),
    st.floats(0.3, 2),
    st.sampled_from([1, 5, 40]),
)
def test_utilities_that_rise_with_cost_equal_brute_force(seed, sizes, noise, limit_factor, count):
    rng = np.random.default_rng(seed)
    costs = [rng.lognormal(9, 0.6, size).astype(np.int64) for size in sizes]
    utilities = [np.log(cost) + rng.normal(0, noise, len(cost)) for cost in costs]
    assert_equals_brute_force(costs, utilities, int(limit_factor * 8000 * len(sizes)), count)


def test_utility_proportional_to_cost_is_subsampled_and_still_fits(monkeypatch):
    monkeypatch.setattr(knapsack, "MAX_MERGE_PAIRS", 10_000)
    costs = list(np.random.default_rng(0).integers(1000, 100_000, (3, 2000)))
    indices, is_exact = find_top_packages(costs, [cost / 1000 for cost in costs], 120_000, 5)
    totals = sum_slots(costs, indices)
    assert (is_exact, len(totals)) == (False, 5)
    assert 119_000 < totals.min() <= totals.max() <= 120_000
