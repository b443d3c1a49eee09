"""Reading of train.csv of the RecSys Challenge 2019, and the peers' session features."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.real_clicks.logs import (
    ClickLog,
    Slate,
    User,
    Variant,
    compute_list_features,
    read_groups,
    stack_features,
    to_optional_values,
)
from recommender.engine.arrays import Floats
from recommender.engine.click_model.event_log import ItemEvent

COLUMNS = [
    *("user_id", "session_id", "timestamp", "step", "action_type", "reference"),
    *("platform", "city", "device", "current_filters", "impressions", "prices"),
]
CLICKOUT = "clickout item"
HOTEL_ACTIONS = [
    CLICKOUT,
    *(f"interaction item {part}" for part in ("image", "info", "rating", "deals")),
    "search for item",
]
ACTIONS = [
    *HOTEL_ACTIONS,
    *("filter selection", "change of sort order", "search for destination", "search for poi"),
]
HISTORY_FEATURES = [
    *("is_interacted", "is_last_interacted", "inverse_recency_rank", "is_previous_step"),
    *("inverse_step_count", "ended_in_clickout", "log_age", "log_dwell"),
    *(f"log_count:{action}" for action in HOTEL_ACTIONS),
]
MAX_DWELL_SECONDS = 600

type Row = Mapping[str, str]


def read_trivago(path: Path, fraction: float = 1) -> ClickLog:
    """Return the log. A clickout is an impression and a click. Other hotel actions are views."""
    groups = read_groups(path, COLUMNS, fraction)
    platform_counts = Counter(row["platform"] for rows in groups.values() for row in rows)
    log = ClickLog("trivago", "EUR", [], {}, [], ("mrr", "mrr_last", "mrr_new"), (Variant(),))
    for user_id, rows in sorted(groups.items()):
        user, session = User(user_id, []), Session("", set())
        for row in sorted(rows, key=lambda row: (int(row["timestamp"]), int(row["step"]))):
            if row["session_id"] != session.id:
                session = Session(row["session_id"], session.earlier_hotels | set(session.history))
            session.advance_clock(row)
            if row["action_type"] in HOTEL_ACTIONS:
                platform_share = platform_counts[row["platform"]] / platform_counts.total()
                _add_hotel_action(log, user, session, row, platform_share)
            session.add_action(row)
        if user.slates:
            log.users.append(user)
    return log


def _add_hotel_action(
    log: ClickLog, user: User, session: Session, row: Row, platform_share: float
) -> None:
    hotel, timestamp, list_id = row["reference"], int(row["timestamp"]), None
    is_clickout, hotels = row["action_type"] == CLICKOUT, row["impressions"].split("|")
    if is_clickout and hotel in hotels:
        list_id = f"{user.id}-{len(user.events)}"
        prices = np.array(row["prices"].split("|"), dtype=float)
        log_prices = np.log(np.maximum(prices, 1))
        features = session.compute_features(row, hotels, log_prices)
        features["platform_share"] = platform_share
        log.peer_feature_names = list(features)
        clicked_row = {listed: index for index, listed in enumerate(hotels)}[hotel]
        values = {"price": to_optional_values(np.where(prices > 0, prices, np.nan))}
        user.events.append(
            Slate(
                list_id,
                timestamp,
                hotels,
                np.eye(len(hotels))[clicked_row].copy(),
                values,
                stack_features(features, len(hotels)),
                features["is_interacted"] == 0 if session.history else None,
            )
        )
        session.add_clickout(hotels, clicked_row)
        for listed, price in zip(hotels, values["price"], strict=True):
            log.hotels.setdefault(listed, {"city": row["city"], "price": price})
    log.hotels.setdefault(hotel, {"city": row["city"], "price": None})
    user.events.append(ItemEvent(hotel, "click" if is_clickout else "view", timestamp, list_id))


class HotelHistory:
    """One session's interactions with one hotel."""

    def __init__(self) -> None:
        self.action_counts = Counter[str]()
        self.last_action, self.last_step, self.last_timestamp, self.dwell_seconds = "", 0, 0, 0


