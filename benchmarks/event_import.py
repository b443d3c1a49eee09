"""Measure the time and memory of `import_events`, on a generated log in time order.

    python -m benchmarks.event_import [--rows 1000000]

The baseline reads the same file with csv.reader, and inserts it into an unindexed table with one
executemany. Each measurement has its own process and its own SQLite database.
"""

import argparse
import csv
import io
import os
import random
import resource
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from typing import Any

HEADER = "user", "time", "type", "hotel", "list", "position", "price", "value", "currency"
HOTEL_COUNT = 5000
LIST_SIZES = {"lists": 25, "listless": 0}


def generate_rows(list_size: int, user_count: int) -> Iterator[tuple[Any, ...]]:
    """Yield sessions of an optional impression with a click, then a view and a booking."""
    rng, start = random.Random(0), datetime.now(UTC) - timedelta(60)
    for session in count():
        user = f"u{rng.randrange(user_count)}"
        timestamp = f"{start + timedelta(seconds=5 * session):%FT%TZ}"
        hotels = [f"h{index}" for index in rng.sample(range(HOTEL_COUNT), list_size or 1)]
        if list_size:
            for position, hotel in enumerate(hotels, 1):
                price = round(rng.uniform(40, 400), 2)
                yield user, timestamp, "impression", hotel, f"L{session}", position, price, "", ""
            yield user, timestamp, "click", hotels[0], f"L{session}", "", "", "", ""
        yield user, timestamp, "view", hotels[0], "", "", "", "", ""
        yield user, timestamp, "booking", hotels[0], "", "", "", rng.randrange(90, 900), "EUR"


def measure_baseline(path: Path) -> float:
    """Return the processor seconds of the baseline."""
    connection = sqlite3.connect(path.with_suffix(".sqlite3"))
    connection.execute(f"CREATE TABLE log ({', '.join(HEADER)})")
    start = time.process_time()
    with path.open(newline="") as file, connection:
        placeholders = ", ".join("?" * len(HEADER))
        connection.executemany(f"INSERT INTO log VALUES ({placeholders})", csv.reader(file))
    return time.process_time() - start


def measure_import(path: Path) -> tuple[float, float]:
    """Return the processor seconds and the peak megabytes of an import into a new site."""
    os.environ.pop("DATABASE_URL", None)
    os.environ["INNKLING_DATA_DIR"] = str(path.with_suffix(""))
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    import django
    from django.core.management import call_command

    django.setup()
    hotels_path = path.with_name("hotels.csv")
    hotel_rows = (f"h{index},Hotel {index},Town,100,EUR\n" for index in range(HOTEL_COUNT))
    hotels_path.write_text("id,name,city,price,currency\n" + "".join(hotel_rows))
    call_command("import_hotels", hotels_path, stdout=io.StringIO())
    start = time.process_time()
    call_command("import_events", path, stdout=io.StringIO())
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.event_import", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shapes", nargs="+", choices=LIST_SIZES, default=list(LIST_SIZES))
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        with tempfile.TemporaryDirectory() as directory:
            path, list_size = Path(directory, "events.csv"), LIST_SIZES[shape]
            rows = generate_rows(list_size, arguments.rows // (50 if list_size else 10))
            with path.open("w", newline="") as file:
                csv.writer(file).writerow(HEADER)
                csv.writer(file).writerows(islice(rows, arguments.rows))
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                baseline_seconds = pool.submit(measure_baseline, path).result()
                seconds, megabytes = pool.submit(measure_import, path).result()
        print(
            f"{shape}: {arguments.rows:,} rows in {seconds:.2f} s, which is "
            f"{seconds / baseline_seconds:.1f} times the baseline, in {megabytes:.0f} MB"
        )


if __name__ == "__main__":
    main()
