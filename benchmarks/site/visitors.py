"""Simulated visitors that use the API and time their requests."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks.site.sites import DESTINATION, BenchmarkSite
from benchmarks.site.timing import BASELINE, LatencyTimer
from recommender.evaluation.simulator import WARM_UP_KINDS, UserSeed

ROUND, CLICK, NEXT_SLATE, BARE = "A round", "A click", "The slate after it", "A bare DRF view"


class SimulatedClient:
    """An API client whose clicks follow a simulated user model."""

    def __init__(
        self, site: BenchmarkSite, index: int, search_fields: Mapping[str, Any] | None = None
    ) -> None:
        self.kind = WARM_UP_KINDS[index % len(WARM_UP_KINDS)]
        self.user_model, self.rng, _ = UserSeed(site.seed, self.kind, index).create_user(
            site.item_features
        )
        self.client, self.row_by_key = (
            site.client().create_visitor(),
            site.item_index.row_by_key,
        )
        self.search = {"destination": DESTINATION, **(search_fields or {})}
        self.top200_fractions: list[float] = []
        self.current_slate = self.get_slate()

    def get_slate(self) -> dict[str, Any]:
        return self.client.call("POST", "slates/", self.search)

    def run_round(self, timer: LatencyTimer) -> None:
        """Time one click and the slate request that follows it."""
        rows = np.array(
            [self.row_by_key[str(item["hotel"]["id"])] for item in self.current_slate["items"]]
        )
        self.top200_fractions.append(float(np.mean(self.user_model.ranks[rows] < 200)))
        timer.time(
            CLICK,
            self.client.click,
            self.current_slate,
            self.user_model.sample_clicks(rows, self.rng)[0],
        )
        self.current_slate = timer.time(NEXT_SLATE, self.get_slate)
        timer[ROUND].append(timer[CLICK][-1] + timer[NEXT_SLATE][-1])

    def run_rounds(self, rounds: int) -> SimulatedClient:
        for _ in range(rounds):
            self.run_round(LatencyTimer())
        return self

    def time_baseline(self, timer: LatencyTimer) -> None:
        timer.time(BASELINE, self.client.call, "POST", "visitors/")

    def time_rounds(self, rounds: int, timer: LatencyTimer) -> SimulatedClient:
        """Time rounds, each next to a baseline request so that both have the same noise."""
        for _ in range(rounds):
            self.time_baseline(timer)
            timer.time(BARE, self.client.call, "POST", "bare/")
            self.run_round(timer)
        return self


def warm_up_population(site: BenchmarkSite, visitor_count: int) -> None:
    """Send visitors whose seeds differ from those of the timed ones, and fit a population."""
    for index in range(10**6, 10**6 + visitor_count):
        SimulatedClient(site, index).run_rounds(10).client.connection.close()
    site.wait_for_updates()
    site.run("fit_population")
