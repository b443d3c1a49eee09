"""The pages that start, show and end experiments."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from recommender.admin.base import ModelAdmin, ModelForm
from recommender.admin.findings import Findings, format_strategy
from recommender.catalogues.registry import CATALOGUES
from recommender.engine.strategies.registry import STRATEGIES
from recommender.experiments.export import render_results_csv
from recommender.experiments.results import end_experiment, is_small, refresh_experiment
from recommender.experiments.validation import (
    DEFAULT_ATTRIBUTION_DAYS,
    iter_start_errors,
    list_sort_strategies,
)
from recommender.models import Experiment

ADD_FIELDS = [
    "catalogue",
    "design",
    "arm_a",
    "arm_b",
    "primary_metric",
    "currency",
    "attribution_days",
]
READ_ONLY_FIELDS = [
    "catalogue",
    "design",
    "format_arms",
    "primary_metric",
    "currency",
    "attribution_days",
    "started_at",
    "ended_at",
]


def _get_arm_choices() -> list[Any]:
    sort_strategies = list_sort_strategies(CATALOGUES.values())
    groups = [
        (label, [(name, format_strategy(name)) for name in names])
        for label, names in (("Strategies", list(STRATEGIES)), ("Plain sorts", sort_strategies))
    ]
    return [("", "---------"), *groups]


class NewExperimentForm(ModelForm):
    """Checks that the catalogue has no running experiment, and supports both arms."""

    catalogue = forms.ChoiceField(choices=lambda: [(name, name) for name in CATALOGUES])
    arm_a = forms.ChoiceField(label="Arm A", choices=_get_arm_choices, help_text="What you had.")
    arm_b = forms.ChoiceField(
        label="Arm B",
        choices=_get_arm_choices,
        help_text="What may be better. The experiment starts when you save.",
    )

    def clean(self) -> None:
        super().clean()
        if not (catalogue := CATALOGUES.get(self.cleaned_data.get("catalogue", ""))):
            return
        arms = self.cleaned_data.get("arm_a"), self.cleaned_data.get("arm_b")
        for field, message in iter_start_errors(catalogue, *arms):
            self.add_error(field, message)


@admin.register(Experiment)
class ExperimentAdmin(ModelAdmin):
    """Shows an experiment's findings. Only the name and traffic are editable after creation."""

    list_display = [
        *("name", "format_conclusion", "is_running"),
        *("format_arms", "format_visitors", "started_at"),
    ]
    ordering = ["-started_at"]
    search_fields = ["name"]

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        overrides = {} if obj else {"form": NewExperimentForm}
        return super().get_form(request, obj, change, **kwargs | overrides)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["name", "traffic_percent", *(READ_ONLY_FIELDS if obj else ADD_FIELDS)]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        if obj and obj.ended_at:
            return ["traffic_percent", *READ_ONLY_FIELDS]
        return READ_ONLY_FIELDS if obj else []

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        initial = super().get_changeform_initial_data(request)
        return {"attribution_days": DEFAULT_ATTRIBUTION_DAYS, **initial}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Allow deletion only of a small, ended experiment, because it updates every slate."""
        is_deletable = not obj or (not self.is_running(obj) and is_small(obj))
        return is_deletable and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Experiment, form: Any, change: bool) -> None:
        # Saving every field could overwrite a concurrent end or refresh.
        obj.save(update_fields=form.changed_data if change else None)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if experiment := context["original"]:
            context["findings"], context["is_small"] = Findings(experiment), is_small(experiment)
            context["title"] = "Experiment"
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.action_view))
        action_urls = [
            path(f"<int:pk>/{name}/", view, {"action": name}, f"recommender_experiment_{name}")
            for name in ("refresh", "end")
        ]
        csv_view = self.admin_site.admin_view(self.csv_view)
        csv_url = path("<int:pk>/results.csv", csv_view, name="recommender_experiment_csv")
        return [*action_urls, csv_url, *super().get_urls()]

    def csv_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Return the stored results as a CSV attachment."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        text = render_results_csv(get_object_or_404(Experiment, pk=pk))
        headers = {"Content-Disposition": f'attachment; filename="experiment-{pk}.csv"'}
        return HttpResponse(text, "text/csv; charset=utf-8", headers=headers)

    def action_view(self, request: HttpRequest, pk: int, action: str) -> HttpResponse:
        """End the experiment if `action` is "end", then refresh its results if it is small."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        experiment = get_object_or_404(Experiment, pk=pk)
        if action == "end" and self.is_running(experiment):
            self.log_change(request, experiment, "Ended.")
            end_experiment(experiment)
            self.message_user(request, "Ended. Every visitor gets the site's own strategy again.")
        if is_small(experiment):
            refresh_experiment(experiment)
        return redirect(f"{self.admin_site.name}:recommender_experiment_change", pk)

    @admin.display(description="Running", boolean=True)
    def is_running(self, experiment: Experiment) -> bool:
        return experiment.ended_at is None

    @admin.display(description="Arms")
    def format_arms(self, experiment: Experiment) -> str:
        label_a, label_b = map(format_strategy, experiment.arms.values())
        return f"A: {label_a}; B: {label_b}" + (" (interleaved)" if experiment.interleaves else "")

    @admin.display(description="Visitors")
    def format_visitors(self, experiment: Experiment) -> str:
        findings = Findings(experiment)
        suffix = f" ({findings.simulated_count:,} simulated)" if findings.simulated_count else ""
        return f"{findings.visitor_count:,}{suffix}"

    @admin.display(description="Conclusion")
    def format_conclusion(self, experiment: Experiment) -> str:
        return Findings(experiment).headline
