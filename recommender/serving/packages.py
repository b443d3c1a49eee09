"""`recommend_packages`: an item for each of several slots, under a limit on their total cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID

from django.db import transaction

from recommender.catalogues.versions import one_moment
from recommender.engine.packages.aggregates import fit_term_weights
from recommender.engine.packages.options import EMPTY, MAX_COST, Options
from recommender.engine.packages.reasons import ReasonKind, compare_costs
from recommender.engine.packages.selection import Combination, SelectedPackage, select_packages
from recommender.exceptions import Refusal
from recommender.models import PackageSlate, Slate, Visitor
from recommender.serving.package_slots import (
    Slot,
    Source,
    load_sources,
    merge_options,
    validate_slot,
)
from recommender.serving.results import build_entries
from recommender.tracking.impressions import Impression, record_slate
from recommender.tracking.packages import load_package_choices

MAX_PACKAGE_SLOTS = 16
MAX_PACKAGE_COUNT = 10
"""The largest `size`. It must stay below the engine's `POOL_SIZE`."""
MAX_COMBINATIONS = 100
CENT = Decimal("0.01")

type _SourceKey = tuple[int, int]
"""The index of a slot, and of one of its searches."""


@dataclass(frozen=True)
class PackageItem:
    """The item in one slot of a package."""

    key: str
    item: Any
    """As in `Entry`."""
    cost: Decimal
    """For the slot's whole quantity, in the limit's unit."""
    search_index: int
    slate: UUID | None = None
    """The ordinary slate that holds the item."""


@dataclass(frozen=True)
class PackageReason:
    """A comparison with the other packages of the slate: see `compare_costs`."""

    kind: ReasonKind
    slot_index: int | None
    amount: Decimal


@dataclass(frozen=True)
class Package:
    """One item for each slot, or None for an optional slot that stays empty."""

    position: int
    total: Decimal
    remaining: Decimal
    items: list[PackageItem | None]
    reasons: list[PackageReason]


@dataclass(frozen=True)
class Packages:
    """The result of `recommend_packages`."""

    slate: UUID | None
    packages: list[Package]
    min_total: Decimal | None
    """The cheapest possible total, or None if a required slot has no item."""
    empty_slot_indices: list[int]
    """The required slots that have no eligible item."""


