"""Conversion of a visitor's events to the choices and interactions that a strategy uses."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import cast
from uuid import NAMESPACE_OID, UUID, uuid5

from recommender.candidates.bases import load_basis
from recommender.candidates.context import ServingContext
from recommender.candidates.item_store import ItemStore, get_item_store
from recommender.catalogues.base import Catalogue
from recommender.db import queries
from recommender.db.queries import EventRow
from recommender.engine.candidates.filters import Search
from recommender.engine.click_model.inputs import (
    INTERACTION_TYPES,
    MAX_INTERACTIONS,
    CandidateList,
    Interaction,
    InteractionType,
    ListKind,
    get_price_feature,
)
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import (
    MAX_CHOICES,
    Choice,
    EventStrength,
    get_recent_choices,
)
from recommender.engine.feedback.ratings import get_rating_strength
from recommender.models import Event, Slate, Visitor
from recommender.tracking.snapshots import SlateSnapshot, get_encoded_items, load_snapshots

EVENT_LIMITS = MAX_INTERACTIONS, 8 * MAX_CHOICES, 100 * MAX_CHOICES
"""Successive query limits. A larger one is needed only if most recent events are repeats."""
MAX_OLDER_RATINGS = 200
"""The newest ratings that are read from before those events."""


@dataclass
class _SlateFeedback:
    """The events on one slate, combined by item."""

    time: datetime
    skipped_slate: UUID | None
    session_ended_at: datetime | None
    strengths: dict[str, int] = field(default_factory=dict)
    ratings: dict[str, float] = field(default_factory=dict)


class EventWindow:
    """A visitor's newest active events, oldest first, as of `before` if it is set."""

    def __init__(
        self,
        visitor_id: int,
        catalogue: Catalogue,
        before: datetime | None = None,
        max_events: int = MAX_INTERACTIONS,
    ) -> None:
        self._visitor_id, self._catalogue, self._before = visitor_id, catalogue, before
        self._events = queries.get_latest_events(max_events, visitor_id, catalogue.name, before)
        self._events.reverse()
        self.is_complete = len(self._events) < max_events
        self._slates = self._load_slates(self._events)

    def _load_slates(self, events: Sequence[EventRow]) -> dict[UUID, SlateSnapshot]:
        slate_ids = {slate for event in events for slate in event[:2] if slate}
        return load_snapshots(self._visitor_id, slate_ids)

    @cached_property
    def _store(self) -> ItemStore:
        return get_item_store(self._catalogue)

    def _get_items(self, slate_id: UUID) -> Items:
        snapshot = self._slates[slate_id]
        if not snapshot.is_external:
            return snapshot.items
        return get_encoded_items(self._store, self._visitor_id, slate_id, snapshot.items)

    @cached_property
    def _interactions(self) -> list[Interaction]:
        price_feature = get_price_feature(self._catalogue.features)
        prices: dict[str, float | None] = {}
        interactions, last_slate_id = [], None
        for slate_id, _, key, event_type, time, _, _ in self._events:
            if event_type not in INTERACTION_TYPES:
                continue
            list_keys: Sequence[str] = ()
            if slate_id in self._slates:
                items = self._get_items(slate_id)
                if price_feature and slate_id != last_slate_id:
                    prices.update(zip(items.keys, items.column(price_feature), strict=True))
                if event_type != Event.Type.VIEW and self._slates[slate_id].kind != Slate.Kind.LINK:
                    list_keys = items.keys
                last_slate_id = slate_id
            interaction_type = cast(InteractionType, event_type)
            interactions.append(
                Interaction(key, interaction_type, time.timestamp(), prices.get(key), list_keys)
            )
        return interactions

    def get_session_interactions(self) -> Sequence[Interaction]:
        """Return the newest interactions since the visitor last started a new session."""
        count = sum(
            event.type in INTERACTION_TYPES and not self._get_session_end(event)
            for event in self._events
        )
        return self._interactions[-min(count, MAX_INTERACTIONS) :] if count else []

    def _get_session_end(self, event: EventRow) -> datetime | None:
        ended_at = event.session_ended_at
        return None if self._before and ended_at and ended_at >= self._before else ended_at

    def load_older_ratings(self) -> list[EventRow]:
        """Return the ratings from before this window, oldest first."""
        first_time, name = self._events[0].created_at, self._catalogue.name
        ratings = queries.get_latest_events(
            MAX_OLDER_RATINGS, self._visitor_id, name, first_time, ratings_only=True
        )
        self._slates |= self._load_slates(ratings)
        return ratings[::-1]

    def build_choices(
        self, context: ServingContext, older_ratings: Sequence[EventRow] = ()
    ) -> list[Choice]:
        """Return a choice for each slate with an event, and for each listless item."""
        feedback_by_slate, used_slates = self._group_events([*older_ratings, *self._events])
        last_slate_by_session = {
            feedback.session_ended_at: slate for slate, feedback in feedback_by_slate.items()
        }
        choices = []
        for slate, feedback in feedback_by_slate.items():
            snapshot = self._slates.get(slate)
            search, skipped_items, candidates = (
                snapshot.search if snapshot else Search(),
                None,
                None,
            )
            if snapshot and not snapshot.is_external:
                items, basis = snapshot.items, context.item_index.basis
                if search.scope != context.scope:
                    basis = load_basis(snapshot.basis_version)
                if (skipped := feedback.skipped_slate) in self._slates and (
                    skipped not in used_slates
                ):
                    used_slates.add(skipped)
                    skipped_items = _get_skipped_items(self._slates[skipped], snapshot, feedback)
            else:
                live = snapshot.items if snapshot else Items(list(feedback.strengths), {})
                items = get_encoded_items(self._store, self._visitor_id, slate, live)
                if feedback.strengths.keys().isdisjoint(items.keys):
                    continue  # The host has removed the chosen items.
                basis = self._store.basis
                if snapshot and snapshot.list_kind is not ListKind.SERVED:
                    candidates = self._build_candidates(snapshot, items, feedback.time)
            choices.append(
                Choice(
                    items,
                    tuple(feedback.strengths.get(key, 0) for key in items.keys),
                    basis,
                    feedback.time.timestamp(),
                    search,
                    skipped_items,
                    slate,
                    bool(feedback.session_ended_at)
                    and last_slate_by_session[feedback.session_ended_at] == slate,
                    feedback.ratings,
                    candidates,
                    is_recommended=snapshot is not None and snapshot.kind == Slate.Kind.PICKS,
                )
            )
        return choices

    def _build_candidates(
        self, snapshot: SlateSnapshot, items: Items, first_event_time: datetime
    ) -> CandidateList:
        # An impression may have a later time than its click, which must not explain itself.
        timestamp = min(snapshot.timestamp, first_event_time.timestamp())
        stop = bisect_left(self._interactions, timestamp, key=lambda event: event.timestamp)
        interactions = self._interactions[max(stop - MAX_INTERACTIONS, 0) : stop]
        features, scales = self._store.features, self._store.scales
        return CandidateList(features, items, interactions, timestamp, snapshot.list_kind, scales)

    def _group_events(
        self, events: Sequence[EventRow]
    ) -> tuple[dict[UUID, _SlateFeedback], set[UUID]]:
        """Return the feedback by slate id, and the ids of all slates with an event.

        An item with only listless events gets an id that no slate has.
        """
        last_ratings = {event.item: event for event in events if event.rating is not None}
        feedback_by_slate: dict[UUID, _SlateFeedback] = {}
        slate_by_item: dict[tuple[str, datetime | None], UUID] = {}
        used_slates: set[UUID] = set()
        for event in events:
            slate, skipped_slate, item, event_type, time, _, rating = event
            if event_type == "view" or (rating is not None and last_ratings[item] is not event):
                continue
            session_end = self._get_session_end(event)
            if slate is None:
                slate = slate_by_item.get((item, session_end)) or uuid5(
                    NAMESPACE_OID, f"{self._visitor_id} {self._catalogue.name} {item}"
                )
            elif slate not in self._slates:
                continue  # The visitor was erased concurrently.
            elif self._slates[slate].kind == Slate.Kind.LINK:
                # Reopening an item is no new choice, but a save there strengthens the earlier one.
                slate = slate_by_item.get((item, session_end), slate)
            slate_by_item[item, session_end] = slate
            used_slates.add(slate)
            if (snapshot := self._slates.get(slate)) and item in snapshot.excluded_keys:
                continue
            if (
                earlier := feedback_by_slate.get(slate)
            ) and earlier.session_ended_at != session_end:
                # A slate has at most one choice, which belongs to the later session.
                del feedback_by_slate[slate]
            feedback = feedback_by_slate.setdefault(
                slate, _SlateFeedback(time, skipped_slate, session_end)
            )
            if rating is not None:
                feedback.ratings[item] = rating
            strength = (
                EventStrength[event_type.upper()] if rating is None else get_rating_strength(rating)
            )
            strengths = feedback.strengths.get(item, EventStrength.NONE), strength
            feedback.strengths[item] = (
                EventStrength.DISMISS if EventStrength.DISMISS in strengths else max(strengths)
            )
        return feedback_by_slate, used_slates


