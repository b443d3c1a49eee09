"""Writing of validated rows to the hotel table, inside the caller's transaction."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cache

from django.db import connection

from hotels.changes import get_active_changes
from hotels.importing.distances import split_batches
from hotels.importing.history.recorder import ChangeRecorder
from hotels.importing.mapping.attributes import is_attribute_field
from hotels.importing.mapping.conversion import Row
from hotels.importing.mapping.headers import parse_header_currency
from hotels.importing.parsers.amenities import AMENITY_FLAGS, apply_amenity_flags
from hotels.importing.parsers.currencies import format_currencies
from hotels.importing.parsers.locations import find_country
from hotels.importing.storage.destinations import (
    CurrencyCodes,
    DestinationRegistry,
    intersect_currencies,
)
from hotels.importing.storage.matching import (
    check_coordinate_order,
    check_same_hotel,
    get_coordinates,
)
from hotels.importing.storage.namesakes import Point
from hotels.importing.storage.rooms import delete_room_types
from hotels.models import (
    Alias,
    Attribute,
    Destination,
    ExchangeRate,
    Hotel,
    Landmark,
    Rate,
    RoomType,
)
from hotels.signals import hotels_changed
from recommender.tables.errors import RowError, RowErrors

TABLE = Hotel._meta.db_table
# Column values of a new hotel, for the fields that the row lacks.
DEFAULT_VALUES: Row = {
    field.attname: "[]" if field.name == "photos" else field.get_default()
    for field in Hotel._meta.concrete_fields
    if not field.primary_key
}
LOOKUP_FIELDS = ("external_id", "name", "destination_id", "price", "latitude", "longitude")


def build_upsert_sql(fields: frozenset[str]) -> str:
    """Return SQL that inserts all columns, but updates only `fields` on conflict."""
    updates = {
        name: f"excluded.{name}" for name in DEFAULT_VALUES if name in {*fields, "destination_id"}
    }
    if "distance_km" in fields:
        # An exported distance that is imported unchanged remains a derived distance.
        updates["distance_derived"] = (
            "(old.distance_derived AND old.distance_km = excluded.distance_km) IS TRUE"
        )
    updates.setdefault("retired", "old.retired AND NOT old.retired_as_missing")
    updates["retired_as_missing"] = "old.retired_as_missing AND excluded.retired"
    # bulk_create() spends most of its time preparing each value of each model instance.
    return (
        f"INSERT INTO {TABLE} AS old ({', '.join(DEFAULT_VALUES)}) "
        f"VALUES ({', '.join(['%s'] * len(DEFAULT_VALUES))}) "
        "ON CONFLICT (external_id) DO UPDATE SET "
        + ", ".join(f"{name} = {value}" for name, value in updates.items())
    )


def combine_currencies(*constraints: CurrencyCodes) -> CurrencyCodes:
    """Return the codes that all `constraints` allow. Raise RowError if they conflict."""
    allowed_codes = intersect_currencies(*constraints)
    if allowed_codes is not None and not allowed_codes:
        names = " and in ".join(format_currencies(codes) for codes in constraints if codes)
        raise RowError(f"has a price both in {names}")
    return allowed_codes


class HotelWriter:
    """Upserts batches of rows, and counts the inserts and updates."""

    def __init__(
        self, columns: dict[str, list[str]], currency: CurrencyCodes, errors: RowErrors
    ) -> None:
        self.has_name_column = "name" in columns
        self.lookup_fields: tuple[str, ...] = (
            (*LOOKUP_FIELDS, "amenities") if AMENITY_FLAGS in columns else LOOKUP_FIELDS
        )
        self.attribute_fields = list(filter(is_attribute_field, columns))
        if self.attribute_fields:
            self.lookup_fields += ("attributes",)
        self.has_city_column = not columns.keys().isdisjoint({"city", "location"})
        self.first_point: Point = None
        self.errors = errors
        self.default_currency = currency
        self.header_currency = (
            parse_header_currency(columns["price"][0]) if "price" in columns else None
        )
        self.destinations = DestinationRegistry()
        self.find_country = cache(find_country)
        self.resolve_slugs = cache(self.destinations.resolve_slugs)
        self.resolve_city = cache(self.destinations.resolve_city)
        self.combine_currencies = cache(combine_currencies)
        self.vacated_ids: set[int] = set()
        self.added_count = self.updated_count = 0
        self.changes = get_active_changes()
        if self.changes:
            self.changes.watch_destinations(Destination.objects.all())

    def write_batch(self, rows: list[tuple[int, int, Row]], ids: list[str]) -> None:
        hotels = Hotel.objects.filter(external_id__in=[ids[index] for index, _, _ in rows])
        stored = {hotel["external_id"]: dict(hotel) for hotel in hotels.values(*self.lookup_fields)}
        if self.changes and stored:
            self.changes.watch_hotels(hotels)
        records = defaultdict(list)
        for index, line, row in rows:
            if index not in self.errors.rows:
                stored_hotel = stored.get(ids[index])
                apply_amenity_flags(row, stored_hotel.get("amenities") if stored_hotel else None)
                if self.attribute_fields:
                    self.merge_attributes(row, stored_hotel)
                # New hotels share one statement, which keeps them in the file's order.
                fields = frozenset(row if stored_hotel else ())
                try:
                    record = self.prepare_row(row, ids[index], stored_hotel)
                    records[fields].append(
                        [record.get(name, default) for name, default in DEFAULT_VALUES.items()]
                    )
                except RowError as error:
                    self.errors.add(index, line, error)
        with connection.cursor() as cursor:
            for fields, group in records.items():
                cursor.executemany(build_upsert_sql(fields), group)

    def merge_attributes(self, row: Row, stored: Row | None) -> None:
        """Set the row's attributes to the stored ones, with its own values applied."""
        values = {
            field.partition(":")[2]: row.pop(field)
            for field in self.attribute_fields
            if field in row
        }
        merged = ((stored and stored["attributes"]) or {}) | values
        row["attributes"] = {
            key: value for key, value in merged.items() if value is not None
        } or None

    def prepare_row(self, row: Row, external_id: str, stored: Row | None) -> Row:
        """Validate `row` against the `stored` hotel, and convert it to column values in place."""
        if row.get("name") == "" or (self.has_name_column and not stored and "name" not in row):
            raise RowError("has no name")
        if get_coordinates(row).count(None) == 1:
            raise RowError("has only one of latitude and longitude")
        codes = self.resolve_currency(row)
        city = row["city"]
        if not (stored or city):
            raise RowError("has no town: add one", "Or give --destination.")
        slug, region_slug = self.locate_row(row, stored)
        if stored:
            stored_city = self.destinations.by_pk[stored["destination_id"]]
            if slug != stored_city.slug:
                check_same_hotel(row, stored)
                if stored["price"] and "price" not in row:
                    codes = self.combine_currencies(
                        codes, self.destinations.get_currencies(stored_city)
                    )
                self.vacated_ids.add(stored_city.pk)
        elif "name" not in row:
            if None in get_coordinates(row):
                raise RowError(
                    f"the id {external_id!r} is new, and has neither a name nor coordinates"
                )
            row["name"] = f"{city} stay {external_id[-6:]}"
        is_priced = row.get("price") is not None
        row["destination_id"] = self.resolve_city(slug, region_slug, codes, is_priced)
        row["external_id"] = external_id
        if is_priced:
            row["price"] = row["price"][0]
        for name in ("amenities", "photos", "attributes"):
            if row.get(name) is not None:
                row[name] = encode_json(row[name])
        for name in ("retired", "generated"):
            row[name] = bool(row.get(name))
        self.updated_count += stored is not None
        self.added_count += stored is None
        if self.changes and stored is None:
            self.changes.destination_ids.add(row["destination_id"])
        return row

    def locate_row(self, row: Row, stored: Row | None) -> tuple[str, str]:
        """Return the slugs of the row's city and region."""
        city, current_slug, point = row["city"], "", None
        if row.get("latitude") is not None:
            # Whole degrees are precise enough to separate namesakes, and keep the cache small.
            point = round(row["latitude"]), round(row["longitude"])
            if not self.has_city_column:
                # --destination names one destination, however far apart its hotels are.
                point = self.first_point = self.first_point or point
        if stored:
            current_slug = self.destinations.by_pk[stored["destination_id"]].slug
            city = city or current_slug
            if row.get("name", stored["name"]) == stored["name"] and self.is_in_city(city, stored):
                check_coordinate_order(row, stored)
                # New coordinates for the same hotel are a correction, not a namesake.
                point = None
        country = self.find_country(row["country"]) if row.get("country") else ""
        return self.resolve_slugs(city, row.get("region") or "", country, point, current_slug)

    def is_in_city(self, name: str, stored: Row) -> bool:
        city, slugify = self.destinations.by_pk[stored["destination_id"]], self.destinations.slugify
        return slugify(name) in (city.slug, slugify(city.name))

    def resolve_currency(self, row: Row) -> CurrencyCodes:
        if row.get("price") is None:
            return row.get("currency")
        codes = self.combine_currencies(row["price"][1], row.get("currency"), self.header_currency)
        return intersect_currencies(codes, self.default_currency) or codes


