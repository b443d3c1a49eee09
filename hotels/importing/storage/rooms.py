"""Writing and deletion of room types."""

from collections.abc import Iterable, Sequence

from django.db.models import Max, Min, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from hotels.changes import ChangeSet
from hotels.importing.distances import split_batches
from hotels.importing.storage.transactions import import_transaction
from hotels.models import Hotel, RoomType
from hotels.pricing.room_rates import delete_room_rates

ROOM_FIELDS = "name", "capacity", "breakfast", "free_cancellation", "price", "retired"


def write_room_types(room_types: Sequence[RoomType]) -> None:
    """Upsert `room_types` by hotel and code, and invalidate their hotels' scopes."""
    # With consecutive ids, a hotel's room types share a block of rates.
    rows = [
        RoomType(
            hotel_id=room.hotel_id,
            code=room.code,
            **{name: getattr(room, name) for name in ROOM_FIELDS},
        )
        for room in sorted(room_types, key=lambda room: room.hotel_id)
    ]
    with import_transaction() as changes:
        RoomType.objects.bulk_create(
            rows,
            1000,
            update_conflicts=True,
            unique_fields=["hotel", "code"],
            update_fields=ROOM_FIELDS,
        )
        refresh_room_summaries({room.hotel_id for room in rows}, changes)


def refresh_room_summaries(hotel_ids: Iterable[int], changes: ChangeSet) -> None:
    """Derive each hotel's undated price and capacity from its rooms, and invalidate its quotes."""
    rooms = RoomType.objects.filter(hotel=OuterRef("pk"), retired=False).values("hotel")
    min_price = Subquery(rooms.annotate(value=Min("price")).values("value"))
    max_capacity = Subquery(rooms.annotate(value=Max("capacity")).values("value"))
    for ids in split_batches(hotel_ids):
        hotels = Hotel.objects.filter(pk__in=ids)
        changes.watch_hotels(hotels)
        changes.rate_destination_ids.update(hotels.values_list("destination", flat=True))
        hotels.update(
            price=Coalesce(min_price, "price"), max_guests=Coalesce(max_capacity, "max_guests")
        )


def delete_room_types(room_types: QuerySet[RoomType]) -> None:
    """Delete `room_types` with their rates. Hold the import lock."""
    delete_room_rates(list(room_types.values_list("pk", flat=True)))
    room_types.delete()
