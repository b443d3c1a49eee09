"""Charts of a visitor's posterior and of a slate's scores. Each is returned as HTML."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from django.utils.text import Truncator
lazy from matplotlib import color_sequences, ticker
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis

from recommender.charts import COLOURS, render_chart
from recommender.engine.arrays import Floats, thin_rows
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.learning_curve import LearningCurve
from recommender.engine.explanations.utility import (
    MAX_DISCRETE_VALUES,
    CredibleInterval,
    LinearUtility,
    get_value_grid,
)
from recommender.engine.features.encoders import LocationEncoder, NumericEncoder, TagsEncoder

POSTERIOR_COLOUR, PRIOR_COLOUR, LINE_COLOUR = COLOURS[0], "#9a9a9a", "#222222"
MAX_TAGS = 9
MAX_LEARNING_FEATURES = 2
MAX_PAIRED_WEIGHTS = 6
MAX_PAIR_POINTS = 400
MAX_CHAINS, MAX_STEPS = 4, 500
MAX_BARS = 20


def plot_utilities(
    utility: LinearUtility,
    item_index: ItemIndex,
    draws: Floats,
    prior_draws: Floats,
    labels: Mapping[str, str],
) -> Iterator[str]:
    """Yield a partial-utility chart for each feature that has weights."""
    for encoder in utility.basis.encoders:
        label = labels[encoder.name]
        if encoder.name not in utility.weight_features:
            continue
        if isinstance(encoder, NumericEncoder):
            posterior, prior = (
                utility.compute_numeric_effect(encoder, draws),
                utility.compute_numeric_effect(encoder, prior_draws),
            )
            yield _plot_curve(encoder, posterior, prior, label)
        elif isinstance(encoder, TagsEncoder):
            posterior, prior = (
                utility.compute_tag_effects(encoder, draws),
                utility.compute_tag_effects(encoder, prior_draws),
            )
            yield _plot_tags(encoder, posterior, prior, label)
        elif isinstance(encoder, LocationEncoder):
            yield _plot_map(*utility.compute_location_effects(encoder, item_index, draws), label)


def _draw_interval(
    axes: Axes, x: Sequence[int] | Floats, interval: CredibleInterval, label: str = ""
) -> None:
    colour, marker = POSTERIOR_COLOUR, "o" if len(x) <= MAX_DISCRETE_VALUES else ""
    axes.fill_between(x, interval.low, interval.high, color=colour, alpha=0.25, linewidth=0)
    axes.plot(x, interval.median, color=colour, lw=2, marker=marker, markersize=4, label=label)


def _set_decimal_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    if high / low > 5:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,)))
    else:
        axis.set_major_locator(ticker.AutoLocator())
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())


def _plot_curve(
    encoder: NumericEncoder, posterior: CredibleInterval, prior: CredibleInterval, label: str
) -> str:
    x = get_value_grid(encoder)
    alt_text = f"Utility by {label}. Its median is highest at {x[posterior.median.argmax()]:,.4g}."
    with render_chart(alt_text) as chart:
        axes = chart.figure.subplots()
        axes.fill_between(x, prior.low, prior.high, color=PRIOR_COLOUR, alpha=0.18, linewidth=0)
        axes.plot(x, prior.median, color=PRIOR_COLOUR, linestyle="--", label="Prior")
        _draw_interval(axes, x, posterior, "This visitor")
        if encoder.is_log_scale:
            axes.set_xscale("log")
            _set_decimal_log_ticks(axes.xaxis)
        axes.set(xlabel=label, ylabel="Utility")
        chart.figure.legend(loc="outside upper right", ncols=2)
    return chart.html


def _plot_tags(
    encoder: TagsEncoder, posterior: CredibleInterval, prior: CredibleInterval, label: str
) -> str:
    rows = np.argsort(-np.abs(posterior.low + posterior.high))[:MAX_TAGS]
    rows = rows[np.argsort(posterior.median[rows])]
    with render_chart(f"What each of the {label} adds to utility") as chart:
        axes, y = chart.figure.subplots(), np.arange(len(rows))
        axes.hlines(y, prior.low[rows], prior.high[rows], PRIOR_COLOUR, linewidth=9, alpha=0.3)
        axes.hlines(y, posterior.low[rows], posterior.high[rows], POSTERIOR_COLOUR, linewidth=2)
        axes.plot(posterior.median[rows], y, "o", color=POSTERIOR_COLOUR, markersize=4)
        axes.axvline(0, color=PRIOR_COLOUR, linewidth=0.6)
        axes.set_yticks(y, [encoder.labels[row][:24] for row in rows])
        axes.set_xlabel(f"{label}: utility added")
    return chart.html


def _plot_map(locations: Floats, utilities: Floats, label: str) -> str:
    with render_chart(f"A map of what {label} adds to each item's utility") as chart:
        axes = chart.figure.subplots()
        # The scale spans at least one unit, or noise would look like a preferred district.
        limit = max(1.0, float(np.abs(utilities).max(initial=0)))
        points = axes.scatter(
            locations[:, 1], locations[:, 0], 9, utilities, cmap="RdBu", vmin=-limit, vmax=limit,
            edgecolors=PRIOR_COLOUR, linewidths=0.2, rasterized=True,
        )  # fmt: skip
        chart.figure.set_dpi(200)
        chart.figure.colorbar(points, label="Mean utility").ax.set_frame_on(False)
        axes.locator_params(nbins=4)
        axes.set(xlabel=f"{label}: longitude", ylabel="Latitude")
    return chart.html


def plot_learning_curve(
    curve: LearningCurve,
    encoders: Sequence[NumericEncoder],
    labels: Mapping[str, str],
    item_name: str,
) -> Iterator[str]:
    """Yield charts of rank uncertainty and of the top item's features, by number of choices."""
    first, last = curve.interval_widths[[0, -1]]
    with render_chart(f"The doubt about ranks went from {first:.0%} to {last:.0%}.") as chart:
        axes = chart.figure.subplots()
        axes.plot(
            curve.choice_counts,
            100 * curve.interval_widths,
            "o-",
            color=POSTERIOR_COLOUR,
            lw=2,
            ms=4,
        )
        _label_choice_axes(axes, f"Doubt about each {item_name}'s rank", "% of the catalogue")
        axes.set_ylim(0, 100)
    yield chart.html
    candidates = [encoder for encoder in encoders if encoder.name in curve.top_item_values]
    candidates.sort(key=lambda encoder: len(encoder.knots) <= MAX_DISCRETE_VALUES)
    for encoder in candidates[:MAX_LEARNING_FEATURES]:
        label, interval = labels[encoder.name], curve.top_item_values[encoder.name]
        with render_chart(f"{label} of the favourite {item_name}, choice by choice") as chart:
            axes = chart.figure.subplots()
            _draw_interval(axes, curve.choice_counts, interval)
            _label_choice_axes(axes, f"Their favourite {item_name}", label)
            if encoder.is_log_scale and interval.low.min() > 0:
                axes.set_yscale("log")
                _set_decimal_log_ticks(axes.yaxis)
        yield chart.html


