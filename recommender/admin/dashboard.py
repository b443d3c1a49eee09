"""The dashboard: engagement rates, pipeline health and population versions."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import pluralize
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone

from recommender.admin import populations
from recommender.admin.base import ReadOnlyAdmin
from recommender.admin.findings import Findings
from recommender.admin.plots import rates
from recommender.background.jobs import JOBS
from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES
from recommender.models import (
    CatalogueState,
    DailyTotal,
    Experiment,
    Failure,
    Population,
    PopulationPin,
    Slate,
)
from recommender.reporting.dashboard import (
    Counts,
    EngagementReport,
    ReportFilter,
    get_engagement_report,
)
from recommender.reporting.health import get_pipeline_health
from recommender.reporting.packages import count_package_slates
from recommender.reporting.rollup import refresh_totals

PERIODS = {1: "Today", 7: "7 days", 30: "30 days", 90: "90 days", 365: "A year", 1826: "5 years"}
SIMULATED_BY_CHOICE = {"": None, "real": False, "simulated": True}
STALE_AFTER = timedelta(minutes=20)
REFRESH_TIMEOUT_SECONDS = 3
MAX_RECENT_ROWS = 5


class FilterForm(forms.Form):
    """The dashboard's query parameters."""

    catalogue = forms.ChoiceField(choices=lambda: [(name, name) for name in CATALOGUES])
    days = forms.TypedChoiceField(label="Period", choices=PERIODS, coerce=int)
    kind = forms.ChoiceField(
        label="Lists",
        choices={"": "All"}
        | {kind: label for kind, label in rates.KIND_LABELS.items() if kind != Slate.Kind.LINK},
        required=False,
    )
    strategy = forms.CharField(max_length=100, required=False, widget=forms.Select)
    visitors = forms.ChoiceField(
        choices={name: name.title() or "All" for name in SIMULATED_BY_CHOICE}, required=False
    )

    def to_report_filter(self) -> ReportFilter:
        values = dict(self.cleaned_data)
        return ReportFilter(simulated=SIMULATED_BY_CHOICE[values.pop("visitors")], **values)

    def set_strategy_choices(self, strategies: list[str]) -> None:
        names = dict.fromkeys(["", *strategies, self.cleaned_data["strategy"]])
        self.fields["strategy"].widget.choices = [(name, name or "All") for name in names]


