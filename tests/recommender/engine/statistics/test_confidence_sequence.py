from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from benchmarks.experiments import Trial, compute_win_rate, decide_naively, simulate_clicks
from hotels.demo import generate_hotel_rows
from recommender.engine.statistics.confidence_sequence import (
    TUNING_SAMPLE_SIZE,
    Difference,
    compare_arms,
    compute_boundary,
    has_sample_ratio_mismatch,
)
from tests.support.factories import build_item_index

COUNTS = st.lists(st.integers(0, 500), min_size=20, max_size=60).map(np.array)


def test_the_boundary_is_where_the_mixture_martingale_reaches_20():
    visitor_count, mixture_std = 300, (7.94 / TUNING_SAMPLE_SIZE) ** 0.5
    total = compute_boundary(visitor_count) * visitor_count**0.5

    def compute_integrand(tilt):
        return np.exp(tilt * total - visitor_count * tilt**2 / 2) * norm.pdf(
            tilt, scale=mixture_std
        )

    assert quad(compute_integrand, -2, 2)[0] == pytest.approx(20, rel=0.01)


@given(COUNTS, COUNTS)
def test_swapping_the_arms_mirrors_the_interval(a, b):
    forward, backward = compare_arms(a, b, paired=False), compare_arms(b, a, paired=False)
    assert (forward is None) == (backward is None)
    if forward:
        assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


def test_comparison_requires_minimum_total_and_active_visitors():
    assert compare_arms(np.ones(19), np.full(500, 9), paired=False) is None
    assert compare_arms(np.zeros(500), np.arange(500.0) < 19, paired=False) is None


def test_outlier_visitor_neither_creates_nor_hides_a_winner():
    a, b = np.ones(5000), np.ones(5000)
    a[0] = 1e6
    assert compare_arms(a, b, paired=False).winner is None
    assert compare_arms(a, b + 0.5, paired=False).winner == "B"


def test_sample_ratio_mismatch_is_distinguished_from_noise():
    assignment_counts = np.random.default_rng(0).integers(2, size=(50, 5000)).cumsum(axis=1)
    assert not any(
        has_sample_ratio_mismatch(run[n - 1], n - run[n - 1])
        for run in assignment_counts
        for n in (9, 500, 5000)
    )
    assert has_sample_ratio_mismatch(5300, 4700)


@pytest.mark.parametrize("paired", [False, True], ids=["A/B", "interleaving"])
def test_daily_analyses_control_false_positives_and_detect_a_difference(paired):
    item_index, rng = build_item_index(generate_hotel_rows(1, 200)), np.random.default_rng(0)
    clicks = cache(partial(simulate_clicks, item_index, guests=80))

    def make_trial(*arms):
        if paired:
            return Trial(clicks(arms), paired=True)
        return Trial.ab(*(clicks((arm,)) for arm in arms))

    null_trial = make_trial("popular", "popular")
    assert abs(null_trial.gap.estimate) <= 3 * null_trial.gap.standard_error
    for variant in (null_trial, null_trial.skew_activity(rng).thin_clicks(0.1, rng)):
        runs = variant.mirror_arms().simulate_runs(1000, 100, rng, days=20)
        assert compute_win_rate(runs) <= 0.05
        assert compute_win_rate(runs, verdict=decide_naively) > 0.1
    assert (
        compute_win_rate(make_trial("sort:-price", "popular").simulate_runs(500, 10, rng), "B") == 1
    )


def test_difference_json_keys_are_stable():
    stored = {"estimate": 0.5, "error": 0.25, "visitors": 40}
    assert Difference(0.5, 0.25, 40).to_json() == stored
    assert Difference.from_json(stored) == Difference(0.5, 0.25, 40)
