"""Mapping of a file's columns to hotel fields."""

import re
from dataclasses import dataclass
from dataclasses import field as dataclass_field

from hotels.importing.mapping.attributes import AttributeMapping, is_attribute_field
from hotels.importing.mapping.headers import Rank, find_concepts, match_fields, match_header
from hotels.importing.mapping.values import (
    fits_field,
    has_number,
    is_money,
    is_star_class,
    is_text,
    passes_test,
)
from hotels.importing.vocabulary import FIELDS
from recommender.tables.cells import Cell, get_scalar, normalise_header
from recommender.tables.errors import ImportFileError
from recommender.tables.table import Table

# These fields combine all matching columns, as in `image[0].url` and `image[1].url`.
LIST_FIELDS = ("amenities", "photos", "address")
# Of several columns for one of these, such as one for each language, the first is used.
DETAIL_FIELDS = ("description", "property_type")
DISPLAYED_SAMPLE_COUNT = 3


@dataclass(frozen=True)
class ColumnDescription:
    """A column of the file, with its field ("" if it is unused) and its first values."""

    column: str
    field: str
    samples: list[str]


def describe_columns(table: Table, columns: dict[str, list[str]]) -> list[ColumnDescription]:
    fields = {name: field for field, names in columns.items() for name in names}
    return [
        ColumnDescription(
            name,
            fields.get(name, ""),
            [str(get_scalar(cell))[:100] for cell in table.samples[name][:DISPLAYED_SAMPLE_COUNT]],
        )
        for name in table.columns
    ]


@dataclass
class ColumnMapping:
    """Header matching, with the --map options as overrides by field."""

    overrides: dict[str, str]
    attributes: AttributeMapping
    column_fields: dict[str, str] = dataclass_field(default_factory=dict)
    """The field that staff chose for each column, or "" to ignore it."""

    @classmethod
    def parse(cls, pairs: list[str], attributes: AttributeMapping | None = None) -> ColumnMapping:
        """Build a mapping from "field=column" strings."""
        overrides = {}
        for pair in pairs:
            name, equals, column = pair.partition("=")
            field = name.strip() if name.strip() in FIELDS else (match_header(name) or [""])[0]
            if not (equals and field):
                raise ImportFileError(
                    f"--map {pair!r} must be field=column. The fields are: {', '.join(FIELDS)}."
                )
            overrides[str(field)] = column.strip()
        return cls(overrides, attributes or AttributeMapping())

    def is_known(self, header: str) -> bool:
        if self.column_fields.get(header):
            return True
        override_matches = (
            normalise_header(column) == normalise_header(header)
            for column in (self.overrides | self.attributes.explicit_columns).values()
            if column
        )
        return bool(match_header(header) or self.attributes.match_field(header)) or any(
            override_matches
        )

    def assign_columns(self, table: Table) -> dict[str, list[str]]:
        """Return the columns of each field. Raise ImportFileError if the choice is ambiguous."""
        columns = {
            field: [find_column(name, table.columns)]
            for field, name in self.overrides.items()
            if name
        }
        chosen_columns = self._group_chosen_columns(table)
        columns |= {field: names for field, names in chosen_columns.items() if field in FIELDS}
        ignored_fields = {*self.overrides}
        if "city" in self.overrides or "city" in chosen_columns:
            ignored_fields.add("location")
        used_headers = {names[0] for names in columns.values()} | self.column_fields.keys()
        unmapped_headers = [header for header in table.columns if header not in used_headers]
        attribute_columns = {
            field: [find_column(name, table.columns, "--attribute")]
            for field, name in self.attributes.assign_columns(unmapped_headers).items()
        } | {field: names for field, names in chosen_columns.items() if is_attribute_field(field)}
        used_headers |= {names[0] for names in attribute_columns.values()}
        for (*_, field), headers in sorted(rank_candidates(table).items()):
            headers = [header for header in headers if header not in used_headers]
            is_list = field in LIST_FIELDS
            if (
                headers
                and (field not in columns or (is_list and field in chosen_columns))
                and field not in ignored_fields
            ):
                headers = headers if is_list else [choose_column(field, headers, table)]
                columns[field] = [*columns.get(field, ()), *headers]
                used_headers.update(columns[field])
        if ("latitude" in columns) != ("longitude" in columns):
            raise ImportFileError(
                "The file has only one of latitude and longitude.",
                "Name the other with --map, or leave both out: --map latitude= --map longitude=",
            )
        return (
            dict(sorted(columns.items(), key=lambda item: FIELDS.index(item[0])))
            | attribute_columns
        )

    def _group_chosen_columns(self, table: Table) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for header in filter(self.column_fields.get, table.columns):
            columns.setdefault(field := self.column_fields[header], []).append(header)
            if len(columns[field]) > 1 and field not in LIST_FIELDS:
                raise ImportFileError(
                    f"The menus of {columns[field][0]!r} and {header!r} both say {field}. "
                    "Change one."
                )
        return columns

    def remove_ignored(self, headers: list[str]) -> list[str]:
        return [header for header in headers if header not in self.column_fields]

    def check_unused_columns(
        self, table: Table, columns: dict[str, list[str]], unused_columns: list[str]
    ) -> None:
        """Raise ImportFileError if no column has the price or name, but an unused one seems to."""
        for field, resembles in (("price", resembles_price), ("name", resembles_name)):
            # A file of ids and no locations updates hotels that already have names.
            is_update = "id" in columns and columns.keys().isdisjoint({"city", "latitude"})
            if field in columns or field in self.overrides or (field == "name" and is_update):
                continue
            for header in self.remove_ignored(unused_columns):
                concepts, samples = set(find_concepts(header)), table.samples[header]
                if samples and "other" not in concepts and resembles(concepts, samples):
                    raise ImportFileError(
                        f"No column was matched to the {field}, but {header!r} looks like it.",
                        f"Give --map '{field}={header}', or --map {field}= to import without one.",
                    )


