"""The slate pages: the items shown, the visitor's events, and the decomposed scores."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from recommender.admin.event_log import VisitorDataAdmin, can_view
from recommender.admin.findings import format_strategy
from recommender.admin.plots.posterior import plot_contributions
from recommender.catalogues.labels import FeatureLabels, get_titles_by_key
from recommender.catalogues.registry import CATALOGUES
from recommender.engine.features.types import Items
from recommender.engine.strategies import baselines
from recommender.models import Event, Experiment, Posterior, Slate
from recommender.reporting.attribution import Explanation, explain_slate, get_strategy_names
from recommender.serving.search import BEST

MAX_ROWS = 200
MAX_EVENTS = 500
FILTER_OPERATORS = {"at_least": "≥", "at_most": "≤", "tags": "with", "occasion": "="}
REASON_TEMPLATES = {
    "low": "They tend to open ones that are low in {feature}",
    "high": "They tend to open ones that are high in {feature}",
    "near": "Near their usual {feature} of {label}",
    "tag": "They tend to open ones with “{label}”",
    "area": "They tend to open ones in “{label}”",
    "confirmed": "They confirmed the preference {label}",
    "lower": "They asked for ones lower in {feature}",
    "higher": "They asked for ones higher in {feature}",
    "similar": "They asked for more like another one",
    "merit": "Better than most here in {feature}",
    "liked": "Because they liked {label}",
    "opened": "They opened this one",
    "matches": "Fits their search",
    "exploring": "A long shot, in case we are wrong",
}


@admin.display(description="Ordered by")
def format_ordering(slate: Slate) -> str:
    if slate.kind != Slate.Kind.SEARCH:
        return format_strategy(slate.strategy)
    if slate.strategy == BEST:
        return "best match"
    return format_strategy(baselines.SORT_PREFIX + slate.strategy)


@admin.register(Slate)
class SlateAdmin(VisitorDataAdmin):
    """Shows a slate as it was recorded, with reconstructed scores."""

    window_field = "created_at"
    deferred_fields = ["items", "features", "reasons"]
    list_display = [
        *("__str__", "render_visitor_link", "kind", "scope"),
        *(format_ordering, "format_fallback", "arm", "created_at"),
    ]
    list_filter = ["kind"]

    @admin.display(description="Fallback")
    def format_fallback(self, slate: Slate) -> str | None:
        return slate.fallback and f"From {slate.fallback['from']}"

    def get_detail_context(self, request: HttpRequest, slate: Slate) -> dict[str, Any]:
        labels, keys = FeatureLabels(slate.catalogue, slate.scope), slate.items[:MAX_ROWS]
        strategies = get_strategy_names(slate)
        explanations = [
            explain_slate(slate, arm, name)
            for arm, name in strategies.items()
            if not name.startswith(baselines.SORT_PREFIX) and can_view(request, Posterior)
        ]
        sources = [key for explanation in explanations for key in explanation.source_keys.values()]
        titles = get_titles_by_key(slate.catalogue, [*keys, *sources])
        events = []
        if can_view(request, Event):
            events = list(slate.events.order_by("created_at")[:MAX_EVENTS])
        items = Items(slate.items, slate.features)
        catalogue = CATALOGUES.get(slate.catalogue)
        placeholders = catalogue.placeholder_values if catalogue else {}
        rows = [
            {
                "position": index + 1,
                "title": titles[key],
                "badges": _get_badges(slate, index),
                "events": [event for event in events if event.item == key],
                "reasons": [
                    _format_reason(code, labels)
                    for codes in slate.reasons[index : index + 1]
                    for code in codes
                ],
                "values": [
                    _format_value(items.column(name)[index], placeholders.get(name))
                    for name in slate.features
                ],
            }
            for index, key in enumerate(keys)
        ]
        return {
            "ordering": format_ordering(slate),
            "filters": format_filters(slate, labels),
            "experiment": slate.experiment if can_view(request, Experiment) else None,
            "sorts": [
                format_strategy(name)
                for name in strategies.values()
                if baselines.SORT_PREFIX in name
            ],
            "has_frozen_order": slate.strategy == BEST,
            "features": [labels[name] for name in slate.features],
            "rows": rows,
            "score_tables": [
                _build_score_table(explanation, slate, rows, titles, labels)
                for explanation in explanations
            ],
        }


def format_filters(slate: Slate, labels: FeatureLabels) -> list[str]:
    """Return a description of each filter that the slate recorded."""
    filters = slate.filters
    descriptions = [
        f"{labels[name]} {operator} {_format_value(value)}"
        for kind, operator in FILTER_OPERATORS.items()
        for name, value in filters.get(kind, {}).items()
    ]
    for latitude, longitude, radius_km in filters.get("circles", {}).values():
        descriptions.append(f"within {radius_km:g} km of {latitude}, {longitude}")
    for west, south, east, north in filters.get("boxes", {}).values():
        descriptions.append(f"between {south}, {west} and {north}, {east}")
    return descriptions + [f"“{filters[name]}”" for name in ("locality", "text") if name in filters]


def _get_badges(slate: Slate, index: int) -> list[str]:
    key, team = slate.items[index], slate.teams[index : index + 1].strip("-")
    conditions = {
        "promoted": key in (slate.promoted or ()),
        "from elsewhere": key in (slate.out_of_scope_keys or ()),
        f"drafted by {team}": team,
    }
    return [badge for badge, applies in conditions.items() if applies]


def _format_reason(code: str, labels: FeatureLabels) -> str:
    """Return host-neutral text for a code such as "low:price:". Other text is returned as is."""
    kind, *arguments = code.split(":", 2)
    if kind not in REASON_TEMPLATES or len(arguments) < 2:
        return code
    feature = labels[arguments[0]].partition(" (")[0].lower()
    return REASON_TEMPLATES[kind].format(feature=feature, label=arguments[1])


def _format_value(value: Any, placeholder: float | None = None) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_value, value)) or "none"
    if value is None or value == placeholder:
        return "unknown"
    return f"{value:,.7g}" if isinstance(value, float) else str(value)


def _build_headings(explanation: Explanation, labels: FeatureLabels) -> list[str]:
    """Return unique column headings. They omit units, because a contribution is a utility."""
    unitless_labels = {name: labels[name].partition(" (")[0] for name in explanation.contributions}
    all_labels = [*unitless_labels.values(), *explanation.extra_terms]
    feature_headings = [
        label if all_labels.count(label) == 1 else f"{label} ({name})"
        for name, label in unitless_labels.items()
    ]
    return [*feature_headings, *explanation.extra_terms]


def _build_score_table(
    explanation: Explanation,
    slate: Slate,
    rows: list[dict[str, Any]],
    titles: dict[str, str],
    labels: FeatureLabels,
) -> dict[str, Any]:
    if (scores := explanation.scores) is None:
        return {"explanation": explanation}
    columns = [*explanation.contributions.values(), *explanation.extra_terms.values()]
    terms = dict(zip(_build_headings(explanation, labels), columns, strict=True))
    scored_rows = [
        row
        | {
            "terms": [float(term[index]) for term in terms.values()],
            "score": float(scores[index]),
            "rank": explanation.ranks[index],
            "source": titles.get(explanation.source_keys.get(key, "")),
        }
        for index, (row, key) in enumerate(zip(rows, slate.items, strict=False))
        if key not in (slate.out_of_scope_keys or ())
    ]
    chart = ""
    if terms and rows and not slate.out_of_scope_keys:
        chart = plot_contributions([row["title"] for row in rows], terms, scores)
    return {"explanation": explanation, "terms": list(terms), "rows": scored_rows, "chart": chart}
