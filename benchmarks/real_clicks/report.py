"""The results of one log as Markdown tables, and the plot of accuracy against training size."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from benchmarks.real_clicks.logs import ClickLog
from benchmarks.real_clicks.peers import LAMBDAMART, LOGGED_ORDER, LOGIT
from benchmarks.real_clicks.protocol import METRIC_LABELS, SlateTable
from recommender.charts import STYLE
from recommender.engine.arrays import Floats
from recommender.evaluation.metrics import Estimate

NO_POSITION = ", no position"
PLOTTED_METRICS = "mrr", "mrr_new", "ndcg"


@dataclass
class Results:
    log: ClickLog
    test: SlateTable
    scores: dict[int, dict[str, Floats]]
    """By training size, in ascending order, and by method."""

    def estimate_metric(self, metric: str, size: int, method: str, baseline: str = "") -> Estimate:
        """Return the mean of `metric`, or its paired difference from `baseline`."""
        values = self.test.compute_metric(metric, self.scores[size][method])
        if baseline:
            values = values - self.test.compute_metric(metric, self.scores[size][baseline])
        return self.test.estimate_mean(values)

    def get_methods(self) -> list[str]:
        return list(self.scores[max(self.scores)])


def get_baselines(method: str) -> Iterator[str]:
    """Yield the methods that `method` is compared with: those with the same use of position."""
    if "through the API" in method:
        yield method.replace(" through the API", "")
    if method.startswith("Innkling"):
        suffix = NO_POSITION if method.endswith(NO_POSITION) else ""
        yield from (LAMBDAMART + suffix, LOGIT + suffix)


def format_results(results: Results) -> Iterator[str]:
    """Yield the lines of two tables for each metric: the means, and the paired differences."""
    methods, sizes = results.get_methods(), list(results.scores)
    pairs = [(method, baseline) for method in methods for baseline in get_baselines(method)]

    def format_row(metric: str, method: str, baseline: str = "") -> str:
        cells = [f"{method} − {baseline}" if baseline else method]
        for size, scores in results.scores.items():
            cells.append("")
            if method in scores and (not baseline or baseline in scores):
                mean, error = results.estimate_metric(metric, size, method, baseline)
                cells[-1] = f"{mean:{'+' if baseline else ''}.4f} ± {error:.4f}"
        return _join_cells(cells)

    for metric in results.log.metrics:
        values = results.test.compute_metric(metric, results.scores[sizes[0]][LOGGED_ORDER])
        slate_count = np.count_nonzero(~np.isnan(values))
        yield f"\n## {results.log.name}: {METRIC_LABELS[metric]} ({slate_count:,} test slates)"
        for title, rows in [("Method", zip(methods)), ("Paired difference", pairs)]:
            yield "\n" + _join_cells([f"{title}, by training slates", *map("{:,}".format, sizes)])
            yield "|---" * (1 + len(sizes)) + "|"
            yield from (format_row(metric, *row) for row in rows)


def _join_cells(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def plot_learning_curves(all_results: Sequence[Results], path: Path) -> None:
    """Save a panel for each log and metric, of the methods without position if there are any."""
    panels = [
        (results, metric)
        for results in all_results
        for metric in results.log.metrics
        if metric in PLOTTED_METRICS
    ]
    with style.context(STYLE):
        figure, colours = Figure((3.8 * len(panels), 4.4), layout="constrained"), {}
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (results, metric) in zip(all_axes, panels, strict=True):
            methods = [name for name in results.get_methods() if "API" not in name]
            unordered_methods = [name for name in methods if name.endswith(NO_POSITION)]
            sizes = list(results.scores)
            for method in unordered_methods or [name for name in methods if name != "Popularity"]:
                indices = [
                    index for index, size in enumerate(sizes) if method in results.scores[size]
                ]
                means = [results.estimate_metric(metric, sizes[i], method).mean for i in indices]
                label = method.removesuffix(NO_POSITION)
                colour = colours.setdefault(label, f"C{len(colours)}")
                axes.plot(indices, means, "o-", color=colour, markersize=3, label=label)
            suffix = NO_POSITION if unordered_methods else ", with position"
            axes.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes])
            axes.set(title=results.log.name + suffix, xlabel="Training slates")
            axes.set_ylabel(METRIC_LABELS[metric])
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
        figure.savefig(path, dpi=110)