encode_json = json.JSONEncoder(ensure_ascii=False).encode


def save_attributes(attributes: Iterable[Attribute], fields: Container[str]) -> list[str]:
    """Store the new or generated `attributes` that are among `fields`, and return report notes."""
    new_attributes = [
        Attribute(key=attribute.key, kind=attribute.kind, title=attribute.title)
        for attribute in attributes
        if attribute.import_field in fields and (attribute.pk is None or attribute.generated)
    ]
    if not new_attributes:
        return []
    Attribute.objects.bulk_create(
        new_attributes,
        update_conflicts=True,
        unique_fields=["key"],
        update_fields=["retired", "generated"],
    )
    if get_active_changes():
        # Every scope gains a feature, so that every search accepts its filter.
        hotels_changed.send(sender=Hotel)
    return [f"New attributes: {', '.join(attribute.key for attribute in new_attributes)}."]


def retire_missing(
    destinations: set[int], listed_ids: Container[str], recorder: ChangeRecorder
) -> int:
    """Retire the destinations' hotels that are not in `listed_ids`, and return their count."""
    missing_ids = [
        pk
        for keys in split_batches(destinations)
        for pk, external_id in Hotel.objects.filter(destination__in=keys, retired=False)
        .values_list("pk", "external_id")
        .iterator()
        if external_id not in listed_ids
    ]
    if changes := get_active_changes():
        changes.watch_hotel_ids(missing_ids)
    for hotels in recorder.watch_batches(missing_ids):
        hotels.update(retired=True, retired_as_missing=True)
    return len(missing_ids)


