"""The search filters, and the validation of a search for the pages and the API."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date, timedelta
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

from babel.numbers import is_currency
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hotels.geo import compute_distance_km
from hotels.models import MAX_AMENITY_LENGTH, MAX_PARTY, slugify_destination
from hotels.pricing import MAX_CHILD_AGE, MAX_NIGHTS, MAX_ROOMS, OfferRequest, Party, Stay
from hotels.pricing.requests import REQUIREMENTS
from recommender.api.pagination import PageSerializer
from recommender.host import BEST, Search
from recommender.tables.text import normalise_text

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise as Text

MAX_AMENITIES = 40
MAX_BOUND = 10**12
"""Above any price. Far larger numbers cannot be formatted for a page."""
LOCATION_FEATURE = "place"
DEFAULT_RADIUS_KM, MIN_RADIUS_KM, MAX_RADIUS_KM = 2, 0.001, 20_000
LOCATION_PARAMETERS = "district", "near", "near_name", "radius_km", "bbox"
PARTY_PARAMETERS = "guests", "adults", "children", "rooms"
TRIP_PARAMETERS = "check_in", "check_out", *PARTY_PARAMETERS, *REQUIREMENTS
PRICE_PARAMETERS = "min_price", "max_price"
ATTRIBUTE_FILTER_PATTERN = re.compile(r"([a-z][a-z0-9_]*)(<=|>=|=)(.+)", re.DOTALL)
SORTS = {
    "best": BEST,
    "rating": "-rating",
    "price": "price",
    "-price": "-price",
    "distance": "distance_km",
    "stars": "-stars",
    "near": LOCATION_FEATURE,
}


class AttributeFilter(NamedTuple):
    """A condition on an operator's attribute. Its text is a value of `attributes`."""

    key: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


@dataclass(frozen=True)
class HotelQuery:
    """A validated search. `name` and `district` are those filters before normalisation."""

    search: Search
    order: str
    page: int
    page_size: int
    sorting: int
    offer: OfferRequest
    guests: int | None
    """The size of the party, or None if none was given."""
    name: str
    district: str = ""
    near_name: str = ""
    trip_query: str = ""
    """The query string of the dates, the party and the required terms."""
    currency: str = ""
    """The display currency, in which price limits are given. Empty means the destination's."""
    price_factor: float = 1.0
    """The units of the destination's currency for one of `currency`."""
    attributes: Sequence[AttributeFilter] = ()

    @property
    def stay(self) -> Stay | None:
        return self.offer.stay

    @property
    def circle(self) -> Sequence[float] | None:
        """The latitude and longitude of `near`, and the radius in km."""
        return self.search.circles.get(LOCATION_FEATURE)

    def compute_near_km(self, hotel: Mapping[str, Any]) -> float | None:
        """Return the distance of `hotel` from `near`, or None if either location is unknown."""
        if not self.circle or hotel["latitude"] is None:
            return None
        point = hotel["latitude"], hotel["longitude"]
        return round(float(compute_distance_km(self.circle[:2], point)), 3)

    @property
    def has_trip(self) -> bool:
        return bool(self.trip_query)


class BoundField(serializers.FloatField):
    """An optional, finite, non-negative number."""

    def __init__(self, max_value: float = MAX_BOUND, min_value: float = 0) -> None:
        super().__init__(required=False, allow_null=True, min_value=min_value, max_value=max_value)

    def to_internal_value(self, data: Any) -> float:
        value = super().to_internal_value(data)
        if not isfinite(value):
            self.fail("invalid")
        return value


@extend_schema_field(str)
class CoordinatesField(serializers.Field[list[float], Any, str, Any]):
    """Comma-separated degrees, whose absolute values are at most `limits`."""

    limits: tuple[int, ...]
    format_message: Text

    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True, help_text=self.format_message)

    def to_internal_value(self, data: Any) -> list[float]:
        try:
            degrees = [float(part) for part in str(data).split(",", len(self.limits))]
            if all(abs(value) <= limit for value, limit in zip(degrees, self.limits, strict=True)):
                return degrees
        except ValueError:
            pass
        raise serializers.ValidationError(str(self.format_message))


class PointField(CoordinatesField):
    """A latitude and a longitude."""

    limits = 90, 180
    format_message = _("Give a latitude and a longitude, such as 48.86,2.29.")


