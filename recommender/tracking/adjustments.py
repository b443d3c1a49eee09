"""Storage of a visitor's adjustments, and their conversion for the engine."""

from collections.abc import Hashable
from datetime import timedelta
from uuid import UUID

import numpy as np
from django.db import transaction
from django.utils import timezone

from recommender.candidates.context import ServingContext
from recommender.engine.arrays import Mask
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.traits import Trait
from recommender.engine.ranking.similarity import find_nearest_items
from recommender.engine.taste.adjustments import Adjustments, ItemRequest, TraitAdjustment
from recommender.engine.taste.change_points import SESSION_TIMEOUT_SECONDS
from recommender.exceptions import Refusal
from recommender.models import Adjustment, Visitor
from recommender.tracking.events import notify_history_changed
from recommender.visitors.lifecycle import increment_revision, lock_visitor

MAX_LOADED_ADJUSTMENTS = 500
SIMILAR_FRACTION, MIN_SIMILAR_ITEMS = 0.05, 14
TRANSFERABLE_KINDS = "low", "high", "tag"
"""The kinds of trait that have the same meaning in every scope."""


@transaction.atomic
def store_adjustment(visitor: Visitor, adjustment: Adjustment) -> tuple[Adjustment, bool]:
    """Insert `adjustment` unless it repeats one. Return the stored row, and whether it is new."""
    lock_visitor(visitor)
    if stored := find_retried_adjustment(adjustment):
        return stored, False
    visitor.has_adjustments = True
    for active in get_active_adjustments(adjustment.catalogue, visitor):
        if _get_content(active) == _get_content(adjustment) and active.scope == adjustment.scope:
            return active, False
    adjustment.save(force_insert=True)
    visitor.save(update_fields=["has_adjustments"])
    _invalidate_rankings(visitor)
    return adjustment, True


def find_retried_adjustment(adjustment: Adjustment) -> Adjustment | None:
    """Return the stored row with the id of `adjustment`, or raise `Refusal` if they differ."""
    stored = Adjustment.objects.filter(pk=adjustment.pk).first()
    if stored and _get_content(stored) != _get_content(adjustment):
        raise Refusal("id", "id_in_use", "A different adjustment already has this id.", 409)
    return stored


def _get_content(adjustment: Adjustment) -> list[object]:
    names = "visitor_id", "catalogue", "action", "leaning", "item", "feature"
    return [getattr(adjustment, name) for name in names]


@transaction.atomic
def undo_adjustment(visitor: Visitor, adjustment_id: UUID) -> None:
    """Undo an adjustment, which restores any that it replaced. The call is idempotent."""
    lock_visitor(visitor)
    adjustments = visitor.adjustments.filter(pk=adjustment_id)
    if adjustments.filter(undone=False).update(undone=True):
        _invalidate_rankings(visitor)
    elif not adjustments.exists():
        message = "This visitor has no adjustment with this id."
        raise Refusal("id", "unknown_adjustment", message, 404)


def _invalidate_rankings(visitor: Visitor) -> None:
    increment_revision(visitor)
    visitor.cached_rankings.all().delete()
    notify_history_changed(visitor)


def get_active_adjustments(catalogue_name: str, visitor: Visitor) -> list[Adjustment]:
    """Return the current session's newest adjustment of each subject, newest first."""
    if not visitor.has_adjustments:
        return []
    adjustments = visitor.adjustments.filter(
        catalogue=catalogue_name,
        undone=False,
        session_ended_at=None,
        created_at__gt=timezone.now() - timedelta(seconds=SESSION_TIMEOUT_SECONDS),
    )
    newest: dict[Hashable, Adjustment] = {}
    for adjustment in adjustments.order_by("-created_at")[:MAX_LOADED_ADJUSTMENTS]:
        subject = adjustment.leaning and Trait.from_code(adjustment.leaning).subject
        scope = None if _is_transferable(adjustment) else adjustment.scope
        newest.setdefault((scope, subject, adjustment.feature), adjustment)
    return list(newest.values())


def _is_transferable(adjustment: Adjustment) -> bool:
    return adjustment.leaning.partition(":")[0] in TRANSFERABLE_KINDS


def load_adjustments(visitor: Visitor | None, context: ServingContext) -> Adjustments | None:
    """Return the adjustments that apply in the scope of `context`, or None if there is none."""
    traits, requests = [], []
    for adjustment in get_active_adjustments(context.catalogue.name, visitor) if visitor else ():
        if adjustment.scope != context.scope and not _is_transferable(adjustment):
            continue
        if adjustment.leaning:
            is_confirmed = adjustment.action == Adjustment.Action.CONFIRM
            traits.append(TraitAdjustment(Trait.from_code(adjustment.leaning), is_confirmed))
        elif (mask := get_requested_mask(adjustment, context.item_index)).any():
            requests.append(ItemRequest(adjustment.code, adjustment.feature, mask))
    return Adjustments(traits, requests) if traits or requests else None


def get_requested_mask(adjustment: Adjustment, item_index: ItemIndex) -> Mask:
    """Return the items that satisfy a request. None does if its item or feature was removed."""
    if (values := item_index.numeric_values.get(adjustment.feature)) is not None:
        compare = np.less if adjustment.action == Adjustment.Action.LOWER else np.greater
        mask: Mask = compare(values, np.nan if adjustment.value is None else adjustment.value)
        return mask
    if adjustment.feature or (row := item_index.row_by_key.get(adjustment.item)) is None:
        return item_index.make_mask([])
    count = max(MIN_SIMILAR_ITEMS, int(SIMILAR_FRACTION * len(item_index)))
    other_rows = np.delete(np.arange(len(item_index)), row)
    return item_index.make_mask(find_nearest_items(item_index, row, other_rows, count))
