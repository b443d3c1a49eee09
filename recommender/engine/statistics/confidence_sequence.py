"""Confidence sequences: intervals that stay valid if an experiment is stopped at any time.

They are the asymptotic confidence sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas,
"Time-uniform central limit theory and asymptotic confidence sequences", Annals of Statistics 52
(2024), 2613-2640. Each visitor is one observation. The theory takes an observation as final, while
a visitor's count still grows, so benchmarks/experiments.py checks that case by simulation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log, sqrt
from typing import Any, Self

import numpy as np

from recommender.engine.arrays import Floats

ALPHA = 0.05
MISMATCH_ALPHA = 0.001
TUNING_SAMPLE_SIZE = 1000
"""The visitor count at which the interval is tightest. Any value fixed in advance is valid."""
MIN_VISITORS = 20
"""Required in each arm, and with a nonzero count. Fewer give a poor variance estimate."""
MAX_COUNT_PER_VISITOR = 100
"""In each arm, so that one automated client cannot dominate the result."""


@dataclass(frozen=True)
class Difference:
    """The mean count per visitor in arm B minus that in arm A."""

    estimate: float
    standard_error: float
    """The standard error."""
    visitor_count: int

    @property
    def low(self) -> float:
        return self.estimate - self.standard_error * compute_boundary(self.visitor_count)

    @property
    def high(self) -> float:
        return self.estimate + self.standard_error * compute_boundary(self.visitor_count)

    @property
    def winner(self) -> str | None:
        return "B" if self.low > 0 else "A" if self.high < 0 else None

    def to_json(self) -> dict[str, float]:
        """Return the representation in `Experiment.results`. Its keys must not change."""
        return {
            "estimate": self.estimate,
            "error": self.standard_error,
            "visitors": self.visitor_count,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["estimate"], stored["error"], stored["visitors"])


def compute_boundary(observation_count: int, alpha: float = ALPHA) -> float:
    """Return the half-width in standard errors. A fixed-sample interval would use 1.96.

    This is Robbins's normal mixture boundary, and `information` is the paper's tρ².
    """
    information = (
        (log(1 - 2 * log(alpha)) - 2 * log(alpha)) * observation_count / TUNING_SAMPLE_SIZE
    )
    return sqrt((1 + 1 / information) * log((1 + information) / alpha**2))


def clip_counts(counts: Floats) -> Floats:
    return np.minimum(counts, MAX_COUNT_PER_VISITOR)


def compare_arms(a: Floats, b: Floats, paired: bool) -> Difference | None:
    """Estimate the difference from per-visitor counts, each of which is clipped."""
    return estimate_difference(clip_counts(a), clip_counts(b), paired)


def estimate_difference(a: Floats, b: Floats, paired: bool) -> Difference | None:
    """Estimate the difference from per-visitor values, or return None if data is insufficient.

    With `paired`, as in interleaving, the two arrays hold the same visitors in the same order.
    """
    active_count = int(np.count_nonzero(a + b if paired else np.r_[a, b]))
    if min(len(a), len(b), active_count) < MIN_VISITORS:
        return None
    samples = [b - a] if paired else [a, b]
    variance = sum(sample.var(ddof=1) / len(sample) for sample in samples)
    return Difference(float(b.mean() - a.mean()), sqrt(variance), sum(map(len, samples)))


def has_sample_ratio_mismatch(count_a: int, count_b: int) -> bool:
    """Return whether a 50/50 split is rejected. Assignment is sub-Gaussian, so this is exact."""
    total = count_a + count_b
    return total > 0 and abs(count_a - count_b) > sqrt(total) * compute_boundary(
        total, MISMATCH_ALPHA
    )
