"""The pages that list population versions, and pin the active one."""

from typing import Any

from django.contrib import admin
from django.db.models import Exists, F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from recommender.admin.base import ReadOnlyAdmin
from recommender.admin.plots.clusters import render_clusters
from recommender.exceptions import Refusal
from recommender.learning import population_versions
from recommender.models import CatalogueState, Population, PopulationPin

COLUMNS = "format_status", "catalogue", "strategy", "format_visitors", "format_loss", "created_at"
PIN_NOTICE = "This holds until you let refits go live again."


def get_annotated_populations() -> QuerySet[Any]:
    """Return the populations, newest first, with the annotations that the formatters read.

    The fitted parameters can run to megabytes, so only the displayed keys are fetched.
    """
    state = CatalogueState.objects.filter(name=OuterRef("catalogue"))
    pin = PopulationPin.objects.filter(
        catalogue=OuterRef("catalogue"), strategy=OuterRef("strategy")
    )
    return (
        Population.objects.defer("parameters")
        .annotate(
            active_versions=Subquery(state.values("live_populations")),
            is_pinned=Exists(pin),
            loss=F("parameters__held_out"),
            simulated=F("parameters__simulated"),
        )
        .order_by("-pk")
    )


def _is_active(population: Any) -> bool:
    return bool((population.active_versions or {}).get(population.strategy) == population.pk)


@admin.display(description="Status")
def format_status(population: Any) -> str:
    if _is_active(population):
        return "Live, held by staff" if population.is_pinned else "Live"
    return "Not live"


@admin.display(description="Visitors")
def format_visitors(population: Any) -> str:
    return f"{population.visitor_count:,}{', with simulated ones' if population.simulated else ''}"


@admin.display(description="Held-out log loss")
def format_loss(population: Any) -> str:
    match population.loss:
        case {"before": before, "after": after}:
            return f"{after:.3f}, from {before:.3f}"
    return "Not measured"


def render_cluster_charts(version: int) -> str:
    """Return the HTML for a version's clusters, or an empty string if it has none."""
    rows = Population.objects.filter(pk=version)
    row = rows.values_list("parameters__clusters", "parameters__favourites").first()
    return render_clusters(*row) if row and row[0] else ""


@admin.register(Population)
class PopulationAdmin(ReadOnlyAdmin):
    """Shows population versions, with actions that pin and unpin the active one."""

    fields = list(COLUMNS)
    list_display = ["__str__", *COLUMNS]
    list_filter = ["catalogue", "strategy"]
    actions = ["pin_version", "pin_default_prior", "unpin_version"]
    list_per_page = 20

    format_status = staticmethod(format_status)
    format_visitors = staticmethod(format_visitors)
    format_loss = staticmethod(format_loss)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Population]:
        return get_annotated_populations()

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        population = context["original"]
        context |= {
            "title": str(population),
            "subtitle": None,
            "cluster_charts": render_cluster_charts(population.pk),
            "is_active": _is_active(population),
            "can_pin": self.has_pin_permission(request),
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def has_pin_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("recommender.change_population")

    @admin.action(description="Make the selected version live", permissions=["pin"])
    def pin_version(self, request: HttpRequest, queryset: QuerySet[Population]) -> None:
        if queryset.count() != 1:
            self.message_user(request, "Select one version.", "error")
            return
        population = queryset[0]
        try:
            population_versions.pin_population(
                population.catalogue, population.strategy, population.pk
            )
        except Refusal as error:
            self.message_user(request, str(error), "error")
        else:
            self._log_and_notify(request, population, f"{population} is live. {PIN_NOTICE}")

    @admin.action(description="Serve with no population", permissions=["pin"])
    def pin_default_prior(self, request: HttpRequest, queryset: QuerySet[Population]) -> None:
        for population in _deduplicate_by_strategy(queryset):
            population_versions.pin_population(population.catalogue, population.strategy, 0)
            message = f"No population of {population.strategy} is live. {PIN_NOTICE}"
            self._log_and_notify(request, population, message)

    @admin.action(description="Let refits go live again", permissions=["pin"])
    def unpin_version(self, request: HttpRequest, queryset: QuerySet[Population]) -> None:
        for population in _deduplicate_by_strategy(queryset):
            population_versions.unpin_population(population.catalogue, population.strategy)
            message = f"The next refit of {population.strategy} may go live."
            self._log_and_notify(request, population, message)

    def _log_and_notify(self, request: HttpRequest, population: Population, message: str) -> None:
        self.log_change(request, population, message)
        self.message_user(request, message)


def _deduplicate_by_strategy(queryset: QuerySet[Population]) -> list[Population]:
    return list({(row.catalogue, row.strategy): row for row in queryset}.values())
