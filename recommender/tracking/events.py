"""Recording and undoing events. The posterior is updated later, in the background."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from functools import partial

from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet

from recommender.candidates.context import ServingContext, get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.db import queries, raw
from recommender.engine.candidates.filters import Search
from recommender.exceptions import Refusal
from recommender.models import Event, Slate, Visitor
from recommender.signals import history_changed
from recommender.tracking import history, late_events, ratings
from recommender.tracking.impressions import record_link_slate, validate_search_size
from recommender.tracking.seen_items import get_dismissed_digests
from recommender.visitors.lifecycle import increment_revision, insert_event, lock_visitor


def record_event(
    catalogue: Catalogue,
    visitor: Visitor,
    event_type: str,
    item: str,
    slate_id: uuid.UUID | None = None,
    event_id: uuid.UUID | None = None,
    occasion: Mapping[str, str] | None = None,
    rating: float | None = None,
    *,
    time: datetime | None = None,
    undone: bool = False,
) -> tuple[Event, bool]:
    """Record an event, and return it and whether it is new.

    Without `slate_id`, the item counts as reached by a link. With `time`, the history becomes what
    it would be had the event arrived then. With `undone`, the event is undone whether or not it has
    arrived before.
    """
    if rating is not None and event_type != Event.Type.RATING:
        raise Refusal("rating", "invalid", "Only an event of type rating has one.")
    event = Event(
        id=event_id or uuid.uuid4(),
        visitor=visitor,
        catalogue=catalogue.name,
        type=Event.Type(event_type),
        item=item,
        rating=ratings.validate_rating(rating) if event_type == Event.Type.RATING else None,
        undone=undone,
    )
    if event_id and (duplicate := _find_duplicate(visitor, event, slate_id)):
        return duplicate, False
    if slate_id:
        event.slate_id, event.skipped_slate_id = (
            slate_id,
            _validate_slate(catalogue, event, slate_id),
        )
    else:
        context = get_item_context(catalogue, item, occasion)
        search = Search(context.scope, occasion=occasion or {})
        validate_search_size(search)
    if time:
        late_events.backdate_event(visitor, event, time)
    has_dismissals = event.type == Event.Type.DISMISS or visitor.dismissed
    try:
        # A plain click is one statement. In a caller's transaction, a conflict needs a savepoint.
        with raw.atomic_if(not slate_id or time or has_dismissals or connection.in_atomic_block):
            if not slate_id:
                event.slate_id = _record_link_slate(visitor, context, search, event)
            if time:
                lock_visitor(visitor)
                late_events.apply_later_changes(visitor, event)
            insert_event(event)
            if event.type == Event.Type.DISMISS:
                refresh_dismissed_digests(visitor)
            elif time or visitor.dismissed:
                undo_earlier_dismissals(visitor, event)
    except IntegrityError:
        # A retry raced the original.
        if duplicate := _find_duplicate(visitor, event, slate_id):
            return duplicate, False
        raise
    notify_history_changed(visitor)
    return event, True


def _record_link_slate(
    visitor: Visitor, context: ServingContext, search: Search, event: Event
) -> uuid.UUID:
    """Return the id of a single-item slate for an event that came without one.

    An event is never dropped. Past the slate quota, events on one item share a slate, so the
    catalogue's size bounds the additional slates.
    """
    record = partial(record_link_slate, visitor, context, search, event.item, event.created_at)
    slate_id = record()
    if slate_id is None:
        link_events = visitor.events.filter(
            catalogue=event.catalogue, item=event.item, slate__kind=Slate.Kind.LINK
        )
        slate_id = link_events.order_by("created_at").values_list("slate", flat=True).last()
    slate_id = slate_id or record(enforce_quota=False)
    assert slate_id is not None
    return slate_id


def undo_earlier_dismissals(visitor: Visitor, event: Event) -> None:
    """Undo the earlier dismissals of the item, if `event` overrides them."""
    if event.overrides_dismissal:
        item_events = visitor.events.filter(
            catalogue=event.catalogue, item=event.item, undone=False
        )
        dismissals = item_events.filter(type=Event.Type.DISMISS, created_at__lt=event.created_at)
        if dismissals.update(undone=True):
            refresh_dismissed_digests(visitor)


def reconcile_dismissals(visitor: Visitor) -> None:
    """Undo each dismissal that a later event overrides, after events were added in bulk."""
    active_events = visitor.events.filter(undone=False)
    dismissed_keys = active_events.filter(type=Event.Type.DISMISS).values("item")
    for event in active_events.filter(item__in=dismissed_keys):
        undo_earlier_dismissals(visitor, event)
    refresh_dismissed_digests(visitor)


def undo_event(visitor: Visitor, event_id: uuid.UUID) -> Event:
    """Mark an event as undone, so that serving ignores it. The call is idempotent."""
    event = visitor.events.filter(pk=event_id).first()
    if event is None:
        raise Refusal("id", "unknown_event", "This visitor has no event with this id.", 404)
    if event.type == Event.Type.BOOKING:
        raise Refusal("id", "operator_only", "Only the operator cancels a booking.", 403)
    if not event.undone:
        with transaction.atomic():
            increment_revision(visitor)
            visitor.events.filter(pk=event_id).update(undone=True)
            refresh_dismissed_digests(visitor)
        notify_history_changed(visitor)
    return event


def notify_history_changed(visitor: Visitor) -> None:
    """Increment the instance's revision, and send `history_changed` on commit."""
    visitor.revision += 1
    transaction.on_commit(partial(history_changed.send, Visitor, visitor_id=visitor.pk))


