"""Conversion of one visitor's events to the lists that they clicked on."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from recommender.engine.candidates.filters import Search
from recommender.engine.click_model.inputs import (
    MAX_INTERACTIONS,
    CandidateList,
    Interaction,
    InteractionType,
    ListKind,
    get_price_feature,
)
from recommender.engine.features.types import Feature, Items


class Impression(NamedTuple):
    """A list as it was displayed."""

    list_id: Hashable
    timestamp: float
    items: Items
    kind: ListKind = ListKind.ORDERED
    search: Search = Search()


class ItemEvent(NamedTuple):
    """An event on one item, with the `list_id` of its impression if it has one."""

    key: str
    type: InteractionType
    timestamp: float
    list_id: Hashable = None


LoggedEvent = Impression | ItemEvent


class ClickedList(NamedTuple):
    """An impression, the interactions before it, and the events on its items other than views."""

    impression: Impression
    candidates: CandidateList
    events: list[tuple[int, ItemEvent]]
    """Each with its row in the list."""


class VisitorLog(NamedTuple):
    """One visitor's training data for the click model."""

    lists: Sequence[ClickedList]
    listless_events: Sequence[ItemEvent]
    weight: float = 1.0
    """The multiplier of all this visitor's evidence. 0 excludes the visitor."""


def build_visitor_log(
    features: Sequence[Feature], events: Iterable[LoggedEvent], weight: float = 1.0
) -> VisitorLog:
    """Group one visitor's `events`, which are oldest first, by impression.

    Each list sees only the interactions before its impression, as a ranking request does. An event
    whose impression is unknown or lacks its item is listless.
    """
    price_feature = get_price_feature(features)
    lists: list[ClickedList] = []
    lists_by_id: dict[Hashable, ClickedList] = {}
    listless_events = []
    interactions = deque[Interaction](maxlen=MAX_INTERACTIONS)
    prices: dict[str, float | None] = {}
    for event in events:
        if isinstance(event, Impression):
            candidates = CandidateList(
                features, event.items, tuple(interactions), event.timestamp, event.kind
            )
            lists.append(ClickedList(event, candidates, []))
            lists_by_id[event.list_id] = lists[-1]
            if price_feature:
                prices.update(zip(event.items.keys, event.items.column(price_feature), strict=True))
            continue
        source = lists_by_id.get(event.list_id)
        list_keys: Sequence[str] = ()
        if source is None or event.key not in source.candidates.items.keys:
            listless_events.append(event)
        elif event.type != "view":
            list_keys = source.candidates.items.keys
            source.events.append((list_keys.index(event.key), event))
        interactions.append(
            Interaction(event.key, event.type, event.timestamp, prices.get(event.key), list_keys)
        )
    return VisitorLog([clicked for clicked in lists if clicked.events], listless_events, weight)
