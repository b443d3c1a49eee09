"""Atomic import of landmarks, and of the aliases of destinations and districts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from django.db import transaction

from hotels.importing.parsers.lists import iter_scalars
from hotels.importing.parsers.locations import find_country
from hotels.importing.storage.namesakes import (
    MAX_CITY_RADIUS_KM,
    MAX_REGION_RADIUS_KM,
    NamesakeIndex,
    Point,
)
from hotels.importing.storage.transactions import acquire_import_lock
from hotels.importing.vocabulary import index_synonyms
from hotels.models import Alias, Destination, Landmark, NamesVersion, slugify_destination
from hotels.models.landmarks import MAX_NAME_LENGTH
from hotels.text import normalise_text
from recommender.tables.cells import Cell, is_missing, normalise_header, to_text
from recommender.tables.errors import (
    ImportFileError,
    InvalidRowsError,
    RowError,
    describe_cell_error,
)
from recommender.tables.numbers import split_number, to_number
from recommender.tables.table import Table, read_table

FIELD_BY_HEADER = index_synonyms(
    {
        "name": "landmark, landmark name, title",
        "city": "town, destination",
        "country": "country code",
        "latitude": "lat",
        "longitude": "lon, lng, long",
        "aliases": "alias, other names, alternative names, alternate names",
    }
)
BATCH_SIZE = 1000


@dataclass(frozen=True)
class LandmarkOptions:
    """The options of the import_landmarks command."""

    encoding: str = ""
    sheet: str = ""
    dry_run: bool = False


class _Row(NamedTuple):
    name: str
    destination: Destination
    point: Point
    aliases: list[str]


def import_landmarks(file: IO[bytes], options: LandmarkOptions) -> str:
    """Add or update the landmarks in `file`, and return a summary. Any invalid row rejects it.

    A row that names its own city, or a district and no coordinates, adds aliases to that instead.
    """
    with (
        read_table(file, _match_field, options.encoding, options.sheet) as table,
        transaction.atomic(),
    ):
        acquire_import_lock()
        landmarks, aliases = _parse_table(table)
        if table.errors:
            raise InvalidRowsError(table.errors, "Nothing was written.")
        if not options.dry_run:
            has_aliases = "aliases" in map(_match_field, table.columns)
            Landmark.objects.bulk_create(
                landmarks,
                BATCH_SIZE,
                update_conflicts=True,
                unique_fields=["destination", "name"],
                update_fields=["latitude", "longitude", *["aliases"] * has_aliases],
            )
            Alias.objects.bulk_create(aliases, BATCH_SIZE, ignore_conflicts=True)
            NamesVersion.advance()
    notes = [f"Ignored the column {name!r}." for name in table.columns if not _match_field(name)]
    alias_count = len(aliases) + sum(len(row.aliases.splitlines()) for row in landmarks)
    verb = "Would import" if options.dry_run else "Imported"
    return "\n".join([*notes, f"{verb} landmarks: {len(landmarks):,}. Aliases: {alias_count:,}."])


def _match_field(header: str) -> Any:
    return FIELD_BY_HEADER.get(normalise_header(header))


def _parse_table(table: Table) -> tuple[list[Landmark], list[Alias]]:
    """Return the unsaved objects of the valid rows, and add the other rows to `table.errors`."""
    destinations = _DestinationFinder()
    rows_by_key: dict[tuple[int, str], _Row] = {}
    landmarks, aliases = [], []
    for index, line, cells in _iter_rows(table):
        try:
            row = _parse_row(cells, destinations)
            name, destination, point, names = row
            if (earlier := rows_by_key.setdefault((destination.pk, name), row)) is not row:
                if earlier != row:
                    raise RowError(f"repeats {name!r} in {destination} with other values")
            elif point and normalise_text(name) != normalise_text(destination.name):
                landmark = Landmark(name=name, destination=destination)
                landmark.latitude, landmark.longitude = point
                landmark.aliases = "\n".join(names)
                landmarks.append(landmark)
            else:
                target = {"destination": destination, "district": _find_district(row)}
                aliases += [Alias(name=alias, **target) for alias in names]
        except RowError as error:
            table.errors.add(index, line, error)
    return landmarks, aliases


def _iter_rows(table: Table) -> Iterator[tuple[int, int, dict[str, Cell]]]:
    """Yield the index, the line number and the cells by field of each readable row."""
    columns: dict[str, str] = {}
    for header in filter(_match_field, table.columns):
        if (other := columns.setdefault(field := _match_field(header), header)) != header:
            raise ImportFileError(f"Both {other!r} and {header!r} could be the {field}. Keep one.")
    if missing := [field for field in ("name", "city") if field not in columns]:
        raise ImportFileError(
            f"There is no column for {' or '.join(missing)}. "
            "The columns are name, city, latitude, longitude, and optionally aliases and country."
        )
    for batch in table.batches:
        rows = zip(batch.lines, *map(batch.load_cells, columns.values()), strict=True)
        for index, (line, *cells) in enumerate(rows, batch.start):
            if index not in table.errors.rows:
                yield index, line, dict(zip(columns, cells, strict=True))


def _parse_row(cells: dict[str, Cell], destinations: _DestinationFinder) -> _Row:
    def parse[Value](field: str, parser: Callable[[Cell], Value]) -> Value:
        try:
            return parser(cells.get(field))
        except RowError as error:
            raise describe_cell_error(field, cells.get(field) or "", error) from None

    name, city, country = (
        parse("name", _to_name),
        parse("city", _to_name),
        parse("country", to_text),
    )
    latitude = parse("latitude", lambda cell: _to_degrees(cell, 90, "n", "s"))
    longitude = parse("longitude", lambda cell: _to_degrees(cell, 180, "e", "w"))
    if (latitude is None) != (longitude is None):
        raise RowError("has only one of latitude and longitude")
    point = None if latitude is None or longitude is None else (latitude, longitude)
    destination = destinations.find(city, find_country(country), point)
    return _Row(name, destination, point, parse("aliases", _to_aliases))


class _DestinationFinder:
    """Resolves a row's city to a stored destination. It creates none."""

    def __init__(self) -> None:
        self._by_slug = {destination.slug: destination for destination in Destination.objects.all()}
        self._namesakes = NamesakeIndex(self._by_slug.values())
        self._region_ids = {destination.region_id for destination in self._by_slug.values()}

    def find(self, city: str, country: str, point: Point) -> Destination:
        if not (candidates := self._namesakes.by_name.get(slugify_destination(city))):
            raise RowError(f"city {city!r} is not a destination: import its hotels first")
        slugs = [
            candidate.slug
            for candidate in candidates
            if candidate.matches(country, point, self._get_radius_km(candidate.slug))
        ]
        if not slugs:
            raise RowError(f"is not near {city}: check its country and its coordinates' order")
        if len(slugs) > 1:
            raise RowError(f"{city} could be {' or '.join(slugs)}: add a country or coordinates")
        return self._by_slug[slugs[0]]

    def _get_radius_km(self, slug: str) -> float:
        is_region = self._by_slug[slug].pk in self._region_ids
        return MAX_REGION_RADIUS_KM if is_region else MAX_CITY_RADIUS_KM


