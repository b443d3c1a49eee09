"""The options of each filter, their result counts, and relaxed searches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from hotels.catalogue import HOTELS, get_attributes
from hotels.models import Attribute, RoomType
from hotels.presentation.formatting import format_day, format_money, format_number
from hotels.presentation.reasons import format_near_name, format_stars
from hotels.pricing import MAX_ROOMS, OfferRequest, Party
from hotels.pricing.requests import REQUIREMENTS
from hotels.search.attribute_filters import apply_attribute_filters
from hotels.search.query import (
    BOUND_FILTERS,
    FILTERS,
    LOCATION_FEATURE,
    PARTY_PARAMETERS,
    AttributeFilter,
    BoundFilter,
    HotelQuery,
)
from recommender.host import Facets, Search, get_derived

COMMON_AMENITY_COUNT = 12
COMMON_LABEL_COUNT, MAX_LABEL_OPTIONS = 6, 50
RADIUS_PRESETS_KM = 0.5, 1, 2, 5


@dataclass(slots=True)
class Option:
    """A change to the search, and its result count.

    An input has `value`, `input_id` and `is_selected`. A link has the parameters' `changes`.
    """

    label: str
    count: int | None
    """None if it is not computed, because that would price every hotel again."""
    value: str = ""
    input_id: str = ""
    is_selected: bool = False
    changes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def formatted_count(self) -> str:
        if self.count is None:
            return ""
        # Below 1,000 all locales agree, because Babel always uses Latin digits.
        return str(self.count) if self.count < 1000 else format_number(self.count)


class OptionGroup(NamedTuple):
    """The options of the filter `name`."""

    name: str
    title: str
    input_type: str
    options: list[Option]
    visible_count: int = 100
    """The filter panel collapses any further options."""
    key: str = ""
    """The attribute's key, which distinguishes the groups of `attributes`."""


def _format_condition(condition: AttributeFilter) -> str:
    if condition.operator == "=":
        return condition.value
    template = _("Up to %s") if condition.operator == "<=" else _("From %s")
    return template % format_number(float(condition.value), "#,##0.##")


def relax_filters(search: Search) -> list[Search]:
    """Return one search for each active filter that has `relax`, with that bound relaxed."""
    return [
        spec.with_value(search, spec.relax(value))
        for spec in BOUND_FILTERS.values()
        if spec.relax and (value := spec.get_value(search)) is not None
    ]