class Session:
    """The actions of a session so far."""

    def __init__(self, session_id: str, earlier_hotels: set[str]) -> None:
        self.id, self.earlier_hotels = session_id, earlier_hotels
        self.history: dict[str, HotelHistory] = {}
        """The most recently interacted hotel is last."""
        self.log_prices: dict[str, float] = {}
        self.skip_counts = Counter[str]()
        self.previous_row: Row | None = None
        self.previous_hotels: list[str] = []
        self.step = self.clickout_count = self.timestamp = 0
        self.gap_seconds = np.nan

    def advance_clock(self, row: Row) -> None:
        """Move to the time of `row`, and count the gap as dwell time on the previous hotel."""
        timestamp = int(row["timestamp"])
        if previous := self.previous_row:
            self.gap_seconds = timestamp - self.timestamp
            if previous["action_type"] in HOTEL_ACTIONS:
                dwell_seconds = min(self.gap_seconds, MAX_DWELL_SECONDS)
                self.history[previous["reference"]].dwell_seconds += dwell_seconds
        self.step, self.timestamp = self.step + 1, timestamp

    def add_action(self, row: Row) -> None:
        self.previous_row = row
        if (action := row["action_type"]) in HOTEL_ACTIONS:
            entry = self.history.pop(row["reference"], None) or HotelHistory()
            entry.action_counts[action] += 1
            entry.last_action, entry.last_step = action, self.step
            entry.last_timestamp = self.timestamp
            self.history[row["reference"]] = entry

    def add_clickout(self, hotels: list[str], clicked_row: int) -> None:
        self.skip_counts.update(hotels[:clicked_row])
        self.previous_hotels = hotels
        self.clickout_count += 1

    def compute_features(self, row: Row, hotels: list[str], log_prices: Floats) -> dict[str, Any]:
        """Return the peers' features of a list, and record its prices. The click is not read."""
        pairs = zip(hotels, log_prices.tolist(), strict=True)
        self.log_prices |= {hotel: price for hotel, price in pairs if not np.isnan(price)}
        features = self._compute_context_features(row, hotels)
        features |= compute_list_features(log_prices, np.arange(1, len(hotels) + 1))
        features |= self._compute_history_features(hotels) | self._compute_offset_features(hotels)
        prices = [self.log_prices[hotel] for hotel in self.history if hotel in self.log_prices]
        mean_price, last_price = (np.mean(prices), prices[-1]) if prices else (np.nan, np.nan)
        price_difference = np.clip(log_prices - mean_price, -2, 2)
        return features | {
            "price_difference": price_difference,
            "price_distance": np.abs(price_difference),
            "last_price_distance": np.minimum(np.abs(log_prices - last_price), 2),
            "log_gap_of_last": features["is_last_interacted"] * features["log_gap"],
        }

    def _compute_context_features(self, row: Row, hotels: list[str]) -> dict[str, Any]:
        filters, previous = row["current_filters"], self.previous_row
        return {
            "log_gap": np.log1p(self.gap_seconds),
            "previous_action": ACTIONS.index(previous["action_type"]) if previous else np.nan,
            "step": self.step,
            "clickout_count": self.clickout_count,
            "interacted_count": len(self.history),
            "is_same_list": hotels == self.previous_hotels,
            "list_size": len(hotels),
            "filter_count": filters.count("|") + bool(filters),
            "has_price_filter": "Price" in filters or "Best Value" in filters,
            "has_distance_filter": "Distance" in filters,
            "has_quality_filter": "Rating" in filters or "Star" in filters,
            "is_mobile": row["device"] == "mobile",
            "is_desktop": row["device"] == "desktop",
            "position_skip_count": [self.skip_counts[hotel] for hotel in hotels],
            "is_from_earlier_session": [hotel in self.earlier_hotels for hotel in hotels],
        }

    def _compute_history_features(self, hotels: list[str]) -> dict[str, Floats]:
        ranks = {hotel: rank for rank, hotel in enumerate(reversed(self.history), 1)}
        matrix = np.zeros((len(hotels), len(HISTORY_FEATURES)))
        for index, hotel in enumerate(hotels):
            if entry := self.history.get(hotel):
                rank, step_count = ranks[hotel], self.step - entry.last_step
                durations = self.timestamp - entry.last_timestamp, entry.dwell_seconds
                counts = [entry.action_counts[action] for action in HOTEL_ACTIONS]
                matrix[index] = [
                    *(1, rank == 1, 1 / rank, step_count == 1, 1 / step_count),
                    entry.last_action == CLICKOUT,
                    *np.log1p([*durations, *counts]),
                ]
        features = dict(zip(HISTORY_FEATURES, matrix.T, strict=True))
        for name in "log_age", "log_dwell":
            features[name] = np.where(features["is_interacted"], features[name], np.nan)
        return features

    def _compute_offset_features(self, hotels: list[str]) -> dict[str, Floats]:
        """Return each row's offsets from the interacted hotels that are in the list."""
        row_by_hotel, rows = (
            {hotel: row for row, hotel in enumerate(hotels)},
            np.arange(len(hotels)),
        )
        interacted_rows = [row_by_hotel[hotel] for hotel in self.history if hotel in row_by_hotel]
        offsets = rows - (interacted_rows[-1] if interacted_rows else np.nan)
        inverse_distances = 1 / np.maximum(np.abs(offsets), 1)
        return {
            "position_offset": offsets,
            "position_inverse_below": np.where(offsets > 0, inverse_distances, 0),
            "position_inverse_above": np.where(offsets < 0, inverse_distances, 0),
            "position_is_below": offsets > 0,
            "position_log_distance": np.log1p(np.abs(offsets)),
            "position_below_lowest": rows - max(interacted_rows, default=np.nan),
            "position_log_if_interacted": np.log1p(rows) * bool(interacted_rows),
        }
