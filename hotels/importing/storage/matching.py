"""Matching of rows to hotels: by id, or else by city, name and coordinates."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from hotels.geo import compute_distance_km
from hotels.importing.mapping.conversion import Row
from hotels.models import Hotel, slugify_destination
from recommender.tables.errors import RowError, RowErrors
from recommender.tables.text import normalise_text

type RowSource = Callable[[], Iterator[tuple[int, int, Row]]]

SAME_BUILDING_KM = 0.05
SAME_NEIGHBOURHOOD_KM = 1
SAME_AREA_KM = 50
COMPARED_FIELDS = ("price", "stars", "rating", "review_count", "max_guests")


def get_coordinates(row: Row) -> tuple[float | None, float | None]:
    return row.get("latitude"), row.get("longitude")


class IdResolver:
    """Assigns each row an external id, or "" if an invalid row has none. Reports duplicates."""

    def __init__(self, rows: RowSource, errors: RowErrors, has_name_column: bool) -> None:
        self.has_name_column = has_name_column
        self.slugify = lru_cache(100_000)(slugify_destination)
        self.ids: list[str] = []
        self.line_by_id: dict[str, int] = {}
        self.derived_count = 0
        self.errors = errors
        self.occurrences: Counter[str] = Counter()
        self.duplicate_indices: set[int] = set()
        name_hashes: set[int] = set()
        repeated_ids: set[str] = set()
        for index, line, row in rows():
            explicit_id = row.get("id")
            try:
                external_id = explicit_id or self.derive_id(row, is_invalid=index in errors.rows)
            except RowError as error:
                external_id = ""
                errors.add(index, line, error)
            if external_id in self.line_by_id:
                repeated_ids.add(external_id)
            elif external_id:
                self.line_by_id[external_id] = line
            if external_id and not explicit_id and row.get("name"):
                name_hashes.add(hash(self.build_name_key(row["city"], row["name"])))
            self.ids.append(external_id)
        if repeated_ids:
            self.check_repeats(rows, repeated_ids)
        if self.occurrences:
            self.check_unnamed_rows(rows)
        if name_hashes:
            self.match_by_name(rows, name_hashes)

    def check_repeats(self, rows: RowSource, repeated_ids: set[str]) -> None:
        """Record rows that equal an earlier row with their id, and report those that differ."""
        first_rows: dict[str, Row] = {}
        for index, line, row in rows():
            if (external_id := self.ids[index]) not in repeated_ids:
                continue
            if (first_row := first_rows.setdefault(external_id, row)) is row:
                continue
            if first_row == row:
                self.duplicate_indices.add(index)
                continue
            subject = (
                f"the id {external_id!r}" if row.get("id") else f"{row['name']!r}, which has no id,"
            )
            error = RowError(f"{subject} repeats line {self.line_by_id[external_id]}")
            self.errors.add(index, line, error)

    def check_unnamed_rows(self, rows: RowSource) -> None:
        """Report unnamed rows that would change one of several hotels at the same location."""
        hotels = Hotel.objects.filter(external_id__startswith="auto-")
        stored = {
            external_id: values
            for external_id, *values in hotels.values_list("external_id", *COMPARED_FIELDS)
        }
        shared_ids = {
            build_auto_id(f"{key}/{number}")
            for key, count in self.occurrences.items()
            if count > 1 or build_auto_id(f"{key}/2") in stored
            for number in range(1, count + 1)
        } & stored.keys()
        for index, line, row in rows() if shared_ids else ():
            if self.ids[index] not in shared_ids:
                continue
            if row.get("price"):
                row["price"] = Decimal(row["price"][0])
            values = zip(COMPARED_FIELDS, stored[self.ids[index]], strict=True)
            if any(row.get(field, value) != value for field, value in values):
                error = RowError(
                    "could be any of the unnamed hotels at its location: give it an id"
                )
                self.errors.add(index, line, error)

    def build_name_key(self, city: str, name: str) -> str:
        return f"{self.slugify(city)}/{normalise_text(name) or name}"

    def derive_id(self, row: Row, is_invalid: bool) -> str:
        """Return a deterministic id from the row's city, name and coordinates."""
        has_coordinates = None not in get_coordinates(row)
        # A blank name must not be treated as an unnamed flat, or its hotel would count as missing.
        if (
            not (row["city"] and row.get("name", has_coordinates and not self.has_name_column))
            or row.get("id", "") is None
        ):
            if is_invalid:
                return ""
            if not row["city"]:
                raise RowError("has no town: add one", "Or give --destination.")
            raise RowError("has neither an id nor a name")
        key = self.build_name_key(row["city"], row.get("name") or "")
        if has_coordinates:
            key += "/{:.5f}/{:.5f}".format(*get_coordinates(row))
        if not row.get("name"):
            # Flats in one building differ only by their order in the file.
            key = compute_digest(key)
            self.occurrences[key] += 1
            key += f"/{self.occurrences[key]}"
        self.derived_count += 1
        return build_auto_id(key)

    def match_by_name(self, rows: RowSource, name_hashes: set[int]) -> None:
        """Match rows to hotels stored under another id, as after a correction of coordinates."""
        stored: dict[str, list[Any]] = defaultdict(list)
        matched_id_hashes = set()
        fields = ("external_id", "destination__slug", "name", "latitude", "longitude")
        for external_id, city, name, *point in Hotel.objects.values_list(*fields).iterator():
            if external_id in self.line_by_id:
                matched_id_hashes.add(hash(external_id))
            elif hash(key := self.build_name_key(city, name)) in name_hashes:
                stored[key].append((external_id, *point))
        if not stored:
            return
        pending_rows = defaultdict(list)
        for index, line, row in rows():
            external_id = self.ids[index]
            is_new = (
                external_id
                and index not in self.duplicate_indices
                and not row.get("id")
                and row.get("name")
                and hash(external_id) not in matched_id_hashes
            )
            if is_new and (key := self.build_name_key(row["city"], row["name"])) in stored:
                pending_rows[key].append((index, line, *get_coordinates(row)))
        for key, namesakes in pending_rows.items():
            self.match_namesakes(namesakes, stored.pop(key))

    def match_namesakes(self, rows: list[Any], hotels: list[Any]) -> None:
        """Match rows to stored hotels of the same name by distance, and report ambiguous rows."""
        is_unique = len(rows) == len(hotels) == 1
        points = np.array([hotel[1:] for hotel in hotels], dtype=float)
        available_mask, unmatched = np.ones(len(hotels), dtype=bool), []
        for index, line, *point in rows:
            distance_km = np.nan_to_num(
                compute_distance_km(points, point), nan=SAME_NEIGHBOURHOOD_KM
            )
            near_indices = np.flatnonzero(
                available_mask
                & (distance_km <= (SAME_NEIGHBOURHOOD_KM if is_unique else SAME_BUILDING_KM))
            )
            if len(near_indices) == 1:
                available_mask[near_indices] = False
                derived_id, self.ids[index] = self.ids[index], hotels[near_indices[0]][0]
                self.line_by_id[self.ids[index]] = self.line_by_id.pop(derived_id, line)
            else:
                unmatched.append((index, line))
        for index, line in unmatched if available_mask.any() else ():
            self.ids[index] = ""
            other_id = hotels[int(available_mask.argmax())][0]
            self.errors.add(
                index,
                line,
                RowError(
                    f"may or may not be the hotel {other_id!r} of the same name: give it an id"
                ),
            )


def build_auto_id(key: str) -> str:
    return f"auto-{compute_digest(key)}"


def compute_digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def check_coordinate_order(row: Row, stored: Row) -> None:
    """Raise RowError if the row has the `stored` coordinates, swapped."""
    point, stored_point = get_coordinates(row), get_coordinates(stored)
    if point != stored_point and point[::-1] == stored_point:
        raise RowError("has latitude and longitude swapped, compared with the stored hotel")


def check_same_hotel(row: Row, stored: Row) -> None:
    """Raise RowError unless coordinates or name show that a row in another city is `stored`."""
    distance_km = float(
        compute_distance_km(
            np.array(get_coordinates(row), dtype=float),
            np.array(get_coordinates(stored), dtype=float),
        )
    )
    has_same_name = normalise_text(row.get("name") or "") == normalise_text(stored["name"])
    if not (distance_km <= SAME_BUILDING_KM or (has_same_name and not distance_km > SAME_AREA_KM)):
        raise RowError(
            f"the id {stored['external_id']!r} belongs to {stored['name']!r} in another "
            "destination",
            "If the files number their hotels alike, give --id-prefix.",
        )
