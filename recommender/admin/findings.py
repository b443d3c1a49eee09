"""Presentation of an experiment's stored results as text, a table and a chart."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from django.utils import timezone
from django.utils.text import capfirst
lazy from matplotlib import dates

from recommender.admin.base import render_table
from recommender.charts import render_chart
from recommender.engine.statistics.confidence_sequence import (
    MIN_VISITORS,
    Difference,
    has_sample_ratio_mismatch,
)
from recommender.engine.strategies.baselines import SORT_PREFIX
from recommender.models import Experiment

FALLBACK_WARNING_FRACTION = 0.5


def format_strategy(name: str) -> str:
    """Return a strategy's display label, such as "lowest price first" for "sort:price"."""
    if not name.startswith(SORT_PREFIX):
        return name
    ordering = name.removeprefix(SORT_PREFIX)
    direction = "highest" if ordering.startswith("-") else "lowest"
    return f"{direction} {ordering.removeprefix('-').replace('_', ' ')} first"


class Unit(NamedTuple):
    """How a measure is displayed."""

    label: str
    scale: int = 100
    """Counts are for 100 visitors, because a booking rate per visitor is too small to read."""
    denominator: str = "for every 100 visitors"
    decimal_count: int = 1

    def format(self, per_visitor: float, sign: str = "") -> str:
        return f"{self.scale * per_visitor:{sign},.{self.decimal_count}f}".replace("-", "−")

    def __str__(self) -> str:
        return f"{self.label} {self.denominator}"


