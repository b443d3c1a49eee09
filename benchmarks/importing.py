"""Measure the time and memory of hotel imports, or verify the import of real catalogues.

    python -m benchmarks.importing [--rows 100000] [--forms csv french no-ids json jsonl xml xlsx]
    python -m benchmarks.importing --catalogue FILE [import_hotels options]

The baseline reads generated CSV with csv.reader and inserts it unvalidated with one executemany.
Each measurement has its own process and its own empty SQLite database. With --catalogue, the file
is imported twice into an empty database, and a slate is requested for each destination.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import django
from django.core.management import call_command

FORMATS = ("csv", "french", "no-ids", "json", "jsonl", "xml", "xlsx")
HOTELS_PER_CITY = 10_000
SLATE_SIZE = 7


def generate_hotels(hotel_count: int) -> Iterator[dict[str, Any]]:
    from hotels.demo import generate_hotel_rows

    for city_index, start in enumerate(range(0, hotel_count, HOTELS_PER_CITY)):
        rows = generate_hotel_rows(city_index, min(HOTELS_PER_CITY, hotel_count - start))
        for index, row in enumerate(rows, start):
            yield row | {
                "id": f"h{index}",
                "city": f"Town {city_index}",
                # Cents make nearly every price distinct, which is the importer's slow case.
                "price": round(row["price"] + index % 100 / 100, 2),
                "amenities": "|".join(row["amenities"]),
            }


def format_in_french(row: dict[str, Any]) -> dict[str, Any]:
    cells = {
        name: str(value).replace(".", ",") if isinstance(value, float) else value
        for name, value in row.items()
    }
    return cells | {
        "price": f"{row['price']:,.2f} €".replace(",", "\xa0").replace(".", ","),
        "stars": f"{row['stars']} étoiles",
        "rating": f"{cells['rating']}/10",
        "distance_km": f"{row['distance_km'] * 1000:.0f} m du centre",
    }


def write_file(path: Path, file_format: str, hotel_count: int) -> None:
    rows, columns = generate_hotels(hotel_count), list(next(generate_hotels(1)))
    if file_format == "xlsx":
        import openpyxl

        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        sheet.append(columns)
        for row in rows:
            sheet.append(list(row.values()))
        workbook.save(path)
        return
    is_french = file_format == "french"
    with path.open("w", encoding="cp1252" if is_french else "utf-8", newline="") as file:
        if file_format == "jsonl":
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
        elif file_format == "json":
            for index, row in enumerate(rows):
                file.write(f"{',' if index else '['}\n{json.dumps(row)}")
            file.write("]")
        elif file_format == "xml":
            file.write("<listings>\n")
            for row in rows:
                elements = (f"<{tag}>{escape(str(value))}</{tag}>" for tag, value in row.items())
                file.write(f"<listing>{''.join(elements)}</listing>\n")
            file.write("</listings>")
        else:
            if file_format == "no-ids":
                columns = [name for name in columns if name not in ("id", "distance_km")]
            delimiter = ";" if is_french else ","
            writer = csv.DictWriter(file, columns, extrasaction="ignore", delimiter=delimiter)
            writer.writeheader()
            writer.writerows(map(format_in_french, rows) if is_french else rows)


def run_baseline(path: Path) -> int:
    """Insert the rows of the CSV file at `path` without validation, and return their count."""
    from django.db import connection, transaction

    from hotels.models import Destination

    city = Destination.objects.create(name="Town", slug="town")
    with path.open(encoding="utf-8", newline="") as file, transaction.atomic():
        rows = csv.reader(file)
        columns = [name for name in next(rows) if name not in ("id", "city", "currency")]
        cursor = connection.connection.executemany(
            f"INSERT INTO hotels_hotel (external_id, {', '.join(columns)}, destination_id, "
            "distance_derived, booking_url, photos, retired, retired_as_missing, generated) "
            f"VALUES ({'?, ' * len(columns)} json_quote(?), {city.pk}, 0, '', '[]', 0, 0, 0)",
            (row[:2] + row[3:5] + row[6:] for row in rows),
        )
        return int(cursor.rowcount)


def run_import(path: Path) -> int:
    """Import the file at `path`, and return the number of hotels written."""
    from hotels.importing.hotels import import_hotels
    from hotels.importing.options import ImportOptions

    with path.open("rb") as file:
        report = import_hotels(file, ImportOptions())
    if not report.written:
        sys.exit(report.format_summary())
    return report.added + report.updated


def measure_job(job: str, path: Path) -> None:
    """Print the row count, seconds and peak megabytes of `job` as JSON."""
    call_command("migrate", verbosity=0)
    start = time.perf_counter()
    row_count = run_baseline(path) if job == "baseline" else run_import(path)
    seconds = time.perf_counter() - start
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([row_count, seconds, peak_megabytes]))


def measure_in_subprocess(
    job: str, path: Path, data_directory: Path, expected_count: int
) -> tuple[float, float]:
    """Return the seconds and peak megabytes of `job`."""
    command = [sys.executable, "-m", "benchmarks.importing", "--measure", job, str(path)]
    environment = os.environ | {"INNKLING_DATA_DIR": str(data_directory)}
    row_count, seconds, megabytes = json.loads(subprocess.check_output(command, env=environment))
    if row_count != expected_count:
        sys.exit(f"{job} wrote {row_count:,} of {expected_count:,} rows.")
    return seconds, megabytes


def compare_formats(directory: Path, hotel_count: int, file_formats: list[str]) -> None:
    write_file(csv_path := directory / "csv", "csv", hotel_count)
    baseline = min(
        measure_in_subprocess("baseline", csv_path, directory / f"baseline{run}", hotel_count)[0]
        for run in range(3)
    )
    print(f"{hotel_count:,} generated hotels. The baseline, best of 3, is {baseline:.2f} s.\n")
    print("| Format | MB | Seconds | × baseline | Second import, × baseline | Peak MB |")
    print("|---|---|---|---|---|---|")
    for file_format in file_formats:
        if not (path := directory / file_format).exists():
            write_file(path, file_format, hotel_count)
        (insert_seconds, insert_peak), (update_seconds, update_peak) = (
            measure_in_subprocess("import", path, directory / f"{file_format}-data", hotel_count)
            for _ in range(2)
        )
        print(
            f"| {file_format} | {path.stat().st_size / 1e6:.0f} | {insert_seconds:.1f} "
            f"| {insert_seconds / baseline:.1f} | {update_seconds / baseline:.1f} "
            f"| {max(insert_peak, update_peak):.0f} |",
            flush=True,
        )


def verify_catalogue(import_arguments: list[str]) -> None:
    """Exit with an error unless the import is idempotent, has all distances and serves slates."""
    from django.db.models import Count
    from django.test import Client

    from hotels.models import Hotel

    snapshots = []
    for _ in range(2):
        call_command("import_hotels", *import_arguments, verbosity=0)
        snapshots.append(list(Hotel.objects.order_by("pk").values()))
    if snapshots[0] != snapshots[1]:
        sys.exit("The second import changed the hotels.")
    if missing_count := Hotel.objects.filter(distance_km=None).count():
        sys.exit(f"{missing_count:,} hotels have no distance.")
    client = Client(headers={"host": "localhost"})
    cities = Hotel.objects.filter(retired=False).values_list("destination__slug")
    for slug, hotel_count in cities.annotate(Count("pk")).order_by():
        body = {"destination": slug, "size": SLATE_SIZE}
        item_count = len(client.post("/api/v1/slates/", body, "application/json").json()["items"])
        if item_count != min(SLATE_SIZE, hotel_count):
            sys.exit(f"The slate for {slug} has {item_count} items.")
        print(f"{slug}: {hotel_count:,} hotels, and a slate of {item_count}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--forms", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument(
        "--catalogue", nargs=argparse.REMAINDER, help="A file, then options of import_hotels."
    )
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if not arguments.measure:
            os.environ |= {"INNKLING_DATA_DIR": directory, "DATABASE_URL": "", "REDIS_URL": ""}
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
        django.setup()
        if arguments.measure:
            measure_job(arguments.measure[0], Path(arguments.measure[1]))
        elif arguments.catalogue is not None:
            verify_catalogue(arguments.catalogue)
        else:
            compare_formats(Path(directory), arguments.rows, arguments.forms)


if __name__ == "__main__":
    main()
