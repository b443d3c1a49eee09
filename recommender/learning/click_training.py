"""Fitting of the click model on the event log, streamed one batch of visitors at a time."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

from recommender.candidates.context import get_catalogue_context
from recommender.candidates.item_store import ItemStore, get_item_store
from recommender.catalogues.base import Catalogue
from recommender.db.serving_queries import find_slates
from recommender.engine.click_model.event_log import (
    Impression,
    ItemEvent,
    LoggedEvent,
    VisitorLog,
    build_visitor_log,
)
from recommender.engine.click_model.inputs import INTERACTION_TYPES
from recommender.engine.click_model.model import ClickModel
from recommender.engine.click_model.training import fit_click_model
from recommender.engine.features.types import Feature
from recommender.models import Event, Slate, Visitor
from recommender.tracking.item_counts import load_item_counts
from recommender.tracking.snapshots import build_snapshot

MAX_LIST_EVENTS = 400_000
"""Only the lists of this many newest events are fitted. At 0.6 ms a list, that takes 4 minutes."""
MAX_LISTS_PER_VISITOR = 50
"""A visitor with more clicked lists has the total weight of this many."""
VISITOR_BATCH_SIZE = 500


class ClickModelFit(NamedTuple):
    """A click model, and the extent of its training data."""

    model: ClickModel
    visitor_count: int
    lists_since: datetime | None
    """Set if `MAX_LIST_EVENTS` excluded the lists before this time."""


def fit_site_click_model(catalogue: Catalogue) -> ClickModelFit | None:
    """Fit the click model on the catalogue's events, or return None if there have been none."""
    reader, item_counts = _LogReader(catalogue), load_item_counts(catalogue.name)
    if not (item_counts or reader.events.exists()):
        return None
    sample = get_catalogue_context(catalogue).item_index
    model = fit_click_model(
        sample.features, sample.items, reader.iter_logs(sample.features), item_counts
    )
    return ClickModelFit(model, reader.visitor_count, reader.lists_since)


class _LogReader:
    """Reads each visitor's events, and the lists that they clicked on."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.visitor_count = catalogue, 0
        self.events = Event.objects.filter(
            catalogue=catalogue.name, undone=False, type__in=INTERACTION_TYPES
        )
        list_events = self.events.exclude(slate=None).exclude(type=Event.Type.VIEW)
        times = list_events.order_by("-created_at").values_list("created_at", flat=True)
        self.lists_since = next(iter(times[MAX_LIST_EVENTS : MAX_LIST_EVENTS + 1]), None)

    @cached_property
    def _store(self) -> ItemStore:
        store = get_item_store(self.catalogue)
        store.preload()
        return store

    def iter_logs(self, features: Sequence[Feature]) -> Iterator[VisitorLog]:
        """Yield the logs by visitor id. No cursor stays open between batches."""
        visitor_ids, last_id = Visitor.objects.order_by("pk").values_list("pk", flat=True), 0
        events = self.events.order_by("visitor_id", "created_at")
        event_rows = events.values_list("visitor_id", "slate_id", "item", "type", "created_at")
        while batch := list(visitor_ids.filter(pk__gt=last_id)[:VISITOR_BATCH_SIZE]):
            last_id = batch[-1]
            rows = list(event_rows.filter(visitor__gte=batch[0], visitor__lte=last_id))
            impressions = self._load_impressions(rows)
            for _, visitor_rows in groupby(rows, itemgetter(0)):
                self.visitor_count += 1
                yield self._build_log(features, list(visitor_rows), impressions)

    def _load_impressions(self, rows: Sequence[tuple[Any, ...]]) -> dict[UUID, Impression]:
        since = self.lists_since
        slate_ids = {
            slate_id
            for _, slate_id, _, event_type, time in rows
            if slate_id and event_type != "view" and (since is None or time > since)
        }
        impressions = {}
        for slate in find_slates(slate_ids):
            if slate.kind == Slate.Kind.LINK:
                continue
            snapshot = build_snapshot(slate)
            items = snapshot.items
            if snapshot.is_external:
                items = self._store.get_items(items.keys, items.values, encode=False).items
            impressions[slate.pk] = Impression(
                slate.pk, snapshot.timestamp, items, snapshot.list_kind
            )
        return impressions

    def _build_log(
        self,
        features: Sequence[Feature],
        rows: Sequence[tuple[Any, ...]],
        impressions: dict[UUID, Impression],
    ) -> VisitorLog:
        first_times = {row[1]: row[-1].timestamp() for row in reversed(rows)}
        # An impression that was sent late, or by another clock, still precedes its own events.
        events: list[LoggedEvent] = [
            impression._replace(timestamp=min(impression.timestamp, first_time))
            for slate_id, first_time in reversed(first_times.items())
            if (impression := impressions.get(slate_id))
        ]
        events += [
            ItemEvent(key, event_type, time.timestamp(), slate_id)
            for _, slate_id, key, event_type, time in rows
        ]
        # The sort is stable, so an impression precedes the events that share its timestamp.
        events.sort(key=lambda event: event.timestamp)
        lists, listless_events, _ = build_visitor_log(features, events)
        # Only the operator stores events with no slate. A visitor's link must not add popularity.
        trusted_events = [event for event in listless_events if event.list_id is None]
        return VisitorLog(lists, trusted_events, min(1, MAX_LISTS_PER_VISITOR / (len(lists) or 1)))
