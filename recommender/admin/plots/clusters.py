"""Charts of a population's clusters."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from django.utils.html import format_html, format_html_join

from recommender.admin.base import render_table
from recommender.charts import render_chart

MAX_FEATURES = 6


def render_clusters(
    clusters: Sequence[tuple[float, str]], percentiles: Sequence[Mapping[str, float]] | None
) -> str:
    """Return charts and a table for a population's stored "clusters" and "favourites"."""
    height = 0.9 + 0.38 * len(clusters)
    charts = [_plot_sizes(clusters, height)]
    if percentiles and percentiles[0]:
        charts.append(_plot_percentiles(percentiles, height))
    rows = [(number, f"{weight:.0%}", label) for number, (weight, label) in enumerate(clusters, 1)]
    return format_html(
        '<div class="clusters">{}</div>'
        '<details><summary>As a table</summary><div class="scrollable">{}</div></details>',
        format_html_join("", "{}", ([chart] for chart in charts)),
        render_table(["Cluster", "Share", "Likes"], rows),
    )


def _plot_sizes(clusters: Sequence[tuple[float, str]], height: float) -> str:
    weights = [weight for weight, _ in clusters]
    labels = [
        fill(f"{number}. {label}", 30, max_lines=2) for number, (_, label) in enumerate(clusters, 1)
    ]
    with render_chart("Each cluster's description and share of the visitors", 4.6, height) as chart:
        axes = chart.figure.subplots()
        bars = axes.barh(range(len(weights)), weights, 0.7, tick_label=labels)
        axes.bar_label(bars, [f"{weight:.0%}" for weight in weights], padding=3)
        axes.set(xticks=[], xlim=(0, 1.2 * max(weights)), ylim=(len(weights) - 0.5, -0.5))
        axes.spines["bottom"].set_visible(False)
        chart.figure.suptitle("Share of the visitors", fontsize=9)
    return chart.html


def _plot_percentiles(percentiles: Sequence[Mapping[str, float]], height: float) -> str:
    """Plot a heat map of the features in which the clusters deviate most from the median."""

    def sum_deviations(name: str) -> float:
        return sum(abs(cluster[name] - 0.5) for cluster in percentiles)

    names = sorted(sorted(percentiles[0], key=sum_deviations)[-MAX_FEATURES:])
    matrix = np.array([[100 * cluster[name] for name in names] for cluster in percentiles])
    alt_text = "Where each cluster's favourite items stand in each feature"
    with render_chart(alt_text, 4.6, height) as chart:
        axes = chart.figure.subplots()
        axes.pcolormesh(matrix, cmap="RdBu_r", vmin=-25, vmax=125, edgecolors="white")
        for (row, column), value in np.ndenumerate(matrix):
            axes.text(column + 0.5, row + 0.5, f"{value:.0f}", ha="center", va="center")
        headings = [fill(name.replace("_", " "), 10, max_lines=2) for name in names]
        axes.set_xticks(np.arange(len(names)) + 0.5, headings)
        axes.set_yticks(np.arange(len(matrix)) + 0.5, map(str, range(1, len(matrix) + 1)))
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        chart.figure.suptitle("Percentile of their favourite items (50 is typical)", fontsize=9)
    return chart.html
