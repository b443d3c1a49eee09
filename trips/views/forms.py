"""The planning form's query string, in which `leg2-check_in` is a field of the second leg."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from django.http import QueryDict
from django.urls import reverse
from django.utils.translation import gettext as _

from hotels.search.query import FILTERS
from recommender.api.errors import Error
from trips.plans import EXCLUSION_FIELDS, MAX_LEGS, PLAN_SERIALIZER

LEG_PARAMETER = re.compile(r"leg([0-9]{1,3})-(\w+)")
ERROR_FIELD = re.compile(r"(?:legs\[([0-9]+)\]\.?)?(.*)", re.DOTALL)
SHARED_FIELDS = [name for name in dict(PLAN_SERIALIZER.fields) if name not in ("legs", "size")]
VISIBLE_SHARED_FIELDS = (
    "budget",
    "currency",
    "adults",
    "children",
    "rooms",
    "activities",
    "transport",
)
FILTER_INPUTS = "max_price", "min_stars", "min_rating", "max_distance_km", "amenities"
VISIBLE_LEG_FIELDS = "destination", "check_in", "check_out", *FILTER_INPUTS
MIN_VISIBLE_LEGS = 2


def parse_form(params: QueryDict) -> dict[str, Any]:
    """Return the input of `parse_plan`. A leg with no visible value is omitted."""
    legs: dict[int, dict[str, Any]] = defaultdict(dict)
    for parameter, values in params.lists():
        if (match := LEG_PARAMETER.fullmatch(parameter)) and (text := ",".join(values).strip()):
            is_list = match[2] in EXCLUSION_FIELDS.values()
            legs[int(match[1])][match[2]] = text.split(",") if is_list else text
    shared = {name: ",".join(filter(None, params.getlist(name))) for name in SHARED_FIELDS}
    return {name: value for name, value in shared.items() if value} | {
        "legs": [leg for _number, leg in sorted(legs.items()) if leg.keys() & VISIBLE_LEG_FIELDS]
    }


def encode_form(data: Mapping[str, Any]) -> dict[str, str]:
    """Return the parameters for which `parse_form` returns `data`."""
    values = {name: data.get(name) for name in SHARED_FIELDS} | {
        f"leg{number}-{name}": value
        for number, leg in enumerate(data["legs"], 1)
        for name, value in leg.items()
    }
    return {
        name: ",".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in values.items()
        if value is not False and value not in (None, "", [])
    }


def build_plan_url(data: Mapping[str, Any], view_name: str = "trips:plan") -> str:
    return f"{reverse(view_name)}?{urlencode(encode_form(data), safe=',')}"


def replace_leg_fields(data: Mapping[str, Any], leg_index: int, **changes: Any) -> dict[str, Any]:
    """Return a copy of `data` with `changes` in one leg. None removes a field."""
    legs = [leg | changes if index == leg_index else leg for index, leg in enumerate(data["legs"])]
    return {**data, "legs": legs}


def build_form_context(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the form's values. Those that have no input are kept in hidden ones."""
    params = encode_form(data)
    legs = []
    for number in range(1, MAX_LEGS + 1):
        values = {name: params.pop(f"leg{number}-{name}", "") for name in VISIBLE_LEG_FIELDS}
        legs.append(values | {"number": number, "has_filter": any(map(values.get, FILTER_INPUTS))})
    shared = {name: params.pop(name, "") for name in VISIBLE_SHARED_FIELDS}
    visible_count = max(MIN_VISIBLE_LEGS, len(data["legs"]))
    return {
        "form": shared,
        "legs": legs[:visible_count],
        "spare_legs": legs[visible_count:],
        "hidden_params": [
            (name, value)
            for name, value in params.items()
            if not (match := LEG_PARAMETER.fullmatch(name)) or int(match[1]) <= MAX_LEGS
        ],
    }


def format_error(error: Error) -> str:
    """Return an entry of the API's error envelope as a sentence that names the form's field."""
    match = ERROR_FIELD.fullmatch(error["field"] or "")
    assert match
    leg_index, name = match.groups()
    if name == "legs" and error["code"] == "empty":
        return _("Give the dates of at least one stop.")
    titles = {"budget": _("Budget"), "destination": _("Destination"), "currency": _("Currency")}
    title = titles.get(name) or (str(FILTERS[name].title) if name in FILTERS else "")
    stop = leg_index and _("Stop %d") % (int(leg_index) + 1)
    prefix = ", ".join(filter(None, [stop, title]))
    return f"{prefix}: {error['message']}" if prefix else str(error["message"])