def refresh_dismissed_digests(visitor: Visitor) -> None:
    """Recompute and save `visitor.dismissed`."""
    visitor.dismissed = "".join(get_dismissed_digests([visitor.pk])[visitor.pk])
    visitor.save(update_fields=["dismissed"])


@transaction.atomic
def undo_on_item(catalogue: Catalogue, visitor: Visitor, item: str, *event_types: str) -> None:
    """Undo the events of `event_types` on `item`, including those that arrive late."""
    lock_visitor(visitor)
    visitor.tombstones.create(catalogue=catalogue.name, item=item, types=event_types)
    active_events = get_active_events(catalogue, visitor, item=item)
    for event_id in active_events.filter(type__in=event_types).values_list("pk", flat=True):
        undo_event(visitor, event_id)


def get_active_events(
    catalogue: Catalogue, visitor: Visitor, event_type: str = "", item: str = ""
) -> QuerySet[Event]:
    """Return the events that are not undone, newest first."""
    filters = {name: value for name, value in (("type", event_type), ("item", item)) if value}
    active_events = visitor.events.filter(catalogue=catalogue.name, undone=False, **filters)
    return active_events.order_by("-created_at", "pk")


def _find_duplicate(visitor: Visitor, event: Event, slate_id: uuid.UUID | None) -> Event | None:
    """Return the stored event with the id of `event`, or raise `Refusal` if they differ."""
    for duplicate in Event.objects.filter(pk=event.pk).select_related("slate"):
        is_link = duplicate.slate and duplicate.slate.kind == Slate.Kind.LINK
        duplicate_slate_id = None if is_link else duplicate.slate_id
        fields = "visitor_id", "catalogue", "type", "item", "rating"
        if duplicate_slate_id != slate_id or any(
            getattr(duplicate, name) != getattr(event, name) for name in fields
        ):
            raise Refusal("id", "id_in_use", "A different event already has this id.", 409)
        return undo_event(visitor, duplicate.pk) if event.undone else duplicate
    return None


def _validate_slate(catalogue: Catalogue, event: Event, slate_id: uuid.UUID) -> uuid.UUID | None:
    """Raise `Refusal` unless the visitor's slate has the item. Return the skipped slate's id."""
    latest_ids = queries.get_latest_slate_ids(event.visitor_id, catalogue.name)
    skipped_id = next((slate for slate in latest_ids if slate != slate_id), None)
    if slate_id in latest_ids and history.slate_contains_item(
        event.visitor_id, slate_id, event.item
    ):
        return skipped_id
    slates = Slate.objects.filter(catalogue=catalogue.name).exclude(kind=Slate.Kind.LINK)
    slate = slates.filter(pk=slate_id).first()
    if slate is None:
        raise Refusal("slate", "unknown_slate", "There is no slate with this id.")
    if slate.visitor_id != event.visitor_id:
        raise Refusal("slate", "not_your_slate", "This slate was shown to another visitor.", 403)
    if event.item not in slate.items:
        name = catalogue.item_name
        raise Refusal(name, "not_in_slate", f"This {name} was not in that slate.")
    return skipped_id


def get_item_context(
    catalogue: Catalogue, item: str, occasion: Mapping[str, str] | None
) -> ServingContext:
    """Return the context of the item's own scope, or raise `Refusal` if the item is unknown."""
    scope = catalogue.scope_of(item)
    if scope is not None:
        context = get_serving_context(catalogue, scope, occasion)
        if item in context.item_index.row_by_key:
            return context
    name = catalogue.item_name
    raise Refusal(name, f"unknown_{name}", f"There is no {name} with this id.")
