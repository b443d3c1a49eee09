"""The subprocess of `product`: it sends recorded requests to the server API, at their own times.

python -m benchmarks.real_clicks.client REQUESTS.jsonl SCORES.json
"""

import json
import os
import sys
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import Any
from unittest.mock import patch

import config  # noqa: F401 (before NumPy)

# isort: split
import django
from django.test import Client

django.setup()

from recommender.api.server.events import MAX_BATCH_SIZE  # noqa: E402


def post_json(client: Client, endpoint: str, body: dict[str, Any]) -> dict[str, Any]:
    response = client.post(f"/api/v1/server/{endpoint}/", body, "application/json")
    if response.status_code >= 300:
        raise RuntimeError(f"{endpoint} returned {response.status_code}: {response.text}")
    return response.json()


def main() -> None:
    requests_path, scores_path = map(Path, sys.argv[1:])
    client = Client(
        headers={"Host": "localhost", "Authorization": f"Bearer {os.environ['API_KEY']}"}
    )
    rankings = []
    # Session terms depend on the seconds since the last event, so the clock must be the log's.
    with requests_path.open() as file, patch("django.utils.timezone.datetime") as clock:
        for request in map(json.loads, file):
            now = datetime.fromisoformat(request["time"])
            clock.now = lambda tz, now=now: now
            for events in batched(request["events"], MAX_BATCH_SIZE, strict=False):
                results = post_json(client, "events", {"events": events})["results"]
                if failures := [result for result in results if result["status"] >= 300]:
                    raise RuntimeError(f"Events were rejected: {failures}")
            ranking = post_json(client, "rankings", request["ranking"])
            if ranking["fallback"] or ranking["left_out"]:
                raise RuntimeError(f"The ranking is a fallback or is incomplete: {ranking}")
            rankings.append({item["external_id"]: item["score"] for item in ranking["items"]})
    scores_path.write_text(json.dumps(rankings))


if __name__ == "__main__":
    main()
