"""Register catalogues, and invalidate their caches on model signals."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.apps import apps
from django.db.models.signals import m2m_changed, post_delete, post_save

from recommender.catalogues.base import Catalogue
from recommender.catalogues.model_fields import find_related_fields
from recommender.conf import resolve_strategy_name


def register[CatalogueType: Catalogue](catalogue: CatalogueType) -> CatalogueType:
    """Register `catalogue` and return it.

    Call it in models.py or in a module that `AppConfig.ready` imports, so that workers run it too.
    """
    if not isinstance(catalogue, Catalogue):
        raise TypeError("Register an instance of a Catalogue, as in register(Books()).")
    if not catalogue.name:
        name_source = catalogue.model if catalogue.has_model else type(catalogue)
        catalogue.name = name_source.__name__.lower()
    if catalogue.name in CATALOGUES:
        raise ValueError(f"There is already a catalogue named {catalogue.name!r}.")
    CATALOGUES[catalogue.name] = catalogue
    if apps.models_ready:
        activate_catalogue(catalogue)
    return catalogue


def activate_catalogue(catalogue: Catalogue) -> None:
    """Register the catalogue's strategy and connect its signals, once all models are loaded.

    Invalid attributes are skipped here, and reported by the system checks.
    """
    if catalogue.strategy is not None:
        with suppress(ValueError):
            resolve_strategy_name(catalogue.strategy)
    if not (catalogue.has_model and catalogue.invalidate_on_save):
        return
    features = catalogue.features if catalogue.has_features else []
    watched_fields = {**find_related_fields(catalogue.model, features), catalogue.model: None}
    for sender in apps.get_models(include_auto_created=True):
        for model, field_names in watched_fields.items():
            # A proxy or a subclass sends signals with itself as the sender.
            if issubclass(sender, model._meta.concrete_model or model):
                receiver = partial(_invalidate_on_change, catalogue, field_names)
                dispatch_uid = f"recommender {catalogue.name} {model._meta.label}"
                for signal in post_save, post_delete, m2m_changed:
                    signal.connect(receiver, sender, weak=False, dispatch_uid=dispatch_uid)


def _invalidate_on_change(
    catalogue: Catalogue, field_names: set[str] | None, **signal_arguments: Any
) -> None:
    """Invalidate `catalogue`, unless a save updated none of `field_names`, as a login does."""
    update_fields = signal_arguments.get("update_fields")
    if not (field_names and update_fields and field_names.isdisjoint(update_fields)):
        catalogue.changed()


CATALOGUES: dict[str, Catalogue] = {}
