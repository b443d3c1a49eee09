"""Computation of an experiment's results from the event log, stored in `Experiment.results`."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.db.models import Count, Q
from django.utils import timezone

from recommender.engine.arrays import Floats
from recommender.engine.statistics import confidence_sequence, revenue
from recommender.engine.statistics.confidence_sequence import Difference
from recommender.experiments.cohort import (
    ARMS,
    EVENT_TYPES,
    AttributedEvent,
    Cohort,
    iter_attributed_events,
)
from recommender.models import Event, Experiment, Slate
from recommender.models.experiments import PROVISIONAL_KEY

type Summary = dict[str, Any]
"""One measure in `Experiment.results`."""

REVENUE = Experiment.Metric.REVENUE.value
ANALYSIS_COUNT = 30
"""The number of evenly spaced interim analyses, for the chart."""
MAX_SMALL_EXPERIMENT_SLATES = 20_000
"""A larger experiment is too slow to analyse within a request, or every few minutes."""
LARGE_REFRESH_INTERVAL = timedelta(hours=1)


def refresh_results() -> None:
    """Refresh each experiment that is due, and whose results are not final."""
    for experiment in Experiment.objects.unfinished():
        as_of = experiment.results and datetime.fromisoformat(experiment.results["as_of"])
        if not as_of or is_small(experiment) or timezone.now() - as_of >= LARGE_REFRESH_INTERVAL:
            refresh_experiment(experiment)


def is_small(experiment: Experiment) -> bool:
    """Return whether `experiment` has few enough slates to process within a request."""
    return not experiment.slates.values("pk")[MAX_SMALL_EXPERIMENT_SLATES:].exists()


def refresh_experiment(experiment: Experiment) -> None:
    """Compute and store the results, unless they are final, after which the slates expire."""
    unchanged_row = Experiment.objects.unfinished().filter(
        pk=experiment.pk, ended_at=experiment.ended_at
    )
    if unchanged_row.exists():
        now, deadline = timezone.now(), experiment.attribution_ends_at
        results = _compute_results(experiment, min(now, deadline or now))
        if deadline and now < deadline:
            results[PROVISIONAL_KEY] = True
        # `save` would make every process reload its strategies.
        unchanged_row.update(results=results)


def end_experiment(experiment: Experiment) -> None:
    """End `experiment`, and clear its results so that the next refresh computes them again."""
    experiment.refresh_from_db()
    if not experiment.ended_at:
        experiment.ended_at, experiment.results = timezone.now(), None
        experiment.save(update_fields=["ended_at", "results"])


def _compute_results(experiment: Experiment, until: datetime) -> dict[str, Any]:
    """Return the value of `Experiment.results`. Existing rows fix its keys."""
    cohort = Cohort(experiment, until)
    results: dict[str, Any] = {"as_of": until.isoformat(), "visitors": len(cohort.arms)}
    if not cohort.arms:
        return results
    exposure_times = np.array([exposed_at.timestamp() for exposed_at in cohort.exposure_times])
    analysis_times = np.linspace(exposure_times[0], until.timestamp(), ANALYSIS_COUNT + 1)[1:]
    arms, is_paired = np.array(cohort.arms), experiment.interleaves
    arm_masks = [np.full(len(arms), True) if is_paired else arms == arm for arm in ARMS]

    observations_by_metric, revenue_details = _collect_observations(experiment, cohort, until)
    metrics: dict[str, Summary] = {}
    for metric, observations in observations_by_metric.items():
        summarise = _summarise_revenue if metric == REVENUE else _summarise_counts
        summary = metrics[metric] = dict(revenue_details if metric == REVENUE else {})
        summary["differences"] = []
        cumulative_sums = observations.iter_cumulative_sums(len(arms), analysis_times)
        for analysis_time, sums in zip(analysis_times, cumulative_sums, strict=True):
            mask_a, mask_b = (mask & (exposure_times <= analysis_time) for mask in arm_masks)
            difference, totals = summarise(sums[0, mask_a], sums[1, mask_b], is_paired)
            summary["differences"].append(difference and difference.to_json())
            summary |= totals

    arm_sizes = [int(mask.sum()) for mask in arm_masks]
    first_pick_counts = {arm: Count("pk", filter=Q(teams__startswith=arm)) for arm in ARMS}
    # Only recommendation slates randomise the first pick independently each time.
    drafts = cohort.slates.filter(kind=Slate.Kind.PICKS)
    return results | {
        "simulated": cohort.simulated_count,
        "crossed": cohort.crossover_count,
        "sizes": arm_sizes,
        "tosses": list(drafts.aggregate(**first_pick_counts).values()) if is_paired else arm_sizes,
        "fallbacks": _compute_fallback_fractions(experiment, cohort),
        "looks": analysis_times.tolist(),
        "measures": metrics,
    }


def _summarise_counts(a: Floats, b: Floats, is_paired: bool) -> tuple[Difference | None, Summary]:
    totals = [int(confidence_sequence.clip_counts(arm).sum()) for arm in (a, b)]
    return confidence_sequence.compare_arms(a, b, is_paired), {"totals": totals}


def _summarise_revenue(a: Floats, b: Floats, is_paired: bool) -> tuple[Difference | None, Summary]:
    cap = revenue.compute_revenue_cap(a, b)
    return revenue.compare_revenue(a, b, is_paired), {
        "totals": [float(np.minimum(arm, cap).sum()) for arm in (a, b)],
        "uncapped_totals": [float(arm.sum()) for arm in (a, b)],
        "cap": cap,
    }


class Observations:
    """The amounts that one measure credits to arms and visitors, in compact columns."""

    def __init__(self) -> None:
        self.arm_indices, self.rows = array("b"), array("q")
        self.timestamps, self.amounts = array("d"), array("d")

    def add(self, event: AttributedEvent, amount: float) -> None:
        self.arm_indices.append(ARMS.index(event.arm))
        self.rows.append(event.row)
        self.timestamps.append(event.created_at.timestamp())
        self.amounts.append(amount)

    def iter_cumulative_sums(self, visitor_count: int, analysis_times: Floats) -> Iterator[Floats]:
        """Yield the sums up to each analysis time, indexed by arm and visitor."""
        sums = np.zeros((len(ARMS), visitor_count))
        arm_indices, rows, amounts = map(np.asarray, (self.arm_indices, self.rows, self.amounts))
        analysis_indices = np.searchsorted(analysis_times, self.timestamps)
        for index in range(len(analysis_times)):
            mask = analysis_indices == index
            np.add.at(sums, (arm_indices[mask], rows[mask]), amounts[mask])
            yield sums


def _collect_observations(
    experiment: Experiment, cohort: Cohort, until: datetime
) -> tuple[dict[str, Observations], Summary]:
    """Return each measure's observations, and the currency and omissions of the revenue."""
    by_metric: dict[str, Observations] = {metric: Observations() for metric in EVENT_TYPES}
    by_currency: dict[str, Observations] = defaultdict(Observations)
    for event in iter_attributed_events(experiment, cohort, until):
        by_metric[event.type].add(event, 1)
        if event.type == Event.Type.BOOKING and event.value is not None and event.currency:
            by_currency[event.currency].add(event, event.value)
    currency = experiment.currency or max(
        sorted(by_currency), key=lambda code: len(by_currency[code].rows), default=""
    )
    if not currency:
        return by_metric, {}
    by_metric[REVENUE] = by_currency[currency]
    omitted_count = len(by_metric[Event.Type.BOOKING].rows) - len(by_metric[REVENUE].rows)
    return by_metric, {"currency": currency, "omitted_bookings": omitted_count}


def _compute_fallback_fractions(experiment: Experiment, cohort: Cohort) -> list[float]:
    """Return, for each arm, the fraction of its slates that a fallback strategy served."""
    slates = cohort.slates.filter(
        kind__in=[Slate.Kind.PICKS, Slate.Kind.RANKING, Slate.Kind.SERVER]
    )
    groups = slates.values_list("arm", "fallback__from", "fallback__also").annotate(Count("pk"))
    slate_counts, fallback_counts = Counter[str](), Counter[str]()
    for slate_arm, *failed_strategies, count in groups:
        for arm, strategy_name in experiment.arms.items():
            if slate_arm in (arm, ""):
                slate_counts[arm] += count
                fallback_counts[arm] += count * (strategy_name in failed_strategies)
    return [fallback_counts[arm] / (slate_counts[arm] or 1) for arm in ARMS]