@one_moment()
def recommend_packages(
    visitor: Visitor | None,
    slots: Sequence[Slot],
    limit: Decimal | int,
    size: int = 5,
    *,
    precision: Decimal = CENT,
    combinations: Sequence[Sequence[int]] | None = None,
) -> Packages:
    """Select and record up to `size` diverse packages whose total cost is at most `limit`.

    Each cost is rounded up to a multiple of `precision`, and totals are exact. `combinations`
    lists the allowed tuples of search indices, with an index for each slot. By default all are.
    """
    limit = Decimal(str(limit))
    _validate_request(slots, limit, size, precision, combinations)
    sources = [load_sources(visitor, slot, precision) for slot in slots]
    all_options = _build_combinations(slots, sources, combinations)
    empty_indices = [
        [index for index, options in enumerate(combination) if not len(options.costs)]
        for combination in all_options
    ]
    if all(empty_indices):
        return Packages(None, [], None, min(empty_indices, key=len))
    complete = [each for each, empty in zip(all_options, empty_indices, strict=True) if not empty]
    min_cost = min(sum(int(options.costs.min()) for options in each) for each in complete)
    selected = select_packages(
        complete,
        [slot.quantity for slot in slots],
        int(limit // precision),
        fit_term_weights(load_package_choices(visitor)),
        size,
    )
    selected, packages = _build_packages(selected, sources, limit, precision)
    result = Packages(None, packages, min_cost * precision, [])
    if visitor and packages:
        return _record_packages(visitor, result, selected, slots, sources, limit)
    return result


def _validate_request(
    slots: Sequence[Slot],
    limit: Decimal,
    size: int,
    precision: Decimal,
    combinations: Sequence[Sequence[int]] | None,
) -> None:
    if not 1 <= len(slots) <= MAX_PACKAGE_SLOTS:
        code = "too_many_slots" if slots else "invalid"
        raise Refusal("slots", code, f"A package must have 1 to {MAX_PACKAGE_SLOTS} slots.")
    for index, slot in enumerate(slots):
        validate_slot(slot, index)
    if not 1 <= size <= MAX_PACKAGE_COUNT:
        raise Refusal("size", "invalid", f"`size` must be from 1 to {MAX_PACKAGE_COUNT}.")
    if not (isinstance(precision, Decimal) and precision.is_finite() and precision > 0):
        raise Refusal("precision", "invalid", "`precision` must be a positive `Decimal`.")
    if not (limit.is_finite() and 0 <= limit <= MAX_COST * precision):
        raise Refusal("limit", "invalid", f"`limit` must be from 0 to {MAX_COST * precision:,}.")
    if combinations is not None and not (
        1 <= len(combinations) <= MAX_COMBINATIONS
        and all(
            len(indices) == len(slots)
            and all(0 <= i < len(slot.searches) for i, slot in zip(indices, slots, strict=True))
            for indices in combinations
        )
    ):
        message = (
            f"`combinations` must have 1 to {MAX_COMBINATIONS} sequences, "
            "each with a search index for each slot."
        )
        raise Refusal("combinations", "invalid", message)


def _build_combinations(
    slots: Sequence[Slot],
    sources: Sequence[Sequence[Source]],
    combinations: Sequence[Sequence[int]] | None,
) -> list[Combination]:
    if combinations is None:
        return [list(map(merge_options, slots, sources, strict=True))]

    @cache
    def get_options(slot_index: int, search_index: int) -> Options:
        return merge_options(slots[slot_index], [sources[slot_index][search_index]])

    return [[get_options(*key) for key in enumerate(indices)] for indices in combinations]


def _get_rows(package: SelectedPackage) -> dict[_SourceKey, int]:
    """Return the row of each of the package's items, by source."""
    options = package.options
    pairs = zip(enumerate(options.source_indices.tolist()), options.rows.tolist(), strict=True)
    return {key: row for key, row in pairs if row != EMPTY}


def _group_rows(selected: Sequence[SelectedPackage]) -> Mapping[_SourceKey, list[int]]:
    """Return each source's distinct rows, in the order of their first appearance."""
    rows_by_source = defaultdict[_SourceKey, list[int]](list)
    for package in selected:
        for key, row in _get_rows(package).items():
            if row not in rows_by_source[key]:
                rows_by_source[key].append(row)
    return rows_by_source


def _build_packages(
    selected: Sequence[SelectedPackage],
    sources: Sequence[Sequence[Source]],
    limit: Decimal,
    precision: Decimal,
) -> tuple[list[SelectedPackage], list[Package]]:
    """Return the packages whose items the host still describes, in both representations."""
    entries = {}
    for key, rows in _group_rows(selected).items():
        context, search, *_ = sources[key[0]][key[1]]
        for entry in build_entries(context, search, rows):
            entries[key, rows[entry.position - 1]] = entry
    selected = [package for package in selected if _get_rows(package).items() <= entries.keys()]
    all_costs = [package.options.costs.tolist() for package in selected]
    packages = []
    for index, (package, costs) in enumerate(zip(selected, all_costs, strict=True)):
        items: list[PackageItem | None] = [None] * len(sources)
        for key, row in _get_rows(package).items():
            (slot_index, search_index), entry = key, entries[key, row]
            cost = costs[slot_index] * precision
            items[slot_index] = PackageItem(entry.key, entry.item, cost, search_index)
        comparisons = compare_costs(costs, all_costs[:index] + all_costs[index + 1 :])
        reasons = [PackageReason(kind, i, amount * precision) for kind, i, amount in comparisons]
        total = sum(costs) * precision
        packages.append(Package(index + 1, total, limit - total, items, reasons))
    return selected, packages


@transaction.atomic
def _record_packages(
    visitor: Visitor,
    result: Packages,
    selected: Sequence[SelectedPackage],
    slots: Sequence[Slot],
    sources: Sequence[Sequence[Source]],
    limit: Decimal,
) -> Packages:
    """Store an item slate for each source and the package slate, and return `result` with ids."""
    slate_ids = {}
    for key, rows in _group_rows(selected).items():
        context, search, provenance, _ = sources[key[0]][key[1]]
        impression = Impression(context, rows, provenance)
        slate_ids[key] = record_slate(visitor, impression, Slate.Kind.PACKAGE, search)
        if slate_ids[key] is None:
            return result
    if not slate_ids:
        return result  # Every slot is empty, so there is nothing to act on.
    packages = [
        replace(
            package,
            items=[
                item and replace(item, slate=slate_ids[index, item.search_index])
                for index, item in enumerate(package.items)
            ],
        )
        for package in result.packages
    ]
    content = {
        "format": PackageSlate.FORMAT,
        "limit": str(limit),
        "slots": [
            {"name": slot.name, "catalogue": slot.catalogue.name, "quantity": slot.quantity}
            for slot in slots
        ],
        "packages": list(map(_serialise_package, packages, selected, strict=True)),
    }
    slate = visitor.package_slates.create(catalogue=slots[0].catalogue.name, content=content)
    return replace(result, slate=slate.pk, packages=packages)


def _serialise_package(package: Package, selected: SelectedPackage) -> dict[str, Any]:
    return {
        "total": str(package.total),
        "items": [
            item and {"key": item.key, "cost": str(item.cost), "slate": str(item.slate)}
            for item in package.items
        ],
        "utility": round(selected.utility, 4),
        "terms": selected.terms.round(4).tolist(),
    }
