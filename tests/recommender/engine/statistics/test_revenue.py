import numpy as np

from benchmarks.revenue import VALUE_SAMPLERS, compute_win_rates
from recommender.engine.statistics.revenue import compare_revenue

PARETO_SAMPLER = VALUE_SAMPLERS["Pareto, shape 1.16"]


def test_false_positive_rate_is_bounded_under_heavy_tails_and_daily_analyses():
    shipped, _, naive = compute_win_rates(PARETO_SAMPLER, 3000, 0, 100)
    assert shipped <= 0.05 < naive


def test_one_huge_booking_does_not_hide_a_difference():
    a, b = np.repeat([1e9, 300, 0], [1, 50, 949]), np.repeat([300.0, 0], [150, 850])
    difference = compare_revenue(a, b, paired=False)
    assert (difference.winner, round(difference.estimate, 1)) == ("B", 29.7)
