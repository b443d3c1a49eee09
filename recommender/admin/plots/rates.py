"""The dashboard's breakdowns of the three outcome rates, each as a chart and a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from django.utils.formats import date_format
lazy from matplotlib.axes import Axes

from recommender.admin.base import render_table
from recommender.charts import COLOURS, render_chart
from recommender.engine.arrays import Floats
from recommender.models import Slate
from recommender.reporting.dashboard import Counts, EngagementReport
from recommender.reporting.rollup import EARLIER_CLICK_BINS, MAX_POSITION

OUTCOME_LABELS = "Click", "Book click", "Confirmed booking"
MIN_SAMPLE_SIZE = 30
"""A rate with a smaller denominator is drawn translucent."""
MAX_TICKS = 7
MAX_HORIZONTAL_BARS = 8
KIND_LABELS = dict(Slate.Kind.choices) | {
    "search": "Search",
    "ranking": "Ranking",
    "package": "Package slot",
    "server": "Server ranking",
    "impression": "Your own list",
}
BIN_LABELS = {
    start: str(start) if end == start + 1 else f"{start}–{end - 1}"
    for start, end in pairwise(EARLIER_CLICK_BINS)
} | {EARLIER_CLICK_BINS[-1]: f"{EARLIER_CLICK_BINS[-1]}+"}

type Colours = list[tuple[str, float]]
"""A colour and its opacity, for each rate."""


@dataclass(frozen=True)
class Breakdown:
    """A section of the dashboard. `chart` and `table` are HTML."""

    title: str
    note: str
    chart: str
    table: str


def format_percent(fraction: float | None) -> str:
    if fraction is None:
        return "–"
    return f"{fraction:.2%}" if 0 < fraction < 0.01 else f"{fraction:.1%}"


def build_breakdowns(report: EngagementReport) -> list[Breakdown]:
    """Return the rates by day, strategy, position and number of earlier clicks."""
    day_format = "j M Y" if len(report.by_day) > 365 else "j M"
    by_day = {date_format(day, day_format): counts for day, counts in report.by_day.items()}
    by_strategy = {
        f"{KIND_LABELS[kind]}: {strategy}".removesuffix(": "): counts
        for (kind, strategy), counts in report.by_strategy.items()
    }
    by_position = {
        f"{position}{'+' * (position == MAX_POSITION)}": counts
        for position, counts in report.by_position.items()
    }
    by_clicks = {BIN_LABELS[start]: counts for start, counts in report.by_earlier_clicks.items()}
    return [
        _build_breakdown(
            "Day",
            by_day,
            "A booking counts on the day of its list, so the last days' rates may still rise.",
            _draw_line,
        ),
        _build_breakdown(
            "Strategy",
            by_strategy,
            "Each served other visitors at other times. Only an experiment compares them fairly.",
            _draw_horizontal_bars,
        ),
        _build_breakdown(
            "Position", by_position, "Of the items shown at each position.", _draw_bars, "Items"
        ),
        _build_breakdown(
            "Earlier clicks",
            by_clicks,
            "It rises if learning helps, but also because keener visitors stay longer.",
            _draw_bars,
        ),
    ]


def render_rate_table(headings: Sequence[str], rows: Mapping[tuple[str, ...], Counts]) -> str:
    """Return a table of rates. `headings` names each element of a key, then the denominator."""

    def format_cells(counts: Counts) -> list[str]:
        pairs = zip(counts.rates, counts.outcomes, strict=True)
        rates = [f"{format_percent(rate)} ({count:,})" for rate, count in pairs]
        return [f"{counts.shown:,}", *rates]

    cells = [[*key, *format_cells(counts)] for key, counts in rows.items()]
    return render_table([*headings, *OUTCOME_LABELS], cells)


def _build_breakdown(
    dimension: str,
    rows: Mapping[str, Counts],
    note: str,
    draw: Callable[[Axes, list[str], Floats, Colours], None],
    unit: str = "Lists",
) -> Breakdown:
    title, is_horizontal = f"By {dimension.lower()}", draw is _draw_horizontal_bars
    labels = list(rows)[: MAX_HORIZONTAL_BARS if is_horizontal else None]
    rates = 100 * np.array([rows[label].rates for label in labels], dtype=float)
    opacities = [1 if rows[label].shown >= MIN_SAMPLE_SIZE else 0.3 for label in labels]
    alt_text = f"Click, book click and confirmed booking rates {title.lower()}"
    with render_chart(alt_text, 4, 4.2) as chart:
        panels = chart.figure.subplots(len(OUTCOME_LABELS), sharex=not is_horizontal)
        for index, (axes, outcome) in enumerate(zip(panels, OUTCOME_LABELS, strict=True)):
            axes.set_title(f"{outcome}, % of {unit.lower()}", loc="left", fontsize=9)
            draw(axes, labels, rates.T[index], [(COLOURS[index], alpha) for alpha in opacities])
    table_rows: dict[tuple[str, ...], Counts] = {(label,): rows[label] for label in rows}
    return Breakdown(title, note, chart.html, render_rate_table([dimension, unit], table_rows))


def _draw_line(axes: Axes, labels: list[str], rates: Floats, colours: Colours) -> None:
    axes.plot(rates, color=colours[0][0], linewidth=1, alpha=0.5)
    axes.scatter(range(len(rates)), rates, min(14, 900 / len(rates)), colours, linewidths=0)
    _configure_axes(axes, labels, rates, MAX_TICKS - 2)


def _draw_bars(axes: Axes, labels: list[str], rates: Floats, colours: Colours) -> None:
    axes.bar(range(len(rates)), rates, color=colours)
    _configure_axes(axes, labels, rates, MAX_TICKS)


def _draw_horizontal_bars(axes: Axes, labels: list[str], rates: Floats, colours: Colours) -> None:
    bars = axes.barh(range(len(rates)), rates, color=colours)
    axes.bar_label(bars, [format_percent(rate / 100) for rate in rates], padding=3, fontsize=8)
    axes.set_yticks(range(len(rates)), [label[:30] for label in labels], fontsize=8)
    axes.set_xlim(0, 1.25 * _get_max_rate(rates))
    axes.set(xticks=[], ylim=(max(len(rates), 3) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)


def _configure_axes(axes: Axes, labels: list[str], rates: Floats, max_ticks: int) -> None:
    step = -(-len(labels) // max_ticks)
    axes.set_xticks(range(0, len(labels), step), labels[::step])
    axes.set_ylim(0, 1.1 * _get_max_rate(rates))
    axes.locator_params("y", nbins=3)


def _get_max_rate(rates: Floats) -> float:
    """Return the largest rate, or 1 if all are zero, so that an axis has a non-empty range."""
    return float(np.nanmax(rates, initial=0)) or 1