def delete_generated_hotels() -> int:
    """Delete generated hotels and the destinations left empty, and return the hotel count."""
    city_ids = set(Hotel.objects.filter(generated=True).values_list("destination", flat=True))
    if changes := get_active_changes():
        changes.destination_ids |= city_ids
        changes.watch_destinations(Destination.objects.filter(pk__in=city_ids))
    if city_ids:
        delete_room_types(RoomType.objects.filter(hotel__generated=True))
        ExchangeRate.objects.filter(generated=True).delete()
        Attribute.objects.filter(generated=True).update(retired=True)
    with connection.cursor() as cursor:
        # QuerySet.delete() would send a signal for every row, even in a dry run.
        generated_ids = f"SELECT id FROM {TABLE} WHERE generated"
        cursor.execute(f"DELETE FROM {Rate._meta.db_table} WHERE hotel_id IN ({generated_ids})")
        cursor.execute(f"DELETE FROM {TABLE} WHERE generated")
        deleted_count: int = cursor.rowcount
        for city in Destination.objects.filter(pk__in=city_ids, hotels=None, destinations=None):
            for table in (Landmark._meta.db_table, Alias._meta.db_table):
                cursor.execute(f"DELETE FROM {table} WHERE destination_id = %s", [city.pk])
            cursor.execute(f"DELETE FROM {Destination._meta.db_table} WHERE id = %s", [city.pk])
    return deleted_count
