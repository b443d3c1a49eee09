"""Reading of train.csv of Expedia's ICDM 2013 contest, and the peers' hotel features."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.real_clicks.logs import (
    BOOKING_RELEVANCE,
    ClickLog,
    Slate,
    User,
    Variant,
    compute_list_features,
    compute_percentiles,
    read_groups,
    stack_features,
    to_optional_values,
)
from recommender.engine.arrays import Floats
from recommender.engine.click_model.event_log import ItemEvent

COMPETITOR_COLUMNS = [f"comp{number}_rate" for number in range(1, 9)]
UNCHANGED_COLUMNS = [
    *("prop_brand_bool", "prop_location_score1", "prop_location_score2", "promotion_flag"),
    *("srch_adults_count", "srch_children_count", "srch_room_count", "srch_length_of_stay"),
    *("srch_booking_window", "srch_saturday_night_bool"),
]
"""The peers use these as they are."""
ZERO_IS_UNKNOWN_COLUMNS = ["prop_starrating", "prop_review_score", "prop_log_historical_price"]
NUMERIC_COLUMNS = [
    *("price_usd", "click_bool", "booking_bool", "random_bool"),
    *("visitor_hist_adr_usd", "visitor_hist_starrating"),
    *("visitor_location_country_id", "prop_country_id"),
    *UNCHANGED_COLUMNS,
    *ZERO_IS_UNKNOWN_COLUMNS,
    *COMPETITOR_COLUMNS,
]
COLUMNS = ["srch_id", "date_time", "srch_destination_id", "prop_id", "position", *NUMERIC_COLUMNS]
VARIANTS = tuple(
    Variant(has_position, has_search_attributes)
    for has_position in (False, True)
    for has_search_attributes in (True, False)
)


def read_expedia(path: Path, fraction: float = 1) -> ClickLog:
    """Return the log of the searches with a click. It has no user ids, so each search is a user."""
    log = ClickLog("Expedia", "USD", [], {}, [], ("ndcg", "ndcg_random"), VARIANTS)
    searches = read_groups(path, COLUMNS, fraction).values()
    for rows in sorted(searches, key=lambda rows: (rows[0]["date_time"], int(rows[0]["srch_id"]))):
        if any(row["click_bool"] == "1" for row in rows):
            _add_search(log, sorted(rows, key=lambda row: int(row["position"])))
    return log


def _add_search(log: ClickLog, rows: Sequence[Mapping[str, str]]) -> None:
    search_id, hotels = rows[0]["srch_id"], [row["prop_id"] for row in rows]
    timestamp = datetime.fromisoformat(rows[0]["date_time"]).replace(tzinfo=UTC).timestamp()
    columns = {
        name: np.array([np.nan if row[name] in ("", "NULL") else float(row[name]) for row in rows])
        for name in [*NUMERIC_COLUMNS, "position"]
    }
    for name in ZERO_IS_UNKNOWN_COLUMNS:
        columns[name][columns[name] == 0] = np.nan
    relevances = np.maximum(columns["click_bool"], BOOKING_RELEVANCE * columns["booking_bool"])
    values, features = _convert_attributes(columns), _compute_peer_features(columns)
    log.peer_feature_names = list(features)
    peer_features, is_random = stack_features(features, len(rows)), bool(columns["random_bool"][0])
    slate = Slate(search_id, timestamp, hotels, relevances, values, peer_features, None, is_random)
    events = [
        ItemEvent(hotel, event_type, timestamp, search_id)
        for event_type, min_relevance in [("click", 1), ("booking", BOOKING_RELEVANCE)]
        for hotel, relevance in zip(hotels, relevances, strict=True)
        if relevance >= min_relevance
    ]
    log.users.append(User(search_id, [slate, *events]))
    city = f"Destination {rows[0]['srch_destination_id']}"
    for index, hotel in enumerate(hotels):
        attributes = {name: column[index] for name, column in values.items()}
        log.hotels.setdefault(hotel, {"city": city, **attributes})


def _convert_attributes(columns: Mapping[str, Floats]) -> dict[str, list[float | None]]:
    """Return the attributes by Innkling's feature name."""
    attributes = {
        "price": np.where(columns["price_usd"] > 0, columns["price_usd"], np.nan),
        "stars": columns["prop_starrating"],
        "rating": 2 * columns["prop_review_score"],
        # The score is from 0 to 1, and higher is better. The click model reads only quantiles.
        "distance_km": (10 * (1 - columns["prop_location_score2"])).round(3),
        "amenity_count": columns["promotion_flag"],
    }

    return {name: to_optional_values(values) for name, values in attributes.items()}


def _compute_peer_features(columns: Mapping[str, Floats]) -> dict[str, Any]:
    log_prices, stars = np.log(np.maximum(columns["price_usd"], 1)), columns["prop_starrating"]
    usual_log_price = np.log(np.maximum(columns["visitor_hist_adr_usd"], 1))
    competitor_total = np.nansum([columns[name] for name in COMPETITOR_COLUMNS], axis=0)
    features = {name: columns[name] for name in UNCHANGED_COLUMNS} | {
        "stars": stars,
        "rating": columns["prop_review_score"],
        "is_unrated": np.isnan(columns["prop_review_score"]),
        "log_location_score": np.log(0.01 + np.nan_to_num(columns["prop_location_score2"])),
        "location_percentile": compute_percentiles(columns["prop_location_score2"]),
        "discount": np.clip(columns["prop_log_historical_price"] - log_prices, -2, 2),
        "competitor_total": np.clip(competitor_total, -2, 2),
        "price_distance": np.minimum(np.abs(log_prices - usual_log_price), 2),
        "stars_distance": np.abs(stars - columns["visitor_hist_starrating"]),
        "is_domestic": columns["visitor_location_country_id"] == columns["prop_country_id"],
    }
    for name in "stars", "rating", "prop_location_score1", "log_location_score", "discount":
        known_count = max(np.count_nonzero(~np.isnan(features[name])), 1)
        features[f"{name}_centred"] = features[name] - np.nansum(features[name]) / known_count
    # The logged positions have gaps, where the page displayed something else.
    features |= compute_list_features(log_prices, columns["position"])
    return features | {"position_log_if_random": features["position_log"] * columns["random_bool"]}