def _label_choice_axes(axes: Axes, title: str, y_label: str) -> None:
    axes.locator_params(axis="x", integer=True)
    axes.set_title(title, loc="left", fontsize=10)
    axes.set(xlabel="Choices made", ylabel=y_label)


def plot_trace(values: Floats, name: str) -> str:
    """Plot the MCMC trace of one weight. `values` is indexed by step and chain."""
    steps = thin_rows(np.arange(len(values)), MAX_STEPS)
    with render_chart(f"The sampler's trace of {name}") as chart:
        axes = chart.figure.subplots()
        axes.plot(steps, values[steps, :MAX_CHAINS], linewidth=0.9)
        axes.set(xlabel="Step", ylabel=f"Weight: {name}")
    return chart.html


def plot_marginals(draws: Floats, prior_draws: Floats, names: Sequence[str]) -> Iterator[str]:
    """Yield a histogram of each weight's posterior over its prior."""
    for column, name in enumerate(names):
        with render_chart(f"The distribution of the weight of {name}", height=2) as chart:
            axes = chart.figure.subplots()
            edges = np.histogram_bin_edges(np.append(draws[:, column], prior_draws[:, column]), 24)
            for values, colour, alpha, label in (
                (prior_draws, PRIOR_COLOUR, 0.35, "Prior"),
                (draws, POSTERIOR_COLOUR, 0.7, "This visitor"),
            ):
                heights, _ = np.histogram(values[:, column], edges, density=True)
                axes.stairs(heights, edges, fill=True, color=colour, alpha=alpha, label=label)
            axes.set(xlabel=f"Weight of {name}", yticks=[])
            axes.spines["left"].set_visible(False)
            axes.legend()
        yield chart.html


def plot_pairs(draws: Floats, names: Sequence[str]) -> str:
    """Plot a scatter matrix of only the first weights, as the pair count grows quadratically."""
    size, points = min(len(names), MAX_PAIRED_WEIGHTS) - 1, thin_rows(draws, MAX_PAIR_POINTS)
    if size < 1:
        return ""
    with render_chart("Each pair of weights", 1 + 1.5 * size, 1 + 1.3 * size) as chart:
        chart.figure.set_dpi(150)
        cells = chart.figure.add_gridspec(size, size)
        for x, y in combinations(range(size + 1), 2):
            axes = chart.figure.add_subplot(cells[y - 1, x])
            axes.plot(*points.T[[x, y]], ".", c=POSTERIOR_COLOUR, ms=3, alpha=0.4, rasterized=True)
            axes.locator_params(nbins=3)
            axes.set(xlabel=names[x] if y == size else "", ylabel="" if x else names[y])
    return chart.html


def plot_contributions(titles: Sequence[str], terms: Mapping[str, Floats], scores: Floats) -> str:
    """Plot each item's score as stacked bars: positive terms to the right, negative to the left."""
    count = min(len(titles), MAX_BARS)
    names = [f"{row}. {Truncator(title).chars(32)}" for row, title in enumerate(titles[:count], 1)]
    with render_chart("What each feature adds to each score", 9, 1.1 + 0.3 * count) as chart:
        axes, y = chart.figure.subplots(), np.arange(count)
        if len(terms) > len(COLOURS):
            axes.set_prop_cycle(color=color_sequences["tab20"])
        positive_sums, negative_sums = np.zeros(count), np.zeros(count)
        for label, term in terms.items():
            widths = term[:count]
            offsets = np.where(widths > 0, positive_sums, negative_sums)
            axes.barh(y, widths, 0.68, offsets, label=label)
            positive_sums += np.maximum(widths, 0)
            negative_sums += np.minimum(widths, 0)
        axes.plot(scores[:count], y, "D", color="white", mec=LINE_COLOUR, ms=6, label="Score")
        axes.axvline(0, color=LINE_COLOUR, linewidth=0.8)
        axes.set_yticks(y, names)
        axes.use_sticky_edges = False
        axes.set(xlabel="Utility", ylim=(count - 0.5, -0.5))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        chart.figure.legend(loc="outside upper center", ncols=5)
    return chart.html
