import gc
import pickle
import weakref
from copy import copy

import numpy as np

from recommender.engine.candidates.index import MAX_DERIVED_VALUES
from tests.support.factories import build_item_index

HOTELS = [{"price": 100}, {"price": 200}]


def test_derived_value_is_computed_once():
    item_index = build_item_index(HOTELS)
    assert item_index.get_derived("key", object) is item_index.get_derived("key", object)


def test_least_recently_used_derived_value_is_evicted():
    item_index = build_item_index(HOTELS)
    values = [item_index.get_derived(key, object) for key in range(MAX_DERIVED_VALUES + 1)]
    assert item_index.get_derived(1, object) is values[1]
    assert item_index.get_derived(0, object) is not values[0]


def test_derived_value_is_freed_with_the_index():
    item_index = build_item_index(HOTELS)
    reference = weakref.ref(item_index.get_derived("key", lambda: np.zeros(2)))
    assert reference() is not None
    del item_index
    gc.collect()
    assert reference() is None


def test_copies_do_not_share_derived_values():
    item_index = build_item_index(HOTELS)
    item_index.get_derived("key", lambda: "original")
    overridden = item_index.apply_overrides({"0": {"price": 300}})
    for duplicate in (overridden, copy(item_index), pickle.loads(pickle.dumps(item_index))):
        assert duplicate.get_derived("key", lambda: "recomputed") == "recomputed"
    assert overridden.base_index is item_index
