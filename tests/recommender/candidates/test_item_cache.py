"""Ownership and invalidation of the catalogue caches."""

import gc
import weakref

from hotels.catalogue import HOTELS
from recommender.candidates.context import get_serving_context
from recommender.host import edition_of, get_derived, one_moment

DATES = {"check_in": "2099-05-01", "check_out": "2099-05-04"}


def test_overridden_index_is_freed_with_its_scope(paris):
    stale_index = weakref.ref(get_serving_context(HOTELS, "paris", DATES).item_index)
    HOTELS.changed()
    get_serving_context(HOTELS, "paris")
    gc.collect()
    assert stale_index() is None


def test_context_is_built_once_for_each_occasion_in_a_snapshot(paris):
    with one_moment():
        context = get_serving_context(HOTELS, "paris", DATES)
        assert get_serving_context(HOTELS, "paris", dict(DATES)) is context
        assert get_serving_context(HOTELS, "paris") is not context
    assert get_serving_context(HOTELS, "paris", DATES) is not context


def test_derived_values_are_discarded_with_their_owner(paris):
    for arguments, expected_retained in [
        ({"scopes": []}, [True, True]),
        ({"scopes": ["lyon"]}, [False, True]),
        ({"scopes": ["paris"], "quotes_only": True}, [False, False]),
        ({"scopes": ["paris"]}, [False, False]),
        ({"quotes_only": True}, [False, False]),
        ({}, [False, False]),
    ]:
        values = {scope: get_derived(HOTELS, "key", object, scope) for scope in (None, "paris")}
        version = edition_of(HOTELS)
        HOTELS.changed(**arguments)
        retained = [get_derived(HOTELS, "key", object, scope) is values[scope] for scope in values]
        assert retained == expected_retained, arguments
        assert (edition_of(HOTELS) == version) == expected_retained[0]
