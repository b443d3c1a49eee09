"""The dashboard's queries. They read daily totals, and never the event log itself."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from recommender.models import DailyRevenue, DailyTotal, RollupState, ShownItem, Slate

Facet = DailyTotal.Facet


class Counts(NamedTuple):
    """Sums of the `DailyTotal` columns of the same names."""

    shown: int = 0
    clicked: int = 0
    book_clicked: int = 0
    booked: int = 0

    @property
    def outcomes(self) -> tuple[int, ...]:
        return self[1:]

    @property
    def rates(self) -> list[float | None]:
        return [count / self.shown if self.shown else None for count in self.outcomes]


@dataclass(frozen=True)
class ReportFilter:
    """The slates to report on. An empty string or `None` matches every value."""

    catalogue: str
    days: int = 30
    kind: str = ""
    strategy: str = ""
    simulated: bool | None = None


@dataclass(frozen=True)
class EngagementReport:
    """Impression and outcome counts for a `ReportFilter`."""

    state: RollupState | None
    """`None` until a refresh has finished."""
    overall: Counts
    by_day: dict[date, Counts]
    """Every day since the period's first slate, including days with none."""
    by_strategy: dict[tuple[str, str], Counts]
    """By slate kind and strategy, most shown first."""
    by_position: dict[int, Counts]
    by_earlier_clicks: dict[int, Counts]
    fallbacks: dict[tuple[str, str], Counts]
    """By "requested strategy: cause", and the strategy that served instead."""
    link_counts: Counts
    """Events on items that were reached by a link rather than from a list."""
    simulated_slate_count: int
    shown_item_count: int
    """Distinct items in the period, ignoring the kind and strategy filters."""
    revenue: list[tuple[str, int, float]]
    """Each currency, with its booking count and value, ignoring the kind and strategy filters."""
    strategies: list[str]
    """Every strategy that served in the period, ignoring the kind and strategy filters."""


def get_engagement_report(report_filter: ReportFilter) -> EngagementReport:
    """Return the counts that match `report_filter`, in a fixed number of queries."""
    today = timezone.now().astimezone(timezone.get_default_timezone()).date()
    first_day, simulated = today - timedelta(report_filter.days - 1), report_filter.simulated
    lookups: dict[str, Any] = {"catalogue": report_filter.catalogue}
    # Listing both values lets the database use the index for the range of days.
    lookups["simulated__in"] = [False, True] if simulated is None else [simulated]
    period_totals = DailyTotal.objects.filter(**lookups, day__gte=first_day)
    list_totals = period_totals.exclude(kind=Slate.Kind.LINK)
    optional = {"kind": report_filter.kind, "strategy": report_filter.strategy}
    totals = list_totals.filter(**{name: value for name, value in optional.items() if value})
    overall_totals = totals.filter(facet=Facet.ALL)

    by_day = {day: counts for (day,), counts in _sum_by(overall_totals, "day").items()}
    start = min(by_day, default=today + timedelta(1))
    days = (start + timedelta(n) for n in range((max([today, *by_day]) - start).days + 1))
    by_facet: dict[str, dict[int, Counts]] = defaultdict(dict)
    binned_totals = totals.filter(facet__in=[Facet.POSITION, Facet.EARLIER_CLICKS])
    bins = _sum_by(binned_totals, "facet", "value")
    for facet, value in sorted(bins, key=lambda key: int(key[1])):
        by_facet[facet][int(value)] = bins[facet, value]
    link_sums = _sum_by(period_totals.filter(kind=Slate.Kind.LINK), "kind")
    strategies = list_totals.filter(facet=Facet.ALL).values_list("strategy", flat=True)
    simulated_totals = overall_totals.filter(simulated=True)
    shown_items = ShownItem.objects.filter(**lookups, last_day__gte=first_day)
    real_row = shown_items.filter(simulated=False, item=OuterRef("item"))
    is_duplicate = Q(simulated=True) & Exists(real_row)
    revenue_days = DailyRevenue.objects.filter(**lookups, day__gte=first_day, booking_count__gt=0)
    revenue = revenue_days.values_list("currency").annotate(Sum("booking_count"), Sum("value"))
    return EngagementReport(
        revenue=list(revenue.order_by("currency")),
        state=RollupState.objects.filter(pk=report_filter.catalogue).first(),
        overall=Counts(*map(sum, zip(*by_day.values(), strict=True))),
        by_day={day: by_day.get(day, Counts()) for day in days},
        by_strategy=_sum_by(overall_totals, "kind", "strategy"),
        by_position=by_facet[Facet.POSITION],
        by_earlier_clicks=by_facet[Facet.EARLIER_CLICKS],
        fallbacks=_sum_by(totals.filter(facet=Facet.FALLBACK), "value", "strategy"),
        link_counts=next(iter(link_sums.values()), Counts()),
        simulated_slate_count=simulated_totals.aggregate(count=Sum("shown", default=0))["count"],
        shown_item_count=shown_items.exclude(is_duplicate).count(),
        strategies=sorted(strategies.distinct()),
    )


def _sum_by(totals: QuerySet[DailyTotal], *fields: str) -> dict[Any, Counts]:
    """Return the sums for each tuple of values of `fields`, most shown first."""
    rows = totals.values_list(*fields).annotate(*(Sum(name) for name in Counts._fields))
    sums = {row[: len(fields)]: Counts(*row[len(fields) :]) for row in rows}
    return dict(sorted(sums.items(), key=lambda entry: (-entry[1].shown, entry[0])))
