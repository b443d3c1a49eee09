"""The ids and the lists of candidates that several endpoints of the server API take."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from rest_framework import serializers

from recommender.candidates.item_store import LiveValues
from recommender.engine.click_model.inputs import get_price_feature
from recommender.engine.features.types import Feature, Number
from recommender.exceptions import Refusal
from recommender.tables.event_records import MAX_AMOUNT, MAX_ID_LENGTH, MAX_LIST_SIZE


class ExternalIdField(serializers.CharField):
    """One of the operator's own ids, as a string or an integer."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_ID_LENGTH, trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        # An integer above 64 bits is parsed as a float, whose rounding would merge distinct ids.
        if isinstance(data, float):
            message = "Give a string, or an integer of up to 64 bits."
            raise serializers.ValidationError(message, "invalid")
        return super().to_internal_value(data)


def get_live_fields(features: Sequence[Feature]) -> dict[str, str]:
    """Map each field that a candidate may have to its `Number`. "price" is the budget feature."""
    numbers = [feature for feature in features if isinstance(feature, Number) and feature.learn]
    # Any other `Number` is only for filters, so its value would have no effect.
    fields = {name: name for number in numbers for name in (number.name, number.counted_by) if name}
    if (price_feature := get_price_feature(features)) and "price" not in fields:
        fields.pop(price_feature, None)
        fields["price"] = price_feature
    return fields


def parse_candidates(
    features: Sequence[Feature], field: str, candidates: Any
) -> tuple[list[str], LiveValues]:
    """Return the ids and live values of the list `field`, or raise `Refusal`.

    It validates by column, because a serializer for each item would cost more than the ranking.
    """
    if not isinstance(candidates, list) or set(map(type, candidates)) - {dict}:
        code = "required" if candidates is None else "invalid"
        raise Refusal(field, code, "Give a list of objects, each with an `external_id`.")
    if len(candidates) > MAX_LIST_SIZE:
        raise Refusal(field, "max_length", f"Give at most {MAX_LIST_SIZE} objects.")
    live_fields, names = get_live_fields(features), set[str]().union(*candidates)
    if names - (known_names := {"external_id", *live_fields}):
        _raise_unknown_field(field, candidates, known_names)
    live_values = {
        live_fields[name]: _parse_numbers(field, candidates, name)
        for name in names & live_fields.keys()
    }
    return _parse_external_ids(field, candidates), live_values


def _raise_unknown_field(
    field: str, candidates: list[dict[str, Any]], known_names: Collection[str]
) -> NoReturn:
    index, name = next(
        (index, name)
        for index, candidate in enumerate(candidates)
        for name in candidate
        if name not in known_names
    )
    message = f"Unknown field {name!r}. Use {', '.join(sorted(known_names))}."
    raise Refusal(f"{field}[{index}].{name}", "unknown", message)


def _parse_external_ids(field: str, candidates: list[dict[str, Any]]) -> list[str]:
    external_ids = []
    for index, candidate in enumerate(candidates):
        value = candidate.get("external_id")
        text = str(value) if type(value) in (str, int) else ""
        if not 0 < len(text) <= MAX_ID_LENGTH or "\0" in text:
            message = f"Give a string or an integer of 1 to {MAX_ID_LENGTH} characters."
            code = "required" if value is None else "invalid"
            raise Refusal(f"{field}[{index}].external_id", code, message)
        external_ids.append(text)
    if len(set(external_ids)) < len(external_ids):
        ((repeated_id, _),) = Counter(external_ids).most_common(1)
        raise Refusal(field, "duplicate", f"The id {repeated_id!r} occurs more than once.")
    return external_ids


def _parse_numbers(field: str, candidates: list[dict[str, Any]], name: str) -> list[float | None]:
    values = [candidate.get(name) for candidate in candidates]
    minimum = 0 if name == "price" else -MAX_AMOUNT
    for index, value in enumerate(values):
        if value is not None and not (type(value) in (float, int) and minimum < value < MAX_AMOUNT):
            message = f"Give a number above {minimum:g} and below {MAX_AMOUNT:g}, or null."
            raise Refusal(f"{field}[{index}].{name}", "invalid", message)
    return values
