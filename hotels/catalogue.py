"""The hotels, registered with the recommender. A scope is a destination's slug."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, lru_cache
from itertools import batched
from typing import Any

import orjson
from django.db import connection
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from rest_framework.exceptions import ValidationError

from hotels.features import CATALOGUE_FEATURES, FIELDS, build_attribute_feature, build_feature_row
from hotels.models import MAX_PARTY, Attribute, Destination, Hotel, HotelQuerySet
from hotels.pricing import OfferRequest, OfferTable, Stay, add_stay_prices
from hotels.pricing.currencies import ExchangeRates, load_exchange_rates
from hotels.search.attribute_filters import apply_attribute_filters
from hotels.search.query import (
    BOUND_FILTERS,
    FILTER_FIELDS,
    PRICE_PARAMETERS,
    HotelQuery,
    get_earliest_check_in,
    parse_query,
)
from recommender.api.serializers import reject_unknown_fields
from recommender.host import Catalogue, Feature, Quotes, Refusal, Row, Search, get_derived, register
from recommender.tables.text import normalise_text

HOTEL_ID_PATTERN = re.compile("[0-9]{1,18}")
LOOKUP_BATCH_SIZE = 900
MAX_UNSCOPED_HOTELS = 50_000
MIN_REFERENCE_HOTELS, MAX_REFERENCE_HOTELS = 50, 5000
SERIALIZED_FIELDS = [
    "id",
    "external_id",
    "name",
    "district",
    "price",
    "stars",
    "rating",
    "review_count",
    "distance_km",
    "latitude",
    "longitude",
    "max_guests",
    "amenities",
    "photos",
    "generated",
]
SERIALIZED_COLUMNS = ", ".join([*(f"hotel.{name}" for name in SERIALIZED_FIELDS), "city.currency"])


def get_listed_hotels() -> HotelQuerySet:
    return Hotel.objects.filter(retired=False)


class Hotels(Catalogue):
    """The listed hotels. The empty scope holds all of them."""

    name = "hotels"
    item_name = "hotel"
    model = Hotel
    features = CATALOGUE_FEATURES
    placeholder_values = {"max_guests": MAX_PARTY}
    # `hotels.changes` calls `changed` with the scopes of every write.
    cache_max_age = None
    invalidate_on_save = False

    def get_features(self) -> list[Feature]:
        """Include retired attributes, because stored searches may filter on them."""
        return [*self.features, *map(build_attribute_feature, Attribute.objects.all())]

    def queryset(self, scope: str) -> QuerySet[Hotel]:
        if destination := Destination.objects.filter(slug=scope).first():
            return get_listed_hotels().filter_destinations([destination])
        if scope:
            raise Refusal("destination", "unknown_destination", "There is no such destination.")
        hotels = get_listed_hotels()
        currencies = hotels.exclude(price=None).values("destination__currency").distinct()
        if hotels.count() > MAX_UNSCOPED_HOTELS or currencies.count() > 1:
            raise Refusal("destination", "required", "Choose a destination.")
        return hotels

    def rows(self, scope: str) -> Iterator[Row]:
        return _read_rows(self.queryset(scope).order_by("pk"), _get_scope_currency(scope))

    def all_keys(self) -> Iterator[str]:
        return map(str, get_listed_hotels().values_list("pk", flat=True).iterator())

    def rows_of(self, keys: Sequence[str]) -> Iterator[Row]:
        """Convert prices to the commonest currency. Without a rate, one stays in its own."""
        factors = get_derived(self, "price_factors", _load_price_factors)
        for batch in _batch_hotel_ids(keys):
            for row in _read_rows(get_listed_hotels().filter(pk__in=batch)):
                factor = factors.get(row["destination__currency"]) or 1
                price = row["price"] and float(row["price"]) * factor
                yield {**row, "price": price, "price_factor": factor}

    def keys_of_external_ids(self, ids: Sequence[str]) -> dict[str, str]:
        """Include retired hotels, because visitors' histories refer to them."""
        pairs = Hotel.objects.values_list("external_id", "pk")
        return {
            external_id: str(pk)
            for batch in batched(ids, LOOKUP_BATCH_SIZE, strict=False)
            for external_id, pk in pairs.filter(external_id__in=batch)
        }

    def external_ids_of(self, keys: Sequence[str]) -> dict[str, str]:
        pairs = Hotel.objects.values_list("pk", "external_id")
        return {
            str(pk): external_id
            for batch in _batch_hotel_ids(keys)
            for pk, external_id in pairs.filter(pk__in=batch)
        }

    def wider_rows(self, scope: str) -> Iterator[Row]:
        """Sample the region if it is large enough, or else all hotels in the same currency."""
        if not (city := Destination.objects.filter(slug=scope).first()):
            return
        region_hotels = get_listed_hotels().filter_destinations([city.region or city])
        if region_hotels.count() >= MIN_REFERENCE_HOTELS:
            yield from _sample_rows(region_hotels, city.currency)
        else:
            # This sample scans all hotels, so small cities share it.
            hotels = get_listed_hotels().filter(destination__currency=city.currency)
            key = "reference_rows", city.currency
            yield from get_derived(self, key, lambda: list(_sample_rows(hotels)))

    def scope_of(self, key: str) -> str | None:
        return self.scopes_of([key]).get(key)

    def scopes_of(self, keys: Sequence[str]) -> dict[str, str]:
        return {str(pk): slug for pk, slug in _select_hotels("hotel.id, city.slug", keys)}

    def wider_scopes(self, scopes: Collection[str]) -> dict[str, str]:
        destinations = Destination.objects.filter(slug__in=scopes).values_list(
            "slug", "region__slug"
        )
        regions = {slug: region or slug for slug, region in destinations}
        city_counts = Counter(regions.values())
        return {slug: region for slug, region in regions.items() if city_counts[region] > 1}

    def scopes_holding(self, key: str) -> dict[str, str]:
        city = Destination.objects.select_related("region").filter(slug=self.scope_of(key)).first()
        return {
            destination.slug: destination.name
            for destination in filter(None, [city, city and city.region])
        }

    def parse_search(self, data: Mapping[str, Any]) -> Search:
        # A client repeats its search after each click, and validating it costs as much as a query.
        # Attributes and exchange rates can change, so a search that uses them is not cached.
        if data.keys().isdisjoint(("attributes", "currency")) and all(
            map(_is_cacheable, data.values())
        ):
            return _parse_filters_cached((get_earliest_check_in(), timezone.now().date()), **data)
        return parse_filters(data)

    def describe(self, keys: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {
            str(row[0]): _serialize_row(row) for row in _select_hotels(SERIALIZED_COLUMNS, keys)
        }

    def labels(self, scope: str) -> dict[str, str]:
        cities = Destination.objects.filter(**{"slug": scope} if scope else {}).exclude(currency="")
        currency = cities.values_list("currency", flat=True).first()
        return {
            "price": f"Price ({currency})" if currency else "Price",
            "distance_km": "Distance (km)",
            "rating": "Rating (of 10)",
            "local_price": "Price in the hotel's currency",
            **{attribute.feature_name: attribute.title for attribute in get_attributes()},
        }

    def quotes(self, scope: str, occasion: Mapping[str, str]) -> Quotes:
        def build_table() -> OfferTable:
            return OfferTable(self.queryset(scope), _get_scope_currency(scope))

        table = get_derived(self, "offers", build_table, scope)
        return table.get_overrides(OfferRequest.from_occasion(occasion))

    def describe_on(self, occasion: Mapping[str, str], item: Any, numbers: Row) -> dict[str, Any]:
        stay = Stay.from_occasion(occasion) if "check_in" in occasion else None
        hotel = add_stay_prices(item, numbers["local_price"], stay, numbers["is_estimate"])
        return add_display_prices(hotel, occasion.get("currency", ""))


def parse_filters(data: Mapping[str, Any]) -> Search:
    """Return the search in a request body, and reject any field that is not a filter."""
    reject_unknown_fields(data, FILTER_FIELDS)
    query = parse_hotel_query(data)
    if not query.currency:
        return query.search
    # The plugin's views pass only the occasion to `describe_on`.
    return replace(query.search, occasion={**query.search.occasion, "currency": query.currency})


def parse_hotel_query(data: Mapping[str, Any], scope: str | None = None) -> HotelQuery:
    """Return `parse_query`, with attribute filters, and price limits in the scope's currency.

    `scope` replaces the parameter `destination`.
    """
    query = parse_query(data)
    search = query.search if scope is None else replace(query.search, scope=scope)
    if search.scope and search.scope in get_derived(HOTELS, "mixed_regions", _load_mixed_regions):
        # Cached prices were converted at rates that may since have expired.
        priced_on = {"priced_on": timezone.now().date().isoformat()}
        search = replace(search, occasion={**search.occasion, **priced_on})
    if query.attributes:
        search = apply_attribute_filters(search, query.attributes, get_attributes())
    if not query.currency:
        return replace(query, search=search)
    # An unknown destination has no currency, and the search itself reports it.
    scope_currency = get_scope_currencies().get(search.scope) or query.currency
    factor = get_exchange_rates().get_factor(query.currency, scope_currency)
    for spec in (BOUND_FILTERS[name] for name in PRICE_PARAMETERS):
        if (limit := spec.get_value(search)) is None:
            continue
        if factor is None:
            message = _(
                "%(source)s has no current rate to %(target)s. Give prices in %(target)s."
            ) % {"source": query.currency, "target": scope_currency}
            raise ValidationError({"currency": message}, "no_exchange_rate")
        search = spec.with_value(search, limit * factor)
    return replace(query, search=search, price_factor=factor or 1.0)


def _load_mixed_regions() -> set[str]:
    """Return the slugs of the regions that have a city in another currency."""
    cities = Destination.objects.exclude(region=None).exclude(currency=F("region__currency"))
    return set(cities.values_list("region__slug", flat=True))


def add_display_prices(hotel: dict[str, Any], currency: str) -> dict[str, Any]:
    """Return `hotel` with `display`: its converted prices, or None if none are converted."""
    if not currency:
        return hotel
    factor = get_exchange_rates().get_factor(hotel["currency"], currency)
    if not (factor and hotel["price"]) or currency == hotel["currency"]:
        return hotel | {"display": None}
    amounts = {name: round(hotel[name] * factor, 2) for name in ("price", "total") if name in hotel}
    return hotel | {"display": amounts | {"currency": currency}}


def get_scope_currencies() -> dict[str, str]:
    """Return each scope's currency, from the process's cache."""

    def load_currencies() -> dict[str, str]:
        currencies = get_listed_hotels().exclude(price=None).values_list("destination__currency")
        default_currency = next((code for (code,) in currencies[:1]), "")
        return {"": default_currency, **dict(Destination.objects.values_list("slug", "currency"))}

    return get_derived(HOTELS, "scope_currencies", load_currencies)


def get_price_currency(query: HotelQuery) -> str:
    """Return the currency of price limits: `query.currency` if it has a rate, or the scope's."""
    scope_currency = get_scope_currencies().get(query.search.scope, "")
    has_rate = query.currency and get_exchange_rates().get_factor(query.currency, scope_currency)
    return query.currency if has_rate else scope_currency


def get_attributes() -> list[Attribute]:
    """Return all attributes, including retired ones, from the process's cache."""
    return get_derived(HOTELS, "attributes", lambda: list(Attribute.objects.all()))


def list_attribute_values(hotel: Hotel) -> list[tuple[Attribute, Any]]:
    """Return each attribute in use that `hotel` has a value for, with that value."""
    values = hotel.attributes or {}
    return [
        (attribute, values[attribute.key])
        for attribute in get_attributes()
        if not attribute.retired and values.get(attribute.key) is not None
    ]


def get_exchange_rates() -> ExchangeRates:
    """Return the stored exchange rates, from the process's cache."""
    return get_derived(HOTELS, "exchange_rates", load_exchange_rates)


def _load_price_factors() -> dict[str, float | None]:
    """Return each currency's value in the one that most destinations use."""
    currencies = Destination.objects.exclude(currency="").order_by("pk")
    counts, rates = Counter(currencies.values_list("currency", flat=True)), load_exchange_rates()
    return {code: rates.get_last_factor(code, counts.most_common(1)[0][0]) for code in counts}


def _get_scope_currency(scope: str) -> str:
    return Destination.objects.filter(slug=scope).values_list("currency", flat=True).first() or ""


def _is_cacheable(value: Any) -> bool:
    return len(value) <= 200 if isinstance(value, str) else isinstance(value, int | float)


@lru_cache(maxsize=500, typed=True)
def _parse_filters_cached(today: tuple[date, date], /, **data: Any) -> Search:
    """Return the parsed filters. `today` is in the cache key, because dates and rates expire."""
    return parse_filters(data)


def _batch_hotel_ids(keys: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yield the well-formed `keys` in batches that fit SQLite's limit on parameters."""
    return batched(filter(HOTEL_ID_PATTERN.fullmatch, keys), LOOKUP_BATCH_SIZE, strict=False)


def _select_hotels(columns: str, keys: Sequence[str]) -> list[tuple[Any, ...]]:
    """Select `columns` of listed hotels. Building an ORM query would cost more than running it."""
    # Only digits pass the filter, so the ids are safe to interpolate.
    if not (ids := ", ".join(filter(HOTEL_ID_PATTERN.fullmatch, keys))):
        return []
    with connection.cursor() as cursor:
        cursor.execute(f"""
            SELECT {columns}
            FROM hotels_hotel hotel JOIN hotels_destination city ON city.id = hotel.destination_id
            WHERE NOT hotel.retired AND hotel.id IN ({ids})
        """)
        return list(cursor.fetchall())


def _serialize_row(row: Sequence[Any]) -> dict[str, Any]:
    hotel = dict(zip([*SERIALIZED_FIELDS, "currency"], row, strict=True))
    hotel.update(
        price=hotel["price"] and float(hotel["price"]),
        amenities=hotel["amenities"] and orjson.loads(hotel["amenities"]),
        photos=hotel["photos"] and orjson.loads(hotel["photos"]),
        generated=bool(hotel["generated"]),
    )
    return hotel


def _sample_rows(hotels: QuerySet[Hotel], currency: str = "") -> Iterator[Row]:
    stride = hotels.count() // MAX_REFERENCE_HOTELS + 1
    return _read_rows(hotels.alias(remainder=F("pk") % stride).filter(remainder=0), currency)


def _read_rows(hotels: QuerySet[Hotel], currency: str = "") -> Iterator[Row]:
    """Yield feature rows, with prices in `currency` if given. Without a rate, one is unknown."""
    load_rates = cache(load_exchange_rates)
    attributes = Attribute.objects.filter(retired=False)
    load_feature_names = cache(lambda: {item.key: item.feature_name for item in attributes})
    fields = *FIELDS, "property_type", "attributes", "destination__currency"
    for hotel in hotels.values("pk", "name", "district", *fields):
        hotel |= {"local_price": hotel["price"], "is_estimate": 1}
        if hotel["price"] and currency not in ("", hotel["destination__currency"]):
            factor = load_rates().get_factor(hotel["destination__currency"], currency)
            hotel["price"] = factor and float(hotel["price"]) * factor
        for key, value in (hotel.pop("attributes") or {}).items():
            if feature_name := load_feature_names().get(key):
                hotel[feature_name] = value
        text = normalise_text(f"{hotel['name']} {hotel['district']}")
        locality = normalise_text(hotel["district"])
        yield build_feature_row(hotel["pk"], hotel) | {"text": text, "locality": locality}


HOTELS = register(Hotels())
