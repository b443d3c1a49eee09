"""Measure the speed targets. Variants alternate by visitor, so their ratios share the noise."""

from collections import defaultdict

import numpy as np

from benchmarks.site.sites import DESTINATION, BenchmarkSite, sample_stay
from benchmarks.site.timing import BASELINE, LatencyTimer, print_table
from benchmarks.site.visitors import BARE, CLICK, NEXT_SLATE, ROUND, SimulatedClient

SLATE, RANKING, SEARCH = "A slate, when the posterior is current", "A ranking of 100", "A search"
FIRST_SLATE = "The first such slate, which reads the posterior"


def measure(
    small: BenchmarkSite, wide: BenchmarkSite, large: BenchmarkSite, visitor_count: int
) -> None:
    rng = np.random.default_rng(small.seed)
    heavy_visitors = [SimulatedClient(small, index).run_rounds(1000) for index in range(4)]
    timers, simulated_clients = defaultdict(LatencyTimer), defaultdict(list)
    for index in range(visitor_count):
        for site in (small, wide, large):
            simulated_client = (
                SimulatedClient(site, index).run_rounds(10).time_rounds(10, timers[site.name])
            )
            simulated_clients[site.name].append(simulated_client)
        SimulatedClient(small, index, sample_stay(rng)).run_rounds(10).time_rounds(
            10, timers["dates"]
        )
        SimulatedClient(small, index).run_rounds(20).time_rounds(5, timers["20 clicks"])
        heavy_visitors[index % len(heavy_visitors)].time_rounds(5, timers["1,000 clicks"])
        # Otherwise each visitor would be timed while the previous visitors' updates run.
        for site in (small, wide, large):
            site.wait_for_updates()
    for site in (small, large):
        warm_item_caches(site)
    idle_timers = defaultdict(LatencyTimer)
    for index in range(visitor_count):
        for site in (small, large):
            time_idle_requests(
                site, simulated_clients[site.name][index], idle_timers[site.name], rng
            )
    cold_timer = _time_cold_rankings(small, simulated_clients[small.name], rng)

    def get_round_ratio(name: str, reference: str = small.name) -> float:
        return timers[name].get_median_ms(ROUND) / timers[reference].get_median_ms(ROUND)

    round_timer, idle_timer = timers[small.name], idle_timers[small.name]
    search_ratio = idle_timers[large.name].get_median_ms(SEARCH) / idle_timer.get_median_ms(SEARCH)
    rows = [
        (f"{BASELINE}, in ms", round_timer.get_median_ms(BASELINE), ""),
        (f"{BASELINE}, × a bare DRF view", 1 / round_timer.get_baseline_ratio(BARE), 1.5),
        (f"{SLATE}, × floor", idle_timer.get_baseline_ratio(SLATE), 2.5),
        (f"{FIRST_SLATE}, × floor", idle_timer.get_baseline_ratio(FIRST_SLATE), 2.5),
        (f"{RANKING}, × floor", idle_timer.get_baseline_ratio(RANKING), 2.5),
        (
            f"{RANKING} that the worker has to read, × floor",
            cold_timer.get_baseline_ratio(RANKING),
            2.5,
        ),
        (f"{ROUND}, × floor", round_timer.get_baseline_ratio(ROUND), 5),
        (f"{CLICK}, × floor", round_timer.get_baseline_ratio(CLICK), ""),
        (f"{NEXT_SLATE}, × floor", round_timer.get_baseline_ratio(NEXT_SLATE), ""),
        (f"{ROUND} with dates and rates, × one without", get_round_ratio("dates"), 1.5),
        (f"{ROUND} among 50,000 hotels, × 5,000", get_round_ratio(wide.name), 2),
        (f"{ROUND} after 1,000 clicks, × 20", get_round_ratio("1,000 clicks", "20 clicks"), 2),
        (f"{ROUND} on the large database, × the small", get_round_ratio(large.name), 1.5),
        (f"{SEARCH} on the large database, × the small", search_ratio, 1.5),
    ]
    print_table("Targets, at the median", ["", "Measured", "At most"], rows)
    _print_accuracy(simulated_clients[small.name])


def warm_item_caches(site: BenchmarkSite) -> None:
    """Warm the item caches, over enough connections to reach every worker."""
    for _ in range(8):
        client = site.client()
        for start in range(0, len(site.hotels), 1000):
            ids = [hotel["id"] for hotel in site.hotels[start : start + 1000]]
            client.call("POST", "rankings/", {"hotels": ids})


def time_idle_requests(
    site: BenchmarkSite,
    simulated_client: SimulatedClient,
    timer: LatencyTimer,
    rng: np.random.Generator,
) -> None:
    """Time slates, rankings and searches while the visitor's posterior is current."""
    send_request = simulated_client.client.call
    # The server has closed the idle connection, and reconnecting must not be timed.
    simulated_client.time_baseline(LatencyTimer())
    timer.time(FIRST_SLATE, simulated_client.get_slate)
    for page in range(1, 4):
        ids = [site.hotels[row]["id"] for row in rng.choice(len(site.hotels), 100, replace=False)]
        search = f"hotels/?destination={DESTINATION}&min_stars=3&page={page}"
        simulated_client.time_baseline(timer)
        timer.time(SLATE, simulated_client.get_slate)
        timer.time(RANKING, send_request, "POST", "rankings/", {"hotels": ids})
        timer.time(SEARCH, send_request, "GET", search)


def _time_cold_rankings(
    site: BenchmarkSite, simulated_clients: list[SimulatedClient], rng: np.random.Generator
) -> LatencyTimer:
    """Invalidate the catalogue, and time rankings of disjoint sets of hotels."""
    site.run("shell", "-c", "from hotels.catalogue import HOTELS; HOTELS.changed()")
    ids, timer = rng.permutation([hotel["id"] for hotel in site.hotels]), LatencyTimer()
    for simulated_client, values in zip(
        simulated_clients, ids[: len(ids) // 100 * 100].reshape(-1, 100), strict=False
    ):
        simulated_client.get_slate()  # Warm the scope and the posterior.
        simulated_client.time_baseline(timer)
        timer.time(
            RANKING, simulated_client.client.call, "POST", "rankings/", {"hotels": values.tolist()}
        )
    return timer


def _print_accuracy(simulated_clients: list[SimulatedClient]) -> None:
    percentages = defaultdict(list)
    for simulated_client in simulated_clients:
        percentages[simulated_client.kind].append(100 * np.mean(simulated_client.top200_fractions))
    rows = [
        (
            kind,
            len(values),
            float(np.mean(values)),
            float(np.std(values, ddof=1) / np.sqrt(len(values))),
        )
        for kind, values in percentages.items()
    ]
    print_table(
        "Accuracy of the timed rounds", ["Kind", "Guests", "top200", "Standard error"], rows
    )
