"""Conversion of a table's cells to validated values by field."""

import html
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

from hotels.importing.mapping.attributes import is_attribute_field
from hotels.importing.mapping.columns import LIST_FIELDS
from hotels.importing.mapping.inference import FormatInference
from hotels.importing.options import MAX_NIGHTS, ImportOptions
from hotels.importing.parsers import quantities
from hotels.importing.parsers.amenities import AMENITY_FLAGS, build_flags_parser
from hotels.importing.parsers.lists import (
    canonicalise_amenity,
    filter_offered,
    iter_scalars,
    to_amenities,
    to_photos,
    to_url,
)
from hotels.importing.parsers.locations import split_location
from hotels.models import MAX_PARTY, slugify_destination
from hotels.models.attributes import MAX_LABEL_LENGTH
from recommender.tables.cells import Cell, get_scalar, is_missing, to_bool, to_text
from recommender.tables.errors import ImportFileError, RowError, describe_cell_error
from recommender.tables.numbers import split_number, to_number
from recommender.tables.table import Batch, Table

type Parser = Callable[[Any], Any]
type Row = dict[str, Any]

SCIENTIFIC_NOTATION = re.compile(r"\d[.,]\d+[eE]\+\d+")
HTML_ENTITY = re.compile(r"&#?\w+;")
MAX_ADDRESS_LENGTH, MAX_DESCRIPTION_LENGTH, MAX_ATTRIBUTE_VALUE = 500, 20_000, 10**12
MAX_REVIEWS = 2**31 - 1
TEXT_LENGTHS = {
    "id": 200,
    "name": 200,
    "city": 100,
    "region": 100,
    "district": 100,
    "country": 100,
    "location": 100,
}
# Marks a key that a JSON or XML record lacks. The hotel's stored value is then unchanged.
ABSENT = ...
MULTIVALUED_FIELDS = (*LIST_FIELDS, AMENITY_FLAGS)


def to_bounded_text(cell: Cell, limit: int) -> str:
    if len(text := to_text(cell)) > limit:
        raise RowError(f"is over {limit} characters long")
    return text


def to_id(cell: Cell, prefix: str) -> str:
    """Return the id with `prefix`, or "" for an empty cell."""
    text = to_bounded_text(cell, TEXT_LENGTHS["id"] - len(prefix))
    if SCIENTIFIC_NOTATION.fullmatch(text):
        raise RowError("has been rounded by a spreadsheet")
    return text and prefix + text


def to_name(cell: Cell, limit: int) -> str:
    """Return the cell's text with HTML entities decoded. "B&copy" has no semicolon, and is kept."""
    if isinstance(cell, str) and "&" in cell:
        cell = HTML_ENTITY.sub(lambda match: html.unescape(match[0]), cell)
    return to_bounded_text(cell, limit)


def to_address(cell: Cell) -> str:
    """Return the distinct parts of an address, joined with commas."""
    parts = (to_name(part, MAX_ADDRESS_LENGTH) for part in iter_scalars(cell))
    address = ", ".join(dict.fromkeys(filter(None, parts)))
    if len(address) > MAX_ADDRESS_LENGTH:
        raise RowError(f"is over {MAX_ADDRESS_LENGTH} characters long")
    return address


def to_description(cell: Cell) -> str:
    """Return plain text with its line breaks. Markup is not interpreted."""
    lines = str(get_scalar(cell) or "").splitlines()
    text = "\n".join(to_name(line, MAX_DESCRIPTION_LENGTH) for line in lines).strip()
    if len(text) > MAX_DESCRIPTION_LENGTH:
        raise RowError(f"is over {MAX_DESCRIPTION_LENGTH} characters long")
    return text


def to_property_type(cell: Cell) -> str:
    """Return lower-case words: "bed and breakfast" for "schema.org/BedAndBreakfast"."""
    text = re.sub(r".*schema(\.org/|:)", "", to_name(cell, 200))
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower()
    return "" if words == "lodging business" else words[:100]


