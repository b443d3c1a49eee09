"""Simulate experiments on generated heavy-tailed revenue, for the table of docs/experiments.md.

python -m benchmarks.revenue [--runs 1000] [--visitors 10000]
"""

import argparse
from collections.abc import Callable

import config  # noqa: F401 (before NumPy)

# isort: split
import numpy as np

from benchmarks.experiments import DAYS, decide_naively
from recommender.engine.arrays import Floats
from recommender.engine.statistics.confidence_sequence import estimate_difference
from recommender.engine.statistics.revenue import compare_revenue

BOOKING_RATE = 0.05
MEAN_DELAY_DAYS = 3
type ValueSampler = Callable[[np.random.Generator, int], Floats]
VALUE_SAMPLERS: dict[str, ValueSampler] = {
    "Log-normal, sigma 1": lambda rng, size: rng.lognormal(5, 1, size),
    "Log-normal, sigma 2": lambda rng, size: rng.lognormal(5, 2, size),
    "Pareto, shape 1.16": lambda rng, size: 100 * (1 + rng.pareto(1.16, size)),
}


def simulate_winners(
    sample_values: ValueSampler, visitor_count: int, lift: float, rng: np.random.Generator
) -> list[str | None]:
    """Return the first winner of daily analyses: as shipped, uncapped, and uncapped and naive."""
    arrival_days = rng.integers(DAYS, size=visitor_count)
    booking_days = arrival_days + rng.geometric(1 / (1 + MEAN_DELAY_DAYS), visitor_count) - 1
    in_b = rng.random(visitor_count) < 0.5
    has_booked = rng.random(visitor_count) < BOOKING_RATE * (1 + lift * in_b)
    values = sample_values(rng, visitor_count) * has_booked
    winners: list[str | None] = [None] * 3
    for day in range(DAYS):
        revenues, has_arrived = values * (booking_days <= day), arrival_days <= day
        a, b = revenues[has_arrived & ~in_b], revenues[has_arrived & in_b]
        capped, uncapped = compare_revenue(a, b, False), estimate_difference(a, b, False)
        if capped and uncapped:
            decisions = capped.winner, uncapped.winner, decide_naively(uncapped)
            winners = [old or new for old, new in zip(winners, decisions, strict=True)]
    return winners


def compute_win_rates(
    sample_values: ValueSampler, visitor_count: int, lift: float, run_count: int
) -> Floats:
    """Return how often each method names any winner if `lift` is 0, or else names B."""
    rng, counted_arms = np.random.default_rng(0), ["B"] if lift else ["A", "B"]
    runs = [simulate_winners(sample_values, visitor_count, lift, rng) for _ in range(run_count)]
    win_rates: Floats = np.mean([[arm in counted_arms for arm in run] for run in runs], axis=0)
    return win_rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--visitors", type=int, default=10_000)
    options = parser.parse_args()
    print("| Booking values | A/A | A/A, naive | Power | Power, uncapped |\n" + "|---" * 5 + "|")
    for name, sample_values in VALUE_SAMPLERS.items():
        shipped, _, naive = compute_win_rates(sample_values, options.visitors, 0, options.runs)
        power, uncapped, _ = compute_win_rates(
            sample_values, options.visitors, 1, options.runs // 5
        )
        print(f"| {name} | {shipped:.1%} | {naive:.1%} | {power:.0%} | {uncapped:.0%} |")


if __name__ == "__main__":
    main()
