"""Export of hotels as CSV that imports back to the same values."""

import csv
from typing import Any, TextIO

from django.db.models import QuerySet

from hotels.models import Attribute, Hotel
from recommender.tables.cells import escape_free_text

ORM_PATHS = {
    "id": "external_id",
    "city": "destination__name",
    "region": "destination__region__name",
    "country": "destination__country",
    "currency": "destination__currency",
}
COLUMNS = (
    *("id", "name", "city", "region", "district", "price", "currency", "stars", "rating"),
    *("review_count", "distance_km", "latitude", "longitude", "max_guests", "amenities"),
    *("booking_url", "photos", "retired", "generated", "country"),
    *("address", "property_type", "description"),
)


def format_cell(column: str, value: Any) -> object:
    if isinstance(value, list):
        value = ("|" if column == "amenities" else " ").join(value)
    elif value is None and column == "amenities":
        return "NA"
    if not isinstance(value, str):
        return value
    return escape_free_text(value)


def export_hotels(hotels: QuerySet[Hotel], output: TextIO) -> int:
    """Write `hotels` to `output` as CSV, and return the row count."""
    # The byte-order mark makes Excel read UTF-8.
    output.write("\ufeff")
    writer = csv.writer(output)
    attributes = list(Attribute.objects.exclude(generated=True, retired=True))
    # Without the scale, ratings that are all under 5 would be doubled on import.
    writer.writerow(
        [*COLUMNS, "rating_scale", *(attribute.import_field for attribute in attributes)]
    )
    rows = hotels.order_by("pk").values_list(
        *(ORM_PATHS.get(name, name) for name in COLUMNS), "attributes"
    )
    row_count = 0
    for row in rows.iterator():
        values = (format_cell("", (row[-1] or {}).get(attribute.key)) for attribute in attributes)
        writer.writerow([*map(format_cell, COLUMNS, row, strict=False), 10, *values])
        row_count += 1
    return row_count
