"""Plots of estimates, as HTML figures with inline SVG."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes

from recommender.charts import render_chart
from recommender.evaluation.metrics import Estimate

Series = Mapping[str, Sequence[Estimate]]

FIGURE_SIZE = 4.8, 3.4


def render_line_plot(title: str, unit: str, series: Series) -> str:
    """Plot each series by round, with a band of one standard error."""
    with render_chart(f"Plot: {title}", *FIGURE_SIZE) as chart:
        axes = chart.figure.subplots()
        for label, estimates in series.items():
            means, errors = np.transpose(estimates)
            rounds = np.arange(1, len(means) + 1)
            (line,) = axes.plot(rounds, means, label=label)
            low, high = means - errors, means + errors
            axes.fill_between(rounds, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
            axes.set(xlabel="Round", xticks=[1, *rounds[4::5]])
        _style_axes(axes, unit)
    return _add_caption(chart.html, title)


def render_bar_plot(title: str, unit: str, groups: Sequence[str], series: Series) -> str:
    """Plot a bar for each series in each group, with error bars of one standard error."""
    with render_chart(f"Plot: {title}", *FIGURE_SIZE) as chart:
        axes, width = chart.figure.subplots(), 0.8 / len(series)
        for index, (label, estimates) in enumerate(series.items()):
            means, errors = np.transpose(estimates)
            centres = np.arange(len(groups)) + (index + 0.5) * width - 0.4
            axes.bar(centres, means, width, yerr=errors, label=label, error_kw={"linewidth": 1})
        axes.set_xticks(range(len(groups)), groups, rotation=30 * (len(groups) > 5))
        _style_axes(axes, unit)
    return _add_caption(chart.html, title)


def _style_axes(axes: Axes, unit: str) -> None:
    axes.set(ylabel=unit, ylim=(0, None), axisbelow=True)
    axes.grid(axis="y", alpha=0.3)
    axes.figure.legend(loc="outside upper center", ncols=4)


def _add_caption(image_html: str, title: str) -> str:
    return f"<figure><figcaption>{escape(title)}</figcaption>{image_html}</figure>"
