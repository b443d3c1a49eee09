"""A traveller's request for packages, and its validation for the pages and the API."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from babel.numbers import is_currency
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from hotels.catalogue import parse_hotel_query
from hotels.models import Destination
from hotels.pricing import Stay
from hotels.pricing.currencies import BASE_CURRENCY
from hotels.search.destinations import get_destination_index
from hotels.search.query import FILTER_FIELDS, TRIP_PARAMETERS, HotelQuery, parse_query
from recommender.api.serializers import (
    ItemKeyField,
    ItemKeyListField,
    StrictSerializer,
    reject_unknown_fields,
)
from trips.catalogues import CATALOGUE_BY_KIND

MAX_LEGS, MAX_PACKAGES, MAX_EXCLUDED_ITEMS = 5, 10, 200
MAX_BUDGET = Decimal(10**12)
MAX_PLAN_LENGTH = 20_000
"""In characters of JSON. A saved trip stores its plan as it was sent, with any whitespace."""
DATE_FIELDS = "check_in", "check_out"
PARTY_FIELDS = [name for name in TRIP_PARAMETERS if name not in DATE_FIELDS]
LOCK_FIELDS = {kind: f"locked_{kind}" for kind in CATALOGUE_BY_KIND}
EXCLUSION_FIELDS = {kind: f"excluded_{kind}_ids" for kind in CATALOGUE_BY_KIND}
LEG_FILTER_FIELDS = {name: field for name, field in FILTER_FIELDS.items() if name != "currency"}


@dataclass(frozen=True)
class Leg:
    """A stay in `destination`, which is None if the traveller left it open."""

    destination: Destination | None
    query: HotelQuery
    stay: Stay
    locked_keys: Mapping[str, str | None]
    """By kind of part, as is `excluded_keys`."""
    excluded_keys: Mapping[str, list[str]]


@dataclass(frozen=True)
class Plan:
    """A validated request. `data` is its input, without the locks and exclusions."""

    legs: list[Leg]
    budget: Decimal
    currency: str
    size: int
    has_activities: bool
    has_transport: bool
    data: dict[str, Any]


class AdjustmentSerializer(serializers.Serializer[Any]):
    """A leg's locked and excluded items."""

    def get_fields(self) -> dict[str, Any]:
        locks = {name: ItemKeyField(default=None, allow_null=True) for name in LOCK_FIELDS.values()}
        return locks | {
            name: ItemKeyListField(default=list, max_length=MAX_EXCLUDED_ITEMS)
            for name in EXCLUSION_FIELDS.values()
        }


class PlanSerializer(StrictSerializer):
    """The fields that apply to every leg. `parse_plan` validates each leg."""

    legs = serializers.ListField(allow_empty=False)
    budget = serializers.DecimalField(
        None, None, min_value=Decimal("0.01"), max_value=MAX_BUDGET, coerce_to_string=False
    )
    currency = serializers.CharField(
        max_length=3, default="", allow_blank=True, help_text="By default, the first destination's."
    )
    size = serializers.IntegerField(min_value=1, max_value=MAX_PACKAGES, default=5)
    activities = serializers.BooleanField(default=False, help_text="Add one to each leg that can.")
    transport = serializers.BooleanField(default=False, help_text="Connect consecutive legs.")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {name: deepcopy(FILTER_FIELDS[name]) for name in PARTY_FIELDS}


PLAN_SERIALIZER, ADJUSTMENT_SERIALIZER = PlanSerializer(), AdjustmentSerializer()


def parse_plan(data: Mapping[str, Any]) -> Plan:
    """Return the plan in `data`, or raise `ValidationError` with the errors of every leg."""
    values = PLAN_SERIALIZER.run_validation(data)
    if len(values["legs"]) > MAX_LEGS:
        message = _("A trip can have at most %d stops.") % MAX_LEGS
        raise ValidationError({"legs": message}, "too_many_legs")
    party = {name: data[name] for name in PARTY_FIELDS if name in data}
    # An invalid party is reported once, under its own field.
    parse_query(party)
    legs: list[Leg] = []
    errors: dict[Any, Any] = {}
    for index, leg_data in enumerate(values["legs"]):
        try:
            legs.append(_parse_leg(leg_data, party, legs[-1] if legs else None))
        except ValidationError as error:
            errors[index] = error.detail
    if errors:
        raise ValidationError({"legs": errors})
    currencies = (leg.destination.currency for leg in legs if leg.destination)
    currency = values["currency"].upper() or next(filter(None, currencies), BASE_CURRENCY)
    if not is_currency(currency):
        raise ValidationError({"currency": _("Give a currency code, such as EUR.")})
    leg_filters = [
        {name: value for name, value in leg.items() if name in LEG_FILTER_FIELDS}
        for leg in values["legs"]
    ]
    options = values["size"], values["activities"], values["transport"]
    plain_data = {**data, "legs": leg_filters, "currency": currency}
    if len(json.dumps(plain_data, ensure_ascii=False, default=str)) > MAX_PLAN_LENGTH:
        message = _("The stops and their filters are over %d characters long.") % MAX_PLAN_LENGTH
        raise ValidationError({"legs": message}, "too_large")
    return Plan(legs, values["budget"], currency, *options, plain_data)


def _parse_leg(data: Any, party: Mapping[str, Any], previous: Leg | None) -> Leg:
    if not isinstance(data, dict):
        raise ValidationError({"non_field_errors": "A leg must be an object."})
    reject_unknown_fields(data, {*LEG_FILTER_FIELDS, *ADJUSTMENT_SERIALIZER.fields})
    adjustments = ADJUSTMENT_SERIALIZER.run_validation(data)
    filters = {name: data[name] for name in LEG_FILTER_FIELDS if data.get(name) not in (None, "")}
    query = parse_hotel_query({**party, **filters})
    if not (stay := query.stay):
        raise ValidationError({"check_in": _("Give the dates of this stop.")}, "required")
    if previous and stay.check_in < previous.stay.check_out:
        message = _("This is before the check-out of the stop before it.")
        raise ValidationError({"check_in": message}, "overlap")
    destination = None
    if (slug := query.search.scope) and not (
        destination := get_destination_index().get_by_slug(slug)
    ):
        message = _("There is no such destination.")
        raise ValidationError({"destination": message}, "unknown_destination")
    return Leg(
        destination,
        query,
        stay,
        {kind: adjustments[name] for kind, name in LOCK_FIELDS.items()},
        {kind: adjustments[name] for kind, name in EXCLUSION_FIELDS.items()},
    )
