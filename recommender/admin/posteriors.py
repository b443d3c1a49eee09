"""The posterior pages, and the posterior summary that the visitor page also shows."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from recommender.admin.event_log import VisitorDataAdmin
from recommender.admin.plots import posterior as plots
from recommender.catalogues.labels import FeatureLabels, get_titles_by_key
from recommender.engine.explanations import learning_curve
from recommender.engine.explanations.utility import LinearUtility, get_posterior_draws
from recommender.engine.strategies.base import PosteriorSample
from recommender.engine.thesis.strategy import Thesis
from recommender.models import Posterior
from recommender.reporting.reconstruction import (
    Reconstruction,
    collect_warnings,
    load_stored_sample,
    reconstruct_posterior,
)

MAX_RATINGS = 50
CORRUPT_POSTERIOR_WARNING = (
    "The stored posterior is damaged, so what follows is recomputed from the record. "
    "Recompute, on the visitor's page, replaces it."
)


@admin.register(Posterior)
class PosteriorAdmin(VisitorDataAdmin):
    """Shows a stored posterior with its charts and convergence diagnostics."""

    deferred_fields = ["draws", "ratings", "shortlist"]
    list_display = [
        *("__str__", "render_visitor_link", "scope", "strategy", "choice_count"),
        *("format_diagnostics", "updated_at"),
    ]

    @admin.display(description="Diagnostics")
    def format_diagnostics(self, posterior: Posterior) -> str | None:
        values = [("ESS {:.0f}", posterior.ess), ("R-hat {:.2f}", posterior.rhat)]
        text = ", ".join(template.format(value) for template, value in values if value is not None)
        return (
            f"{text} (poor)"
            if learning_curve.get_convergence_warnings(posterior.ess, posterior.rhat)
            else text or None
        )

    def get_detail_context(self, request: HttpRequest, posterior: Posterior) -> dict[str, Any]:
        return {"summary": summarise_posterior(posterior, posterior.visitor.revision)}


def summarise_posterior(posterior: Posterior, visitor_revision: int) -> dict[str, Any]:
    """Return `summary` for `detail/posterior_summary.html`. An error becomes a warning in it."""
    summary: dict[str, Any] = {"posterior": posterior, "warnings": []}
    with collect_warnings(summary["warnings"]):
        summary |= _build_summary(posterior, visitor_revision)
    return summary


def _build_summary(posterior: Posterior, visitor_revision: int) -> dict[str, Any]:
    reconstruction = reconstruct_posterior(
        posterior, posterior.strategy, posterior.population_version
    )
    warnings, stored_sample = reconstruction.warnings, load_stored_sample(posterior, reconstruction)
    if stored_sample is None:
        warnings.append(CORRUPT_POSTERIOR_WARNING)
    elif posterior.revision < visitor_revision:
        warnings.append("The visitor has acted since this was stored. The charts include that.")
        stored_sample = None
    sample = stored_sample or reconstruction.posterior
    # An approximate update stores no diagnostics.
    diagnosed_sample = sample if sample.ess is not None else reconstruction.posterior
    summary = {
        "warnings": warnings,
        "item_name": reconstruction.context.catalogue.item_name,
        "choice_count": sample.choice_count,
        "ess": diagnosed_sample.ess,
        "rhat": diagnosed_sample.rhat,
        "is_resampled": diagnosed_sample is not stored_sample,
        "convergence_warnings": learning_curve.get_convergence_warnings(
            diagnosed_sample.ess, diagnosed_sample.rhat
        ),
    }
    if reconstruction.utility:
        return summary | _summarise_weights(reconstruction, reconstruction.utility, sample)
    return summary | {"has_no_weights": True, "ratings": _list_ratings(posterior.catalogue, sample)}


def _summarise_weights(
    reconstruction: Reconstruction, utility: LinearUtility, sample: PosteriorSample
) -> dict[str, Any]:
    item_index, catalogue = reconstruction.item_index, reconstruction.context.catalogue
    fresh_sample, rng = reconstruction.posterior, reconstruction.rng
    labels = FeatureLabels(catalogue.name, item_index.basis.scope)
    names = utility.strategy.get_weight_names(item_index.basis)
    prior_draws, draws = learning_curve.sample_prior(utility, item_index, rng), sample.draws
    memberships = learning_curve.compute_memberships(
        reconstruction.evidence, fresh_sample, item_index
    )
    summary: dict[str, Any] = {
        "clusters": [
            {
                "name": cluster.name,
                "description": cluster.description,
                "probability": cluster.probability,
            }
            for cluster in memberships
        ],
        "weights": list(zip(names, draws.mean(axis=0), draws.std(axis=0), strict=True)),
    }
    if isinstance(utility.strategy, Thesis):
        # It stores 50 draws, too few for a histogram, and may add as many from other visitors.
        draws, weight_labels = get_posterior_draws(fresh_sample), [labels[name] for name in names]
        summary["marginal_charts"] = list(plots.plot_marginals(draws, prior_draws, weight_labels))
        summary["pair_chart"] = plots.plot_pairs(draws, weight_labels)
    utility_charts = plots.plot_utilities(utility, item_index, draws, prior_draws, labels)
    summary["utility_charts"] = list(utility_charts)
    if reconstruction.choices:
        curve = learning_curve.compute_learning_curve(
            utility, item_index, reconstruction.choices, rng
        )
        summary["learning_charts"] = list(
            plots.plot_learning_curve(
                curve, item_index.basis.numeric_encoders, labels, catalogue.item_name
            )
        )
    if (trace := fresh_sample.trace) is not None:
        worst_index = learning_curve.find_least_converged_weight(trace)
        summary["trace_chart"] = plots.plot_trace(trace[:, :, worst_index], names[worst_index])
    return summary


def _list_ratings(catalogue_name: str, sample: PosteriorSample) -> list[dict[str, Any]]:
    """Return table rows for the visitor's explicit and implicit ratings, newest first."""
    ratings = [rating for rating in sample.ratings if rating.has_event][::-1][:MAX_RATINGS]
    titles = get_titles_by_key(catalogue_name, (rating.key for rating in ratings))
    return [
        {"title": titles[rating.key], "value": rating.value, "is_explicit": rating.is_explicit}
        for rating in ratings
    ]
