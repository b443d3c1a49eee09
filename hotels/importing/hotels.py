"""Hotel import from a file or from records, for the command, the admin and the API."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import IO, Any

from hotels.catalogue import HOTELS
from hotels.importing.distances import refresh_distances
from hotels.importing.history.recorder import ChangeRecorder
from hotels.importing.mapping.attributes import AttributeMapping
from hotels.importing.mapping.columns import ColumnMapping, describe_columns
from hotels.importing.mapping.conversion import ABSENT, TEXT_LENGTHS, Row, convert_batches
from hotels.importing.mapping.headers import match_fields
from hotels.importing.mapping.non_hotel_rows import remove_non_hotel_rows
from hotels.importing.options import MAX_NIGHTS, ImportOptions
from hotels.importing.parsers.amenities import (
    AMENITY_FLAGS,
    find_flag_columns,
    match_amenity_header,
)
from hotels.importing.parsers.currencies import find_currencies
from hotels.importing.report import ImportReport
from hotels.importing.storage.destinations import CurrencyCodes, format_names
from hotels.importing.storage.matching import IdResolver, RowSource
from hotels.importing.storage.transactions import dry_run_transaction, import_transaction
from hotels.importing.storage.upsert import (
    HotelWriter,
    delete_generated_hotels,
    retire_missing,
    save_attributes,
)
from hotels.models import Attribute, BulkChange, Hotel, slugify_destination
from recommender.host import Simulation
from recommender.tables.errors import ImportFileError
from recommender.tables.table import (
    BATCH_ROWS,
    ProgressCallback,
    Table,
    ignore_progress,
    read_records,
    read_table,
    spool_values,
)


def import_hotels(
    file: IO[bytes], options: ImportOptions, progress: ProgressCallback = ignore_progress
) -> ImportReport:
    """Import the hotels in `file` atomically. A rejection is in the report, and is not raised."""
    return import_table(
        lambda mapping: open_table(file, mapping, options, progress), options, progress
    )


def import_hotel_records(records: Iterable[dict[str, Any]], options: ImportOptions) -> ImportReport:
    """Import `records`, dictionaries keyed by column name, as `import_hotels` imports JSON."""
    return import_table(
        lambda mapping: read_records(records, mapping.is_known, is_candidate),
        options,
        ignore_progress,
    )


def is_candidate(header: str) -> bool:
    """Return whether the column's values could make it a field or an amenity flag."""
    return bool(match_fields(header) or match_amenity_header(header))


def open_table(
    file: IO[bytes], mapping: ColumnMapping, options: ImportOptions, progress: ProgressCallback
) -> AbstractContextManager[Table]:
    return read_table(
        file, mapping.is_known, options.encoding, options.sheet, progress, is_candidate
    )


def import_table(
    read_input: Callable[[ColumnMapping], AbstractContextManager[Table]],
    options: ImportOptions,
    progress: ProgressCallback,
) -> ImportReport:
    """Validate and write the table that `read_input` opens."""
    report = ImportReport()
    try:
        attributes = AttributeMapping(Attribute.objects.all(), options.attribute)
        mapping, currency = ColumnMapping.parse(options.map, attributes), check_options(options)
        mapping.column_fields = options.column_fields
        with read_input(mapping) as table, tempfile.TemporaryFile() as spool_file:
            report.notes, report.row_errors = table.notes, table.errors
            report.mapping = describe_columns(table, {})
            report.columns = assign_columns(table, mapping)
            report.unused_columns = find_unused_columns(table, report.columns)
            report.mapping = describe_columns(table, report.columns)
            mapping.check_unused_columns(table, report.columns, report.unused_columns)
            check_columns(report.columns, options)
            # Parsing comes first, so that the database is locked only while it is written.
            rows, is_generated = parse_rows(table, report.columns, options, spool_file, progress)
            with dry_run_transaction() if options.dry_run else import_transaction():
                write_hotels(rows, is_generated, currency, options, report, progress)
                report.notes += save_attributes(attributes.by_key.values(), report.columns)
            report.written = not options.dry_run
    except ImportFileError as error:
        report.error_message, report.hint = error.message, error.hint
    return report


