"""Conversion of an event log file's records to the engine's events."""

from collections.abc import Iterable
from typing import cast

from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.event_log import Impression, ItemEvent, LoggedEvent
from recommender.engine.click_model.inputs import (
    INTERACTION_TYPES,
    InteractionType,
    ListKind,
    get_price_feature,
)
from recommender.engine.features.types import Items
from recommender.tables.event_records import ImpressionRecord, LogRecord


class EventConverter:
    """Joins records to the items of an index whose keys are the log's ids."""

    def __init__(self, item_index: ItemIndex) -> None:
        self._item_index = item_index
        self._price_feature = get_price_feature(item_index.features)
        self.unknown_ids: set[str] = set()
        """The ids that were omitted because the index lacks them."""

    def convert_records(self, records: Iterable[LogRecord]) -> list[LoggedEvent]:
        """Return one user's impressions and interactions. Ratings and dismissals are omitted."""
        events: list[LoggedEvent] = []
        for record in records:
            if isinstance(record, ImpressionRecord):
                events.append(self._convert_impression(record))
            elif record.item not in self._item_index.row_by_key:
                self.unknown_ids.add(record.item)
            elif record.type in INTERACTION_TYPES:
                event_type, timestamp = cast(InteractionType, record.type), record.time.timestamp()
                events.append(ItemEvent(record.item, event_type, timestamp, record.list_id or None))
        return events

    def _convert_impression(self, record: ImpressionRecord) -> Impression:
        row_by_key = self._item_index.row_by_key
        self.unknown_ids.update(key for key in record.items if key not in row_by_key)
        items = self._item_index.items.take(
            [row_by_key[key] for key in record.items if key in row_by_key]
        )
        if name := self._price_feature:
            displayed = dict(zip(record.items, record.prices, strict=True))
            pairs = zip(items.keys, items.column(name), strict=True)
            prices = [displayed[key] or price for key, price in pairs]
            items = Items(items.keys, {**items.values, name: prices})
        kind = ListKind.ORDERED if record.is_ordered else ListKind.UNORDERED
        return Impression(record.list_id, record.time.timestamp(), items, kind)
