"""Time `POST server/rankings/` on generated hotels in many towns, through a real server.

It is embedded, unless DATABASE_URL and REDIS_URL are set. Run nothing else on the machine.
"""

import argparse
from typing import Any

import config  # noqa: F401 (before NumPy)

# isort: split
import django
import numpy as np

django.setup()

from benchmarks.site.sites import BenchmarkSite  # noqa: E402
from benchmarks.site.timing import BASELINE, LatencyTimer, print_table  # noqa: E402
from hotels.demo import generate_hotel_rows  # noqa: E402
from tests.support.site import HttpClient  # noqa: E402

CANDIDATE_COUNT, DISPLAYED_COUNT = 100, 25
WARM_UP_ROUNDS, TIMED_ROUNDS = 10, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotels", type=int, default=50_000)
    parser.add_argument("--towns", type=int, default=3000)
    parser.add_argument("--users", type=int, default=20)
    options = parser.parse_args()
    rows = [
        row
        | {"id": f"h{index}", "city": f"Town {index % options.towns}"}
        | {"amenities": "|".join(row["amenities"])}
        for index, row in enumerate(generate_hotel_rows(0, options.hotels))
    ]
    with BenchmarkSite("server", 0, "taste") as site:
        site.import_hotels(site.write_csv("hotels", rows))
        token = site.run("create_api_key", "benchmark").splitlines()[-1]
        site.start_processes()
        timer, rng = LatencyTimer(), np.random.default_rng(0)
        for index in range(options.users):
            client = site.client()
            client.headers["Authorization"] = f"Bearer {token}"
            _time_user(client, site.client(), f"user-{index}", options.hotels, timer, rng)
            site.wait_for_updates()
        figures = [
            (name, timer.get_median_ms(name), timer.get_baseline_ratio(name)) for name in timer
        ]
        print_table(f"{CANDIDATE_COUNT} candidates, at the median", ["", "ms", "× floor"], figures)
        print(f"\nThe largest web worker: {site.get_worker_megabytes():.0f} MB")


def _time_user(
    client: HttpClient,
    anonymous_client: HttpClient,
    user: str,
    hotel_count: int,
    timer: LatencyTimer,
    rng: np.random.Generator,
) -> None:
    """Time one user's rankings, from their eleventh click on. Candidates come from all towns."""

    def time_ranking(name: str, **fields: str) -> list[dict[str, Any]]:
        hotels = [
            {"external_id": f"h{index}", "price": round(rng.uniform(40, 400), 2)}
            for index in rng.choice(hotel_count, CANDIDATE_COUNT, replace=False)
        ]
        body = {"hotels": hotels, **fields}
        ranking = round_timer.time(name, client.call, "POST", "server/rankings/", body)
        assert len(ranking["items"]) == CANDIDATE_COUNT
        assert not ranking["fallback"]
        return hotels

    def send_events(*events: dict[str, Any]) -> None:
        client.call("POST", "server/events/", {"events": [{"user": user} | e for e in events]})

    for round_index in range(WARM_UP_ROUNDS + TIMED_ROUNDS):
        round_timer = timer if round_index >= WARM_UP_ROUNDS else LatencyTimer()
        round_timer.time(BASELINE, anonymous_client.call, "POST", "visitors/")
        time_ranking("Without a user")
        displayed = time_ranking("With no new event", user=user)[:DISPLAYED_COUNT]
        cheapest = min(displayed, key=lambda hotel: hotel["price"])["external_id"]
        send_events({"type": "view", "external_id": displayed[0]["external_id"]})
        time_ranking("Just after a view", user=user)
        send_events(
            {"type": "impression", "list": str(round_index), "hotels": displayed},
            {"type": "click", "list": str(round_index), "external_id": cheapest},
        )
        time_ranking("Just after a click", user=user)


main()