class HotelFacets(Facets):
    """The facets of `query` within `scope`. Price limits are displayed in `currency`."""

    def __init__(self, scope: str, query: HotelQuery, currency: str) -> None:
        self.query, self.search, self.currency = query, replace(query.search, scope=scope), currency
        self.amenities = list(self.search.tags.get("amenities", []))
        super().__init__(HOTELS, self.search)

    def has_values(self, feature: str) -> bool:
        """Return whether any hotel in the scope has a value for the numeric `feature`."""
        return bool(self.count(Search(self.search.scope, at_least={feature: 0})))

    def get_groups(self) -> list[OptionGroup]:
        """Return the amenities' group, and one for each other filter that varies or is set."""
        groups = [
            self._build_bound_group(name, spec)
            for name, spec in BOUND_FILTERS.items()
            if spec.presets
            and (self.quantiles(spec.feature, [0.5]) or spec.get_value(self.search) is not None)
        ]
        if self.query.circle:
            groups.insert(0, self._build_radius_group(*self.query.circle))
        groups += [*self._build_requirement_groups(), self._build_amenity_group()]
        label_groups = [self._build_property_type_group(), *self._build_attribute_groups()]
        return groups + [group for group in label_groups if group.options]

    def get_price_limits(self) -> list[Option]:
        """Return maximum prices at the quartiles, rounded to two significant figures."""
        spec, quartiles = BOUND_FILTERS["max_price"], self.quantiles("price", [0.25, 0.5, 0.75])
        factor = self.query.price_factor
        return [
            Option(
                self._format_bound(spec, limit * factor),
                self.count(spec.with_value(self.search, limit * factor)),
                changes={"max_price": [f"{limit:.12g}"]},
            )
            for limit in sorted({float(f"{price / factor:.2g}") for price in quartiles})
            if limit * factor >= self.search.at_least.get("price", 0)
        ]

    def get_active_filters(self) -> Iterator[Option]:
        """Yield the option that removes each active filter, except the dates.

        Those that change the offer request have no count.
        """
        yield from self._get_search_filters()
        for label, names, _offer in self._get_offer_filters():
            yield Option(label, None, changes={name: [] for name in names})

    def _get_search_filters(self) -> Iterator[Option]:
        yield from self._get_location_filters()
        if self.search.text:
            count = self.count(replace(self.search, text=""))
            yield Option(f"“{self.query.name}”", count, changes={"name": []})
        for name, spec in sorted(BOUND_FILTERS.items(), key=lambda pair: not pair[1].is_maximum):
            if (value := spec.get_value(self.search)) is not None:
                count = self.count(spec.with_value(self.search, None))
                yield Option(self._format_bound(spec, value), count, changes={name: []})
        for label in self.amenities:
            other_labels = [other for other in self.amenities if other != label]
            count = self._count_with_amenities(other_labels)
            yield Option(capfirst(label) or "", count, changes={"amenities": other_labels})
        for label in self.search.tags.get("property_type", ()):
            count = self.count(self._with_labels("property_type", []))
            yield Option(capfirst(label) or "", count, changes={"property_type": []})
        for condition in self.query.attributes:
            attribute = next(item for item in get_attributes() if item.key == condition.key)
            others = [other for other in self.query.attributes if other != condition]
            yield Option(
                f"{attribute.title}: {_format_condition(condition)}",
                self._count_with_conditions(attribute, others),
                changes={"attributes": list(map(str, others))},
            )

    def get_relaxations(self) -> Iterator[Option]:
        """Yield the option that removes each active filter, including the dates."""
        yield from self._get_search_filters()
        offer_filters = list(self._get_offer_filters())
        if stay := self.query.stay:
            label = f"{format_day(stay.check_in)} – {format_day(stay.check_out)}"
            offer = replace(self.query.offer, stay=None)
            offer_filters.append((label, ("check_in", "check_out"), offer))
        for label, names, offer in offer_filters:
            yield Option(label, self._count_offers(offer), changes={name: [] for name in names})

    def get_extra_room_option(self) -> Option | None:
        """Return the fewest rooms that hold the party, if the requested ones do so in no hotel."""
        offer, party = self.query.offer, self.query.offer.party
        for room_count in range(party.rooms + 1, min(party.adults, party.rooms + 3, MAX_ROOMS) + 1):
            if count := self._count_offers(replace(offer, party=replace(party, rooms=room_count))):
                label = _("%d rooms") % room_count
                return Option(label, count, changes={"rooms": [str(room_count)]})
        return None

    def fits_party(self) -> bool:
        """Return whether any hotel's rooms hold the party, whatever the dates and filters."""
        search = Search(
            self.search.scope, occasion=OfferRequest(party=self.query.offer.party).occasion
        )
        return bool(self.count(Search(self.search.scope)) or Facets(HOTELS, search).count(search))

    def _count_offers(self, offer: OfferRequest) -> int:
        search = replace(self.search, occasion=offer.occasion)
        return Facets(HOTELS, search).count(search)

    def _get_offer_filters(self) -> Iterator[tuple[str, Sequence[str], OfferRequest]]:
        """Yield the label and parameters of the party and each term, and the request without it."""
        offer = self.query.offer
        if self.query.guests:
            label = _("Party of %s") % self.query.guests
            if offer.party.rooms > 1:
                label += ", " + _("%d rooms") % offer.party.rooms
            yield label, PARTY_PARAMETERS, replace(offer, party=Party())
        if offer.breakfast:
            yield str(FILTERS["breakfast"].title), ["breakfast"], replace(offer, breakfast=False)
        if offer.free_cancellation:
            title = str(FILTERS["free_cancellation"].title)
            yield title, ["free_cancellation"], replace(offer, free_cancellation=False)

    def _build_requirement_groups(self) -> Iterator[OptionGroup]:
        rooms = RoomType.objects.filter(retired=False)
        has_rooms = get_derived(
            HOTELS,
            "has_rooms",
            lambda: rooms.filter(hotel__in=HOTELS.queryset(self.search.scope)).exists(),
            self.search.scope,
        )
        # The first group's legend covers both.
        for name, title in zip(REQUIREMENTS, (_("Room terms"), ""), strict=True):
            if (is_selected := getattr(self.query.offer, name)) or has_rooms:
                option = Option(str(FILTERS[name].title), None, "true", name, is_selected)
                yield OptionGroup(name, title, "checkbox", [option])

    def _build_property_type_group(self) -> OptionGroup:
        name, options = "property_type", []
        selected, search = self.search.tags.get(name, []), self._with_labels(name, [])
        if labels := self._list_labels(name, selected):
            counts = self.count_labels(search, name)
            options = [Option(_("Any"), self.count(search), "", f"{name}-any", not selected)]
            options += [
                Option(
                    capfirst(label) or "",
                    counts.get(label, 0),
                    label,
                    f"{name}-{index}",
                    label in selected,
                )
                for index, label in enumerate(labels)
            ]
        return OptionGroup(name, str(FILTERS[name].title), "radio", options, COMMON_LABEL_COUNT)

    def _build_attribute_groups(self) -> Iterator[OptionGroup]:
        for attribute in get_attributes():
            if attribute.retired:
                continue
            options = [
                Option(
                    _format_condition(condition),
                    count,
                    str(condition),
                    f"attribute-{attribute.key}-{index}",
                    condition in self.query.attributes,
                )
                for index, (condition, count) in enumerate(self._count_conditions(attribute))
            ]
            yield OptionGroup(
                "attributes",
                attribute.title,
                "checkbox",
                options,
                COMMON_LABEL_COUNT,
                attribute.key,
            )

    def _count_conditions(self, attribute: Attribute) -> Iterator[tuple[AttributeFilter, int]]:
        """Yield the commonest labels or the quartiles, and any selected condition, with counts."""
        key, name = attribute.key, attribute.feature_name
        selected = [condition for condition in self.query.attributes if condition.key == key]
        if attribute.kind == Attribute.Kind.LABEL:
            counts = self.count_labels(self.search, name)
            for label in self._list_labels(name, [condition.value for condition in selected]):
                yield AttributeFilter(key, "=", label), counts.get(label, 0)
            return
        quartiles = [
            f"{float(f'{value:.2g}'):.12g}" for value in self.quantiles(name, [0.25, 0.5, 0.75])
        ]
        operators = {-1: ["<="], 0: ["<=", ">="], 1: [">="]}[attribute.prefer]
        presets = [AttributeFilter(key, sign, value) for sign in operators for value in quartiles]
        for condition in dict.fromkeys([*presets, *selected]):
            yield condition, self._count_with_conditions(attribute, [*selected, condition])

    def _list_labels(self, feature: str, selected: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*self.labels(feature)[:MAX_LABEL_OPTIONS], *selected]))

    def _count_with_conditions(
        self, attribute: Attribute, conditions: list[AttributeFilter]
    ) -> int:
        """Return the count with the conditions on `attribute` replaced by those in `conditions`."""
        name, search = attribute.feature_name, self.search
        search = replace(
            search,
            at_least={other: bound for other, bound in search.at_least.items() if other != name},
            at_most={other: bound for other, bound in search.at_most.items() if other != name},
            tags={other: labels for other, labels in search.tags.items() if other != name},
        )
        conditions = [condition for condition in conditions if condition.key == attribute.key]
        return self.count(apply_attribute_filters(search, conditions, [attribute]))

    def _with_labels(self, feature: str, labels: list[str]) -> Search:
        return replace(self.search, tags={**self.search.tags, feature: labels})

    def _get_location_filters(self) -> Iterator[Option]:
        if circle := self.query.circle:
            changes: dict[str, list[str]] = {"near": [], "near_name": [], "radius_km": []}
            if self.query.order == LOCATION_FEATURE:
                changes["sort"] = []
            label = _("Within %(km)s km of %(name)s") % {
                "km": format_number(circle[2], "#,##0.##"),
                "name": format_near_name(self.query),
            }
            yield Option(label, self.count(replace(self.search, circles={})), changes=changes)
        if self.search.boxes:
            count = self.count(replace(self.search, boxes={}))
            yield Option(str(FILTERS["bbox"].title), count, changes={"bbox": []})
        if self.search.locality:
            count = self.count(replace(self.search, locality=""))
            yield Option(self.query.district, count, changes={"district": []})

    def _build_radius_group(
        self, latitude: float, longitude: float, selected: float
    ) -> OptionGroup:
        options = [
            Option(
                self._format_bound(BOUND_FILTERS["max_distance_km"], km),
                self.count(
                    replace(self.search, circles={LOCATION_FEATURE: [latitude, longitude, km]})
                ),
                value=f"{km:.12g}",
                input_id=f"radius_km-{km:.12g}",
                is_selected=km == selected,
            )
            for km in sorted({*RADIUS_PRESETS_KM, selected})
        ]
        title = _("Distance from %s") % format_near_name(self.query)
        return OptionGroup("radius_km", title, "radio", options)

    def _build_bound_group(self, name: str, spec: BoundFilter) -> OptionGroup:
        selected = spec.get_value(self.search)
        values = sorted({*spec.presets, *([] if selected is None else [selected])})
        options = [
            Option(
                self._format_bound(spec, value),
                self.count(spec.with_value(self.search, value)),
                value="" if value is None else f"{value:.12g}",
                input_id=f"{name}-{value}".removesuffix(".0"),
                is_selected=value == selected,
            )
            for value in [None, *values]
        ]
        return OptionGroup(name, str(spec.title), "radio", options)

    def _build_amenity_group(self) -> OptionGroup:
        """Return every amenity: the commonest first, then the others in alphabetical order."""
        labels, counts = self.labels("amenities"), self.count_labels(self.search, "amenities")
        common_labels = labels[:COMMON_AMENITY_COUNT]
        labels = common_labels + sorted({*labels, *self.amenities}.difference(common_labels))
        options = [
            Option(
                label[:1].upper() + label[1:],
                counts.get(label, 0),
                value=label,
                input_id=f"amenity-{index}",
                is_selected=label in self.amenities,
            )
            for index, label in enumerate(labels)
        ]
        title = str(FILTERS["amenities"].title)
        return OptionGroup("amenities", title, "checkbox", options, COMMON_AMENITY_COUNT)

    def _count_with_amenities(self, labels: list[str]) -> int:
        return self.count(self._with_labels("amenities", labels))

    def _format_bound(self, spec: BoundFilter, value: float | None) -> str:
        if value is None:
            return _("Any")
        match spec.value_format:
            case "money":
                return str(spec.label) % format_money(
                    value / self.query.price_factor, self.currency
                )
            case "stars":
                return format_stars(value) if value == 5 else str(spec.label) % format_stars(value)
        return str(spec.label) % format_number(value, spec.value_format)
