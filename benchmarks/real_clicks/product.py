"""Innkling's scores through its commands and its server API, on a temporary site."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.real_clicks.conversion import format_time, write_events, write_hotels
from benchmarks.real_clicks.logs import ClickLog, Slate, User, Variant
from benchmarks.real_clicks.protocol import SlateTable
from recommender.engine.arrays import Floats
from tests.support.site import Site

INNKLING_API = "Innkling through the API"


def score_product(log: ClickLog, training: Sequence[User], test: SlateTable) -> dict[str, Floats]:
    """Import `training`, fit, and return the API's score of every row of `test`, by variant."""
    # Without a broker, no worker of another site receives this site's tasks.
    with Site(REDIS_URL="") as site:
        hotels, events = site.directory / "hotels.csv", site.directory / "events.csv"
        write_hotels(log, hotels)
        write_events(training, events)
        site.run("import_hotels", hotels)
        site.run("import_events", events)
        site.run("fit_population")
        # A periodic fit during the requests would train on the test users' clicks.
        site.execute_sql("UPDATE recommender_cataloguestate SET fit_started_at = '2999-01-01'")
        # The users have the log's dates, so retention would delete them as idle during the run.
        site.environment |= {"INNKLING_IDLE_VISITOR_DAYS": "36500", "INNKLING_SLATE_DAYS": "36500"}
        site.environment["API_KEY"] = site.run("create_api_key", "benchmark").splitlines()[-1]
        rankings = iter(_send_requests(site, log.variants, test.users))
        if site.execute_sql("SELECT count(*) FROM recommender_population") != [(1,)]:
            raise RuntimeError("Expected exactly one population, fitted on the training users.")
    return {
        variant.format_label(INNKLING_API): np.concatenate(
            [slate.expand_scores(next(rankings)) for slate in test.slates]
        )
        for variant in log.variants
    }


def _send_requests(
    site: Site, variants: Sequence[Variant], users: Sequence[User]
) -> list[dict[str, float]]:
    """Return the scores by hotel of each ranking. Each variant has its own copy of every user."""
    requests_path: Path = site.directory / "requests.jsonl"
    scores_path = site.directory / "scores.json"
    with requests_path.open("w") as file:
        for index, variant in enumerate(variants):
            for user in users:
                for request in _iter_requests(user, f"{index}:{user.id}", variant):
                    print(json.dumps(request), file=file)
    process, output = site.start("-m", "benchmarks.real_clicks.client", requests_path, scores_path)
    if process.wait():
        raise subprocess.SubprocessError(output.read_text())
    return json.loads(scores_path.read_text())


def _iter_requests(user: User, user_id: str, variant: Variant) -> Iterator[dict[str, Any]]:
    """Yield for each slate the events since the previous ranking, and then the ranking request."""
    events: list[dict[str, Any]] = []
    for event in user.events:
        time = format_time(event.timestamp)
        fields = {"user": user_id, "time": time, "list": event.list_id}
        if not isinstance(event, Slate):
            events.append(fields | {"type": event.type, "external_id": event.key})
            continue
        names = list(event.values) if variant.has_search_attributes else ["price"]
        hotels = _build_candidates(event, names)
        ranking = {"user": user_id, "hotels": hotels, "ordered": variant.has_position}
        yield {"time": time, "events": events, "ranking": ranking}
        events = [fields | {"type": "impression", "hotels": _build_candidates(event, ["price"])}]


def _build_candidates(slate: Slate, names: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"external_id": hotel} | {name: slate.values[name][row] for name in names}
        for hotel, row in slate.row_by_hotel.items()
    ]
