"""The sites that are measured, and their generated data."""

import csv
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks import large
from hotels.demo import generate_hotel_rows
from hotels.features import FEATURES, build_feature_row
from recommender.background.jobs import CATCH_UP, JOBS
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.evaluation.user_models import ItemFeatures
from tests.support.site import (
    Site,
    execute_admin_sql,
    get_child_pids,
    kill_process_group,
    wait_until,
)

DESTINATION = "paris"
FIRST_NIGHT = date.today() + timedelta(30)
CACHED_NIGHTS, UNCACHED_NIGHTS = 30, 40
"""Both have rates. The uncached nights are reserved for searches that must miss the cache."""
POSTPONED_JOBS, FAR_FUTURE = sorted(JOBS.keys() - {CATCH_UP}), {"due_at": "2999-01-01T00:00Z"}
STAFF_USERNAME, PASSWORD = "operator", "a long walk by the river"


def get_stay(start: int, nights: int) -> dict[str, str]:
    check_in = FIRST_NIGHT + timedelta(start)
    return {"check_in": str(check_in), "check_out": str(check_in + timedelta(nights))}


def sample_stay(rng: np.random.Generator) -> dict[str, str]:
    return get_stay(int(rng.integers(CACHED_NIGHTS - 7)), int(rng.integers(1, 8)))


class BenchmarkSite(Site):
    """A live site with a name, a seed and a strategy."""

    def __init__(self, name: str, seed: int, strategy: str) -> None:
        super().__init__(DJANGO_SETTINGS_MODULE="benchmarks.site.bare", INNKLING_STRATEGY=strategy)
        self.name, self.seed = name, seed
        self.on_postgresql = bool(self.environment.get("DATABASE_URL"))

    def import_hotels(self, file: Path | int) -> BenchmarkSite:
        """Import a hotel file, or as many generated hotels as an integer specifies."""
        self.run("import_hotels", self.write_hotels(file) if isinstance(file, int) else file)
        return self

    def generate_event_log(self, scale: float) -> BenchmarkSite:
        large.build(self, scale, self.seed)
        return self

    def copy_database(self, source: str) -> BenchmarkSite:
        """Copy a data directory, or a database on the same PostgreSQL server."""
        if self.on_postgresql:
            database_url = os.environ["DATABASE_URL"]
            name = urlsplit(self.environment["DATABASE_URL"]).path[1:]
            execute_admin_sql(database_url, f"DROP DATABASE {name}")
            execute_admin_sql(
                database_url, f"CREATE DATABASE {name} TEMPLATE {source} STRATEGY FILE_COPY"
            )
        else:
            shutil.copytree(source, self.data)
        return self

    def start_processes(self) -> BenchmarkSite:
        """Start the server, and a Celery worker if there is a broker."""
        self.processes = [self.serve().server]
        self.execute_sql(f"""
            UPDATE hotels_hotel SET booking_url = 'https://hotel.invalid/' WHERE booking_url = ''
            AND destination_id = (SELECT id FROM hotels_destination WHERE slug = '{DESTINATION}')
        """)
        # Jobs are timed separately, and a large event log would start with a long backlog.
        postpone = f"Job.objects.update_or_create(name=name, defaults={FAR_FUTURE})[1]"
        self.evaluate(f"[{postpone} for name in {POSTPONED_JOBS}]")
        if self.environment.get("REDIS_URL"):
            self.processes.append(self.celery("worker", "--concurrency", 1)[0])
        return self

    def stop_processes(self) -> None:
        for process in self.processes:
            kill_process_group(process)

    def write_hotels(self, count: int) -> Path:
        rows = generate_hotel_rows(self.seed, count)
        return self.write_csv(
            "hotels", (row | {"amenities": "|".join(row["amenities"])} for row in rows)
        )

    def write_rates(self) -> Path:
        """Write a random price for every hotel and night, with 3% of them closed."""
        rng = np.random.default_rng(self.seed)
        nights = [FIRST_NIGHT + timedelta(days) for days in range(CACHED_NIGHTS + UNCACHED_NIGHTS)]
        rows = (
            {
                "hotel_id": hotel["external_id"],
                "date": night,
                "price": "closed"
                if closure_draw < 0.03
                else round(hotel["price"] * (0.8 + price_draw / 2), 2),
            }
            for hotel in self.hotels
            for night, (closure_draw, price_draw) in zip(
                nights, rng.random((len(nights), 2)), strict=True
            )
        )
        return self.write_csv("rates", rows)

    def write_csv(self, name: str, rows: Iterable[Mapping[str, Any]]) -> Path:
        path, (first_row, *other_rows) = self.directory / f"generated-{name}.csv", rows
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(first_row))
            writer.writeheader()
            writer.writerows([first_row, *other_rows])
        return path

    @cached_property
    def hotels(self) -> list[dict[str, Any]]:
        return sorted(self._fetch_hotels(), key=lambda hotel: hotel["id"])

    def _fetch_hotels(self) -> Iterator[dict[str, Any]]:
        client, path = self.client(), f"hotels/?destination={DESTINATION}&page_size=100"
        while path:
            page = client.call("GET", path)
            yield from page["results"]
            path = (page["next"] or "").partition("/api/v1/")[2]

    @cached_property
    def item_index(self) -> ItemIndex:
        rows = (build_feature_row(hotel["id"], hotel) for hotel in self.hotels)
        return ItemIndex(FEATURES, Items.from_rows(FEATURES, rows))

    @cached_property
    def item_features(self) -> ItemFeatures:
        return ItemFeatures(self.item_index)

    def wait_for_updates(self) -> None:
        stale_query = (
            "SELECT id FROM recommender_visitor WHERE processed_revision < revision LIMIT 1"
        )
        wait_until(lambda: not self.execute_sql(stale_query), seconds=900)

    def get_worker_megabytes(self) -> float:
        """Return the largest web worker's resident set size in MB, including shared pages."""
        workers = ",".join(map(str, get_child_pids(self.server)))
        sizes = subprocess.run(["ps", "-o", "rss=", "-p", workers], capture_output=True).stdout
        return max(map(int, sizes.split())) * 1024 / 10**6
