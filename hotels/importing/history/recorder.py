"""Comparison of hotels before and after each batch of a write, in bounded memory."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

import orjson
from django.db.models import Case, F, QuerySet, When
from django.utils import timezone

from hotels.changes import HOTEL_FIELDS, JSON_FIELDS, read_hotel_rows
from hotels.importing.distances import split_batches
from hotels.importing.history.differences import (
    Differences,
    HotelChange,
    compute_magnitude,
    describe_change,
    name_destinations,
)
from hotels.models import BulkChange, BulkChangeBatch, Hotel

MAX_EXAMPLES = {"changed": 50, "retired": 20, "deleted": 20, "added": 10}
RETENTION = timedelta(days=90)
RECORDED_FIELDS = [name for name in HOTEL_FIELDS if name != "distance_derived"]
EXTERNAL_ID_INDEX, NAME_INDEX = map(RECORDED_FIELDS.index, ("external_id", "name"))
EMPTY_ROW = (None,) * len(RECORDED_FIELDS)
type Snapshot = dict[int, tuple[Any, ...]]


class Entry(NamedTuple):
    """One hotel's stored change."""

    kind: str
    pk: int
    external_id: str
    name: str
    digest: int
    """The digest of the row after the change, by which an undo detects later edits."""
    differences: Differences
    """Empty for an added hotel."""


def read_snapshot(hotels: QuerySet[Hotel]) -> Snapshot:
    """Lock `hotels` and return their rows. A derived distance follows other hotels, and is None."""
    stated_distance = Case(When(distance_derived=False, then=F("distance_km")))
    fields = [stated_distance if name == "distance_km" else name for name in RECORDED_FIELDS]
    rows = read_hotel_rows(hotels.select_for_update(of=("self",), no_key=True), *fields)
    return {row[0]: row for row in rows}


def digest_row(row: tuple[Any, ...]) -> int:
    return zlib.crc32(orjson.dumps(row))


def _compare_rows(old_row: tuple[Any, ...], new_row: tuple[Any, ...]) -> Differences:
    return {
        field: (old, new)
        for field, old, new in zip(RECORDED_FIELDS, old_row, new_row, strict=True)
        if old != new
        and not (field in JSON_FIELDS and old and new and orjson.loads(old) == orjson.loads(new))
        and (old or new or 0 in (old, new))
    }


class ChangeRecorder:
    """Counts changes and keeps the largest. With an unsaved `change`, it also stores them all."""

    def __init__(self, change: BulkChange | None) -> None:
        self.change = change
        self.counts = Counter[str]()
        self._examples: dict[str, list[tuple[Any, ...]]] = defaultdict(list)

    @contextmanager
    def watch(self, hotels: QuerySet[Hotel]) -> Iterator[None]:
        """Record what the block does to `hotels`, a filter that the block does not affect."""
        before = read_snapshot(hotels)
        yield
        self._record_batch(before, read_snapshot(hotels))

    def watch_batches(self, hotel_ids: Iterable[int]) -> Iterator[QuerySet[Hotel]]:
        """Yield the hotels in batches, and record what the caller does to each."""
        for ids in split_batches(hotel_ids):
            with self.watch(hotels := Hotel.objects.filter(pk__in=ids)):
                yield hotels

    def _record_batch(self, before: Snapshot, after: Snapshot) -> None:
        entries = []
        for pk, row in sorted((before | after).items()):
            differences: Differences = {}
            if pk not in before:
                kind = "added"
            elif pk not in after:
                kind, differences = "deleted", _compare_rows(row, EMPTY_ROW)
            elif row != before[pk] and (differences := _compare_rows(before[pk], row)):
                kind = "retired" if differences.get("retired") == (False, True) else "changed"
            else:
                continue
            self.counts[kind] += 1
            labels = row[EXTERNAL_ID_INDEX], row[NAME_INDEX]
            entries.append((kind, pk, *labels, digest_row(row), differences))
            if kind != "added":
                self._add_example(kind, pk, labels, differences)
            elif self.counts[kind] <= MAX_EXAMPLES[kind]:
                self._examples[kind].append((0, -pk, *labels, _compare_rows(EMPTY_ROW, row)))
        if self.change and entries:
            if not self.change.pk:
                self.change.save()
            data = zlib.compress(orjson.dumps(entries), 1)
            BulkChangeBatch.objects.create(change=self.change, entries=data)

    def _add_example(
        self, kind: str, pk: int, labels: tuple[str, str], differences: Differences
    ) -> None:
        magnitude = max(compute_magnitude(field, *pair) for field, pair in differences.items())
        heapq.heappush(examples := self._examples[kind], (magnitude, -pk, *labels, differences))
        if len(examples) > MAX_EXAMPLES[kind]:
            heapq.heappop(examples)

    def finish(self) -> list[HotelChange]:
        """Store the totals if anything changed, and return each kind's largest changes."""
        largest_changes = [
            describe_change(kind, *example[2:])
            for kind in MAX_EXAMPLES
            for example in sorted(self._examples[kind], reverse=True)
        ]
        name_destinations(largest_changes)
        if self.change and self.change.pk:
            self.change.counts, self.change.largest_changes = self.counts, largest_changes
            self.change.save()
        return largest_changes


def iter_batches(change: BulkChange) -> Iterator[list[Entry]]:
    """Yield the stored entries of `change`, with one batch in memory at a time."""
    for pk in list(change.batches.order_by("pk").values_list("pk", flat=True)):
        data = zlib.decompress(BulkChangeBatch.objects.get(pk=pk).entries)
        yield [Entry(*entry) for entry in orjson.loads(data)]


def delete_expired_changes(**_: Any) -> None:
    """Receive `cleanup_due`."""
    BulkChange.objects.filter(created_at__lt=timezone.now() - RETENTION).delete()
