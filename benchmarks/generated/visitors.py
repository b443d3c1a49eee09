"""Generated visitors from three preference clusters, who choose from random slates by a logit."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Model

from benchmarks.generated.writing import insert_rows
from hotels.catalogue import HOTELS
from recommender.candidates.context import get_serving_context
from recommender.models import Constraint, Event, Slate, Visitor
from recommender.tracking.provenance import ModelVersion

TRAITS = "price", "distance_km", "rating", "stars"
CLUSTERS = {(-1.6, -0.2, 0.3, 0.0): 0.5, (-0.3, -1.5, 0.6, 0.1): 0.3, (0.7, -0.2, 0.7, 1.2): 0.2}
"""The weights of the traits, in standard deviations of a city's ranks, and each cluster's size."""
PARIS_FRACTION = 0.2
SLATE_SIZE, PAGE_SIZE = 7, 20
PAGE_INTERVAL = 8
NO_CLICK_UTILITY = 2.0
"""The utility of the outside option."""
FOLLOW_UP_PROBABILITIES = {
    (): 0.75,
    ("save",): 0.12,
    ("book_click",): 0.1,
    ("book_click", "booking"): 0.03,
}
DAYS = 170
"""Shorter than the retention period."""
SLATE_INTERVAL_SECONDS = 60
BATCH_SIZE = 1000

Rows = dict[type[Model], list[dict[str, Any]]]


class SlateTemplate(NamedTuple):
    keys: list[str]
    digests: list[str]
    fields: dict[str, Any]


Step = tuple[SlateTemplate, str | None, tuple[str, ...]]


class SlatePool:
    """A city's slates. Visitors share them, so that each is serialised only once."""

    def __init__(self, slug: str, rng: np.random.Generator) -> None:
        context = get_serving_context(HOTELS, slug)
        item_index, self.templates = context.item_index, []
        ranks = np.array([item_index.items.values[name] for name in TRAITS]).argsort().argsort().T
        traits = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
        count = max(len(item_index) // 4, 2 * PAGE_INTERVAL)
        self.traits = np.zeros((count, PAGE_SIZE, len(TRAITS)), dtype=np.float32)
        self.position_biases = np.full((count, PAGE_SIZE), -np.inf, dtype=np.float32)
        for index in range(count):
            size = SLATE_SIZE if index % PAGE_INTERVAL else PAGE_SIZE
            rows = rng.choice(len(item_index), size, replace=False).tolist()
            self.traits[index, :size] = traits[rows]
            self.position_biases[index, :size] = -0.5 * np.log(np.arange(1, size + 1))
            items = item_index.items.take(rows)
            fields = ModelVersion.from_context(context)._asdict() | {
                "catalogue": HOTELS.name,
                "kind": "picks" if size == SLATE_SIZE else "search",
                "scope": slug,
                "items": json.dumps(items.keys),
                "features": json.dumps(items.values),
            }
            digests = [context.cached_scope.get_digests(np.array([row])) for row in rows]
            self.templates.append(SlateTemplate(list(items.keys), digests, fields))

    def generate_choices(self, taste: np.ndarray, rng: np.random.Generator) -> Iterator[Step]:
        """Yield a slate, the clicked key or None, and the follow-up event types, indefinitely."""
        follow_ups, batch_size = list(FOLLOW_UP_PROBABILITIES), 32
        while True:
            template_indices = rng.integers(len(self.templates), size=batch_size)
            noise = rng.gumbel(size=(batch_size, PAGE_SIZE + 1))
            utilities = (
                self.traits[template_indices] @ taste
                + self.position_biases[template_indices]
                + noise[:, 1:]
            )
            is_clicked = utilities.max(axis=1) > NO_CLICK_UTILITY + noise[:, 0]
            positions = np.where(is_clicked, utilities.argmax(axis=1), -1).tolist()
            follow_up_indices = rng.choice(
                len(follow_ups), batch_size, p=list(FOLLOW_UP_PROBABILITIES.values())
            ).tolist()
            for index, position, follow_up in zip(
                template_indices.tolist(), positions, follow_up_indices, strict=True
            ):
                template = self.templates[index]
                yield (
                    template,
                    template.keys[position] if position >= 0 else None,
                    follow_ups[follow_up],
                )


def write_visitors(
    city_sizes: Mapping[str, int], visitor_count: int, event_count: int, rng: np.random.Generator
) -> None:
    """Write visitors in order of arrival, with a log-normal number of events each."""
    slate_pools = [SlatePool(slug, rng) for slug in city_sizes]
    sizes = np.array(list(city_sizes.values()))
    city_probabilities = (1 - PARIS_FRACTION) * sizes / sizes.sum() + PARIS_FRACTION * (
        np.arange(len(sizes)) == 0
    )
    city_indices = rng.choice(len(slate_pools), visitor_count, p=city_probabilities)
    activity_levels = rng.lognormal(size=visitor_count)
    counts = 1 + rng.multinomial(
        event_count - visitor_count, activity_levels / activity_levels.sum()
    )
    tastes = rng.choice(list(CLUSTERS), visitor_count, p=list(CLUSTERS.values()))
    tastes += rng.normal(0, 0.3, tastes.shape)
    end_times = np.sort(time.time() - rng.uniform(0, DAYS * 86_400, visitor_count))
    ids = _generate_ids(rng)
    for batch_start in range(0, visitor_count, BATCH_SIZE):
        rows: Rows = defaultdict(list)
        for index in range(batch_start, min(batch_start + BATCH_SIZE, visitor_count)):
            session = list(
                _take_events(
                    int(counts[index]),
                    slate_pools[city_indices[index]].generate_choices(tastes[index], rng),
                )
            )
            _append_rows(index + 1, session, float(end_times[index]), ids, rows)
        for model in Visitor, Slate, Event, Constraint:
            insert_rows(model, rows[model])


def _take_events(event_count: int, choices: Iterator[Step]) -> Iterator[Step]:
    """Yield each slate, its clicked key and its event types, up to `event_count` events."""
    while event_count:
        template, key, follow_up = next(choices)
        types = ("click", *follow_up)[:event_count] if key else ()
        event_count -= len(types)
        yield template, key, types


def _append_rows(
    pk: int, session: list[Step], end_time: float, ids: Iterator[str], rows: Rows
) -> None:
    start_time = timestamp = end_time - SLATE_INTERVAL_SECONDS * len(session)
    previous, seen, revision = None, {}, 0
    for template, key, types in session:
        slate = next(ids)
        rows[Slate].append(
            {
                "id": slate,
                "visitor_id": pk,
                "created_at": _format_timestamp(timestamp),
                **template.fields,
            }
        )
        seen |= dict.fromkeys(template.digests)
        for event_index, event_type in enumerate(types, 1):
            rows[Event].append(
                {
                    "id": next(ids),
                    "visitor_id": pk,
                    "created_at": _format_timestamp(timestamp + 10 * event_index),
                    "catalogue": HOTELS.name,
                    "type": event_type,
                    "item": key,
                    "slate_id": slate,
                    "skipped_slate_id": previous,
                }
            )
        if key:
            pairs = ", ".join(f'["{key}", "{other}", 1]' for other in template.keys if other != key)
            rows[Constraint].append(
                {"slate_id": slate, "visitor_id": pk, "pairs": f"[{pairs}]", "status": "active"}
            )
        previous, revision, timestamp = (
            slate,
            revision + len(types),
            timestamp + SLATE_INTERVAL_SECONDS,
        )
    rows[Visitor].append(
        {
            "id": pk,
            "token_hash": next(ids) + next(ids),
            "consented_at": _format_timestamp(start_time),
            "consent_wording": "generated",
            "revision": revision,
            "processed_revision": revision,
            "seen": "".join(seen),
        }
    )


def _generate_ids(rng: np.random.Generator) -> Iterator[str]:
    while True:
        yield from rng.bytes(16 * 4096).hex(" ", 16).split()


def _format_timestamp(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(timestamp))
