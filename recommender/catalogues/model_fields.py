"""Read features from model fields, including lookups across relations such as "author__born"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db.models import Model, QuerySet
from django.db.models.constants import LOOKUP_SEP

from recommender.engine.features.types import Feature


def resolve_field_path(model: type[Model], lookup: str) -> list[Any]:
    """Return the fields that `lookup` traverses, stopping at a transform such as "__year"."""
    fields: list[Any] = []
    for field_name in lookup.split(LOOKUP_SEP):
        try:
            fields.append(field := model._meta.get_field(field_name))
        except FieldDoesNotExist:
            break
        if not isinstance(field.related_model, type):
            break
        model = field.related_model
    return fields


def is_multivalued(model: type[Model], lookup: str) -> bool:
    fields = resolve_field_path(model, lookup)
    return any(field.many_to_many or field.one_to_many for field in fields)


def read_rows(queryset: QuerySet[Any], features: Sequence[Feature]) -> Iterator[dict[str, Any]]:
    """Yield one feature row for each item in `queryset`, even if its joins repeat an item."""
    queryset = queryset.order_by("pk")
    model = queryset.model
    multivalued: dict[str, dict[Any, list[Any]]] = {}
    for name in (feature.name for feature in features if is_multivalued(model, feature.name)):
        multivalued[name] = defaultdict(list)
        # A separate query, because the host's filters would restrict a join that they share.
        unfiltered = model._base_manager.using(queryset.db).filter(pk__in=queryset.values("pk"))
        for key, label in unfiltered.values_list("pk", name):
            if label is not None:
                multivalued[name][key].append(label)
    scalar_names = [feature.name for feature in features if feature.name not in multivalued]
    for key, *values in {row[0]: row for row in queryset.values_list("pk", *scalar_names)}.values():
        labels = {name: labels_by_key[key] for name, labels_by_key in multivalued.items()}
        yield {**dict(zip(scalar_names, values, strict=True)), **labels, "key": key}


def find_related_fields(
    model: type[Model], features: Sequence[Feature]
) -> dict[type[Model], set[str]]:
    """Map each related model that `features` read to the names of the fields that they read."""
    field_names: dict[type[Model], set[str]] = defaultdict(set)
    for feature in features:
        fields = resolve_field_path(model, feature.name)
        for relation, next_field in zip_longest(fields, fields[1:]):
            if not isinstance(relation.related_model, type):
                continue
            for field in filter(None, (next_field, relation.remote_field)):
                attribute_name = getattr(field, "attname", field.name)
                field_names[relation.related_model] |= {field.name, attribute_name}
            if relation.many_to_many:
                through = getattr(relation, "through", None) or relation.remote_field.through
                for field in through._meta.fields:
                    field_names[through] |= {field.name, field.attname}
    return field_names
