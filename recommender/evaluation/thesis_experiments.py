"""The experiments of chapter 4 of the thesis, with its strategy and its user model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from recommender.engine.thesis.config import ThesisConfig
from recommender.engine.thesis.strategy import Thesis
from recommender.evaluation.metrics import SimulationResults, compute_precision
from recommender.evaluation.sessions import Round
from recommender.evaluation.simulator import Simulator

USER_KIND = "thesis"
PUBLISHED_MS = {1: 1620, 10: 1778, 50: 1975, 500: 2447}
"""Table 2: the duration of a round, for each number of ranking samples."""
SESSIONS_PER_USER = len(PUBLISHED_MS) + 3
"""The number of sessions for each simulated user, including the warm-up."""


def make_top_k_metric(k: int, rounds: slice = slice(None)) -> Callable[[Sequence[Round]], float]:
    """Return a metric: the percentage of items in `rounds` that are in the user's top `k`."""
    return lambda session: compute_precision(session[rounds], k)


FIRST_FIVE, LAST_FIVE, LAST_TEN = slice(5), slice(-5, None), slice(-10, None)
AFTER_FIVE = slice(5, None)


@dataclass(frozen=True)
class ThesisExperiments:
    """The results of each variant that the thesis evaluates."""

    by_sample_count: dict[int, SimulationResults]
    with_clusters: SimulationResults
    with_search: SimulationResults

    @classmethod
    def run(cls, simulator: Simulator) -> Self:
        by_sample_count = {
            count: simulator.simulate(
                partial(Thesis, config=ThesisConfig(ranking_samples=count)), USER_KIND
            )
            for count in PUBLISHED_MS
        }
        clustered = simulator.simulate(
            Thesis, USER_KIND, simulator.warm_up(Thesis, simulator.user_count, [USER_KIND])
        )
        return cls(
            by_sample_count,
            clustered,
            simulator.simulate(Thesis, USER_KIND, starts_with_search=True),
        )

    @property
    def baseline(self) -> SimulationResults:
        return self.by_sample_count[ThesisConfig.ranking_samples]

    def compare_with_published(self) -> list[list[str]]:
        """Return a row for each published figure: its name, its published value and ours."""
        baseline, clustered = self.baseline, self.with_clusters
        comparisons = [
            ("Top 200, no clusters", "33", baseline, make_top_k_metric(200)),
            (
                "Top 200 after five rounds, no clusters",
                "almost 40",
                baseline,
                make_top_k_metric(200, AFTER_FIVE),
            ),
            (
                "Top 50 after five rounds, no clusters",
                "about 20",
                baseline,
                make_top_k_metric(50, AFTER_FIVE),
            ),
            (
                "Top 10 after five rounds, no clusters",
                "about 9",
                baseline,
                make_top_k_metric(10, AFTER_FIVE),
            ),
            ("Top 200, clusters", "41", clustered, make_top_k_metric(200)),
            (
                "Top 200 in the last ten rounds, clusters",
                "48",
                clustered,
                make_top_k_metric(200, LAST_TEN),
            ),
            (
                "Top 100 in the last ten rounds, clusters",
                "30",
                clustered,
                make_top_k_metric(100, LAST_TEN),
            ),
            ("Top 10, clusters", "over 10", clustered, make_top_k_metric(10)),
        ]
        return [
            [f"{name} (%)", published, str(results.estimate(metric))]
            for name, published, results, metric in comparisons
        ] + [
            [f"A round (ms), with ranking samples: {count}", f"{ms:,}", str(results.summary["ms"])]
            for (count, ms), results in zip(
                PUBLISHED_MS.items(), self.by_sample_count.values(), strict=True
            )
        ]
