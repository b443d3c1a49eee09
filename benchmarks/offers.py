"""Measure dated searches among generated hotels with 3 room types each.

    python -m benchmarks.offers [--hotels 5000] [--nights 365] [--profile]

A child process fills a temporary SQLite database, so that the peak memory is that of serving.
Each figure is the median CPU time of the requesting thread, with no network. The floor is
`POST visitors/`. A round is a click and the next slate. All samples are interleaved.
"""

import argparse
import cProfile
import os
import pstats
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from itertools import count
from statistics import median
from typing import Any

import django
from django.core.management import call_command

SAMPLE_COUNT = 15


def fill_database(hotel_count: int, night_count: int) -> None:
    from django.db import transaction

    from hotels.demo import generate_hotel_rows
    from hotels.demo.offers import create_room_types, write_generated_rates
    from hotels.importing.hotels import import_hotel_records
    from hotels.importing.options import ImportOptions
    from hotels.models import Hotel

    call_command("migrate", verbosity=0)
    import_hotel_records(generate_hotel_rows(0, hotel_count), ImportOptions())
    with transaction.atomic():
        room_types = create_room_types(list(Hotel.objects.values_list("pk", "price")))
        write_generated_rates(room_types, date.today(), night_count)


def measure_milliseconds(operations: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Return the median CPU time of each operation, after three calls to warm up."""
    durations = defaultdict(list)
    for _ in range(SAMPLE_COUNT + 3):
        for name, operation in operations.items():
            started_at = time.thread_time()
            operation()
            durations[name].append(1000 * (time.thread_time() - started_at))
    return {name: median(samples[3:]) for name, samples in durations.items()}


def print_measurements(*, is_profiled: bool) -> None:
    from django.test import Client

    offsets, anonymous_client, client = (
        count(1),
        Client(HTTP_HOST="localhost"),
        Client(HTTP_HOST="localhost"),
    )
    client.post("/privacy/agree/")

    def build_trip(night_count: int = 3, **party: object) -> dict[str, object]:
        """Return a family's trip, on dates that no earlier call has returned."""
        check_in = date.today() + timedelta(next(offsets))
        dates = {"check_in": str(check_in), "check_out": str(check_in + timedelta(night_count))}
        return {**dates, "adults": 2, "children": "4,9", **party}

    def get_page(browser: Client, params: dict[str, Any]) -> None:
        if (status := browser.get("/destinations/paris/", params).status_code) != 200:
            raise RuntimeError(f"The page returned {status}, expected 200.")

    def post(path: str, body: object = None, token: str = "") -> Any:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = anonymous_client.post(
            f"/api/v1/{path}", body or {}, "application/json", headers=headers
        )
        if response.status_code != 201:
            raise RuntimeError(f"{path} returned {response.status_code}, expected 201.")
        return response.json()

    def build_round(trip: dict[str, object]) -> Callable[[], None]:
        token, search = post("visitors/")["token"], {"destination": "paris", **trip}
        slate = post("slates/", search, token)

        def run_round() -> None:
            click = {
                "type": "click",
                "slate": slate["id"],
                "hotel": slate["items"][2]["hotel"]["id"],
            }
            post("events/", click, token)
            slate.update(post("slates/", search, token))

        return run_round

    operations: dict[str, Callable[[], object]] = {
        "The floor": lambda: post("visitors/"),
        "Undated page": lambda: get_page(client, {}),
        "New dates, family, not personalised": lambda: get_page(anonymous_client, build_trip()),
        "New dates, family": lambda: get_page(client, build_trip()),
        "New dates, family, 2 rooms, 14 nights": lambda: get_page(client, build_trip(14, rooms=2)),
        "New dates, family, API": lambda: anonymous_client.get(
            "/api/v1/hotels/", {"destination": "paris", **build_trip()}
        ),
        "Round without dates": build_round({}),
        "Round with dates": build_round(build_trip()),
    }
    medians = measure_milliseconds(operations)
    for name, milliseconds in medians.items():
        print(f"{name}: {milliseconds:.1f} ms, {milliseconds / medians['The floor']:.1f} floors")
    ratio = medians["Round with dates"] / medians["Round without dates"]
    print(f"A round with dates costs {ratio:.2f} times one without.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    if is_profiled:
        with cProfile.Profile(time.thread_time) as profile:
            for _ in range(10):
                operations["New dates, family"]()
        pstats.Stats(profile).sort_stats("cumulative").print_stats(110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotels", type=int, default=5000)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--profile", action="store_true", help="Profile a dated page.")
    parser.add_argument("--fill", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    if arguments.fill:
        django.setup()
        fill_database(arguments.hotels, arguments.nights)
        return
    with tempfile.TemporaryDirectory() as directory:
        os.environ |= {"INNKLING_DATA_DIR": directory, "DATABASE_URL": "", "REDIS_URL": ""}
        subprocess.run(
            [sys.executable, "-m", "benchmarks.offers", *sys.argv[1:], "--fill"], check=True
        )
        django.setup()
        print_measurements(is_profiled=arguments.profile)


if __name__ == "__main__":
    main()