def load_history(
    visitor_id: int, context: ServingContext, before: datetime | None = None
) -> tuple[Sequence[Choice], EventWindow]:
    """Return the visitor's choices in all scopes, oldest first, and the events behind them."""
    for max_events in EVENT_LIMITS:
        window = EventWindow(visitor_id, context.catalogue, before, max_events)
        choices = window.build_choices(context)
        if window.is_complete or len(choices) > MAX_CHOICES:
            break
    if not window.is_complete and (older_ratings := window.load_older_ratings()):
        choices = window.build_choices(context, older_ratings)
    return get_recent_choices(choices), window


def load_choices(
    visitor_id: int, context: ServingContext, before: datetime | None = None
) -> Sequence[Choice]:
    """Return the visitor's choices in all scopes, oldest first, as of `before` if it is set."""
    return load_history(visitor_id, context, before)[0]


def _get_skipped_items(
    skipped: SlateSnapshot, snapshot: SlateSnapshot, feedback: _SlateFeedback
) -> Items | None:
    """Return the items of `skipped`, unless it is from another scope or has a chosen item."""
    is_disjoint = skipped.items.keys and feedback.strengths.keys().isdisjoint(skipped.items.keys)
    return skipped.items if is_disjoint and skipped.search.scope == snapshot.search.scope else None


def slate_contains_item(visitor_id: int, slate: UUID, key: str) -> bool:
    """Return whether the slate showed `key`. The caller checks that the visitor owns it."""
    return any(
        key in snapshot.items.keys or key in snapshot.excluded_keys
        for snapshot in load_snapshots(visitor_id, [slate]).values()
    )


def items_with(catalogue: Catalogue, visitor: Visitor, *event_types: str) -> list[str]:
    """Return the keys with an active event of `event_types`, newest first."""
    return queries.get_item_keys(event_types, visitor.pk, catalogue.name)