class Findings:
    """A view model over `Experiment.results`. It makes no queries."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.results: dict[str, Any] = experiment.results or {}
        self.visitor_count: int = self.results.get("visitors", 0)
        self.simulated_count: int = self.results.get("simulated", 0)
        self.crossover_count: int = self.results.get("crossed", 0)
        self.arm_labels = {arm: format_strategy(name) for arm, name in experiment.arms.items()}
        self.revenue: dict[str, Any] = self.results.get("measures", {}).get("revenue", {})
        self.unit = self._get_unit(experiment.primary_metric)
        self.no_data_message = "Not enough data" + ("" if experiment.ended_at else " yet")
        self.has_ratio_mismatch = has_sample_ratio_mismatch(*self.results.get("tosses", (0, 0)))
        self.primary_difference = self._get_differences(experiment.primary_metric)[-1]

    def _get_unit(self, metric: str) -> Unit:
        if metric == Experiment.Metric.REVENUE:
            currency = self.revenue.get("currency", self.experiment.currency)
            return Unit(f"{currency} revenue", 1, "per visitor", 2)
        return Unit(Experiment.Metric(metric).label)

    @property
    def revenue_note(self) -> str:
        if not self.revenue.get("cap"):
            return ""
        total_a, total_b = self.revenue["uncapped_totals"]
        return (
            f"One visitor counts for at most {self.revenue['cap']:,.0f} "
            f"{self.revenue['currency']}, the 99th percentile of those who booked. Without that "
            f"cap, A earned {total_a:,.0f} and B {total_b:,.0f}."
        )

    def _get_differences(self, metric: str) -> list[Difference | None]:
        """Return B minus A at each interim analysis, or `None` where data was insufficient."""
        entries = self.results["measures"][metric]["differences"] if self.visitor_count else [None]
        return [Difference.from_json(entry) if entry else None for entry in entries]

    @property
    def as_of(self) -> datetime | None:
        return datetime.fromisoformat(self.results["as_of"]) if self.results else None

    @property
    def headline(self) -> str:
        if not self.results:
            return "Not worked out yet"
        if self.has_ratio_mismatch:
            return "No conclusion: the split is uneven"
        if self.primary_difference and (winner := self.primary_difference.winner):
            return f"{winner} ({self.arm_labels[winner]}) is better"
        return self.no_data_message + (" to name a winner" if self.primary_difference else "")

    @property
    def explanation(self) -> str:
        if not self.results:
            return "The results will be here in about five minutes."
        if self.has_ratio_mismatch:
            return ""
        difference, metric = self.primary_difference, self.unit.label
        if not difference:
            per_arm = "" if self.experiment.interleaves else f", and {MIN_VISITORS} in each arm"
            return f"An interval needs {MIN_VISITORS} visitors with {metric}{per_arm}."
        unit = self.unit
        if difference.winner:
            lower, upper = sorted([abs(difference.low), abs(difference.high)])
            loser = "A" if difference.winner == "B" else "B"
            text = (
                f"{difference.winner} gets {unit.format(abs(difference.estimate))} more {unit} "
                f"than {loser} ({self.arm_labels[loser]}). The true gap is between "
                f"{unit.format(lower)} and {unit.format(upper)}, with 95% confidence."
            )
        else:
            text = (
                f"B may get anything from {unit.format(-difference.low)} less to "
                f"{unit.format(difference.high)} more than A, in {unit}."
            )
        if self.experiment.interleaves:
            text += " That is within shared lists: only A/B tells what the site would gain."
        return text

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.simulated_count:
            warnings.append(
                f"{self.simulated_count:,} of these {self.visitor_count:,} visitors are simulated. "
                "What they did says nothing about real people."
            )
        if self.has_ratio_mismatch:
            count_a, count_b = self.results["tosses"]
            unit = "lists led by" if self.experiment.interleaves else "visitors in"
            warnings.append(
                f"Sample-ratio mismatch: {count_a:,} {unit} A and {count_b:,} {unit} B is too "
                "uneven for chance. One arm may be failing or losing its records, so distrust "
                "these figures."
            )
        if omitted_count := self.revenue.get("omitted_bookings"):
            warnings.append(
                f"Revenue leaves out bookings with no value in {self.revenue['currency']}: "
                f"{omitted_count:,} so far. Currencies are never added together."
            )
        for arm, fraction in zip(self.arm_labels, self.results.get("fallbacks", ()), strict=False):
            if fraction > FALLBACK_WARNING_FRACTION:
                warnings.append(
                    f"{arm} ({self.arm_labels[arm]}) fell back to another strategy in "
                    f"{fraction:.0%} of its lists, so these figures mostly measure the fallback."
                )
        return warnings

    @property
    def tiles(self) -> list[dict[str, str]]:
        """One tile for each arm. It features the rate, as a total grows with the arm's size."""
        tiles = []
        for index, (arm, label) in enumerate(self.arm_labels.items()):
            size, fallback_fraction = (self.results[key][index] for key in ("sizes", "fallbacks"))
            total = self.results["measures"][self.experiment.primary_metric]["totals"][index]
            note = f"{total:,.0f} from {size:,} visitors"
            note += f"; {fallback_fraction:.0%} of lists fell back" if fallback_fraction else ""
            rate = self.unit.format(total / (size or 1))
            tiles.append({"rate": rate, "arm": f"{arm}: {label}", "note": note})
        return tiles

    @property
    def table(self) -> str:
        rows = []
        for metric in filter(self.results["measures"].__contains__, Experiment.Metric.values):
            unit = self._get_unit(metric)
            totals = self.results["measures"][metric]["totals"]
            counts = zip(totals, self.results["sizes"], strict=True)
            rates = [unit.format(total / size) if size else "" for total, size in counts]
            estimate, interval = "", self.no_data_message
            if difference := self._get_differences(metric)[-1]:
                estimate = unit.format(difference.estimate, "+")
                bounds = difference.low, difference.high
                interval = " to ".join(unit.format(bound, "+") for bound in bounds)
            suffix = " (decides)" if metric == self.experiment.primary_metric else ""
            rows.append([capfirst(f"{unit}{suffix}"), *rates, estimate, interval])
        return render_table(["Measure", "A", "B", "B less A", "95% interval"], rows)

    @property
    def chart(self) -> str:
        differences = self._get_differences(self.experiment.primary_metric)
        points = [
            (timestamp, difference.low, difference.estimate, difference.high)
            for timestamp, difference in zip(self.results["looks"], differences, strict=True)
            if difference
        ]
        if len(points) < 2:
            return ""
        time_zone = timezone.get_current_timezone()
        times = np.array([round(1000 * point[0]) for point in points], dtype="datetime64[ms]")
        low, estimate, high = self.unit.scale * np.array(points)[:, 1:].T
        alt_text = f"B less A in {self.unit.label}, over time. {self.headline}."
        with render_chart(alt_text, 5.5, 3) as chart:
            axes = chart.figure.subplots()
            axes.plot(times, estimate, label="Estimate")
            axes.fill_between(times, low, high, alpha=0.2, label="95% interval")
            axes.axhline(0, color="black", linewidth=0.8, label="No difference")
            locator = dates.AutoDateLocator(time_zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            formatter = dates.ConciseDateFormatter(locator, time_zone)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(formatter)
            axes.set_title(f"B less A: {self.unit}", loc="left")
            chart.figure.legend(loc="outside lower center", ncols=3)
        return chart.html