def assign_columns(table: Table, mapping: ColumnMapping) -> dict[str, list[str]]:
    """Return the columns of each field, including any amenity flag columns."""
    columns = mapping.assign_columns(table)
    if "type" in columns and "property_type" not in mapping.overrides:
        columns.setdefault("property_type", columns["type"])
    are_flags_enabled = mapping.overrides.get("amenities") != ""
    if are_flags_enabled and (
        flag_columns := find_flag_columns(
            table, mapping.remove_ignored(find_unused_columns(table, columns))
        )
    ):
        columns[AMENITY_FLAGS] = flag_columns
    return columns


def find_unused_columns(table: Table, columns: dict[str, list[str]]) -> list[str]:
    used_columns = {column for names in columns.values() for column in names}
    return [column for column in table.columns if column not in used_columns]


def check_options(options: ImportOptions) -> CurrencyCodes:
    """Validate `options`, and return the currency that they specify, if any."""
    if options.nights is not None and not 1 <= options.nights <= MAX_NIGHTS:
        raise ImportFileError(f"--nights must be from 1 to {MAX_NIGHTS}.")
    name = options.destination
    if name and not (slugify_destination(name) and len(name) <= TEXT_LENGTHS["city"]):
        raise ImportFileError(f"--destination {name!r} is not the name of a place.")
    codes = find_currencies(options.currency)
    if options.currency and len(codes or ()) != 1:
        raise ImportFileError(f"--currency {options.currency!r} is not a code such as EUR or USD.")
    return codes


def check_columns(columns: dict[str, list[str]], options: ImportOptions) -> None:
    """Raise ImportFileError if a required field has no column."""
    if columns.keys().isdisjoint({"id", "name", "latitude"}):
        raise ImportFileError(
            "No column has the hotels' ids, names or coordinates.",
            "Name one with --map name=column.",
        )
    can_update = "id" in columns and Hotel.objects.filter(generated=False).exists()
    if not (options.destination or columns.keys() & {"city", "location"} or can_update):
        raise ImportFileError(
            "No column has the town.", "Give --destination, or --map city=column."
        )
    if options.nights and "price" not in columns:
        raise ImportFileError(
            "--nights needs a column of prices.", "Name it with --map price=column."
        )


def parse_rows(
    table: Table,
    columns: dict[str, list[str]],
    options: ImportOptions,
    spool_file: IO[bytes],
    progress: ProgressCallback,
) -> tuple[RowSource, bool]:
    """Return a repeatable source of parsed rows, and whether they are generated hotels."""
    remove_non_hotel_rows(table, columns)
    batches, cities, generated_count = [], set(), 0
    for batch, values in convert_batches(table, columns, options):
        apply_defaults(values, len(batch.lines), options.destination)
        if options.destination:
            cities |= set(values["city"])
        generated_count += values.get("generated", []).count(True)
        batches.append((batch, spool_values(spool_file, values)))
        progress("Checking", batch.start + len(batch.lines), table.row_count)
    if options.destination and slugify_destination(options.destination) not in map(
        slugify_destination, filter(None, cities)
    ):
        raise ImportFileError(
            f"Every row names its own town, and none is {options.destination}.",
            "To put them all there, add --map city= (with no column).",
        )
    if 0 < generated_count < table.row_count - len(table.errors):
        raise ImportFileError("The file mixes generated hotels with real ones. Remove one kind.")

    def iter_rows() -> Iterator[tuple[int, int, Row]]:
        for batch, load_values in batches:
            values = load_values()
            for index, (line, *row) in enumerate(zip(batch.lines, *values.values(), strict=True)):
                row_values = dict(zip(values, row, strict=True))
                if ABSENT in row:
                    row_values = {
                        name: value for name, value in row_values.items() if value is not ABSENT
                    }
                yield batch.start + index, line, row_values

    return iter_rows, bool(generated_count)


