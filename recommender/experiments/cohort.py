"""An experiment's visitors, and the attribution of their events to its arms."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef, Q

from recommender.engine.strategies.upstream import UpstreamStrategy
from recommender.models import Event, Experiment

ARMS = ("A", "B")
EVENT_TYPES = [metric for metric in Experiment.Metric.values if metric in Event.Type.values]


class Cohort:
    """The visitors who were shown a slate of the experiment, in order of first exposure."""

    def __init__(self, experiment: Experiment, until: datetime) -> None:
        self.ended_at = min(until, experiment.ended_at or until)
        # An impression only repeats its ranking, at a time that the caller chooses.
        self.slates = experiment.slates.filter(created_at__lte=self.ended_at, ranking_id=None)
        self.row_by_visitor: dict[int, int] = {}
        self.exposure_times: list[datetime] = []
        self.arms: list[str] = []
        self.simulated_count = self.crossover_count = 0
        exposures = self.slates.values_list("visitor", "arm", "visitor__simulated")
        first_exposures = exposures.annotate(exposed_at=Min("created_at")).order_by("exposed_at")
        for visitor_id, arm, simulated, exposed_at in first_exposures.iterator():
            # A sign-in can merge visitors of both arms. The first arm keeps the merged visitor,
            # because dropping them would select on an outcome that an arm may have caused.
            if visitor_id in self.row_by_visitor:
                self.crossover_count += 1
                continue
            self.row_by_visitor[visitor_id] = len(self.arms)
            self.exposure_times.append(exposed_at)
            self.arms.append(arm)
            self.simulated_count += simulated


class AttributedEvent(NamedTuple):
    """An event, with the arm that it counts for and its visitor's row in the cohort."""

    arm: str
    row: int
    type: str
    created_at: datetime
    value: float | None
    currency: str


def iter_attributed_events(
    experiment: Experiment, cohort: Cohort, until: datetime
) -> Iterator[AttributedEvent]:
    """Yield each event that counts. Only a booking can count after the experiment has ended."""
    events = Event.objects.filter(
        _build_window_filter(experiment, cohort),
        catalogue=experiment.catalogue,
        type__in=EVENT_TYPES,
        undone=False,
        created_at__range=(cohort.exposure_times[0], until),
    )
    fields = ["visitor", "type", "item", "created_at", "value", "currency", "slate__promoted"]
    # An A/B test counts events on every slate or none, so that an arm gains nothing by diverting
    # clicks from the search results below it.
    if is_paired := experiment.interleaves:
        events = events.filter(slate__experiment=experiment)
        fields += ["slate__items", "slate__teams"]
    # `upstream` applies no promotion, so omitting promoted items would penalise the other arm.
    omits_promoted = is_paired or UpstreamStrategy.name not in experiment.arms.values()
    rows = events.values_list(*fields).iterator()
    for visitor_id, event_type, key, created_at, value, currency, promoted_keys, *draft in rows:
        row = cohort.row_by_visitor.get(visitor_id)
        if row is None or created_at < cohort.exposure_times[row]:
            continue
        arm = dict(zip(*draft, strict=False)).get(key) if is_paired else cohort.arms[row]
        if arm in ARMS and not (omits_promoted and key in (promoted_keys or ())):
            yield AttributedEvent(arm, row, event_type, created_at, value, currency)


def _build_window_filter(experiment: Experiment, cohort: Cohort) -> Q:
    is_before_end = Q(created_at__lte=cohort.ended_at)
    if experiment.attribution_days is None:
        return is_before_end
    recent_slates = cohort.slates.filter(
        visitor=OuterRef("visitor"),
        created_at__lte=OuterRef("created_at"),
        created_at__gte=OuterRef("created_at") - timedelta(experiment.attribution_days),
    )
    is_booking = Q(type=Event.Type.BOOKING)
    return (~is_booking & is_before_end) | (is_booking & Q(Exists(recent_slates)))
