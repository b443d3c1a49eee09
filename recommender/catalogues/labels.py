"""Display titles of items and labels of features."""

from collections.abc import Iterable
from contextlib import suppress

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.urls import NoReverseMatch, reverse

from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES

type ItemId = tuple[str, str]
"""A catalogue name and an item key."""


def get_listed_titles(item_ids: Iterable[ItemId]) -> dict[ItemId, str]:
    """Return the title of each item, omitting items that the host no longer lists."""
    requested_ids, titles = sorted(set(item_ids)), dict[ItemId, str]()
    for name, catalogue in CATALOGUES.items():
        if keys := [key for catalogue_name, key in requested_ids if catalogue_name == name]:
            items = catalogue.describe(keys).items()
            titles |= {(name, key): catalogue.title(key, item) for key, item in items}
    return titles


class ItemTitle(str):
    """An item's display name."""

    is_listed = False
    admin_url = ""
    """The item's page in the host's admin, if it has one."""


def get_titles(item_ids: Iterable[ItemId]) -> dict[ItemId, ItemTitle]:
    """Return the title of each item, or a placeholder if it or its catalogue was removed."""
    requested_ids = set(item_ids)
    listed_titles = get_listed_titles(requested_ids)
    titles = {(name, key): ItemTitle(key) for name, key in requested_ids}
    for name, catalogue in CATALOGUES.items():
        keys = {key for catalogue_name, key in requested_ids if catalogue_name == name}
        unlisted = _load_instances(
            catalogue, [key for key in keys if (name, key) not in listed_titles]
        )
        for key in keys:
            if is_listed := (name, key) in listed_titles:
                title = ItemTitle(listed_titles[name, key])
            elif key in unlisted:
                title = ItemTitle(f"{unlisted[key]} (no longer on offer)")
            else:
                title = ItemTitle(f"{catalogue.item_name} {key} (removed)")
            title.is_listed, titles[name, key] = is_listed, title
            if is_listed or key in unlisted:
                with suppress(NoReverseMatch):
                    opts = catalogue.model._meta
                    url_name = f"admin:{opts.app_label}_{opts.model_name}_change"
                    title.admin_url = reverse(url_name, args=[key])
    return titles


def _load_instances(catalogue: Catalogue, keys: Iterable[str]) -> dict[str, Model]:
    """Return the host's instances whose primary keys are among `keys`."""
    field, primary_keys = catalogue.model._meta.pk, []
    for key in keys:
        with suppress(ValidationError):
            field.run_validators(primary_key := field.to_python(key))
            primary_keys.append(primary_key)
    instances = catalogue.model._default_manager.in_bulk(primary_keys)
    return {str(primary_key): instance for primary_key, instance in instances.items()}


def get_titles_by_key(catalogue_name: str, keys: Iterable[str]) -> dict[str, str]:
    """Return `get_titles` for items of one catalogue, indexed by key alone."""
    titles = get_titles((catalogue_name, key) for key in keys)
    return {key: title for (_, key), title in titles.items()}


class FeatureLabels(dict[str, str]):
    """Labels with units, by feature name. A missing label is derived from the name."""

    def __init__(self, catalogue_name: str, scope: str) -> None:
        catalogue = CATALOGUES.get(catalogue_name)
        super().__init__(catalogue.labels(scope) if catalogue else {})

    def __missing__(self, name: str) -> str:
        return name.replace("_", " ").capitalize()
