"""Recording of package events, and their conversion to choices among packages."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID, uuid5

import numpy as np
from django.db import transaction

from recommender.catalogues.registry import CATALOGUES
from recommender.engine.arrays import check_format
from recommender.engine.packages.aggregates import PackageChoice
from recommender.exceptions import Refusal
from recommender.models import Event, PackageEvent, PackageSlate, Visitor
from recommender.tracking.events import record_event
from recommender.visitors.lifecycle import lock_visitor

MAX_LEARNED_EVENTS = 50
CHOICE_WEIGHTS: Mapping[str, float] = {"swap": 0.5, "open": 1, "lock": 1, "book": 3}
"""The likelihood weight of a package's strongest event. A swap accepts only part of a package."""


@transaction.atomic
def record_package_event(
    visitor: Visitor, slate_id: UUID, event_type: str, position: int, slot_index: int | None = None
) -> dict[int, Event]:
    """Record an event on the package at `position`, and return its item events by slot index.

    "open" is a click on every item, and "lock" on that of `slot_index`. "swap" undoes the click on
    that item, and is a click on the others. "book" is a book click on that item, or on all without
    `slot_index`. The call is idempotent.
    """
    lock_visitor(visitor)
    if (slate := visitor.package_slates.filter(pk=slate_id).first()) is None:
        raise Refusal("slate", "unknown_slate", "This visitor has no package slate with this id.")
    packages = _get_packages(slate.content)
    if not 1 <= position <= len(packages):
        raise Refusal("position", "invalid", f"`position` must be from 1 to {len(packages)}.")
    items = {index: item for index, item in enumerate(packages[position - 1]["items"]) if item}
    _validate_event(event_type, slot_index, list(items))
    PackageEvent.objects.get_or_create(
        pk=uuid5(slate.pk, f"{event_type} {position} {slot_index}"),
        defaults={
            "slate": slate,
            "type": event_type,
            "position": position,
            "slot_index": slot_index,
        },
    )
    is_swap = event_type == PackageEvent.Type.SWAP
    item_type = Event.Type.BOOK_CLICK if event_type == PackageEvent.Type.BOOK else Event.Type.CLICK
    events = {}
    for index, item in items.items():
        if is_swap or slot_index in (None, index):
            catalogue = CATALOGUES[slate.content["slots"][index]["catalogue"]]
            item_slate_id = UUID(item["slate"])
            events[index], _ = record_event(
                catalogue,
                visitor,
                item_type,
                item["key"],
                item_slate_id,
                uuid5(item_slate_id, f"{item_type} {item['key']}"),
                undone=is_swap and index == slot_index,
            )
    return events


def _validate_event(event_type: str, slot_index: int | None, filled_indices: list[int]) -> None:
    allowed_indices: Mapping[str, list[int | None]] = {
        PackageEvent.Type.OPEN: [None],
        PackageEvent.Type.LOCK: [*filled_indices],
        PackageEvent.Type.SWAP: [*filled_indices],
        PackageEvent.Type.BOOK: [None, *filled_indices],
    }
    if event_type not in allowed_indices:
        raise Refusal("type", "invalid", f"`event_type` must be one of {PackageEvent.Type.values}.")
    if slot_index not in allowed_indices[event_type]:
        message = f"For {event_type}, `slot_index` must be one of {allowed_indices[event_type]}."
        raise Refusal("slot", "invalid", message)


def _get_packages(content: Mapping[str, Any]) -> list[dict[str, Any]]:
    check_format(content, PackageSlate.FORMAT, "package slate")
    return list(content["packages"])


def load_package_choices(visitor: Visitor | None) -> list[PackageChoice]:
    """Return a choice for each package with one of the visitor's newest package events."""
    if not (visitor and visitor.revision):
        return []
    events = PackageEvent.objects.filter(slate__visitor=visitor).order_by("-created_at")
    rows = events.values_list("slate", "position", "type", "slate__content")[:MAX_LEARNED_EVENTS]
    choices = {}
    for slate_id, position, event_type, content in sorted(
        rows, key=lambda row: CHOICE_WEIGHTS[row[2]]
    ):
        packages = _get_packages(content)
        choices[slate_id, position] = PackageChoice(
            np.array([package["utility"] for package in packages]),
            np.array([package["terms"] for package in packages]),
            position - 1,
            CHOICE_WEIGHTS[event_type],
        )
    return list(choices.values())
