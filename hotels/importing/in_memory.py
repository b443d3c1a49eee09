"""Loading of a hotel file as recommender items, without a database."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from hotels.features import FEATURES, build_feature_row
from hotels.geo import compute_centre_distances
from hotels.importing.hotels import assign_columns, check_options, open_table, parse_rows
from hotels.importing.mapping.columns import ColumnMapping
from hotels.importing.mapping.conversion import Row
from hotels.importing.options import ImportOptions
from hotels.importing.parsers.amenities import apply_amenity_flags
from hotels.importing.storage.destinations import format_names
from hotels.importing.storage.matching import get_coordinates
from hotels.models import MAX_DISTANCE_KM, slugify_destination
from recommender.host import Items
from recommender.tables.errors import ImportFileError, InvalidRowsError
from recommender.tables.table import ignore_progress


def load_destination_items(path: Path, options: ImportOptions) -> Items:
    """Return the hotels of `options.destination` or of the file's only city, keyed by index."""
    hotels = [hotel for hotel in _read_rows(path, options) if not hotel.get("retired")]
    cities = _group_by_city(hotels)
    if options.destination:
        hotels = cities[slugify_destination(options.destination)]
    elif len(cities) > 1:
        names = format_names([city[0]["city"] or "(none)" for city in cities.values()])
        raise ImportFileError(
            f"The file has several towns: {names}.", "Pick one with --destination."
        )
    if not hotels:
        raise ImportFileError("The file has no hotel on offer there.")
    _complete_rows(hotels)
    return Items.from_rows(
        FEATURES, (build_feature_row(*indexed_hotel) for indexed_hotel in enumerate(hotels))
    )


def load_all_items(path: Path) -> Items:
    """Return the hotels of every city, keyed by the file's ids, which an event log refers to."""
    hotels = {hotel.get("id"): hotel for hotel in _read_rows(path, ImportOptions())}
    if not all(hotels):
        raise ImportFileError("Every hotel needs the id that the event log uses.")
    for city_hotels in _group_by_city(list(hotels.values())).values():
        _complete_rows(city_hotels)
    return Items.from_rows(FEATURES, (build_feature_row(*entry) for entry in hotels.items()))


def _group_by_city(hotels: list[Row]) -> dict[str, list[Row]]:
    cities: dict[str, list[Row]] = defaultdict(list)
    for hotel in hotels:
        cities[slugify_destination(hotel["city"] or "")].append(hotel)
    return cities


def _complete_rows(hotels: list[Row]) -> None:
    """Convert the amenities and prices of one city's hotels, and derive missing distances."""
    for hotel in hotels:
        apply_amenity_flags(hotel)
        hotel["price"] = None if hotel.get("price") is None else float(hotel["price"][0])
    _derive_distances(hotels)


def _read_rows(path: Path, options: ImportOptions) -> list[Row]:
    check_options(options)
    mapping = ColumnMapping.parse(options.map)
    with (
        path.open("rb") as file,
        open_table(file, mapping, options, ignore_progress) as table,
        tempfile.TemporaryFile() as spool_file,
    ):
        rows, _ = parse_rows(
            table, assign_columns(table, mapping), options, spool_file, ignore_progress
        )
        if table.errors and not options.skip_bad_rows:
            raise InvalidRowsError(table.errors, "Fix them, or give --skip-bad-rows.")
        return [row for index, _, row in rows() if index not in table.errors.rows]


def _derive_distances(hotels: list[Row]) -> None:
    points = np.array([get_coordinates(hotel) for hotel in hotels], dtype=float)
    for hotel, distance_km in zip(
        hotels, compute_centre_distances(points, MAX_DISTANCE_KM), strict=True
    ):
        if hotel.get("distance_km") is None and not np.isnan(distance_km):
            hotel["distance_km"] = float(distance_km)
