"""Simulation metrics. Each is computed per user, and then averaged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from recommender.engine.arrays import Floats, RowIndices
from recommender.evaluation.sessions import Round


class Estimate(NamedTuple):
    """A sample mean and its standard error."""

    mean: float
    standard_error: float

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        std = values.std(ddof=1) if len(values) > 1 else np.nan
        return cls(float(values.mean()), float(std / np.sqrt(len(values))))

    def __str__(self) -> str:
        return f"{self.mean:.1f} ± {self.standard_error:.1f}"


class MetricResult(NamedTuple):
    """One metric of one strategy. Standard errors are clustered by user."""

    value: Estimate
    difference: Estimate
    """The paired difference from the baseline."""
    list_count: int


def estimate_clustered_mean(values: Floats, clusters: RowIndices) -> Estimate:
    """Return the mean of `values`, with a standard error that allows correlation in a cluster."""
    residual_sums = np.bincount(clusters, values - values.mean())
    return Estimate(float(values.mean()), float(np.linalg.norm(residual_sums) / len(values)))


def compare_paired_values(values: Floats, baseline: Floats, users: RowIndices) -> MetricResult:
    """Return the mean of `values`, and its difference from `baseline` on the same lists."""
    difference = estimate_clustered_mean(values - baseline, users)
    return MetricResult(estimate_clustered_mean(values, users), difference, len(values))


def compute_precision(rounds: Sequence[Round], k: int) -> float:
    """Return the percentage of shown items that are in the user's top `k`."""
    return 100 * float((np.concatenate([round_result.ranks for round_result in rounds]) < k).mean())


def count_distinct_hits(rounds: Sequence[Round], k: int) -> int:
    return len(
        {row for round_result in rounds for row in round_result.slate[round_result.ranks < k]}
    )


METRICS: dict[str, Callable[[Sequence[Round]], float]] = {
    "top200": lambda rounds: compute_precision(rounds, 200),
    "top100": lambda rounds: compute_precision(rounds, 100),
    "top50": lambda rounds: compute_precision(rounds, 50),
    "top10": lambda rounds: compute_precision(rounds, 10),
    "first5": lambda rounds: compute_precision(rounds[:5], 200),
    "last5": lambda rounds: compute_precision(rounds[-5:], 200),
    "last10": lambda rounds: compute_precision(rounds[-10:], 200),
    "found": lambda rounds: 100 * (compute_precision(rounds[:5], 10) > 0),
    "distinct200": lambda rounds: count_distinct_hits(rounds, 200),
    "ms": lambda rounds: 1000 * float(np.mean([round_result.seconds for round_result in rounds])),
}


@dataclass(frozen=True)
class SimulationResults:
    """The rounds of a simulation."""

    sessions: Sequence[Sequence[Round]]
    """One session for each user."""

    def compute_per_user(self, metric: Callable[[Sequence[Round]], float]) -> Floats:
        """Return `metric` for each user. Runs with the same seed give paired values."""
        return np.array([metric(rounds) for rounds in self.sessions], dtype=float)

    def estimate(self, metric: Callable[[Sequence[Round]], float]) -> Estimate:
        return Estimate.from_values(self.compute_per_user(metric))

    def estimate_by_round(self, metric: Callable[[Round], float]) -> list[Estimate]:
        table = np.array(
            [[metric(round_result) for round_result in rounds] for rounds in self.sessions]
        )
        return [Estimate.from_values(column) for column in table.T]

    @cached_property
    def summary(self) -> dict[str, Estimate]:
        return {name: self.estimate(metric) for name, metric in METRICS.items()}
