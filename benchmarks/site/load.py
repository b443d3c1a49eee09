"""A closed-loop load test: each visitor starts a round as soon as the previous one ends."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import numpy as np

from benchmarks.site.sites import BenchmarkSite, sample_stay
from benchmarks.site.timing import LatencyTimer, print_table
from benchmarks.site.visitors import CLICK, NEXT_SLATE, ROUND, SimulatedClient
from tests.support.clients import HttpBrowser

VISITOR_COUNT, ROUNDS_PER_VISITOR = 32, 20


def fill_caches(site: BenchmarkSite) -> None:
    """Search the largest towns, with and without dates, on connections that reach every worker."""
    destination_query = """
        SELECT slug FROM hotels_destination town JOIN hotels_hotel ON destination_id = town.id
        GROUP BY slug ORDER BY COUNT(*) DESC LIMIT 100
    """
    rng = np.random.default_rng(site.seed)
    for (slug,) in site.execute_sql(destination_query):
        for query in ({}, {"page": 2}, sample_stay(rng), sample_stay(rng)):
            browser = HttpBrowser(site.url).consent()
            browser.get(f"/destinations/{slug}/?{urlencode(query)}")
            browser.connection.close()


def measure(site: BenchmarkSite, seconds: float) -> None:
    indices, deadline = itertools.count(2 * 10**6), time.monotonic() + seconds
    errors: list[Exception] = []

    def run_visitors(_: int) -> LatencyTimer:
        timer = LatencyTimer()
        while time.monotonic() < deadline:
            try:
                simulated_client = SimulatedClient(site, next(indices))
                while (
                    time.monotonic() < deadline
                    and len(simulated_client.top200_fractions) < ROUNDS_PER_VISITOR
                ):
                    simulated_client.run_round(timer)
                simulated_client.client.connection.close()
            except Exception as error:
                errors.append(error)
        return timer

    with ThreadPoolExecutor(VISITOR_COUNT) as executor:
        timers = list(executor.map(run_visitors, range(VISITOR_COUNT)))
    latencies = {
        name: np.concatenate([timer[name] for timer in timers])
        for name in (CLICK, NEXT_SLATE, ROUND)
    }
    latencies["Either call"] = np.r_[latencies[CLICK], latencies[NEXT_SLATE]]
    rows = []
    for name, samples in latencies.items():
        p50, p99 = np.percentile(samples, [50, 99])
        rows.append((name, len(samples) / seconds, p50, p99, p99 / p50))
    title = f"{VISITOR_COUNT} visitors for {seconds:g} s, on the {site.name} database"
    print_table(title, ["", "A second", "p50 ms", "p99 ms", "p99 / p50"], rows)
    print(f"\nErrors: {len(errors)}", *errors[:3], sep="\n")
    print(f"The largest web worker: {site.get_worker_megabytes():.0f} MB")
    site.wait_for_updates()