def apply_defaults(values: dict[str, list[Any]], row_count: int, destination: str) -> None:
    """Apply the default city, and clear the zeros that feeds use for unknown values."""
    values["city"] = [city or destination for city in values.get("city", [""] * row_count)]
    for pair in (("latitude", "longitude"), ("rating", "review_count")):
        if all(field in values for field in pair):
            for index, pair_values in enumerate(
                zip(*(values[field] for field in pair), strict=True)
            ):
                if pair_values == (0, 0):
                    for field in set(pair) - {"review_count"}:
                        values[field][index] = None


def write_hotels(
    rows: RowSource,
    is_generated: bool,
    currency: CurrencyCodes,
    options: ImportOptions,
    report: ImportReport,
    progress: ProgressCallback,
) -> None:
    """Write `rows` and fill in `report`. Raise ImportFileError to roll the transaction back."""
    if not is_generated:
        report.sample_removed = delete_generated_hotels()
        # On SQLite, a dry run has temporary copies of the hotel tables only.
        if not options.dry_run and (report.sample_removed or Simulation(HOTELS).has_started):
            Simulation(HOTELS).remove()
    elif Hotel.objects.filter(generated=False).exists():
        raise ImportFileError("These hotels are generated, and the catalogue has real ones.")

    resolver = IdResolver(rows, report.row_errors, has_name_column="name" in report.columns)
    if resolver.derived_count:
        report.notes.append(
            f"{resolver.derived_count:,} hotels have no id, and are known by town, name and place."
        )
    if duplicates := resolver.duplicate_indices:
        report.notes.append(f"{len(duplicates):,} rows repeat an earlier one, and count once.")
    writer = HotelWriter(report.columns, currency, report.row_errors)
    change = BulkChange(
        action=BulkChange.Action.IMPORT, source=options.source[:300], user_id=options.user_id
    )
    recorder = ChangeRecorder(None if options.dry_run or is_generated else change)
    stored_destination_ids = set(writer.destinations.by_pk)
    stream = (row for row in rows() if row[0] not in duplicates)
    while batch := list(islice(stream, BATCH_ROWS)):
        hotels = Hotel.objects.filter(external_id__in=[resolver.ids[row[0]] for row in batch])
        with recorder.watch(hotels):
            writer.write_batch(batch, resolver.ids)
        progress("Writing", batch[-1][0] + 1, len(resolver.ids))
    report.added, report.updated = writer.added_count, writer.updated_count
    recorder.counts["unchanged"] = report.added + report.updated - recorder.counts.total()
    cities = writer.destinations
    report.notes += cities.save_currencies(report.columns.get("price", [""])[0])
    if cities.added_names:
        report.notes.append(f"New destinations: {format_names(cities.added_names)}.")
    if writer.added_count and "name" not in report.columns:
        report.notes.append("No column has names, so new hotels are named after their town and id.")

    if not (writer.added_count or writer.updated_count):
        raise ImportFileError("Every row is bad.")
    if report.row_errors and not options.skip_bad_rows:
        raise ImportFileError(
            f"Bad rows: {len(report.row_errors):,}. Fix them.", "Or give --skip-bad-rows."
        )
    if options.retire_missing:
        if "" in resolver.ids:
            raise ImportFileError(
                "A bad row does not say which hotel it is, so --retire-missing might hide it."
            )
        report.retired = retire_missing(cities.used_ids, resolver.line_by_id, recorder)
    if distance_count := refresh_distances(cities.used_ids | writer.vacated_ids):
        report.notes.append(
            f"{distance_count:,} distances come from the coordinates and the centre."
        )
    change.added_destination_ids = sorted(cities.by_pk.keys() - stored_destination_ids)
    report.largest_changes, report.counts = recorder.finish(), dict(recorder.counts)
