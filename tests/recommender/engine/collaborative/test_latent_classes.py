import json

import numpy as np
import pytest

from recommender.engine.collaborative.latent_classes import LatentClassModel
from recommender.engine.collaborative.matrix import RatingMatrix

ITEM_COUNT, RATINGS_PER_VISITOR = 60, 25


def generate_ratings(class_count, rng, visitor_count=300):
    """Generate ratings in which class `c` likes the items with `item % class_count == c`."""
    users = np.arange(visitor_count).repeat(RATINGS_PER_VISITOR)
    items = np.concatenate(
        [rng.permutation(ITEM_COUNT)[:RATINGS_PER_VISITOR] for _ in range(visitor_count)]
    )
    probabilities = np.where(items % class_count == users % class_count, 0.6, 0.05)
    values = np.where(rng.random(len(users)) < probabilities, 10.0, 3.0)
    return RatingMatrix(users, items, values, (visitor_count, ITEM_COUNT))


def predict_lifts(model, *items):
    return model.fold_in(np.array(items), np.full(len(items), 10.0))[1]


@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_fit_recovers_classes_and_lifts_their_items(class_count):
    rng = np.random.default_rng(class_count)
    stored = json.dumps(LatentClassModel.fit(generate_ratings(class_count, rng), rng).to_json())
    model = LatentClassModel.from_json(json.loads(stored))
    assert model.mixture_weights == pytest.approx(np.full(class_count, 1 / class_count), abs=0.05)
    for class_index in range(class_count):
        lifts = predict_lifts(model, class_index, class_index + class_count)
        class_mask = np.arange(ITEM_COUNT) % class_count == class_index
        assert lifts[class_mask].min() > max(lifts[~class_mask].max(), 0.5)


def test_homogeneous_visitors_give_small_lifts():
    rng = np.random.default_rng(0)
    assert (
        np.abs(predict_lifts(LatentClassModel.fit(generate_ratings(1, rng), rng), 0, 1)).max() < 0.5
    )


@pytest.mark.parametrize("value", [0.0, 10.0])
def test_constant_ratings_give_zero_lift(value):
    ratings = RatingMatrix(np.arange(3), np.zeros(3, dtype=int), np.full(3, value), (3, 1))
    model = LatentClassModel.fit(ratings, np.random.default_rng(0))
    assert predict_lifts(model, 0) == pytest.approx(0, abs=1e-3)
