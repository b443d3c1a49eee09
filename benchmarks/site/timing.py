"""Latency samples, and their output as tables."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import median
from typing import Any

BASELINE = "The floor"


class LatencyTimer(defaultdict[str, list[float]]):
    """Latency samples in milliseconds, by operation name."""

    def __init__(self) -> None:
        super().__init__(list)

    def time(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(*arguments)`, and record its latency under `name`."""
        start_time = time.perf_counter()
        result = function(*arguments)
        self[name].append(1000 * (time.perf_counter() - start_time))
        return result

    def get_median_ms(self, name: str) -> float:
        return median(self[name])

    def get_baseline_ratio(self, name: str) -> float:
        """Return the median latency of `name`, as a multiple of the baseline request's."""
        return self.get_median_ms(name) / self.get_median_ms(BASELINE)


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print(f"\n## {title}\n")
    for row in chain([headings, ["---"] * len(headings)], rows):
        cells = [f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
