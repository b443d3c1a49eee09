import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.engine.collaborative import knn
from recommender.engine.collaborative.als import AlsModel
from recommender.engine.collaborative.knn import (
    AS_TAUGHT,
    CentredRatings,
    compute_neighbour_mean,
)
from recommender.engine.collaborative.matrix import RatingMatrix
from recommender.evaluation.cross_validation import PREDICTORS, cross_validate, generate_ratings

SMALL_RATINGS = generate_ratings(150, 60, 4000, np.random.default_rng(0))
RATING_MATRICES = st.dictionaries(
    st.tuples(st.integers(0, 4), st.integers(0, 5)), st.integers(0, 5), min_size=1
).map(
    lambda cells: RatingMatrix(*np.array(list(cells)).T, np.array([*cells.values()], float), (5, 6))
)


@settings(max_examples=40)
@given(RATING_MATRICES)
def test_weights_are_pearson_correlations_over_co_ratings(ratings):
    centred, dense = CentredRatings(ratings, AS_TAUGHT), np.full(ratings.shape, np.nan)
    dense[ratings.users, ratings.items] = ratings.values
    weights = centred.compute_pearson(ratings.to_sparse(centred.deviations)).toarray()
    for pair in np.ndindex(5, 5):
        co_ratings = dense[list(pair)][:, ~np.isnan(dense[list(pair)]).any(axis=0)]
        defined = co_ratings.size and co_ratings.std(axis=1).all()
        assert weights[pair] == pytest.approx(
            np.corrcoef(co_ratings)[0, 1] if defined else 0, abs=1e-6
        )


@pytest.mark.parametrize("predictor_class", PREDICTORS.values())
@settings(max_examples=15)
@given(RATING_MATRICES)
def test_predictions_stay_within_the_scale(predictor_class, ratings):
    predictions = predictor_class.fit(ratings, np.random.default_rng(0)).predict(
        *np.divmod(range(30), 6)
    )
    assert ratings.values.min() <= predictions.min() <= predictions.max() <= ratings.values.max()


def test_neighbours_are_limited_by_count_or_threshold():
    weights, deviations = np.array([[0.9, 0.6, 0.3, -0.2]]), np.array([[1, 2, 4, 8]])
    assert compute_neighbour_mean(
        weights, deviations, replace(AS_TAUGHT, neighbour_count=1)
    ) == pytest.approx(1)
    thresholded = replace(AS_TAUGHT, threshold=0.5)
    assert compute_neighbour_mean(weights, deviations, thresholded) == pytest.approx(2.1 / 1.5)


@pytest.mark.parametrize("name", ["user_knn", "item_knn"])
def test_small_blocks_give_the_same_predictions(name, monkeypatch):
    def predict():
        return (
            PREDICTORS[name]
            .fit(SMALL_RATINGS, None)
            .predict(SMALL_RATINGS.users[:300], SMALL_RATINGS.items[:300])
        )

    expected = predict()
    monkeypatch.setattr(knn, "BLOCK_CELLS", 500)
    assert predict() == pytest.approx(expected)


@pytest.mark.parametrize("predictor_class", PREDICTORS.values())
def test_fold_in_after_serialisation_matches_training_user(predictor_class):
    model = predictor_class.fit(SMALL_RATINGS, np.random.default_rng(0))
    stored = predictor_class.from_json(json.loads(json.dumps(model.to_json())))
    user_ratings = SMALL_RATINGS.take(SMALL_RATINGS.users == 3)
    unrated = np.setdiff1d(range(60), user_ratings.items)
    folded = np.add(*stored.fold_in(user_ratings.items, user_ratings.values))[unrated].clip(1, 5)
    assert folded == pytest.approx(model.predict(np.full(len(unrated), 3), unrated), abs=0.1)


def test_every_predictor_beats_the_global_mean():
    errors = {name: metrics["rmse"] for name, metrics in cross_validate(SMALL_RATINGS).items()}
    assert errors.pop("global_mean") > 1.1 * max(errors.values())


def test_selected_rank_follows_true_rank():
    def fit_rank(true_rank):
        rng = np.random.default_rng(0)
        true_ratings = rng.normal(size=(120, true_rank)) @ rng.normal(size=(true_rank, 80))
        values = true_ratings.ravel() + rng.normal(size=true_ratings.size)
        ratings = RatingMatrix(
            *np.divmod(np.arange(true_ratings.size), 80), values, true_ratings.shape
        )
        return AlsModel.fit(ratings, rng).items.shape[1] - 1

    assert fit_rank(1) == 2
    assert 8 <= fit_rank(7) < 32