def _find_district(row: _Row) -> str:
    """Return the district that a row of aliases names, or "" if it names its destination."""
    name = normalise_text(row.name)
    if name == normalise_text(row.destination.name):
        return ""
    for district in row.destination.hotels.values_list("district", flat=True).distinct():
        if normalise_text(district) == name:
            return district
    raise RowError(f"has no coordinates, and {row.name!r} is not a district of {row.destination}")


def _to_name(cell: Cell) -> str:
    if not normalise_text(name := to_text(cell)):
        raise RowError("is empty")
    if len(name) > MAX_NAME_LENGTH:
        raise RowError(f"has over {MAX_NAME_LENGTH} characters")
    return name


def _to_aliases(cell: Cell) -> list[str]:
    parts = (part for text in iter_scalars(cell) for part in re.split(r"[|;,\n]", text))
    return list(dict.fromkeys(_to_name(part) for part in parts if not is_missing(part)))


def _to_degrees(cell: Cell, limit: int, positive: str, negative: str) -> float | None:
    """Parse decimal degrees, which may end with the hemisphere `positive` or `negative`."""
    if is_missing(cell):
        return None
    prefix, number, suffix = split_number(cell)
    degrees, hemisphere = to_number(number), suffix.strip("° ")
    if prefix or hemisphere not in ("", positive, negative) or abs(degrees) > limit:
        raise RowError(f"is not in decimal degrees from -{limit} to {limit}")
    return -abs(degrees) if hemisphere == negative else degrees
