"""Pin the stored JSON of a basis and a population to what release 0.3.0 wrote."""

import numpy as np
import pytest

from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import Column
from recommender.engine.features.types import Items, Number, Place, Tags
from recommender.engine.strategies.baselines import PopularityStrategy
from recommender.engine.taste.population import Population
from recommender.engine.taste.prior import ARCHETYPES

FEATURES = [
    Number("price", prefer=-1, log=True, budget=True),
    Number("rating", prefer=1, counted_by="reviews"),
    Number("reviews", learn=False),
    Tags("amenities"),
    Place("place"),
]
ITEMS = Items(
    ["a", "b"],
    {
        "price": [100.0, 200.0],
        "rating": [7.0, 9.0],
        "reviews": [10.0, 30.0],
        "amenities": [["wifi"], []],
        "place": [[48.0, 2.0], [49.0, 3.0]],
    },
)
BASIS_VERSION = "5c188bcba70df2fa9c0f"
BASIS_JSON = {
    "format": 1,
    "scope": "paris",
    "terms": [
        [
            "number",
            {
                "name": "price",
                "prefer": -1,
                "log": True,
                "low": 100.5,
                "high": 199.5,
                "knots": [100.0, 200.0],
                "ranks": [0.25, 0.75],
                "ceilings": [110.0, 120.0, 130.0, 140.0, 150.0, 160.0, 170.0, 180.0, 190.0],
            },
        ],
        [
            "number",
            {
                "name": "rating",
                "prefer": 1,
                "log": False,
                "low": 7.01,
                "high": 8.99,
                "knots": [7.0, 9.0],
                "ranks": [0.25, 0.75],
                "ceilings": [],
            },
        ],
        ["tags", {"name": "amenities", "labels": ["wifi"]}],
        [
            "place",
            {
                "name": "place",
                "centre": [48.5, 2.5],
                "spread": [0.37064492216456635, 0.37064492216456635],
            },
        ],
    ],
    "shrinkers": {
        "rating": {"counted_by": "reviews", "usual": 8.5, "caution": 1.0, "usual_count": 20.0}
    },
}
BASIS_JSON["average"] = [
    -0.001812, -0.5, -0.5, -0.5, -0.5, -0.5, -0.5, -0.352941, -0.222222, -0.105263, 0.144594,
    0.5, 0.0, 0.0, -1.819801, 0.494825, 0.21422, 0.013063, 0.000112, 0.0, 0.21422, 0.09274,
    0.005658, 9.7e-05, 0.000112, 0.013063, 0.005658, 0.00069, 0.005658, 0.013063, 0.000112,
    9.7e-05, 0.005658, 0.09274, 0.21422, 0.0, 0.000112, 0.013063, 0.21422, 0.494825,
]  # fmt: skip
POPULATION_JSON = {
    "format": 1,
    "columns": [["price", "slope", ""]],
    "shares": [1.0],
    "means": (
        "k05VTVBZAQB2AHsnZGVzY3InOiAnPGY0JywgJ2ZvcnRyYW5fb3JkZXInOiBGYWxzZSwgJ3NoYXBlJzog"
        "KDEsIDEpLCB9ICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAg"
        "ICAgICAgIAoAAADA"
    ),
    "covariances": (
        "k05VTVBZAQB2AHsnZGVzY3InOiAnPGY0JywgJ2ZvcnRyYW5fb3JkZXInOiBGYWxzZSwgJ3NoYXBlJzog"
        "KDEsIDEsIDEpLCB9ICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAg"
        "ICAgICAgIAoAAIBA"
    ),
    "reserves": {"low budget": 0.01},
    "newest": ["0123456789ab"],
    "positions": [0.0, -0.25],
    "appeal": {"a": 0.5},
}


def test_fitted_basis_has_the_pinned_json_and_version():
    basis = Basis.fit(FEATURES, ITEMS, "paris")
    assert basis.to_json() == BASIS_JSON
    assert basis.version == BASIS_VERSION


def test_pinned_basis_loads_with_the_same_version_and_encoding():
    basis = Basis.from_json(BASIS_JSON)
    assert basis.version == BASIS_VERSION
    assert np.array_equal(basis.encode(ITEMS), Basis.fit(FEATURES, ITEMS).encode(ITEMS))


def test_pinned_population_loads_and_round_trips():
    population = Population.from_json(POPULATION_JSON)
    assert population.columns == [Column("price", "slope")]
    assert population.clusters.means.tolist() == [[-2]]
    assert population.clusters.covariances.tolist() == [[[4]]]
    assert population.click_biases.get_item_biases(["a", "b"]).tolist() == [0.5, 0]
    assert population.to_json() == POPULATION_JSON


def test_archetype_names_are_the_stored_keys():
    assert ", ".join(ARCHETYPES) == (
        "more is better, ideal point, easy-going, exacting, low budget, middle budget, "
        "high budget, must-have tags, favourite district"
    )


@pytest.mark.parametrize("stored_format", [2, None])
@pytest.mark.parametrize(
    ("load", "stored"),
    [
        (Basis.from_json, BASIS_JSON),
        (Population.from_json, POPULATION_JSON),
        (PopularityStrategy, {"lifts": {}}),
    ],
)
def test_unknown_format_is_rejected(load, stored, stored_format):
    load(stored | {"format": 1})
    with pytest.raises(ValueError, match=f"has format {stored_format}, but .* reads format 1"):
        load(stored | {"format": stored_format})
