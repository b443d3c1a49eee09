"""The in-memory form of a public click log, and helpers that both readers use."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy.stats import rankdata

from recommender.engine.arrays import Floats, Mask
from recommender.engine.click_model.event_log import ItemEvent

BOOKING_RELEVANCE = 5


@dataclass(eq=False)
class Slate:
    """A displayed list with at least one click. Every sequence is in the displayed order."""

    list_id: str
    timestamp: float
    hotels: list[str]
    """A hotel may occur twice, as it does in a few of trivago's lists."""
    relevances: Floats
    """0, 1 for a click, or `BOOKING_RELEVANCE`."""
    values: Mapping[str, Sequence[float | None]]
    """By Innkling's feature name: the values that this search displayed."""
    peer_features: Floats
    """With a row for each hotel and a column for each of `ClickLog.peer_feature_names`."""
    new_mask: Mask | None = None
    """The hotels that the session has not interacted with. None if it has no interaction."""
    is_random_order: bool = False

    @cached_property
    def row_by_hotel(self) -> dict[str, int]:
        """The first row of each distinct hotel, in the displayed order."""
        return {hotel: self.hotels.index(hotel) for hotel in self.hotels}

    def expand_scores(self, scores: Mapping[str, float]) -> Floats:
        """Return the score of each row from `scores`, which is by hotel."""
        return np.array([scores[hotel] for hotel in self.hotels])


@dataclass
class User:
    id: str
    events: list[Slate | ItemEvent]
    """Oldest first."""

    @cached_property
    def slates(self) -> list[Slate]:
        return [event for event in self.events if isinstance(event, Slate)]


class Variant(NamedTuple):
    """The information that a ranking request carries."""

    has_position: bool = True
    has_search_attributes: bool = False
    """Whether every attribute is that of the search. Otherwise only the price is."""

    def format_label(self, method: str) -> str:
        suffix = ", attributes per search" if self.has_search_attributes else ""
        return method + suffix + ("" if self.has_position else ", no position")


@dataclass
class ClickLog:
    name: str
    currency: str
    users: list[User]
    """Those with at least one slate."""
    hotels: dict[str, dict[str, Any]]
    """By id: the city and the values of the hotel's first appearance."""
    peer_feature_names: list[str]
    """A name that starts with "position" depends on the displayed order."""
    metrics: tuple[str, ...]
    variants: tuple[Variant, ...]


def read_groups(
    path: Path, columns: Sequence[str], fraction: float
) -> dict[str, list[dict[str, str]]]:
    """Return a CSV file's rows grouped by `columns[0]`, for a fixed `fraction` of the groups."""
    groups = defaultdict(list)
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(path, "rt", encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        if missing := [name for name in columns if name not in (reader.fieldnames or ())]:
            raise ValueError(f"{path} has no column named {', '.join(missing)}.")
        for row in reader:
            if crc32(row[columns[0]].encode()) < fraction * 2**32:
                groups[row[columns[0]]].append(row)
    if not groups:
        raise ValueError(f"{path} has no rows in a sample of fraction {fraction:g}.")
    return groups


def to_optional_values(values: Floats) -> list[float | None]:
    """Return `values` as a list with None for NaN."""
    return [None if np.isnan(value) else value for value in values.tolist()]


def stack_features(features: Mapping[str, Any], row_count: int) -> Floats:
    """Return a column for each of `features`, repeating those that are scalars."""
    matrix = np.empty((row_count, len(features)), np.float32)
    for column, values in enumerate(features.values()):
        matrix[:, column] = values
    return matrix


def compute_percentiles(values: Floats) -> Floats:
    """Return the mid-rank of each value as a share of the known values. NaN stays NaN."""
    known_mask, percentiles = ~np.isnan(values), np.full(len(values), np.nan)
    percentiles[known_mask] = rankdata(values[known_mask]) / max(known_mask.sum(), 1)
    return percentiles


def compute_list_features(log_prices: Floats, positions: Floats) -> dict[str, Floats]:
    """Return the peers' features of position and price."""
    known_prices = log_prices[~np.isnan(log_prices)]
    median, minimum = (np.median(known_prices), known_prices.min()) if len(known_prices) else (0, 0)
    relative_prices = np.clip(log_prices - median, -2, 2)
    return {
        "position_log": np.log(positions),
        "position_scaled": positions / 25,
        "position_is_first": positions == 1,
        "log_price": log_prices,
        "relative_price": relative_prices,
        "relative_price_square": relative_prices**2,
        "price_percentile": compute_percentiles(log_prices),
        "price_over_minimum": np.minimum(log_prices - minimum, 3),
        "is_cheapest": log_prices == minimum,
    }
