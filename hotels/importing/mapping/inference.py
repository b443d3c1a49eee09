"""Inference of each column's number format, scale and unit."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
from babel.numbers import get_currency_precision

from hotels.geo import compute_distance_km
from hotels.importing.mapping.headers import parse_header_nights, parse_scale, parse_unit
from hotels.importing.options import ImportOptions
from hotels.importing.parsers.locations import split_location
from hotels.importing.parsers.quantities import (
    SMALL_UNITS,
    parse_price_currency,
    split_rating,
    to_bare_number,
)
from hotels.models import slugify_destination
from recommender.tables.cells import Cell, is_missing
from recommender.tables.errors import ImportFileError, RowError
from recommender.tables.numbers import DECIMAL_MARKS, infer_decimal_mark, split_number
from recommender.tables.table import Table

# Fewer ratings than this, all at most 5, may be low ratings out of 10.
MIN_RATINGS_FOR_FIVE_POINT_SCALE = 10
MIN_FORMATTED_PRICES = 3
THESIS_COLUMNS = {"is_closed", "location.city", "distance"}


@dataclass
class FormatInference:
    """Infers column formats, and records each result in the table's notes."""

    table: Table
    columns: dict[str, list[str]]
    options: ImportOptions

    def add_note(self, field: str, decision: str) -> None:
        self.table.notes.append(f"{self.columns[field][0]!r}: {decision}.")

    def iter_cells(self, field: str) -> Iterator[Cell]:
        for column in self.columns.get(field, ()):
            yield from (cell for cell in self.table.iter_distinct(column) if not is_missing(cell))

    def iter_rows(self, *fields: str) -> Iterator[tuple[Cell, ...]]:
        for batch in self.table.batches:
            cells = [batch.load_cells(self.columns.get(field, [""])[0]) for field in fields]
            yield from zip(*cells, strict=True)

    @property
    def is_thesis_format(self) -> bool:
        return THESIS_COLUMNS.issubset(self.table.columns)

    def infer_decimal(
        self, field: str, group_marks: str, cells: Iterator[Cell] | None = None
    ) -> str | None:
        numbers = (split_number(cell)[1] for cell in cells or self.iter_cells(field))
        mark = self.options.decimal or infer_decimal_mark(
            self.columns[field][0], numbers, group_marks
        )
        if mark:
            self.add_note(field, f"numbers have a decimal {mark}")
        return mark

    def infer_price_decimal(self) -> str | None:
        # Beside a rating of 8.6, a price of 1,250 is over a thousand; 1.250 remains ambiguous.
        fields = ("rating", "latitude", "distance_km")
        other_numbers = [
            split_number(cell)[1]
            for field in fields
            for cell in islice(self.iter_cells(field), 100)
        ]
        mark = None
        with suppress(ImportFileError):
            mark = infer_decimal_mark("", other_numbers)
        with suppress(ImportFileError):
            counts = (
                split_number(cell)[1] for cell in islice(self.iter_cells("review_count"), 100)
            )
            mark = mark or infer_decimal_mark("", (n for n in counts if str(n)[-2:] != ".0"), ".,")
        if mark:
            return self.infer_decimal("price", ".,".replace(DECIMAL_MARKS[mark], ""))
        return self.infer_decimal("price", ".," if self.has_formatted_prices() else "")

    def has_formatted_prices(self) -> bool:
        """Return whether several prices have the sign of a currency with under three decimals."""
        price_count = 0
        for cell in islice(self.iter_cells("price"), 100):
            prefix, _, suffix = split_number(cell)
            with suppress(RowError):
                codes = parse_price_currency(prefix, suffix)
                price_count += bool(codes and max(map(get_currency_precision, codes)) < 3)
        return price_count >= MIN_FORMATTED_PRICES

    def find_plain_cities(self) -> set[str]:
        """Return the slugs known to be cities, if any city cell has a comma.

        "Harbour, Ayr" has a district only if Ayr is such a city. "Paris, Texas" is one name.
        """
        names = set(map(str, self.iter_cells("city")))
        plain_names = {name for name in names if "," not in name}
        if names == plain_names:
            return set()
        return set(map(slugify_destination, [*plain_names, self.options.destination])) - {""}

    def infer_nights(self) -> int | None:
        """Return the nights that each price covers, or None if each row states its own."""
        nights = self.options.nights or parse_header_nights(self.columns["price"][0])
        if not nights and any(True for _ in self.iter_cells("nights")):
            self.add_note("price", f"divided by the nights in {self.columns['nights'][0]!r}")
            return None
        nights = nights or 1
        self.add_note(
            "price", f"for {nights} nights, so divided" if nights > 1 else "for one night"
        )
        return nights

    def has_city_in_location(self) -> bool:
        """Return whether the location column gives the city, and not only the district."""
        if "city" in self.columns:
            return False
        cities = {split_location(str(cell))[1] for cell in self.iter_cells("location")}
        destination = slugify_destination(self.options.destination)
        return not destination or destination in map(slugify_destination, cities)

    def infer_rating_scale(self) -> int:
        """Return the scale of the ratings that do not state one."""
        column = self.columns["rating"][0]
        scale = self.options.rating_scale or parse_scale(column)
        if not scale and (self.is_thesis_format or column.endswith("aggregateRating.ratingValue")):
            scale = 5
        scores: Counter[float] = Counter()
        explicit_scales: set[float] = set()
        for (cell, row_scale), count in Counter(self.iter_rows("rating", "rating_scale")).items():
            with suppress(RowError):
                score, cell_scale = split_rating(cell)
                if cell_scale or not is_missing(row_scale):
                    explicit_scales.add(cell_scale or to_bare_number(row_scale))
                elif score > 0:
                    scores[score] += count
        if scores:
            scale = scale or infer_scale(column, scores, explicit_scales)
            explicit_scales.add(scale)
        if explicit_scales:
            self.add_note(
                "rating",
                f"out of {' or '.join(f'{row_scale:g}' for row_scale in sorted(explicit_scales))}",
            )
        return scale or 10

    def infer_distance_unit(self) -> str | None:
        """Return the unit of the distances that do not state one, or None if all do."""
        column = self.columns["distance_km"][0]
        parts = ((cell, split_number(cell)) for cell in self.iter_cells("distance_km"))
        unitless_cell = next(
            (cell for cell, (_, number, suffix) in parts if number != "" and not suffix), None
        )
        if unitless_cell is None:
            self.add_note("distance_km", "each cell states its unit")
            return None
        mapped_fields = (
            pair.partition("=")[0] for pair in self.options.map if pair.lower().startswith("dist")
        )
        unit = self.options.distance_unit or parse_unit(" ".join([column, *mapped_fields]))
        unit = unit or ("m" if self.is_thesis_format else self.infer_unit_from_coordinates())
        if not unit:
            raise ImportFileError(
                f"The column {column!r} has {unitless_cell!r}, with no unit.",
                "Give --distance-unit km, m or mi.",
            )
        self.add_note("distance_km", f"in {unit}")
        return unit

    def infer_distance_decimal(self, unit: str | None) -> str | None:
        small_unit_cells = [
            cell
            for cell in self.iter_cells("distance_km")
            if isinstance(cell, str) and ("," in cell or "." in cell)
            if (parse_unit(split_number(cell)[2]) or unit) in SMALL_UNITS
        ]
        return (
            self.infer_decimal("distance_km", ".,", iter(small_unit_cells))
            if small_unit_cells
            else None
        )

    def infer_unit_from_coordinates(self) -> str | None:
        """Return the distance unit that agrees with the coordinates, or None.

        For two hotels in line with the centre, the difference of their distances from it equals the
        distance between them.
        """
        points = []
        for row in islice(self.iter_rows("distance_km", "latitude", "longitude"), 300):
            with suppress(RowError):
                points.append([to_bare_number(cell) for cell in row])
        if len(points) < 3:
            return None
        distance, coordinates = np.array(points)[:, 0], np.array(points)[:, 1:]
        pairwise_km = compute_distance_km(coordinates[:, None], coordinates)
        pair_mask = (pairwise_km > 0.5) & (pairwise_km < 50)
        if not pair_mask.any():
            return None
        units_per_km = np.percentile(
            abs(distance[:, None] - distance)[pair_mask] / pairwise_km[pair_mask], 95
        )
        # A few hotels may have no pair in line, which would make kilometres look like miles.
        if 0.55 < units_per_km < 0.66 and len(points) >= 50:
            return "mi"
        return "km" if 0.75 < units_per_km < 1.2 else "m" if 750 < units_per_km < 1200 else None


def infer_scale(column: str, scores: Counter[float], explicit_scales: set[float]) -> int:
    """Return the scale of most `scores`, so that one outlier does not rescale the column."""
    total = scores.total()
    low_count = sum(count for score, count in scores.items() if score <= 5)
    middle_count = sum(count for score, count in scores.items() if 5 < score <= 10)
    if len(explicit_scales) == 1:
        # Beside 86%, a bare 8.6 is unlikely to be a percentage.
        if min(explicit_scales) <= 10 or not low_count + middle_count:
            return int(min(explicit_scales))
    elif not low_count + middle_count and max(scores) > 20:
        return 100
    # A spreadsheet stores 86% as 0.86.
    elif low_count + middle_count > total / 2 and max(scores) > 1:
        if middle_count > (low_count + middle_count) / 4:
            return 10
        if not middle_count and low_count >= MIN_RATINGS_FOR_FIVE_POINT_SCALE:
            return 5
    examples = " and ".join(f"{score:g}" for score in sorted({min(scores), max(scores)}))
    raise ImportFileError(
        f"The column {column!r} has {examples}, so its scale is unclear.",
        "Give --rating-scale 1, 5, 10, 20 or 100.",
    )
