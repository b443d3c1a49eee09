"""The methods that Innkling is compared with."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
lazy import lightgbm

from benchmarks.real_clicks.logs import BOOKING_RELEVANCE, ClickLog, User, Variant
from benchmarks.real_clicks.protocol import SlateTable, get_start_time
from recommender.engine.arrays import Floats
from recommender.engine.click_model.logit import Observation, OnlineLogit
from recommender.engine.click_model.terms import Term
from recommender.evaluation.event_replay import NDCG_CUTOFF

LOGGED_ORDER, LAMBDAMART, LOGIT = "Logged order", "LambdaMART", "Logit"
LIGHTGBM_PARAMETERS = {
    "objective": "lambdarank",
    "label_gain": [2**relevance - 1 for relevance in range(BOOKING_RELEVANCE + 1)],
    "metric": "ndcg",
    "eval_at": [NDCG_CUTOFF],
    "num_leaves": 15,
    "max_bin": 63,
    "min_data_in_leaf": 50,
    "learning_rate": 0.07,
    "lambda_l2": 10,
    "feature_fraction": 0.5,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
ENSEMBLE_SIZE = 3
"""Averaging models with different seeds removes most of the variance of feature sampling."""
MIN_ROUNDS, MAX_ROUNDS, EARLY_STOPPING_ROUNDS = 50, 400, 30
LOGIT_PRIOR_STD = 0.5
ZERO_WHEN_MISSING = "log_age", "log_dwell", "log_gap_of_last"
"""These are missing without an interaction, where a linear model needs 0."""
HOTEL_STATISTICS = ["log_clicks", "log_exposures", "log_click_rate", "log_click_lift"]


def score_peers(log: ClickLog, training: Sequence[User], test: SlateTable) -> dict[str, Floats]:
    """Return each method's score of every row of `test`. Learned methods need two users."""
    scores = {LOGGED_ORDER: -test.positions.astype(float)}
    if "is_last_interacted" in log.peer_feature_names:
        is_last = test.peer_features[:, log.peer_feature_names.index("is_last_interacted")]
        scores["Last interacted first"] = is_last + 1 / (1 + test.positions)
    if len(training) < 2:
        return scores
    table = SlateTable(training)
    training_statistics, test_statistics = compute_hotel_statistics(table, test)
    scores["Popularity"] = test_statistics[:, 0]
    training_features = np.hstack([table.peer_features, training_statistics], dtype=np.float32)
    test_features = np.hstack([test.peer_features, test_statistics], dtype=np.float32)
    all_names = np.array([*log.peer_feature_names, *HOTEL_STATISTICS])
    for has_position in dict.fromkeys(variant.has_position for variant in log.variants):
        mask = has_position | ~np.strings.startswith(all_names, "position")
        arguments = table, training_features[:, mask], test_features[:, mask]
        format_label = Variant(has_position).format_label
        scores[format_label(LOGIT)] = predict_logit(*arguments, test, all_names[mask].tolist())
        scores[format_label(LAMBDAMART)] = predict_lambdamart(*arguments)
    return scores


def compute_hotel_statistics(training: SlateTable, test: SlateTable) -> tuple[Floats, Floats]:
    """Return `HOTEL_STATISTICS` for the rows of both tables. A user counts once for each hotel.

    A training row sees only the users who started earlier: leave-one-out totals leak its label.
    """
    is_clicked = training.relevances > 0
    position_indices = training.positions - 1
    click_rates = np.bincount(position_indices, is_clicked) / np.bincount(position_indices)
    totals = defaultdict(lambda: (0.0, 0.0, 0.0))
    training_totals = []
    for user in training.users:
        exposures: dict[str, tuple[float, float]] = {}
        for slate in user.slates:
            training_totals += [totals[hotel] for hotel in slate.hotels]
            for hotel, relevance, rate in zip(
                slate.hotels, slate.relevances, click_rates, strict=False
            ):
                clicks, expected = exposures.get(hotel, (0, 0))
                exposures[hotel] = max(clicks, float(relevance > 0)), max(expected, rate)
        for hotel, (clicks, expected) in exposures.items():
            total_clicks, total_exposures, total_expected = totals[hotel]
            totals[hotel] = total_clicks + clicks, total_exposures + 1, total_expected + expected

    def transform_totals(rows: list[tuple[float, float, float]]) -> Floats:
        clicks, exposures, expected = np.array(rows).T
        ratios = (clicks + 0.5) / (exposures + 10), (clicks + 1) / (expected + 1)
        return np.log([1 + clicks, 1 + exposures, *ratios]).T

    test_totals = [totals[hotel] for hotel in test.hotels]
    return transform_totals(training_totals), transform_totals(test_totals)


def predict_logit(
    training: SlateTable,
    training_features: Floats,
    test_features: Floats,
    test: SlateTable,
    names: list[str],
) -> Floats:
    """Return the scores of a conditional logit with a zero-mean Gaussian prior."""

    def centre_features(table: SlateTable, features: Floats) -> Floats:
        """Subtract each slate's means, which also replace its missing values."""
        features = np.where(np.isin(names, ZERO_WHEN_MISSING), np.nan_to_num(features), features)
        known_counts = table.sum_by_slate((~np.isnan(features)).astype(float))
        means = table.sum_by_slate(np.nan_to_num(features)) / np.maximum(known_counts, 1)
        return np.nan_to_num(features - means.repeat(table.sizes, axis=0))

    terms = [Term(name, 0, LOGIT_PRIOR_STD) for name in names]
    totals = training.sum_by_slate(training.relevances).repeat(training.sizes)
    matrices = np.split(centre_features(training, training_features).T, training.starts[1:], axis=1)
    targets = np.split(training.relevances / totals, training.starts[1:])
    logit = OnlineLogit(terms)
    logit.update(terms, list(map(Observation, matrices, targets, strict=True)))
    return centre_features(test, test_features) @ logit.mean


def predict_lambdamart(
    training: SlateTable, training_features: Floats, test_features: Floats
) -> Floats:
    """Return the scores of LambdaMART. The latest fifth of the rows selects the round count."""

    def build_dataset(slate_mask: Floats) -> lightgbm.Dataset:
        rows = slate_mask.repeat(training.sizes)
        labels, sizes = training.relevances[rows], training.sizes[slate_mask]
        return lightgbm.Dataset(training_features[rows], labels, group=sizes)

    start_times = np.array(list(map(get_start_time, training.users)))[training.user_indices]
    is_early = start_times <= np.quantile(start_times.repeat(training.sizes), 0.8)
    round_count = MIN_ROUNDS
    if not is_early.all():
        trial = lightgbm.train(
            LIGHTGBM_PARAMETERS | {"seed": 0},
            build_dataset(is_early),
            MAX_ROUNDS,
            valid_sets=[build_dataset(~is_early)],
            callbacks=[lightgbm.early_stopping(EARLY_STOPPING_ROUNDS, verbose=False)],
        )
        round_count = max(MIN_ROUNDS, int(1.2 * trial.best_iteration))
    models = (
        lightgbm.train(
            LIGHTGBM_PARAMETERS | {"seed": seed}, build_dataset(np.ones_like(is_early)), round_count
        )
        for seed in range(ENSEMBLE_SIZE)
    )
    return np.mean([model.predict(test_features, num_threads=1) for model in models], axis=0)
