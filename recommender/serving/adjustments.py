"""Validation of a visitor's adjustments, and the restriction of slates to their requests."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from uuid import UUID, uuid4

import numpy as np

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.arrays import Mask
from recommender.engine.explanations.reasons import OPENED_REASON
from recommender.engine.explanations.traits import find_numeric_encoder
from recommender.engine.taste.adjustments import ItemRequest
from recommender.exceptions import Refusal
from recommender.models import Adjustment, Slate, Visitor
from recommender.serving.profile import portrait
from recommender.serving.results import RankedList
from recommender.tracking import adjustments
from recommender.tracking.events import get_item_context


def record_adjustment(
    catalogue: Catalogue,
    visitor: Visitor,
    action: str,
    *,
    leaning: str = "",
    item: str = "",
    feature: str = "",
    slate_id: UUID | None = None,
    adjustment_id: UUID | None = None,
) -> tuple[Adjustment, bool]:
    """Record an adjustment, and return it and whether it is new.

    "confirm" and "remove" take the code of a `leaning` in the visitor's profile. "similar" takes an
    `item`, and "lower" and "higher" also a numeric `feature`. With `slate_id`, the item has the
    scope and the values with which that slate showed it.
    """
    if action not in Adjustment.Action.values:
        raise Refusal("action", "invalid_choice", f"{action!r} is not an action.")
    is_about_trait = action in Adjustment.TRAIT_ACTIONS
    for name, value, is_required in (
        ("leaning", leaning, is_about_trait),
        (catalogue.item_name, item, not is_about_trait),
        ("feature", feature, action in (Adjustment.Action.LOWER, Adjustment.Action.HIGHER)),
        ("slate", slate_id, bool(slate_id) and not is_about_trait),
    ):
        if bool(value) != is_required:
            code, verb = ("required", "needs") if is_required else ("invalid", "takes no")
            raise Refusal(name, code, f"The action {action} {verb} `{name}`.")
    adjustment = Adjustment(
        id=adjustment_id or uuid4(),
        visitor=visitor,
        catalogue=catalogue.name,
        action=action,
        leaning=leaning,
        item=item,
        feature=feature,
    )
    if adjustment_id and (stored := adjustments.find_retried_adjustment(adjustment)):
        return stored, False
    if is_about_trait:
        adjustment.scope = _find_leaning_scope(catalogue, visitor, leaning)
    else:
        _resolve_request(catalogue, adjustment, slate_id)
    return adjustments.store_adjustment(visitor, adjustment)


def _find_leaning_scope(catalogue: Catalogue, visitor: Visitor, code: str) -> str:
    """Return the profile's scope, or raise `Refusal` if it neither has nor has removed `code`."""
    if profile := portrait(catalogue, visitor):
        codes = [preference.code for preference in profile.leanings]
        if code in codes + [adjustment.leaning for adjustment in profile.adjustments]:
            return profile.scope
    raise Refusal("leaning", "unknown_leaning", "That statement is no longer in your profile.")


def _resolve_request(catalogue: Catalogue, adjustment: Adjustment, slate_id: UUID | None) -> None:
    """Set `scope` and `value`, or raise `Refusal` if no item satisfies the request."""
    name, key, feature = catalogue.item_name, adjustment.item, adjustment.feature
    if slate_id:
        slates = adjustment.visitor.slates.filter(pk=slate_id, catalogue=catalogue.name)
        if (slate := slates.exclude(kind__in=Slate.EXTERNAL_KINDS).first()) is None:
            raise Refusal("slate", "unknown_slate", "This visitor has no slate with this id.")
        context = get_serving_context(catalogue, slate.scope, slate.filters.get("occasion"))
        if key not in slate.items or key not in context.item_index.row_by_key:
            raise Refusal(name, "not_in_slate", f"This {name} was not in that slate.")
    else:
        context = get_item_context(catalogue, key, None)
    item_index, adjustment.scope = context.item_index, context.scope
    if feature:
        if find_numeric_encoder(item_index.basis, feature) is None:
            raise Refusal("feature", "unknown_feature", "This is no numeric feature that varies.")
        value = float(item_index.numeric_values[feature][item_index.row_by_key[key]])
        adjustment.value = None if isnan(value) else value
    if not (adjustments.get_requested_mask(adjustment, item_index) & item_index.available).any():
        raise Refusal(name, "no_match", f"No other {name} here fits that request.")


def restrict_to_requests(requests: Sequence[ItemRequest], mask: Mask, size: int) -> Mask:
    """Return `mask` restricted by each request, unless under `size` items would remain."""
    for request in requests:
        if np.count_nonzero(restricted_mask := mask & request.mask) >= size:
            mask = restricted_mask
    return mask


def explain_requests(ranking: RankedList, requests: Sequence[ItemRequest]) -> RankedList:
    """Return `ranking` with the newest request that an unopened item satisfies as its reason."""
    reasons = dict(ranking.reasons)
    for request in reversed(requests):
        for row, codes in ranking.reasons.items():
            if request.mask[row] and codes != [OPENED_REASON]:
                reasons[row] = [request.code]
    return replace(ranking, reasons=reasons)
