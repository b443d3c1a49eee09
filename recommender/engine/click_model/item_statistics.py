"""Running totals by item, from which the item biases are computed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import log, log1p

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.click_model.event_log import ItemEvent

PSEUDO_COUNT = 10
"""Added to an item's clicks and to its expected clicks."""
POPULARITY_UNIT = 3
POPULARITY_WEIGHTS = {"view": 0.1, "click": 0.3, "save": 0.5, "book_click": 0.7, "booking": 1.0}
"""By event type: the popularity that one visitor's strongest listless event adds to an item."""


class ItemStatistics:
    """Each item's clicks, expected clicks and popularity. A visitor counts once for each item."""

    def __init__(self, item_counts: Mapping[str, Mapping[str, float]]) -> None:
        self._totals = defaultdict[str, list[float]](lambda: [0.0, 0.0, 0.0])
        for key, counts in item_counts.items():
            self._totals[key][2] = sum(
                POPULARITY_WEIGHTS[event_type] * count for event_type, count in counts.items()
            )

    @property
    def keys(self) -> list[str]:
        return list(self._totals)

    def get_terms(self, keys: Sequence[str]) -> Floats:
        """Return a row for each of `ITEM_TERMS` and a column for each of `keys`."""
        totals = (self._totals.get(key, (0, 0, 0)) for key in keys)
        columns = [
            (
                log((clicks + PSEUDO_COUNT) / (expected + PSEUDO_COUNT)),
                log1p(count / POPULARITY_UNIT),
            )
            for clicks, expected, count in totals
        ]
        return np.array(columns).reshape(-1, 2).T

    def add_visitor(
        self,
        exposures: Mapping[str, tuple[float, float]],
        listless_events: Sequence[ItemEvent],
        weight: float,
    ) -> None:
        """Add one visitor. `exposures` has the (clicks, expected clicks) of each item shown."""
        for key, (clicks, expected) in exposures.items():
            totals = self._totals[key]
            totals[0] += weight * clicks
            totals[1] += weight * expected
        popularity = defaultdict[str, float](float)
        for event in listless_events:
            popularity[event.key] = max(popularity[event.key], POPULARITY_WEIGHTS[event.type])
        for key, count in popularity.items():
            self._totals[key][2] += weight * count
