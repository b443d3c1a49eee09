"""Export of a catalogue's displayed lists and events, in the format that `import_events` reads."""

import csv
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import batched
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.core.management.base import OutputWrapper
from django.db.models import Exists, OuterRef, Q

from recommender.catalogues.base import Catalogue
from recommender.engine.click_model.inputs import get_price_feature
from recommender.evaluation.choice_log import Writable
from recommender.models import Event, Slate, Visitor
from recommender.progress import create_progress_bar
from recommender.tables.cells import escape_cell
from recommender.tables.event_records import IMPRESSION
from recommender.tables.event_rows import FIELDS
from recommender.tracking.external_ids import EXPORT_PREFIX

VISITOR_BATCH_SIZE = 200

type Row = tuple[Any, ...]
"""A visitor's id, a time, a type and an item key, then the cells of the remaining `FIELDS`."""


def export_events(catalogue: Catalogue, stream: Writable, output: OutputWrapper) -> int:
    """Write each visitor's rows in time order, and return how many were left out.

    A row is left out if its item no longer has an external id.
    """
    writer, omitted_row_count = csv.writer(stream, lineterminator="\n"), 0
    writer.writerow(catalogue.item_name if name == "item" else name for name in FIELDS)
    visitors = Visitor.objects.filter(simulated=False).order_by("pk")
    visitor_ids = list(visitors.values_list("pk", flat=True))
    with create_progress_bar(output, "Exporting", len(visitor_ids), "visitors") as progress:
        for batch in batched(visitor_ids, VISITOR_BATCH_SIZE, strict=False):
            digests = dict(visitors.filter(pk__in=batch).values_list("pk", "token_hash"))
            rows = [
                *_iter_impression_rows(catalogue, digests),
                *_iter_event_rows(catalogue, digests),
            ]
            rows.sort(key=itemgetter(0, 1))
            external_ids = catalogue.external_ids_of(list({row[3] for row in rows}))
            for visitor_id, time, event_type, key, *cells in rows:
                if key not in external_ids:
                    omitted_row_count += 1
                    continue
                user, item = EXPORT_PREFIX + digests[visitor_id], escape_cell(external_ids[key])
                writer.writerow([user, _format_time(time), event_type, item, *cells])
            progress.update(len(batch))
    return omitted_row_count


def _iter_impression_rows(catalogue: Catalogue, digests: Mapping[int, str]) -> Iterator[Row]:
    """Yield the rows of displayed lists. A server ranking counts only if it has an event."""
    is_displayed = ~Q(kind=Slate.Kind.SERVER) | Exists(Event.objects.filter(slate=OuterRef("pk")))
    slates = Slate.objects.filter(is_displayed, catalogue=catalogue.name, visitor__in=list(digests))
    slates = slates.exclude(kind=Slate.Kind.LINK).order_by("pk")
    price_feature = get_price_feature(catalogue.features)
    for pk, visitor_id, time, keys, features in slates.values_list(
        "pk", "visitor", "created_at", "items", "features"
    ).iterator():
        prices = features.get(price_feature) or [None] * len(keys)
        for position, (key, price) in enumerate(zip(keys, prices, strict=True), 1):
            price_cell = _format_number(price if price and price > 0 else None)
            cells = _format_id(pk), position, price_cell, "", "", "", ""
            yield visitor_id, time, IMPRESSION, key, *cells


def _iter_event_rows(catalogue: Catalogue, digests: Mapping[int, str]) -> Iterator[Row]:
    events = Event.objects.filter(catalogue=catalogue.name, visitor__in=list(digests), undone=False)
    names = "slate", "slate__kind", "value", "currency", "rating", "pk"
    rows = events.order_by("pk").values_list("visitor", "created_at", "type", "item", *names)
    for *start, slate_id, kind, value, currency, rating, pk in rows:
        list_id = "" if kind in (None, Slate.Kind.LINK) else _format_id(slate_id)
        amounts = _format_number(value), currency, _format_number(rating)
        yield *start, list_id, "", "", *amounts, _format_id(pk)


def _format_id(pk: UUID) -> str:
    return EXPORT_PREFIX + pk.hex


def _format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _format_number(number: float | None) -> str:
    """Return text whose point cannot be read as a thousands separator, as that of 1.234 can."""
    text = "" if number is None else str(number).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