class BoxField(CoordinatesField):
    """A bounding box. One of up to 180 degrees may cross the antimeridian."""

    limits = 180, 90, 180, 90
    format_message = _("Give the west, south, east and north edges, such as 2.2,48.8,2.4,48.9.")

    def to_internal_value(self, data: Any) -> list[float]:
        west, south, east, north = box = super().to_internal_value(data)
        if south > north or 0 < west - east < 180:
            raise serializers.ValidationError(str(self.format_message))
        return box


class AmenitiesField(serializers.ListField):
    """A list, a repeated parameter, or comma-separated names."""

    child = serializers.CharField(max_length=2000, allow_blank=True)

    def to_internal_value(self, data: Any) -> list[str]:
        entries = super().to_internal_value([data] if isinstance(data, str) else data)
        names = {name.strip().lower() for entry in entries for name in entry.split(",")}
        if any(len(name) > MAX_AMENITY_LENGTH for name in names):
            message = _("An amenity can have at most %d characters.") % MAX_AMENITY_LENGTH
            raise serializers.ValidationError(message, "max_length")
        return sorted(names - {""})


class AgesField(serializers.ListField):
    """A list, a repeated parameter, or ages separated by commas or spaces."""

    child = serializers.IntegerField(min_value=0, max_value=MAX_CHILD_AGE)

    def to_internal_value(self, data: Any) -> list[int]:
        entries = data if isinstance(data, list) else [data]
        ages = [age for entry in entries for age in str(entry).replace(",", " ").split()]
        try:
            return sorted(super().to_internal_value(ages[: MAX_PARTY + 1]))
        except serializers.ValidationError:
            message = _("Give each child's age, from 0 to %d, such as 4, 9.") % MAX_CHILD_AGE
            raise serializers.ValidationError(message) from None


class CurrencyField(serializers.CharField):
    """An ISO 4217 code, in any case."""

    def to_internal_value(self, data: Any) -> str:
        code = super().to_internal_value(data).upper()
        if not is_currency(code):
            message = _("“%s” is not a currency code, such as EUR.") % code[:20]
            raise serializers.ValidationError(message, "unknown_currency")
        return code


class AttributesField(serializers.ListField):
    """A list or a repeated parameter of conditions."""

    child = serializers.CharField(max_length=200)

    def to_internal_value(self, data: Any) -> list[AttributeFilter]:
        conditions = []
        for entry in super().to_internal_value([data] if isinstance(data, str) else data):
            if not (match := ATTRIBUTE_FILTER_PATTERN.fullmatch(entry)):
                raise serializers.ValidationError(_("Give KEY=LABEL, KEY<=NUMBER or KEY>=NUMBER."))
            conditions.append(AttributeFilter(*match.groups()))
        return list(dict.fromkeys(conditions))


def _build_count_field(max_value: int) -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=max_value
    )


@dataclass(frozen=True)
class Filter:
    """A search parameter. `title` names it in the filter panel and in error messages."""

    title: Text
    field: serializers.Field[Any, Any, Any, Any]


@dataclass(frozen=True, kw_only=True)
class BoundFilter(Filter):
    """A lower or upper bound on the catalogue's numeric `feature`."""

    feature: str
    label: Text
    """The text of an option, with `%s` for the value."""
    value_format: str = "#,##0.#"
    """A Babel number pattern, "money" or "stars"."""
    is_maximum: bool = False
    presets: tuple[float, ...] = ()
    """The values that the filter panel offers as radio buttons."""
    relax: Callable[[float], float] | None = None
    """Maps the bound to the one within which a hotel is a near miss."""

    def get_value(self, search: Search) -> float | None:
        return (search.at_most if self.is_maximum else search.at_least).get(self.feature)

    def with_value(self, search: Search, value: float | None) -> Search:
        """Return `search` with this bound set to `value`, or removed if that is `None`."""
        bounds = dict(search.at_most if self.is_maximum else search.at_least)
        if value is None:
            bounds.pop(self.feature, None)
        else:
            bounds[self.feature] = value
        return (
            replace(search, at_most=bounds) if self.is_maximum else replace(search, at_least=bounds)
        )