@admin.register(DailyTotal)
class DashboardAdmin(ReadOnlyAdmin):
    """Replaces the change list of `DailyTotal` with the dashboard."""

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.dashboard_view)
        return [path("", view, name="recommender_dailytotal_changelist")]

    def dashboard_view(self, request: HttpRequest) -> HttpResponse:
        """Render the dashboard, or refresh the totals on a POST."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        if request.method == "POST":
            if not refresh_totals(REFRESH_TIMEOUT_SECONDS):
                message = "There is more to count than one request can. The periodic job goes on."
                self.message_user(request, message, "warning")
            return HttpResponseRedirect(request.get_full_path())
        defaults = {"catalogue": _get_default_catalogue_name(), "days": ReportFilter.days}
        form = FilterForm(defaults | request.GET.dict(), label_suffix="")
        context = self.admin_site.each_context(request) | {
            "title": "Is it working?",
            "opts": self.opts,
            "form": form,
            "catalogue_count": len(CATALOGUES),
        }
        if form.is_valid():
            report_filter = form.to_report_filter()
            report = get_engagement_report(report_filter)
            form.set_strategy_choices(report.strategies)
            context |= _get_rates_context(report) | _get_pipeline_context(request)
            context["package_counts"] = count_package_slates(report_filter)
            if self.admin_site.get_model_admin(Experiment).has_view_permission(request):
                experiments = Experiment.objects.filter(catalogue=report_filter.catalogue)
                latest = experiments.order_by("started_at").last()
                context |= {"can_view_experiments": True, "findings": latest and Findings(latest)}
            if self.admin_site.get_model_admin(Population).has_view_permission(request):
                context |= _get_populations_context(CATALOGUES[report_filter.catalogue])
        status = 400 if form.errors and CATALOGUES else 200
        return TemplateResponse(request, "admin/recommender/dashboard.html", context, status=status)


def _get_default_catalogue_name() -> str:
    """Return the first catalogue that has totals, or else the first registered one."""
    names_with_totals = set(DailyTotal.objects.values_list("catalogue", flat=True).distinct())
    return min(CATALOGUES, key=lambda name: name not in names_with_totals, default="")


def _get_rates_context(report: EngagementReport) -> dict[str, Any]:
    state, overall = report.state, report.overall
    fallback_count = sum(counts.shown for counts in report.fallbacks.values())
    rate_rows = [
        *zip(
            [f"{label} rate" for label in rates.OUTCOME_LABELS],
            overall.rates,
            overall.outcomes,
            strict=True,
        ),
        ("Fallbacks", fallback_count / (overall.shown or 1), fallback_count),
    ]
    tiles = [("Lists shown", f"{overall.shown:,}", "")] + [
        (label, rates.format_percent(rate), f"{count:,} list{pluralize(count)}")
        for label, rate, count in rate_rows
    ]
    for currency, booking_count, value in report.revenue:
        note = f"{booking_count:,} booking{pluralize(booking_count)}, from any list or none"
        tiles.append((f"Revenue, {currency or 'no currency'}", f"{value:,.0f}", note))
    if state and state.items:
        coverage = rates.format_percent(report.shown_item_count / state.items)
        note = f"{report.shown_item_count:,} of {state.items:,} items, on any list"
        tiles.append(("Catalogue shown", coverage, note))
    fallbacks: dict[tuple[str, ...], Counts] = {
        (*value.rsplit(": ", 1), strategy): counts
        for (value, strategy), counts in report.fallbacks.items()
    }
    headings = ["Could not serve", "Cause", "Served by", "Lists"]
    return {
        "report": report,
        "is_stale": state and timezone.now() - state.as_of > STALE_AFTER,
        "tiles": tiles,
        "breakdowns": rates.build_breakdowns(report) if overall.shown else [],
        "fallback_table": fallbacks and rates.render_rate_table(headings, fallbacks),
    }


def _get_pipeline_context(request: HttpRequest) -> dict[str, Any]:
    now, health = datetime.now(UTC), get_pipeline_health()
    jobs = []
    for name, job in JOBS.items():
        timestamp = health.job_success_times.get(name)
        succeeded_at = None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
        is_overdue = succeeded_at and now - succeeded_at > 2 * job.interval + job.timeout
        jobs.append((name.replace("_", " ").capitalize(), succeeded_at, is_overdue))
    failures = Failure.objects.order_by("-last_at")[:MAX_RECENT_ROWS]
    return {
        "lag_seconds": health.lag_seconds,
        "pending_count": health.pending_count,
        "failing_count": health.failing_count,
        "failure_count": sum(health.failure_counts.values()),
        "failures": list(failures) if request.user.has_perm("recommender.view_failure") else [],
        "jobs": jobs,
    }


def _get_populations_context(catalogue: Catalogue) -> dict[str, Any]:
    state = CatalogueState.objects.filter(name=catalogue.name).first() or CatalogueState()
    versions = populations.get_annotated_populations().filter(catalogue=catalogue.name)
    is_recent = Q(pk__in=versions.values("pk")[:MAX_RECENT_ROWS])
    active_version = state.live_populations.get(catalogue.strategy_name, 0)
    columns = populations.format_status, populations.format_visitors, populations.format_loss
    return {
        "can_view_populations": True,
        "strategy": catalogue.strategy_name,
        "active_version": active_version,
        "fit_started_at": state.fit_started_at,
        "cluster_charts": populations.render_cluster_charts(active_version),
        "pins": list(PopulationPin.objects.filter(catalogue=catalogue.name)),
        "versions": [
            (version, [format_cell(version) for format_cell in columns])
            for version in versions.filter(is_recent | Q(pk__in=state.live_populations.values()))
        ],
    }
