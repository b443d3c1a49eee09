"""The export of everything that is stored about a visitor, with item names and learned weights."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from django.db.models import Model, QuerySet

from recommender.candidates.bases import load_basis
from recommender.catalogues.registry import CATALOGUES
from recommender.engine.arrays import from_bytes
from recommender.engine.strategies.registry import STRATEGIES
from recommender.models import Basis, Posterior, Slate, Visitor
from recommender.serving.profile import portrait
from recommender.signals import collect_exports

type Row = dict[str, Any]

OMITTED_FIELDS = {
    *("visitor", "user", "token_hash"),
    # Digests and row indices of caches, which only repeat the exported rows.
    *("seen", "dismissed", "fingerprint", "shortlist", "shortlist_key", "rows"),
    "draws",  # Exported as `weights`.
}


def export_visitor(visitor: Visitor) -> Row:
    """Return all stored data of the visitor, oldest first, and what has been learned from it."""
    all_slates = _export_rows(visitor.slates.order_by("created_at"))
    links = {slate["id"]: slate for slate in all_slates if slate["kind"] == Slate.Kind.LINK}
    events = _export_rows(visitor.events.order_by("created_at"))
    adjustments = _export_rows(visitor.adjustments.order_by("created_at"))
    cutoffs = _export_rows(visitor.tombstones.order_by("created_at"))
    for event in events:
        is_link = event["slate"] in links
        event["link"] = event["slate"] if is_link else None
        event["slate"] = None if is_link else event["slate"]
    _add_item_names([*events, *adjustments, *cutoffs], all_slates)
    posteriors = visitor.posteriors.order_by("updated_at", "pk")
    return {
        **collect_exports(visitor),
        "consented_at": visitor.consented_at,
        "consent_wording": visitor.consent_wording,
        "taste": list(_iter_profiles(visitor)),
        "events": events,
        "adjustments": adjustments,
        "cutoffs": cutoffs,
        "slates": [slate for slate in all_slates if slate["id"] not in links],
        "links": list(links.values()),
        **({"package_slates": rows} if (rows := _export_package_slates(visitor)) else {}),
        "constraints": _export_rows(visitor.constraints.order_by("slate__created_at")),
        "posteriors": list(map(_export_posterior, posteriors)),
        "frozen_orders": _export_rows(visitor.cached_rankings.order_by("created_at")),
        "visitor": {name: getattr(visitor, name) for name in _get_field_names(Visitor)},
    }


def get_item_names(catalogue_name: str, keys: Collection[str]) -> dict[str, str]:
    """Return the display name of each key whose item still exists."""
    catalogue = CATALOGUES.get(catalogue_name)
    if not (catalogue and keys):
        return {}
    return {key: catalogue.title(key, item) for key, item in catalogue.describe(list(keys)).items()}


def _get_field_names(model: type[Model]) -> list[str]:
    return [field.name for field in model._meta.concrete_fields if field.name not in OMITTED_FIELDS]


def _export_rows(rows: QuerySet[Any]) -> list[Row]:
    return list(rows.values(*_get_field_names(rows.model)))


def _add_item_names(item_rows: list[Row], slates: list[Row]) -> None:
    keys_by_catalogue = defaultdict[str, set[str]](set)
    for row in item_rows + slates:
        keys_by_catalogue[row["catalogue"]].update(
            filter(None, row.get("items", [row.get("item")]))
        )
    names = {name: get_item_names(name, keys) for name, keys in keys_by_catalogue.items()}
    for row in item_rows:
        row["item_name"] = names[row["catalogue"]].get(row["item"])
    for slate in slates:
        slate["item_names"] = list(map(names[slate["catalogue"]].get, slate["items"]))


def _iter_profiles(visitor: Visitor) -> Iterator[Row]:
    for name, catalogue in CATALOGUES.items():
        if not visitor.is_external and (profile := portrait(catalogue, visitor)):
            yield {
                "catalogue": name,
                "scope": profile.scope,
                "observations": [entry._asdict() for entry in profile.get_observations()],
                "leanings": [
                    preference.trait._asdict()
                    | {
                        "opened_with_trait": preference.match_count,
                        "opened": preference.clicked_count,
                        "probability": round(preference.probability, 3),
                        "confirmed": preference.is_confirmed,
                    }
                    for preference in profile.leanings
                ],
            }


def _export_posterior(posterior: Posterior) -> Row:
    """Return the posterior's columns, with its draws summarised for each named weight."""
    draws, names = from_bytes(posterior.draws).astype(float), []
    if draws.size and (strategy := STRATEGIES.get(posterior.strategy)):
        # A basis is derived data, and its absence must not block an export.
        with suppress(Basis.DoesNotExist):
            names = strategy.get_weight_names(load_basis(posterior.basis_version))
    weights = {
        names[index] if index < len(names) else str(index): {
            "mean": round(float(column.mean()), 3),
            "standard_deviation": round(float(column.std()), 3),
        }
        for index, column in enumerate(draws.T)
    }
    columns = {name: getattr(posterior, name) for name in _get_field_names(Posterior)}
    return columns | {"weights": weights}


def _export_package_slates(visitor: Visitor) -> list[Row]:
    return [
        {
            "id": slate.pk,
            "created_at": slate.created_at,
            **slate.content,
            "events": [
                {
                    name: getattr(event, name)
                    for name in ("created_at", "type", "position", "slot_index")
                }
                for event in sorted(slate.events.all(), key=lambda event: event.created_at)
            ],
        }
        for slate in visitor.package_slates.order_by("created_at").prefetch_related("events")
    ]
