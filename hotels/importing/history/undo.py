"""Undo of the latest import."""

from collections import defaultdict

from django.db import connection
from django.db.models import Exists, OuterRef
from django.utils import timezone

from hotels.changes import ChangeSet
from hotels.importing.distances import refresh_distances, split_batches
from hotels.importing.history.differences import format_counts
from hotels.importing.history.recorder import (
    ChangeRecorder,
    Entry,
    digest_row,
    iter_batches,
    read_snapshot,
)
from hotels.importing.storage.destinations import format_names
from hotels.importing.storage.transactions import import_transaction
from hotels.models import BulkChange, Destination, Hotel, Rate, RoomType
from recommender.tables.errors import ImportFileError
from recommender.tables.table import ProgressCallback, ignore_progress

TABLE = Hotel._meta.db_table


def get_latest_import() -> BulkChange | None:
    """Return the newest import that has not been undone."""
    return BulkChange.objects.filter(action=BulkChange.Action.IMPORT, undone_at=None).last()


def undo_import(
    change_id: int, user_id: int | None, progress: ProgressCallback = ignore_progress
) -> str:
    """Revert the hotels that are as the import left them, atomically, and return a summary."""
    with import_transaction() as changes:
        if not (change := get_latest_import()) or change.pk != change_id:
            raise ImportFileError("Only the latest import can be undone, and only once.")
        recorder = ChangeRecorder(
            BulkChange(action=BulkChange.Action.UNDO, source=str(change), user_id=user_id)
        )
        skipped_names, batch_count = [], change.batches.count()
        for index, entries in enumerate(iter_batches(change), 1):
            revertible_ids = _find_revertible_ids(entries)
            skipped_names += [entry.name for entry in entries if entry.pk not in revertible_ids]
            with recorder.watch(Hotel.objects.filter(pk__in=revertible_ids)):
                _revert_entries([entry for entry in entries if entry.pk in revertible_ids], changes)
            progress("Undoing", index, batch_count)
        refresh_distances(changes.destination_ids)
        recorder.finish()
        _delete_unused_destinations(change.added_destination_ids)
        change.undone_at = timezone.now()
        change.save()
    summary = f"Undone: {format_counts(recorder.counts)}."
    if skipped_names:
        summary += f" Skipped, because they were edited since: {format_names(skipped_names)}."
    return summary


def _find_revertible_ids(entries: list[Entry]) -> set[int]:
    """Return the ids of the unedited hotels. Deleting an added hotel must delete no offers."""
    hotels = Hotel.objects.filter(pk__in=[entry.pk for entry in entries])
    rows = read_snapshot(hotels)
    rates, rooms = (
        Exists(model.objects.filter(hotel=OuterRef("pk"))) for model in (Rate, RoomType)
    )
    ids_with_offers = set(hotels.filter(rates | rooms).values_list("pk", flat=True))
    origins = {
        entry.pk: entry.differences["destination_id"][0]
        for entry in entries
        if "destination_id" in entry.differences
    }
    destinations = Destination.objects.in_bulk(set(origins.values()))
    return {
        entry.pk
        for entry in entries
        if entry.pk in rows
        and digest_row(rows[entry.pk]) == entry.digest
        and not (entry.kind == "added" and entry.pk in ids_with_offers)
        and (entry.pk not in origins or origins[entry.pk] in destinations)
    }


def _revert_entries(entries: list[Entry], changes: ChangeSet) -> None:
    hotels = Hotel.objects.filter(pk__in=[entry.pk for entry in entries])
    changes.destination_ids.update(hotels.values_list("destination", flat=True))
    parameters_by_sql = defaultdict(list)
    for entry in entries:
        values = {field: old for field, (old, _) in entry.differences.items()}
        if "distance_km" in values:
            values["distance_derived"] = False
        assignments = ", ".join(f"{connection.ops.quote_name(field)} = %s" for field in values)
        sql = f"UPDATE {TABLE} SET {assignments}" if values else f"DELETE FROM {TABLE}"
        parameters_by_sql[f"{sql} WHERE id = %s"].append([*values.values(), entry.pk])
    with connection.cursor() as cursor:
        # The ORM would send signals for every deleted row, and build a CASE for every updated one.
        for sql, parameters in parameters_by_sql.items():
            cursor.executemany(sql, parameters)
    changes.destination_ids.update(hotels.values_list("destination", flat=True))


def _delete_unused_destinations(destination_ids: list[int]) -> None:
    """Delete the destinations that nothing refers to: cities first, and then their regions."""
    # Other apps have foreign keys too, whose rows a deletion would cascade to.
    relations = Destination._meta.related_objects
    unused = Destination.objects.filter(**{relation.name: None for relation in relations})
    for ids in split_batches(destination_ids) * 2:
        unused.filter(pk__in=ids).delete()