# A new `BoundFilter` needs only an entry here: the validation, API, OpenAPI schema, filter panel,
# chips and near misses derive from it.
FILTERS: dict[str, Filter] = {
    "name": Filter(
        _("Hotel name"), serializers.CharField(max_length=200, default="", allow_blank=True)
    ),
    "district": Filter(
        _("District"), serializers.CharField(max_length=200, default="", allow_blank=True)
    ),
    "near": Filter(_("Near"), PointField()),
    "near_name": Filter(
        _("Name of the place"), serializers.CharField(max_length=200, default="", allow_blank=True)
    ),
    "radius_km": Filter(_("Radius"), BoundField(MAX_RADIUS_KM, MIN_RADIUS_KM)),
    "bbox": Filter(_("Map area"), BoxField()),
    "min_price": BoundFilter(
        _("Lowest price"), BoundField(), feature="price", label=_("From %s"), value_format="money"
    ),
    "max_price": BoundFilter(
        _("Highest price"),
        BoundField(),
        feature="price",
        label=_("Up to %s"),
        value_format="money",
        is_maximum=True,
        relax=lambda limit: limit * 1.15,
    ),
    "min_stars": BoundFilter(
        _("Stars"),
        BoundField(max_value=5),
        feature="stars",
        label=_("%s or more"),
        value_format="stars",
        presets=(3, 4, 5),
        relax=lambda limit: limit - 1,
    ),
    "min_rating": BoundFilter(
        _("Guest rating"),
        BoundField(max_value=10),
        feature="rating",
        label=_("Rated %s or more"),
        presets=(8, 9, 9.5),
        relax=lambda limit: limit - 0.4,
    ),
    "max_distance_km": BoundFilter(
        _("Distance"),
        BoundField(),
        feature="distance_km",
        label=_("Within %s km"),
        value_format="0.##",
        is_maximum=True,
        presets=(1, 2, 5),
        relax=lambda limit: limit + max(0.3, limit / 4),
    ),
    "amenities": Filter(
        _("Amenities"), AmenitiesField(required=False, allow_null=True, max_length=MAX_AMENITIES)
    ),
    "check_in": Filter(_("Check-in"), serializers.DateField(required=False, allow_null=True)),
    "check_out": Filter(_("Check-out"), serializers.DateField(required=False, allow_null=True)),
    "guests": Filter(_("Guests"), _build_count_field(MAX_PARTY)),
    "adults": Filter(_("Adults"), _build_count_field(MAX_PARTY)),
    "children": Filter(
        _("Children's ages"), AgesField(required=False, allow_null=True, help_text="Their ages.")
    ),
    "rooms": Filter(_("Rooms"), _build_count_field(MAX_ROOMS)),
    "breakfast": Filter(
        _("Breakfast included"), serializers.BooleanField(required=False, allow_null=True)
    ),
    "free_cancellation": Filter(
        _("Free cancellation"), serializers.BooleanField(required=False, allow_null=True)
    ),
    "property_type": Filter(
        _("Property type"), serializers.CharField(max_length=100, default="", allow_blank=True)
    ),
    "attributes": Filter(
        _("Other filters"),
        AttributesField(
            required=False,
            allow_null=True,
            max_length=MAX_AMENITIES,
            help_text="Each is `KEY=LABEL`, `KEY<=NUMBER` or `KEY>=NUMBER`.",
        ),
    ),
    "currency": Filter(
        _("Currency"),
        CurrencyField(default="", allow_blank=True, help_text="Of `display` and of price limits."),
    ),
}
BOUND_FILTERS = {name: spec for name, spec in FILTERS.items() if isinstance(spec, BoundFilter)}


class QuerySerializer(PageSerializer):
    """The destination, the filters, the order and the page."""

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {
            "destination": serializers.CharField(max_length=200, default=""),
            **{name: deepcopy(spec.field) for name, spec in FILTERS.items()},
            "sort": serializers.ChoiceField(list(SORTS), default="rating"),
            "sorting": serializers.IntegerField(min_value=0, max_value=2**31, default=0),
        }


# One stateless instance is shared, because constructing a serializer costs more than validating.
QUERY_SERIALIZER = QuerySerializer()
FILTER_FIELDS = {name: QUERY_SERIALIZER.fields[name] for name in ("destination", *FILTERS)}


def get_earliest_check_in() -> date:
    """Return today's date in UTC-12, because the visitor's and the hotel's zones are unknown."""
    return (timezone.now() - timedelta(hours=12)).date()


