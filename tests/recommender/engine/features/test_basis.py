import json

import numpy as np
import pytest

from hotels.demo import generate_hotel_rows
from recommender.engine.features.basis import Basis
from recommender.engine.features.encoders import Column
from tests.support.factories import build_item_index

HOTELS = generate_hotel_rows(3, 400)


def test_outlier_does_not_compress_other_values():
    clean_index, outlier_index = (
        build_item_index(HOTELS),
        build_item_index([*HOTELS, {**HOTELS[0], "price": 1e6}]),
    )
    slope_column = clean_index.basis.column_indices[Column("price", "slope")]
    assert outlier_index.design_matrix[:-1, slope_column].std() == pytest.approx(
        clean_index.design_matrix[:, slope_column].std(), rel=0.1
    )


def test_missing_value_is_imputed_as_the_mean():
    item_index = build_item_index(
        [*HOTELS, {**HOTELS[0], "rating": None}, {**HOTELS[0], "rating": 0}]
    )
    rating_columns = [
        index
        for column, index in item_index.basis.column_indices.items()
        if column.feature == "rating"
    ]
    assert not item_index.design_matrix[-2, rating_columns].any()
    assert item_index.design_matrix[-1, rating_columns[0]] < -0.5
    assert item_index.design_matrix[:, rating_columns].mean(axis=0) == pytest.approx(0, abs=1e-4)


def test_missing_or_constant_feature_is_omitted():
    item_index = build_item_index([{**hotel, "price": None, "stars": 3} for hotel in HOTELS])
    features = {column.feature for column in item_index.basis.columns}
    assert features == {"distance_km", "rating", "amenity_count", "amenities", "place"}


def test_json_round_trip_preserves_version_and_encoding():
    item_index = build_item_index(HOTELS)
    restored = Basis.from_json(json.loads(json.dumps(item_index.basis.to_json())))
    assert restored.version == item_index.basis.version
    assert np.array_equal(restored.encode(item_index.items), item_index.design_matrix)


def test_different_items_change_the_version():
    assert build_item_index(HOTELS).basis.version != build_item_index(HOTELS[:300]).basis.version


def test_numeric_scaling_transfers_between_scopes_but_location_does_not():
    target_index = build_item_index(HOTELS, "target")
    source_index = build_item_index(
        [{**hotel, "price": 10 * hotel["price"]} for hotel in HOTELS], "source"
    )
    transferred = target_index.basis.encode_from(source_index.basis, source_index.items)
    location_mask = np.array([column.feature == "place" for column in target_index.basis.columns])
    assert transferred[:, ~location_mask] == pytest.approx(
        target_index.design_matrix[:, ~location_mask], abs=1e-4
    )
    assert not transferred[:, location_mask].any()
