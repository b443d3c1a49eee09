"""Ranking and formatting of changes to hotels."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import orjson

from hotels.changes import JSON_FIELDS
from hotels.models import Destination

type Differences = dict[str, tuple[Any, Any]]
"""The old and new value of each field, as `read_hotel_rows` returns them."""

KINDS = "added", "changed", "unchanged", "retired", "deleted"
HIDDEN_FIELDS = {"id", "external_id", "retired_as_missing", "generated"}
MAX_DISPLAYED_LENGTH = 200
FIELD_WEIGHTS = {"price": 3, "destination_id": 2, "review_count": 0.3}


class HotelChange(TypedDict):
    """One hotel's change, as the API returns it. Each of `differences` has a field, old and new."""

    kind: str
    external_id: str
    name: str
    differences: list[dict[str, Any]]


def compute_magnitude(field: str, old: Any, new: Any) -> float:
    """Return a change's sort key: a number's relative change, and 1 for a cleared value."""
    if new in (None, "", "[]"):
        magnitude = 1.0
    elif old in (None, "", "[]"):
        magnitude = 0.05
    elif field in ("latitude", "longitude"):
        magnitude = min(1, 10 * abs(new - old))
    elif isinstance(old, str | bool) or field == "destination_id":
        magnitude = 0.3
    else:
        magnitude = abs(new - old) / max(abs(old), abs(new))
    return FIELD_WEIGHTS.get(field, 1) * magnitude


def describe_change(
    kind: str, external_id: str, name: str, differences: Differences
) -> HotelChange:
    """Return the change with decoded values, its largest field first."""
    fields = [
        {
            "field": field.removesuffix("_id"),
            "old": _decode_value(field, old),
            "new": _decode_value(field, new),
        }
        for field, (old, new) in sorted(
            differences.items(), key=lambda item: -compute_magnitude(item[0], *item[1])
        )
        if field not in HIDDEN_FIELDS
    ]
    return HotelChange(kind=kind, external_id=external_id, name=name, differences=fields)


def _decode_value(field: str, value: Any) -> Any:
    return orjson.loads(value) if value and field in JSON_FIELDS else value


def name_destinations(changes: Iterable[HotelChange]) -> None:
    """Replace the destination ids in `changes` with labels."""
    fields = [
        row for change in changes for row in change["differences"] if row["field"] == "destination"
    ]
    ids = {row[side] for row in fields for side in ("old", "new")} - {None}
    labels = {pk: str(row) for pk, row in Destination.objects.in_bulk(ids).items()}
    for row in fields:
        row.update({side: labels.get(row[side], row[side]) for side in ("old", "new")})


def format_value(value: Any) -> str:
    match value:
        case bool():
            text = "yes" if value else "no"
        case float():
            text = f"{value:.12g}"
        case list():
            text = ", ".join(value)
        case dict():
            text = ", ".join(f"{key}: {format_value(item)}" for key, item in value.items())
        case _:
            text = "" if value is None else str(value)
    suffix = "…" if len(text) > MAX_DISPLAYED_LENGTH else ""
    return text[:MAX_DISPLAYED_LENGTH] + suffix or "(empty)"


def format_change(change: HotelChange) -> str:
    """Return one line, such as "Changed h1, Orme: price 164 -> 1.64"."""
    fields = "; ".join(
        f"{row['field']} {format_value(row['old'])} -> {format_value(row['new'])}"
        for row in change["differences"]
        if change["kind"] != "added"
    )
    heading = f"{change['kind'].title()} {change['external_id']}, {change['name']}"
    return f"{heading}: {fields}" if fields else heading


def format_counts(counts: Mapping[str, int]) -> str:
    return (
        ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS if counts.get(kind)) or "no hotels"
    )
