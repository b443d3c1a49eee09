"""Import of an operator's event log."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from django.db import transaction

from recommender.catalogues.base import Catalogue
from recommender.conf import get_config
from recommender.maintenance.retention import BOOKING_RETENTION
from recommender.models import CatalogueState, Event, ImportedDay
from recommender.tables.event_cells import EPOCH
from recommender.tables.event_log import EventLog
from recommender.tables.event_records import EventRecord, LogRecord, count_rows
from recommender.tables.table import ProgressCallback, ignore_progress
from recommender.tracking.bulk_writer import Outcome, write_records
from recommender.tracking.external_ids import IdMapper
from recommender.visitors.external import load_user_key
from recommender.visitors.keyed_digests import compute_keyed_digest

BATCH_SIZE = 20_000
"""The records of one transaction, during which SQLite admits no other writer."""
STORED_OUTCOMES = Outcome.CREATED, Outcome.UNKNOWN_LIST, Outcome.NOT_IN_LIST


@dataclass
class ImportReport:
    """The numbers of rows by outcome, and of new rows that retention will delete."""

    row_counts: Counter[Outcome] = field(default_factory=Counter)
    expired_row_count: int = 0
    conflict_lines: list[int] = field(default_factory=list)

    @property
    def new_row_count(self) -> int:
        return sum(self.row_counts[outcome] for outcome in STORED_OUTCOMES)


def import_event_log(
    catalogue: Catalogue,
    log: EventLog,
    *,
    dry_run: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> ImportReport:
    """Store the new records of `log`, whose items are keys, and make a population fit due.

    Each batch commits separately. Repeating an interrupted import completes it.
    """
    with transaction.atomic():
        id_mapper = IdMapper(catalogue.name, load_user_key(), accepts_exported_ids=True)
        transaction.set_rollback(dry_run)  # The first use creates the key.
    report, cutoffs = ImportReport(), _Cutoffs()
    checksums = _compute_day_checksums(log, id_mapper.key)
    imported_days = ImportedDay.objects.filter(catalogue=catalogue.name)
    # Retention may have deleted these days' rows, so their ids cannot identify a repeat.
    old_days = imported_days.filter(day__lte=max(cutoffs.idle_since, cutoffs.slate_cutoff).date())
    skipped_days = {
        day for day, _ in checksums.items() & set(old_days.values_list("day", "checksum"))
    }
    for records, expiry_mask in _iterate_batches(log, skipped_days, cutoffs, report):
        outcomes = write_records(catalogue, id_mapper, records, is_import=True, dry_run=dry_run)
        for record, outcome, is_expired in zip(records, outcomes, expiry_mask, strict=True):
            row_count = count_rows(record)
            report.row_counts[outcome] += row_count
            if outcome is Outcome.CONFLICT:
                report.conflict_lines.append(record.line)
            elif is_expired and outcome is not Outcome.DUPLICATE:
                report.expired_row_count += row_count
        progress("Writing", report.row_counts.total(), log.valid_row_count)
    if not dry_run:
        ImportedDay.objects.bulk_create(
            [
                ImportedDay(catalogue=catalogue.name, day=day, checksum=checksum)
                for day, checksum in checksums.items()
            ],
            ignore_conflicts=True,
        )
        if report.new_row_count:
            CatalogueState.objects.filter(name=catalogue.name).update(fit_started_at=None)
    return report


def _compute_day_checksums(log: EventLog, key: bytes) -> dict[date, int]:
    """Return keyed checksums, because a plain one could confirm a guessed user id."""
    return {
        EPOCH.date() + timedelta(day): int(compute_keyed_digest(key, f"\0{checksum}")[:15], 16)
        for day, checksum in log.day_checksums.items()
    }


class _Cutoffs:
    """Predicts the rules of `retention` from a file's records alone."""

    def __init__(self) -> None:
        now, config = datetime.now(UTC), get_config()
        self.idle_since = now - timedelta(config.IDLE_VISITOR_DAYS)
        self.slate_cutoff = now - timedelta(config.SLATE_DAYS)
        self.booking_cutoff = now - BOOKING_RETENTION

    def compute_expiry_mask(self, records: Sequence[LogRecord]) -> list[bool]:
        """Return whether retention deletes each of one user's `records`, which are oldest first."""
        is_active = records[-1].time >= self.idle_since
        if is_active and records[0].time >= self.slate_cutoff:
            return [False] * len(records)
        events = [record for record in records if isinstance(record, EventRecord)]
        if not (is_active or any(self._is_retained(event, self.idle_since) for event in events)):
            return [True] * len(records)
        retained_lists = {
            event.list_id for event in events if self._is_retained(event, self.slate_cutoff)
        } - {""}
        return [
            record.time < self.slate_cutoff
            and record.list_id not in retained_lists
            and not (
                isinstance(record, EventRecord)
                and (
                    record.type in Event.PERSISTENT_TYPES
                    or self._is_retained(record, self.slate_cutoff)
                )
            )
            for record in records
        ]

    def _is_retained(self, event: EventRecord, since: datetime) -> bool:
        is_recent_booking = event.time >= self.booking_cutoff and event.type in Event.BOOKING_TYPES
        return event.time >= since or is_recent_booking


def _iterate_batches(
    log: EventLog, skipped_days: set[date], cutoffs: _Cutoffs, report: ImportReport
) -> Iterator[tuple[list[LogRecord], list[bool]]]:
    """Yield whole users' records with their expiry mask, and count skipped days as duplicates."""
    batch: list[LogRecord] = []
    expiry_mask: list[bool] = []
    for _, records in log.iter_users():
        for record, is_expired in zip(records, cutoffs.compute_expiry_mask(records), strict=True):
            if skipped_days and record.time.date() in skipped_days:
                report.row_counts[Outcome.DUPLICATE] += count_rows(record)
            else:
                batch.append(record)
                expiry_mask.append(is_expired)
        if len(batch) >= BATCH_SIZE:
            yield batch, expiry_mask
            batch, expiry_mask = [], []
    yield batch, expiry_mask