def parse_query(data: Mapping[str, Any]) -> HotelQuery:
    """Validate the known parameters in `data`. The caller rejects or ignores the others.

    `hotels.catalogue.parse_hotel_query` also applies `attributes` and `currency` to the search.
    """
    validated = QUERY_SERIALIZER.run_validation(data)
    values = {name: value for name, value in validated.items() if value is not None}
    if values.get("min_price", 0) > values.get("max_price", float("inf")):
        raise serializers.ValidationError({"max_price": _("This is below the lowest price.")})
    stay, scope = _parse_stay(values), slugify_destination(values["destination"])
    if values["destination"] and not scope:
        raise serializers.ValidationError({"destination": _("This is not a name.")})
    party = _parse_party(values)
    offer = OfferRequest(stay, party or Party(), *(bool(values.get(name)) for name in REQUIREMENTS))
    tags = {"amenities": values.get("amenities", [])}
    if values["property_type"]:
        tags["property_type"] = [values["property_type"]]
    bounds = [(spec, values[name]) for name, spec in BOUND_FILTERS.items() if name in values]
    search = Search(
        scope,
        # A minimum of 0 is no filter, so it keeps the hotels whose value is unknown.
        at_least={spec.feature: value for spec, value in bounds if value and not spec.is_maximum},
        at_most={spec.feature: value for spec, value in bounds if spec.is_maximum},
        tags=tags,
        # A name of only punctuation must match no hotel, where an empty text would match all.
        text=normalise_text(values["name"]) or values["name"],
        occasion=offer.occasion,
        circles=_parse_circles(values),
        boxes={LOCATION_FEATURE: values["bbox"]} if "bbox" in values else {},
        locality=normalise_text(values["district"]) or values["district"],
    )
    trip = {
        name: offer.occasion[name] if name in ("children", *REQUIREMENTS) else values[name]
        for name in TRIP_PARAMETERS
        if values.get(name)
    }
    return HotelQuery(
        search,
        SORTS[values["sort"]],
        values["page"],
        values["page_size"],
        values["sorting"],
        offer,
        party.guests if party else None,
        values["name"],
        values["district"],
        values["near_name"],
        urlencode(trip),
        values["currency"],
        attributes=values.get("attributes", ()),
    )


def _parse_party(values: Mapping[str, Any]) -> Party | None:
    """Return the party, or None if none is given. `guests` counts the adults and the children."""
    guests, adults, ages, rooms = (values.get(name) for name in PARTY_PARAMETERS)
    if not (guests or adults or ages or rooms):
        return None
    ages, rooms = tuple(ages or ()), rooms or 1
    if ages and not (adults or guests):
        raise serializers.ValidationError({"adults": _("Say how many adults travel.")})
    adults = adults or (guests - len(ages) if guests else rooms)
    if guests and guests != adults + len(ages):
        raise serializers.ValidationError({"guests": _("This must equal adults plus children.")})
    if adults < rooms:
        raise serializers.ValidationError({"rooms": _("Each room needs at least one adult.")})
    if adults + len(ages) > MAX_PARTY:
        message = _("A party can have at most %d guests.") % MAX_PARTY
        raise serializers.ValidationError({"children": message})
    return Party(adults, ages, rooms)


def _parse_circles(values: Mapping[str, Any]) -> dict[str, list[float]]:
    if "near" in values:
        return {LOCATION_FEATURE: [*values["near"], values.get("radius_km", DEFAULT_RADIUS_KM)]}
    if "radius_km" in values or values["near_name"] or values["sort"] == "near":
        raise serializers.ValidationError({"near": _("Give the point to search around.")})
    return {}


def _parse_stay(values: Mapping[str, Any]) -> Stay | None:
    missing = {"check_in", "check_out"} - values.keys()
    if len(missing) == 2:
        return None
    if missing:
        raise serializers.ValidationError({missing.pop(): _("Give both dates, or neither.")})
    stay = Stay(values["check_in"], values["check_out"])
    if stay.nights < 1:
        raise serializers.ValidationError({"check_out": _("This must be after the check-in.")})
    if stay.nights > MAX_NIGHTS:
        message = _("A stay can be at most %(most)d nights.") % {"most": MAX_NIGHTS}
        raise serializers.ValidationError({"check_out": message})
    if stay.check_in < get_earliest_check_in():
        errors = {"check_in": _("This date has passed. Choose new dates.")}
        raise serializers.ValidationError(errors, "past")
    return stay
