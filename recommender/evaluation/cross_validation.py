"""Cross-validation of rating predictors."""

from collections.abc import Iterator, Mapping

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.collaborative.als import AlsModel
from recommender.engine.collaborative.knn import ItemKnnModel, UserKnnModel
from recommender.engine.collaborative.matrix import Predictor, RatingMatrix

PREDICTORS: dict[str, type[Predictor]] = {
    "user_knn": UserKnnModel,
    "item_knn": ItemKnnModel,
    "factors": AlsModel,
}
FOLD_COUNT = 5


def build_rating_matrix(ratings: Mapping[tuple[str, str], float]) -> RatingMatrix:
    """Build a matrix from ratings keyed by (user, item). The input order has no effect."""
    pairs = sorted(ratings)
    user_indices, item_indices = (
        {name: index for index, name in enumerate(dict.fromkeys(pair[side] for pair in pairs))}
        for side in (0, 1)
    )
    users, items = np.array([(user_indices[user], item_indices[item]) for user, item in pairs]).T
    values = np.array([ratings[pair] for pair in pairs], dtype=float)
    return RatingMatrix(users, items, values, (len(user_indices), len(item_indices)))


def split_folds(
    ratings: RatingMatrix, rng: np.random.Generator
) -> Iterator[tuple[RatingMatrix, RatingMatrix]]:
    """Yield (training, test) splits in which each rating is tested once."""
    fold_indices = rng.permutation(len(ratings)) % FOLD_COUNT
    for fold in range(FOLD_COUNT):
        yield ratings.take(fold_indices != fold), ratings.take(fold_indices == fold)


def compute_rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def cross_validate(ratings: RatingMatrix, seed: int = 0) -> dict[str, dict[str, float]]:
    """Return each predictor's RMSE and MAE. `ratings` needs at least `FOLDS` entries."""
    rng = np.random.default_rng(seed)
    errors: dict[str, list[Floats]] = {name: [] for name in ["global_mean", *PREDICTORS]}
    for training, test in split_folds(ratings, rng):
        errors["global_mean"].append(training.values.mean() - test.values)
        for name, predictor_class in PREDICTORS.items():
            predictions = predictor_class.fit(training, rng).predict(test.users, test.items)
            errors[name].append(predictions - test.values)
    pooled = {name: np.concatenate(parts) for name, parts in errors.items()}
    return {
        name: {
            "rmse": round(compute_rmse(residuals), 4),
            "mae": round(float(np.abs(residuals).mean()), 4),
        }
        for name, residuals in pooled.items()
    }


def generate_ratings(
    user_count: int, item_count: int, rating_count: int, rng: np.random.Generator
) -> RatingMatrix:
    """Generate integer ratings from 1 to 5, with long-tailed user activity and item popularity."""
    activity, popularity = rng.lognormal(0, 1, user_count), rng.lognormal(0, 1.4, item_count)
    sampled_pairs = [
        rng.choice(len(weights), 3 * rating_count, p=weights / weights.sum())
        for weights in (activity, popularity)
    ]
    _, first_indices = np.unique(
        sampled_pairs[0] * item_count + sampled_pairs[1], return_index=True
    )
    user_rows, item_rows = (
        indices[np.sort(first_indices)[:rating_count]] for indices in sampled_pairs
    )
    factor_scales = 0.3 / np.sqrt(np.arange(1, 13))
    user_factors, item_factors = (
        rng.normal(0, factor_scales, (user_count, 12)),
        rng.normal(0, 1, (item_count, 12)),
    )
    values = (
        3.55
        + rng.normal(0, 0.4, user_count)[user_rows]
        + rng.normal(0, 0.45, item_count)[item_rows]
    )
    values += np.einsum("ij,ij->i", user_factors[user_rows], item_factors[item_rows]) + rng.normal(
        0, 0.8, len(user_rows)
    )
    return RatingMatrix(
        user_rows, item_rows, np.clip(values.round(), 1, 5), (user_count, item_count)
    )
