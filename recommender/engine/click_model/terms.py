"""The terms of the click model: their priors, and their values for a list."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import log, log1p
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.click_model.inputs import (
    MAX_INTERACTIONS,
    CandidateList,
    Interaction,
    ListKind,
    get_price_feature,
)
from recommender.engine.click_model.scales import QuantileScale, get_learned_numbers
from recommender.engine.features.types import Feature


class Term(NamedTuple):
    """The name of a weight and its Gaussian prior, in logits."""

    name: str
    mean: float
    std: float


# The prior means are round numbers, chosen on the training users of two public hotel logs.
# The anchor is the most recently interacted item that is in the list.
EXAMINATION_TERMS = (
    Term("log_position", -1, 0.3),
    Term("first_position", 0.4, 0.3),
    Term("anchored_position", 0.5, 0.3),
    Term("anchor_distance", -0.9, 0.3),
    Term("fresh_anchor_distance", -1.3, 0.5),
    Term("above_anchor", -1.2, 0.5),
)
SESSION_TERMS = (
    Term("last_item", -0.5, 0.5),
    Term("last_viewed", 1.4, 0.5),
    Term("fresh_last_viewed", 2, 0.7),
    Term("interaction_count", 0.3, 0.3),
    Term("repeat_clicks", 1, 0.5),
    Term("price_distance", -1, 0.4),
)
UNORDERED_SESSION_MEANS = 1.2, 1.4, 3.8, 0.4, 1.3, -1.3
"""Without `anchor_distance`, the session terms alone explain a return to the last item."""
PRICE_TERMS = Term("relative_price", -0.5, 0.3), Term("price_over_minimum", -0.2, 0.2)
ITEM_TERMS = Term("click_lift", 1, 0.5), Term("popularity", 1, 0.5)

EXAMINATION_ROWS, SESSION_ROWS = slice(0, 6), slice(6, 12)
UTILITY_ROWS, ITEM_ROWS = slice(12, -2), slice(-2, None)
PRICE_HISTORY_LENGTH = 20
FRESHNESS_SECONDS, MAX_FRESHNESS_SECONDS, MEAN_FRESHNESS = 20, 86_400, 0.4


@lru_cache(maxsize=64)
def get_terms(features: tuple[Feature, ...], kind: ListKind) -> tuple[Term, ...]:
    """Return the term of each row of `build_design_matrix`. Equal names share one weight."""
    context_terms: list[Term] = [*EXAMINATION_TERMS, *SESSION_TERMS]
    if kind is ListKind.UNORDERED:
        means = [0.0] * len(EXAMINATION_TERMS) + [*UNORDERED_SESSION_MEANS]
        context_terms = [
            term._replace(mean=mean) for term, mean in zip(context_terms, means, strict=True)
        ]
    elif kind is ListKind.SERVED:
        context_terms = [
            Term(f"served_{name}", -0.3 if name == "log_position" else 0, std)
            for name, _, std in context_terms
        ]
    feature_terms = []
    for number in get_learned_numbers(features):
        # The price terms carry the prior for price.
        prefer = 0 if number.name == get_price_feature(features) else number.prefer
        feature_terms += [
            Term(f"{number.name}:quantile", 0.4 * prefer, 0.3),
            Term(f"{number.name}:quantile_square", 0.1 * abs(prefer), 0.15),
            Term(f"{number.name}:missing", -0.5 * abs(prefer), 0.4),
        ]
    return (*context_terms, *PRICE_TERMS, *feature_terms, *ITEM_TERMS)


def build_design_matrix(candidates: CandidateList, scales: Mapping[str, QuantileScale]) -> Floats:
    """Return a row for each term and a column for each item, with zeros in `ITEM_ROWS`.

    A feature with no scale in `scales` or the list's defaults is scaled by the list's own values.
    """
    scales = scales or candidates.default_scales
    items, numbers = candidates.items, get_learned_numbers(candidates.features)
    matrix = np.zeros((UTILITY_ROWS.start + 4 + 3 * len(numbers), len(items)))
    if not len(items):
        return matrix
    interactions = candidates.interactions[-MAX_INTERACTIONS:][::-1]
    row_by_key = dict(zip(items.keys, range(len(items)), strict=True)) if interactions else {}
    freshness = _compute_freshness(candidates.interactions, candidates.timestamp)
    if candidates.kind is not ListKind.UNORDERED:
        _fill_examination_terms(matrix, items.keys, interactions, row_by_key, freshness)
    _fill_session_terms(matrix, interactions, row_by_key, freshness)
    if price_feature := get_price_feature(candidates.features):
        prices = np.array(items.column(price_feature), dtype=float)
        _fill_price_terms(matrix, prices, interactions, row_by_key)
    if numbers:
        quantiles = [
            (scales.get(number.name) or QuantileScale.fit(number, items)).get_quantiles(
                number.name, items
            )
            for number in numbers
        ]
        _fill_feature_terms(matrix[UTILITY_ROWS][len(PRICE_TERMS) :], np.array(quantiles))
    return matrix


def build_session_matrix(
    keys: Sequence[str],
    prices: Floats | None,
    interactions: Sequence[Interaction],
    timestamp: float,
) -> Floats:
    """Return only the `SESSION_ROWS` of `build_design_matrix`, which need no other feature."""
    matrix = np.zeros((UTILITY_ROWS.start + len(PRICE_TERMS), len(keys)))
    newest_first = interactions[-MAX_INTERACTIONS:][::-1]
    row_by_key = dict(zip(keys, range(len(keys)), strict=True))
    _fill_session_terms(
        matrix, newest_first, row_by_key, _compute_freshness(interactions, timestamp)
    )
    if prices is not None:
        _fill_price_terms(matrix, prices, newest_first, row_by_key)
    return matrix[SESSION_ROWS]


def _compute_freshness(interactions: Sequence[Interaction], timestamp: float | None) -> float:
    """Return the recency of the last interaction, centred so that 0 is right for untimed events."""
    if not interactions or timestamp is None:
        return 0
    seconds = timestamp - interactions[-1].timestamp
    if not 1 <= seconds <= MAX_FRESHNESS_SECONDS:
        return 0
    return 1 / (1 + seconds / FRESHNESS_SECONDS) - MEAN_FRESHNESS


def _fill_examination_terms(
    matrix: Floats,
    keys: Sequence[str],
    interactions: Sequence[Interaction],
    row_by_key: Mapping[str, int],
    freshness: float,
) -> None:
    """Write `EXAMINATION_ROWS`. Here and below, `interactions` are newest first."""
    log_position, first, anchored, distance, fresh_distance, above = matrix[EXAMINATION_ROWS]
    rows = np.arange(len(keys))
    np.log1p(rows, out=log_position)
    first[0] = 1
    anchor = next((row_by_key[key] for key, *_ in interactions if key in row_by_key), None)
    if anchor is None:
        return
    anchored[:] = log_position
    distance[:] = log_position[np.abs(rows - anchor)]
    np.multiply(distance, freshness, out=fresh_distance)
    previous_keys = next((event.list_keys for event in interactions if event.list_keys), ())
    above[:anchor] = list(previous_keys) == list(keys)


def _fill_session_terms(
    matrix: Floats,
    interactions: Sequence[Interaction],
    row_by_key: Mapping[str, int],
    freshness: float,
) -> None:
    """Write `SESSION_ROWS`, except for the price distance."""
    last, last_viewed, fresh_last_viewed, count, repeats, _ = matrix[SESSION_ROWS]
    types_by_row: dict[int, list[str]] = {}
    for interaction in interactions:
        if (row := row_by_key.get(interaction.key)) is not None:
            types_by_row.setdefault(row, []).append(interaction.type)
    for row, types in types_by_row.items():
        count[row] = log1p(len(types))
        repeats[row] = log(max(len(types) - types.count("view"), 1))
    if interactions and (row := row_by_key.get(interactions[0].key)) is not None:
        last[row] = 1
        if interactions[0].type == "view":
            last_viewed[row], fresh_last_viewed[row] = 1, freshness


def _fill_price_terms(
    matrix: Floats,
    prices: Floats,
    interactions: Sequence[Interaction],
    row_by_key: Mapping[str, int],
) -> None:
    """Write the three price terms. A missing or non-positive price counts as the list's median."""
    known_mask = prices > 0
    known_prices = np.sort(prices[known_mask])
    if not (count := len(known_prices)):
        return
    median = known_prices[count // 2] ** 0.5 * known_prices[(count - 1) // 2] ** 0.5
    log_prices = np.log(np.where(known_mask, prices, median))
    distance, relative, over_minimum = matrix[SESSION_ROWS.stop - 1 : UTILITY_ROWS.start + 2]
    np.minimum(np.maximum(log_prices - log(median), -2), 2, out=relative)
    np.log(0.1 + np.minimum(log_prices - log(known_prices[0]), 3), out=over_minimum)
    history: dict[str, float] = {}
    for key, _, _, price, _ in interactions:
        if key in history:
            continue
        if (row := row_by_key.get(key)) is not None:
            relative[row] = 0  # The visitor has already accepted this price.
            price = prices[row] if known_mask[row] else price
        if price and price > 0:
            history[key] = log(price)
    if recent := list(history.values())[:PRICE_HISTORY_LENGTH]:
        total = sum(log_price / rank for rank, log_price in enumerate(recent, 1))
        mean = total / sum(1 / rank for rank in range(1, len(recent) + 1))
        np.minimum(np.abs(log_prices - mean), 2, out=distance)


def _fill_feature_terms(block: Floats, quantiles: Floats) -> None:
    """Write three rows for each row of `quantiles`. A missing value takes the list's mean."""
    missing_mask = np.isnan(quantiles)
    block[0::3], block[1::3], block[2::3] = 3 * quantiles, -6 * (quantiles - 0.5) ** 2, missing_mask
    if missing_mask.any():
        known_counts = np.maximum((~missing_mask).sum(axis=1, keepdims=True), 1)
        for rows in (block[0::3], block[1::3]):
            rows[missing_mask] = 0
            rows += missing_mask * (rows.sum(axis=1, keepdims=True) / known_counts)