def build_attribute_parser(inference: FormatInference, field: str) -> Parser:
    """Return a parser of an attribute's cells. A number's cells must all have the same unit."""
    if field.startswith("label:"):
        return lambda cell: to_name(cell, MAX_LABEL_LENGTH) or None
    parts = map(split_number, inference.iter_cells(field))
    if (
        len(units := {prefix + suffix for prefix, number, suffix in parts if number != ""} - {""})
        > 1
    ):
        first_unit, second_unit, *_ = sorted(units)
        raise ImportFileError(
            f"The column {inference.columns[field][0]!r} has the units {first_unit!r} and "
            f"{second_unit!r}. Use one unit."
        )
    decimal = inference.infer_decimal(field, group_marks="")

    def parse_number(cell: Cell) -> float:
        prefix, number, suffix = split_number(cell)
        quantities.check_affixes(prefix, suffix)
        value = to_number(number, decimal)
        return quantities.check_range(value, -MAX_ATTRIBUTE_VALUE, MAX_ATTRIBUTE_VALUE)

    return make_optional(parse_number)


def build_stay_price_parser(decimal: str | None) -> Parser:
    """Return a parser of (price, nights) cell pairs."""
    parse_price = quantities.build_price_parser(decimal, 1)

    def parse_pair(pair: tuple[Cell, Cell]) -> object:
        if is_missing(pair[0]):
            return None
        try:
            nights = quantities.to_count(pair[1], None, 1, MAX_NIGHTS)
        except RowError:
            raise RowError("has no valid number of nights", "Or give --nights.") from None
        return parse_price(pair[0], nights)

    return parse_pair


def split_cities(values: dict[str, list[Any]], plain_cities: set[str]) -> None:
    """Split each "District, City" value whose city is one of the slugs `plain_cities`."""
    for index, text in enumerate(values["city"]):
        district, city = split_location(text or "")
        if district and slugify_destination(city) in plain_cities:
            values["city"][index] = city
            if "district" not in values:
                values["district"] = [ABSENT] * len(values["city"])
            if values["district"][index] in (ABSENT, ""):
                values["district"][index] = district


def apply_locations(values: dict[str, list[Any]], has_city: bool) -> None:
    """Replace the "location" values with districts and, if `has_city`, cities."""
    texts = ["" if text in (None, ABSENT) else text for text in values.pop("location")]
    pairs = list(map(split_location, texts))
    if has_city:
        values["city"] = [city for _, city in pairs]
    values.setdefault(
        "district",
        [
            district or ("" if city == known_city else city)
            for (district, city), known_city in zip(
                pairs, values.get("city", repeat("")), strict=False
            )
        ],
    )


def make_optional(parse: Parser) -> Parser:
    """Wrap `parse` so that a missing value gives None."""
    return lambda cell: None if is_missing(cell) else parse(cell)


def build_parsers(inference: FormatInference) -> dict[str, Parser]:
    """Return a cell parser for each mapped field."""
    columns, options = inference.columns, inference.options
    parsers: dict[str, Parser] = {
        field: partial(to_name, limit=limit) for field, limit in TEXT_LENGTHS.items()
    }
    parsers |= {
        "id": partial(to_id, prefix=options.id_prefix),
        "currency": make_optional(quantities.to_currency),
        "stars": make_optional(quantities.to_stars),
        "latitude": make_optional(partial(quantities.to_degrees, limit=90)),
        "longitude": make_optional(partial(quantities.to_degrees, limit=180)),
        "amenities": partial(to_amenities, canonicalise=lru_cache(10_000)(canonicalise_amenity)),
        "address": to_address,
        "description": to_description,
        "property_type": to_property_type,
        "booking_url": to_url,
        "photos": to_photos,
        "retired": to_bool,
        "generated": to_bool,
        AMENITY_FLAGS: build_flags_parser(columns.get(AMENITY_FLAGS, [])),
    }
    for field in filter(is_attribute_field, columns):
        parsers[field] = build_attribute_parser(inference, field)
    if "price" in columns:
        decimal, nights = inference.infer_price_decimal(), inference.infer_nights()
        if nights:
            columns.pop("nights", None)
            parsers["price"] = make_optional(quantities.build_price_parser(decimal, nights))
        else:
            parsers["price"] = build_stay_price_parser(decimal)
    for field, minimum, maximum in (("review_count", 0, MAX_REVIEWS), ("max_guests", 1, MAX_PARTY)):
        if field in columns:
            decimal = inference.infer_decimal(field, group_marks=".,")
            parse_count = partial(
                quantities.to_count, decimal=decimal, minimum=minimum, maximum=maximum
            )
            parsers[field] = make_optional(parse_count)
    if "rating" in columns:
        scale = inference.infer_rating_scale()
        parsers["rating"] = lambda pair: (
            None
            if is_missing(pair[0])
            else quantities.to_rating(pair[0], None if is_missing(pair[1]) else pair[1], scale)
        )
    if "distance_km" in columns:
        unit = inference.infer_distance_unit()
        decimal = inference.infer_distance_decimal(unit)
        parse_distance = partial(quantities.to_distance, decimal=decimal, column_unit=unit)
        parsers["distance_km"] = make_optional(parse_distance)
    return {field: parse for field, parse in parsers.items() if field in columns}


