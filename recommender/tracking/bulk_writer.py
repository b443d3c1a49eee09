"""Storage of an operator's impressions and events, for both imports and the server API."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from recommender.catalogues.base import Catalogue
from recommender.db import bulk_queries, raw
from recommender.db.bulk_queries import SlateRow
from recommender.engine.click_model.inputs import get_price_feature
from recommender.models import Slate, Visitor
from recommender.tables.event_records import EventRecord, ImpressionRecord, LogRecord
from recommender.tracking.events import notify_history_changed, reconcile_dismissals
from recommender.tracking.external_ids import USER_PREFIX_LENGTH, IdMapper, parse_ranking_id
from recommender.visitors.external import CONSENT_WORDING


class Outcome(Enum):
    """What became of one record."""

    CREATED = auto()
    DUPLICATE = auto()
    CONFLICT = auto()
    """A different record already has its id."""
    UNKNOWN_LIST = auto()
    NOT_IN_LIST = auto()


class _Entry(NamedTuple):
    """A record with its stored ids."""

    record: LogRecord
    user_digest: str
    impression_id: str | None
    ranking_id: str | None
    event_id: str


def write_records(
    catalogue: Catalogue,
    id_mapper: IdMapper,
    records: Sequence[LogRecord],
    *,
    is_import: bool = False,
    dry_run: bool = False,
) -> list[Outcome]:
    """Store the new `records`, whose items are keys, in one transaction. Return each outcome.

    An event whose list is unknown or lacks its item is not stored, except by an import, which
    stores it without a list. An import queues no posterior update.
    """
    entries = _build_entries(id_mapper, records)
    with raw.atomic_if(not dry_run):
        batch = _Batch(catalogue, entries, is_import, is_locking=not dry_run)
        # Impressions come first, so that an event may precede its impression in `records`.
        outcomes = {
            index: batch.add_impression(entry, entry.record)
            for index, entry in enumerate(entries)
            if isinstance(entry.record, ImpressionRecord)
        }
        batch.load_merged_impressions(entries)
        result = [
            batch.add_event(entry, entry.record)
            if isinstance(entry.record, EventRecord)
            else outcomes[index]
            for index, entry in enumerate(entries)
        ]
        if not dry_run:
            batch.save()
    return result


def _build_entries(id_mapper: IdMapper, records: Iterable[LogRecord]) -> list[_Entry]:
    compute_user_digest, entries = cache(id_mapper.compute_user_digest), []
    for record in records:
        digest, list_id = compute_user_digest(record.user), record.list_id
        ranking_id = parse_ranking_id(list_id)
        impression_id = (
            id_mapper.compute_impression_id(digest, ranking_id or list_id) if list_id else None
        )
        event_id = (
            id_mapper.compute_event_id(digest, record) if isinstance(record, EventRecord) else ""
        )
        entries.append(_Entry(record, digest, impression_id, ranking_id, event_id))
    return entries


class _Batch:
    """The stored rows that a batch refers to, and the rows that it adds."""

    def __init__(
        self, catalogue: Catalogue, entries: Sequence[_Entry], is_import: bool, is_locking: bool
    ) -> None:
        self.catalogue, self.is_import = catalogue, is_import
        self.price_feature = get_price_feature(catalogue.features)
        digests = {entry.user_digest for entry in entries}
        self.visitors = bulk_queries.find_visitors(digests, is_locking=is_locking)
        slate_ids = {pk for entry in entries for pk in entry[2:4] if pk}
        self.slates = bulk_queries.find_slates(catalogue.name, slate_ids)
        self.events = bulk_queries.find_events({entry.event_id for entry in entries} - {""})
        self.merged_impressions: dict[tuple[int | None, str], SlateRow] = {}
        self.new_impressions: list[tuple[_Entry, SlateRow]] = []
        self.new_events: list[tuple[_Entry, EventRecord, str | None]] = []

    def _get_visitor_id(self, entry: _Entry) -> int | None:
        visitor = self.visitors.get(entry.user_digest)
        return visitor.id if visitor else None

    def _find_own_slate(self, entry: _Entry, slate_id: str | None) -> SlateRow | None:
        slate = self.slates.get(slate_id or "")
        return slate if slate and slate.visitor_id == self._get_visitor_id(entry) else None

    def _find_ranking(self, entry: _Entry) -> SlateRow | None:
        slate = self._find_own_slate(entry, entry.ranking_id)
        return slate if slate and slate.kind == Slate.Kind.SERVER else None

    def load_merged_impressions(self, entries: Iterable[_Entry]) -> None:
        """Load the unresolved impressions that were stored under a user id before its merge."""
        unresolved_keys = {
            (visitor_id, entry.impression_id[USER_PREFIX_LENGTH:])
            for entry in entries
            if entry.impression_id
            and entry.impression_id not in self.slates
            and entry.event_id not in self.events
            and (visitor_id := self._get_visitor_id(entry))
        }
        slate_ids = [
            pk
            for visitor_id, pk in bulk_queries.find_impression_ids(
                {pk for pk, _ in unresolved_keys}
            )
            if (visitor_id, pk[USER_PREFIX_LENGTH:]) in unresolved_keys
        ]
        for pk, slate in bulk_queries.find_slates(self.catalogue.name, slate_ids).items():
            self.merged_impressions[slate.visitor_id, pk[USER_PREFIX_LENGTH:]] = slate

    def add_impression(self, entry: _Entry, record: ImpressionRecord) -> Outcome:
        assert entry.impression_id
        items, prices = list(record.items), list(record.prices)
        if stored := self.slates.get(entry.impression_id):
            return Outcome.DUPLICATE if stored.items == items else Outcome.CONFLICT
        features = dict(record.live_values)
        if self.price_feature and any(prices):
            features[self.price_feature] = prices
        slate = SlateRow(
            entry.impression_id,
            self._get_visitor_id(entry),
            Slate.Kind.IMPRESSION,
            items,
            features,
            record.is_ordered,
        )
        if ranking := self._find_ranking(entry):
            slate = _inherit_from_ranking(slate, ranking)
        self.slates[slate.id] = slate
        self.new_impressions.append((entry, slate))
        return Outcome.CREATED

    def add_event(self, entry: _Entry, record: EventRecord) -> Outcome:
        content = record.type, record.item, record.value, record.currency, record.rating
        if stored := self.events.get(entry.event_id):
            # An imported event stays a duplicate after its user has been merged into another.
            is_same_user = self.is_import or stored[0] == entry.user_digest
            return Outcome.DUPLICATE if is_same_user and stored[1:] == content else Outcome.CONFLICT
        outcome, slate_id = Outcome.CREATED, None
        if entry.impression_id:
            merged_key = self._get_visitor_id(entry), entry.impression_id[USER_PREFIX_LENGTH:]
            slate = (
                self._find_own_slate(entry, entry.impression_id)
                or self.merged_impressions.get(merged_key)
                or self._find_ranking(entry)
            )
            if slate and record.item in slate.items:
                slate_id = slate.id
            else:
                outcome = Outcome.NOT_IN_LIST if slate else Outcome.UNKNOWN_LIST
        if outcome is Outcome.CREATED or self.is_import:
            self.events[entry.event_id] = entry.user_digest, *content
            self.new_events.append((entry, record, slate_id))
        return outcome

    def save(self) -> None:
        """Insert the new rows, and increment the revisions of their visitors."""
        adapt_time = bulk_queries.get_time_adapter()
        first_times: dict[str, datetime] = {}
        entries = [row[0] for row in self.new_impressions] + [row[0] for row in self.new_events]
        for entry in entries:
            time = entry.record.time
            first_times[entry.user_digest] = min(time, first_times.get(entry.user_digest, time))
        if new_digests := first_times.keys() - self.visitors.keys():
            # Consent dates from the first event, so that an import does not delay retention.
            bulk_queries.insert_visitors(
                (digest, adapt_time(first_times[digest]), CONSENT_WORDING) for digest in new_digests
            )
            self.visitors |= bulk_queries.find_visitors(new_digests, is_locking=True)
        ids, name = (
            {digest: self.visitors[digest].id for digest in first_times},
            self.catalogue.name,
        )
        bulk_queries.insert_impressions(
            name,
            (
                (slate, ids[entry.user_digest], adapt_time(entry.record.time))
                for entry, slate in self.new_impressions
            ),
        )
        bulk_queries.insert_events(
            [
                (
                    *(entry.event_id, ids[entry.user_digest], adapt_time(record.time), name),
                    *(slate_id, record.type, record.item),
                    *(record.value, record.currency, record.rating),
                )
                for entry, record, slate_id in self.new_events
            ]
        )
        self._update_visitors(set(ids.values()))

    def _update_visitors(self, visitor_ids: set[int]) -> None:
        stale_ids, dismissing_ids = set(), set()
        for entry, record, _ in self.new_events:
            visitor = self.visitors[entry.user_digest]
            if visitor.has_dismissals or record.type == "dismiss":
                dismissing_ids.add(visitor.id)
            if not self.is_import and record.type != "view":
                stale_ids.add(visitor.id)
        bulk_queries.increment_revisions(visitor_ids - stale_ids, is_processed=True)
        bulk_queries.increment_revisions(stale_ids, is_processed=False)
        for visitor_id in dismissing_ids:
            reconcile_dismissals(Visitor(pk=visitor_id))
        for visitor_id in stale_ids:
            notify_history_changed(Visitor(pk=visitor_id))


def _inherit_from_ranking(impression: SlateRow, ranking: SlateRow) -> SlateRow:
    """Return `impression` with the ranking's provenance, and with the live values that it lacks."""
    row_by_key = {key: row for row, key in enumerate(ranking.items)}
    rows = [row_by_key.get(key) for key in impression.items]

    def reorder(column: Sequence[Any], default: Any = None) -> list[Any]:
        return [default if row is None else column[row] for row in rows]

    features: dict[str, Sequence[Any]] = {
        name: reorder(column) for name, column in ranking.features.items()
    }
    for name, column in impression.features.items():
        pairs = zip(column, features.get(name, column), strict=True)
        features[name] = [inherited if value is None else value for value, inherited in pairs]
    return ranking._replace(
        id=impression.id,
        kind=impression.kind,
        items=impression.items,
        features=features,
        is_ordered=impression.is_ordered and ranking.is_ordered,
        ranking_id=ranking.id,
        caller_positions=ranking.caller_positions and reorder(ranking.caller_positions),
        promoted=[key for key in ranking.promoted or () if key in impression.items] or None,
        teams=ranking.teams and "".join(reorder(ranking.teams, "-")),
    )