def resembles_price(concepts: set[str], samples: list[Cell]) -> bool:
    return passes_test(has_number if concepts & {"price", "rate", "sum"} else is_money, samples)


def resembles_name(concepts: set[str], samples: list[Cell]) -> bool:
    """Return whether the values are distinct short texts, under a header with no other meaning."""
    return (
        concepts <= {"name", "title", "hotel", "-", "?"}
        and len(set(samples)) > max(0.8 * len(samples), 0 if concepts - {"?", "-"} else 1)
        and passes_test(lambda cell: is_text(cell) and len(str(cell)) < 80, samples)
    )


def rank_candidates(table: Table) -> dict[tuple[bool, Rank, str], list[str]]:
    """Return the headers whose words and values fit a field, by (is empty, rank, field)."""
    candidates: dict[tuple[bool, Rank, str], list[str]] = {}
    for header in table.columns:
        ranks, samples = match_fields(header), table.samples[header]
        if "rating" in ranks and samples and all(map(is_star_class, samples)):
            ranks = {"stars": ranks["rating"]}
        for field, rank in ranks.items():
            is_list = field in LIST_FIELDS
            if not is_list and re.search(r"\[[1-9]\d*\]", header):
                continue
            if rank[0] and not samples:
                continue
            # One bad value under a plain header is an invalid row, not evidence about the column.
            is_plain = len(samples) == 1 and match_header(header) == (field, rank)
            if fits_field(field, samples):
                key = (False, (False, 0, 0), field) if is_list else (not samples, rank, field)
            elif is_plain and field not in ("location", "address", "property_type"):
                key = (True, rank, field)
            else:
                continue
            candidates.setdefault(key, []).append(header)
    return candidates


def choose_column(field: str, headers: list[str], table: Table) -> str:
    """Return the one of equally ranked `headers` that the values single out."""
    headers = list({tuple(table.samples[name]): name for name in reversed(headers)}.values())[::-1]
    if len(headers) > 1 and field == "price":
        headers = [
            name for name in headers if passes_test(is_money, table.samples[name])
        ] or headers
    if field in ("id", "name"):
        counts = {name: len(set(table.samples[name])) for name in headers}
        headers = [name for name in headers if 2 * counts[name] >= max(counts.values())]
    if len(headers) > 1 and field not in DETAIL_FIELDS:
        raise ImportFileError(
            f"The columns {headers[0]!r} and {headers[1]!r} could both be the {field}.",
            f"Choose one with --map '{field}={headers[0]}'.",
        )
    return headers[0]


def find_column(name: str, headers: list[str], option: str = "--map") -> str:
    matches = (
        [name]
        if name in headers
        else [header for header in headers if normalise_header(header) == normalise_header(name)]
    )
    if len(matches) != 1:
        raise ImportFileError(
            f"{option} names {name!r}, but the columns are: {', '.join(headers)}."
        )
    return matches[0]