def is_paired(field: str, columns: dict[str, list[str]]) -> bool:
    """Return whether the field's parser takes a pair: (rating, scale) or (price, nights)."""
    return field == "rating" or (field == "price" and "nights" in columns)


def load_field_cells(batch: Batch, field: str, columns: dict[str, list[str]]) -> list[Cell]:
    """Return a field's cells, combined with those of the columns that qualify them."""
    cell_lists = [batch.load_cells(column) for column in columns[field]]
    if is_paired(field, columns):
        qualifier = columns.get("rating_scale" if field == "rating" else "nights", [""])[0]
        return list(zip(cell_lists[0], batch.load_cells(qualifier), strict=True))
    if field == AMENITY_FLAGS:
        return list(zip(*cell_lists, strict=True))
    if field == "amenities" and "amenity_offered" in columns:
        flags = batch.load_cells(columns["amenity_offered"][0])
        cell_lists = [
            list(map(filter_offered, cells, flags, strict=False))
            if column.endswith(".name")
            else cells
            for column, cells in zip(columns[field], cell_lists, strict=True)
        ]
    if len(cell_lists) == 1:
        return cell_lists[0]
    return [
        tuple(cell for cell in cells if cell is not None) or None
        for cells in zip(*cell_lists, strict=True)
    ]


def convert_batches(
    table: Table, columns: dict[str, list[str]], options: ImportOptions
) -> Iterator[tuple[Batch, dict[str, list[Any]]]]:
    """Yield each batch with its values by field.

    An invalid cell becomes None, and its error is added to `table.errors`.
    """
    inference = FormatInference(table, columns, options)
    parsers = build_parsers(inference)
    has_city_in_location = "location" in columns and inference.has_city_in_location()
    plain_cities = inference.find_plain_cities()
    truncated_fields = set()
    for batch in table.batches:
        values = {}
        for field, parse in parsers.items():
            cells = load_field_cells(batch, field, columns)
            parsed, errors, has_pairs = {}, {}, is_paired(field, columns)
            # Most columns repeat a few values, so each is parsed once per batch.
            for cell in set(cells):
                primary_cell = cell[0] if has_pairs and isinstance(cell, tuple) else cell
                if (
                    isinstance(primary_cell, tuple)
                    and len(primary_cell) > 1
                    and field not in MULTIVALUED_FIELDS
                ):
                    truncated_fields.add(field)
                try:
                    is_absent = primary_cell is None and field not in ("id", "city")
                    parsed[cell] = ABSENT if is_absent else parse(cell)
                except RowError as error:
                    errors[cell] = describe_cell_error(columns[field][0], get_scalar(cell), error)
            if errors:
                for index, (line, cell) in enumerate(zip(batch.lines, cells, strict=True)):
                    if cell in errors:
                        table.errors.add(batch.start + index, line, errors[cell])
            values[field] = list(map(parsed.get, cells))
        if plain_cities:
            split_cities(values, plain_cities)
        if "location" in values:
            apply_locations(values, has_city_in_location)
        yield batch, values
    if table.row_count == 1 and len(truncated_fields & {"id", "name", "city", "price"}) > 1:
        raise ImportFileError("The file's one record holds several hotels. Give each a record.")
    for field in sorted(truncated_fields):
        inference.add_note(field, "where a hotel has several, the first is used")
