"""Time `POST packages/` on generated hotels, through a real server. Run nothing else."""

import argparse

import config  # noqa: F401 (before NumPy)

# isort: split
import django

django.setup()

from benchmarks.site.sites import BenchmarkSite, get_stay  # noqa: E402
from benchmarks.site.timing import BASELINE, LatencyTimer, print_table  # noqa: E402
from hotels.demo import generate_hotel_rows  # noqa: E402

NIGHTS, NIGHTLY_BUDGET, WARM_UP_ROUNDS = 3, 150, 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trips", description=__doc__)
    parser.add_argument("--hotels", type=int, default=5000, help="For each leg.")
    parser.add_argument("--legs", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=20)
    options, timer = parser.parse_args(), LatencyTimer()
    rows = (
        row
        | {"id": f"{leg}-{index}", "city": f"Town {leg}", "amenities": "|".join(row["amenities"])}
        for leg in range(options.legs)
        for index, row in enumerate(generate_hotel_rows(leg, options.hotels))
    )
    legs = [
        {"destination": f"town-{leg}", **get_stay(leg * NIGHTS, NIGHTS)}
        for leg in range(options.legs)
    ]
    with BenchmarkSite("trips", 0, "taste") as site:
        site.environment["INNKLING_CACHED_HOTELS"] = str(options.hotels * options.legs + 41_000)
        site.import_hotels(site.write_csv("hotels", rows)).start_processes()
        anonymous_client, client = site.client(), site.client()
        client.headers["Authorization"] = f"Bearer {client.call('POST', 'visitors/')['token']}"
        for index in range(WARM_UP_ROUNDS + options.rounds):
            measure = (timer if index >= WARM_UP_ROUNDS else LatencyTimer()).time
            body = {"legs": legs, "budget": NIGHTS * NIGHTLY_BUDGET * options.legs + index}
            measure(BASELINE, anonymous_client.call, "POST", "visitors/")
            measure("Without a visitor", anonymous_client.call, "POST", "packages/", body)
            result = measure("With no new event", client.call, "POST", "packages/", body)
            assert len(result["items"]) == 5
            event = {
                "type": "lock",
                "slate": result["id"],
                "position": 2,
                "slot": index % len(legs),
            }
            client.call("POST", "packages/events/", event)
            measure("Just after an event", client.call, "POST", "packages/", body)
            site.wait_for_updates()
    figures = [(name, timer.get_median_ms(name), timer.get_baseline_ratio(name)) for name in timer]
    title = f"{options.legs} legs of {options.hotels:,} hotels, at the median"
    print_table(title, ["", "ms", "× floor"], figures)


main()
