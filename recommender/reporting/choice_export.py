"""Export of a catalogue's event log as a choice log, on which `replay` compares strategies."""

from collections import defaultdict
from collections.abc import Iterator

import orjson
from django.core.management.base import OutputWrapper
from django.db.models import F, QuerySet, TextField
from django.db.models.functions import Cast

from recommender.catalogues.base import Catalogue
from recommender.engine.features.encoders import TagsEncoder
from recommender.engine.features.types import Items, Number, Place, Tags
from recommender.engine.feedback.ratings import MAX_NEGATIVE_RATING
from recommender.evaluation.choice_log import LoggedSlate, Writable, write_log
from recommender.models import Event, Slate, Visitor
from recommender.progress import ProgressBar, create_progress_bar
from recommender.tracking.snapshots import select_training_items

TAG_SAMPLE_SIZE = 2000
"""The number of recent slates from which the tag columns are chosen."""
BATCH_SIZE = 1000


def export_choices(
    catalogue: Catalogue, stream: Writable, output: OutputWrapper, max_visitors: int | None
) -> None:
    """Write the choice log to `stream`, and report progress to `output`.

    A log's features are numeric, so each common tag and each coordinate becomes a column.
    """
    # The operator's own lists store no features. `export_events` writes those.
    excluded_kinds = Slate.Kind.LINK, *Slate.EXTERNAL_KINDS
    slates = Slate.objects.filter(catalogue=catalogue.name).exclude(kind__in=excluded_kinds)
    if max_visitors:
        slates = _filter_newest_visitors(slates, max_visitors)
    recent_values: dict[str, list[object]] = defaultdict(list)
    recent_features = slates.order_by("-created_at").values_list("features", flat=True)
    for features in recent_features[:TAG_SAMPLE_SIZE]:
        for name, values in features.items():
            recent_values[name] += values
    features = catalogue.get_features()
    tag_encoders = [
        TagsEncoder.fit(feature, recent_values[feature.name])
        for feature in features
        if isinstance(feature, Tags)
    ]

    def to_numeric(items: Items) -> Items:
        columns = {}
        for feature in features:
            values = items.column(feature.name)
            if isinstance(feature, Number) and feature.learn:
                columns[feature.name] = values
            elif isinstance(feature, Place):
                for axis, name in enumerate(["latitude", "longitude"]):
                    columns[f"{feature.name}_{name}"] = [point and point[axis] for point in values]
        for encoder in filter(None, tag_encoders):
            # Sets, because each is searched once for every label.
            tag_sets = [None if tags is None else set(tags) for tags in items.column(encoder.name)]
            for label in encoder.labels:
                columns[f"{encoder.name}_{label}"] = [
                    None if tags is None else label in tags for tags in tag_sets
                ]
        return Items(items.keys, columns)

    column_names = list(to_numeric(Items([], {})).values)
    with create_progress_bar(output, "Exporting", slates.count(), "slates") as progress:
        write_log(stream, column_names, _iter_logged_slates(slates, progress), to_numeric)


def _filter_newest_visitors(slates: QuerySet[Slate], max_visitors: int) -> QuerySet[Slate]:
    visitor_ids = Visitor.objects.order_by("-pk").values_list("pk", flat=True)
    min_id = min(visitor_ids[:max_visitors], default=0)
    # `+ 0` disables the visitor index, with which every batch would sort all the slates again.
    return slates.alias(unindexed_id=F("visitor") + 0).filter(unindexed_id__gte=min_id)


def _iter_logged_slates(slates: QuerySet[Slate], progress: ProgressBar) -> Iterator[LoggedSlate]:
    """Yield the slates in time order, using keyset pagination.

    An open cursor would make SQLite's write-ahead log grow, and PostgreSQL materialise the result.
    """
    positive_events = Event.objects.filter(undone=False).exclude(type=Event.Type.DISMISS)
    positive_events = positive_events.exclude(rating__lte=MAX_NEGATIVE_RATING)
    # Fetched as text, because orjson parses it several times faster than `JSONField` does.
    json_columns = [Cast(name, TextField()) for name in ("items", "features")]
    rows = slates.order_by("created_at", "pk").values_list(
        "created_at", "pk", "visitor", "promoted", "out_of_scope_keys", *json_columns
    )
    remaining_rows = rows
    while batch := list(remaining_rows[:BATCH_SIZE]):
        (start, *_), (end, last_pk, *_) = batch[0], batch[-1]
        chosen_keys = defaultdict(set)
        batch_events = positive_events.filter(slate__created_at__range=(start, end))
        for pk, key in batch_events.values_list("slate", "item"):
            chosen_keys[pk].add(key)
        for _, pk, visitor_id, promoted_keys, out_of_scope_keys, keys, features in batch:
            items, slate_keys = Items(orjson.loads(keys), orjson.loads(features)), chosen_keys[pk]
            training_items, _ = select_training_items(items, promoted_keys, out_of_scope_keys)
            is_chosen = [key in slate_keys for key in training_items.keys]
            yield LoggedSlate(str(visitor_id), str(pk), training_items, is_chosen)
        progress.update(len(batch))
        remaining_rows = rows.filter(created_at__gte=end).exclude(created_at=end, pk__lte=last_pk)
