"""Detection of the scopes that a write changes, by comparing rows before and after it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import batched
from operator import itemgetter
from typing import Any

from django.db import transaction
from django.db.models import FloatField, JSONField, QuerySet, TextField
from django.db.models.functions import Cast

from hotels.models import Destination, Hotel
from hotels.signals import hotels_changed

BATCH_SIZE = 10_000
HOTEL_FIELDS = [field.attname for field in Hotel._meta.concrete_fields]
JSON_FIELDS = {field.name for field in Hotel._meta.concrete_fields if isinstance(field, JSONField)}
DESTINATION_FIELDS = [field.attname for field in Destination._meta.concrete_fields]
NAME_FIELDS = "name", "district", "destination_id", "retired", "amenities"
"""The fields of a hotel that the search box indexes."""
_get_names = itemgetter(*(2 + HOTEL_FIELDS.index(name) for name in NAME_FIELDS))
type RowDigests = dict[int, tuple[Any, ...]]
"""By primary key: a hash of the row, then a hotel's destination id or a destination's scopes.

A hotel's hash is a pair: that of the whole row, and that of its `NAME_FIELDS`.
"""


def read_hotel_rows(hotels: QuerySet[Hotel], *fields: Any) -> Iterable[tuple[Any, ...]]:
    """Return rows of `fields`, with JSON as text and prices as floats, which is much faster."""
    casts = {name: Cast(name, TextField()) for name in JSON_FIELDS}
    casts["price"] = Cast("price", FloatField())
    return hotels.values_list(*(casts.get(field, field) for field in fields))


def _digest_hotels(hotels: QuerySet[Hotel]) -> RowDigests:
    rows = read_hotel_rows(hotels, "pk", "destination", *HOTEL_FIELDS)
    # Numbers would collide without `repr`: hash(-1.0) equals hash(-2.0).
    return {row[0]: ((hash(repr(row)), hash(repr(_get_names(row)))), row[1]) for row in rows}


def _digest_destinations(destinations: QuerySet[Destination]) -> RowDigests:
    rows = destinations.order_by().values_list("pk", "slug", "region__slug", *DESTINATION_FIELDS)
    return {row[0]: (hash(repr(row)), row[1], row[2] or "") for row in rows}


def _split_ids(ids: Iterable[int]) -> Iterator[tuple[int, ...]]:
    return batched(ids, BATCH_SIZE, strict=False)


def _find_changed(before: RowDigests, after: RowDigests) -> set[Any]:
    """Return the old and new destination ids, or scopes, of the rows that differ."""
    return {value for _, (_, *values) in before.items() ^ after.items() for value in values}


class ChangeSet:
    """The rows that one transaction may change, and the destinations that it is known to change."""

    def __init__(self) -> None:
        self.destination_ids: set[int] = set()
        self.rate_destination_ids: set[int] = set()
        """The destinations in which rates changed, which leaves their item indexes valid."""
        self.has_global_change = False
        """Whether to refresh the values that belong to no scope, such as exchange rates."""
        self._hotels: RowDigests = {}
        self._destinations: RowDigests = {}

    def watch_hotels(self, hotels: QuerySet[Hotel]) -> None:
        """Record the state of `hotels` before a write, and lock them against concurrent writes."""
        locked_hotels = hotels.select_for_update(of=("self",), no_key=True)
        for pk, digest in _digest_hotels(locked_hotels).items():
            self._hotels.setdefault(pk, digest)

    def watch_hotel_ids(self, hotel_ids: Iterable[int]) -> None:
        for ids in _split_ids(hotel_ids):
            self.watch_hotels(Hotel.objects.filter(pk__in=ids))

    def watch_destinations(self, destinations: QuerySet[Destination]) -> None:
        """Record the state of `destinations` before a write."""
        self._destinations = _digest_destinations(destinations) | self._destinations

    def send(self) -> None:
        """Send `hotels_changed` for the scopes that changed, if any."""
        hotels: RowDigests = {}
        for ids in _split_ids(self._hotels):
            hotels |= _digest_hotels(Hotel.objects.filter(pk__in=ids))
        scopes = _get_scopes(self.destination_ids | _find_changed(self._hotels, hotels))
        edited_scopes = _find_changed(self._destinations, _read_destinations(self._destinations))
        if scopes := scopes | edited_scopes:
            names_changed = bool(self.destination_ids or edited_scopes) or any(
                pk not in hotels or hotels[pk][0][1] != hashes[1]
                for pk, (hashes, _) in self._hotels.items()
            )
            hotels_changed.send(sender=Hotel, scopes=scopes | {""}, names_changed=names_changed)
        rate_scopes = _get_scopes(self.rate_destination_ids)
        if rate_scopes or self.has_global_change:
            hotels_changed.send(sender=Hotel, scopes=rate_scopes | {""}, quotes_only=True)


def _read_destinations(destination_ids: Iterable[int]) -> RowDigests:
    digests: RowDigests = {}
    for ids in _split_ids(destination_ids):
        digests |= _digest_destinations(Destination.objects.filter(pk__in=ids))
    return digests


def _get_scopes(destination_ids: Collection[int]) -> set[str]:
    """Return the slugs of the destinations and of their regions."""
    return {slug for _, *slugs in _read_destinations(destination_ids).values() for slug in slugs}


_active_changes: ContextVar[ChangeSet | None] = ContextVar("hotel_changes", default=None)


def get_active_changes() -> ChangeSet | None:
    """Return the change set of the enclosing `track_changes` block. A dry run has none."""
    return _active_changes.get()


@contextmanager
def track_changes() -> Iterator[ChangeSet]:
    """Run the block atomically, and then invalidate the scopes that it changed.

    Saves and deletes are tracked automatically. Declare bulk writes to the change set beforehand.
    """
    changes = ChangeSet()
    token = _active_changes.set(changes)
    try:
        with transaction.atomic():
            yield changes
            changes.send()
    finally:
        _active_changes.reset(token)


def watch_instance(instance: Hotel | Destination, **_: Any) -> None:
    """Receive `pre_save` and `pre_delete`."""
    changes = vars(instance)["_changes"] = get_active_changes() or ChangeSet()
    if instance.pk is None:
        return
    if isinstance(instance, Hotel):
        changes.watch_hotel_ids([instance.pk])
    else:
        changes.watch_destinations(Destination.objects.filter(pk=instance.pk))


def send_instance_changes(instance: Hotel | Destination, created: bool = False, **_: Any) -> None:
    """Receive `post_save` and `post_delete`."""
    changes = vars(instance).pop("_changes")
    if created:
        is_hotel = isinstance(instance, Hotel)
        changes.destination_ids.add(getattr(instance, "destination_id" if is_hotel else "pk"))
    if changes is not get_active_changes():
        changes.send()
