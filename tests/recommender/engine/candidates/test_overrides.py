import numpy as np

from hotels.demo import generate_hotel_rows
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.candidates.overrides import QuoteTable
from recommender.engine.features.types import Items
from tests.support.factories import build_item_index

ITEM_INDEX = build_item_index(generate_hotel_rows(1, 100))
PRICES = ITEM_INDEX.numeric_values["price"]


def test_missing_override_reads_as_none_through_every_accessor():
    prices = np.append([np.nan, 50], PRICES[2:])
    overridden = ITEM_INDEX.apply_overrides(
        QuoteTable(ITEM_INDEX.items.keys, ITEM_INDEX.available, {"price": prices})
    )
    assert overridden.take([1, 0]).values["price"] == [50, None]
    assert (
        overridden.items.column("price")[:2]
        == list(overridden.items.values["price"])[:2]
        == [None, 50]
    )
    assert np.allclose(
        overridden.design_matrix, ITEM_INDEX.basis.encode(overridden.items), atol=1e-6
    )


def test_overrides_in_another_key_order_are_realigned():
    item_index = ItemIndex(
        ITEM_INDEX.features, Items(list(ITEM_INDEX.items.keys), ITEM_INDEX.items.values)
    )
    keys = list(item_index.items.keys)
    for prices in (PRICES, PRICES[::-1]):
        overridden = item_index.apply_overrides(
            QuoteTable(keys, item_index.available, {"price": prices})
        )
        np.testing.assert_array_equal(overridden.numeric_values["price"], PRICES)
        keys.reverse()
