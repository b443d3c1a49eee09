"""Compare strategies across kinds of simulated user, as a table or as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from recommender.engine.strategies.registry import STRATEGIES
from recommender.evaluation.metrics import METRICS, SimulationResults
from recommender.evaluation.simulator import (
    WARM_UP_USER_COUNT,
    Simulator,
    UserSeed,
    get_warm_up_kinds,
)
from recommender.evaluation.user_models import ItemFeatures

# A simulated slate has no input order, so `upstream` would repeat `popular`.
STRATEGY_NAMES = [name for name in STRATEGIES if name != "upstream"]
HEADER = ["strategy", "guests", *METRICS]


@dataclass(frozen=True)
class ComparisonRun:
    """The results of one strategy with one kind of user."""

    strategy: str
    kind: str
    warm: bool
    results: SimulationResults

    def format_cells(self) -> list[str]:
        return [self.strategy, self.kind, *map(str, self.results.summary.values())]

    def to_json(self) -> dict[str, Any]:
        summary = self.results.summary
        return {
            "strategy": self.strategy,
            "guests": self.kind,
            "warm": self.warm,
            "n": len(self.results.sessions),
            **{name: round(estimate.mean, 2) for name, estimate in summary.items()},
            "errors": {
                name: round(estimate.standard_error, 2) for name, estimate in summary.items()
            },
        }


def compare_strategies(
    simulator: Simulator, strategies: Sequence[str], kinds: Sequence[str], warm: bool
) -> Iterator[ComparisonRun]:
    """Simulate each strategy with each kind of user."""
    for kind in kinds:
        # Raise `UnsuitableCatalogueError` before any simulation runs.
        UserSeed(simulator.seed, kind, 0).create_user(ItemFeatures(simulator.item_index))
    for name in strategies:
        for kind, results in zip(
            kinds, simulator.simulate_kinds(STRATEGIES[name], kinds, warm), strict=True
        ):
            yield ComparisonRun(name, kind, warm, results)


def count_sessions(user_count: int, strategy_count: int, kinds: Sequence[str], warm: bool) -> int:
    """Return the number of sessions in a comparison, including the warm-up."""
    warm_up_count = len(set(map(get_warm_up_kinds, kinds))) if warm else 0
    return strategy_count * (len(kinds) * user_count + warm_up_count * WARM_UP_USER_COUNT)


def format_table(runs: Sequence[ComparisonRun]) -> str:
    """Format a table for each strategy, with a row for each metric and a column for each kind."""
    blocks = []
    for name in dict.fromkeys(run.strategy for run in runs):
        columns = [
            [name, *METRICS],
            *(run.format_cells()[1:] for run in runs if run.strategy == name),
        ]
        rows = zip(*columns, strict=True)
        lines = [f"{label:12}" + "".join(f"{cell:>13}" for cell in cells) for label, *cells in rows]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
