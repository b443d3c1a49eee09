"""Writes that send no signal take effect after `Catalogue.cache_max_age`."""

import time

import pytest
from django.db.models import F

from recommender.candidates import context, item_cache
from recommender.host import (
    BEST,
    Search,
    browse,
    edition_of,
    rank,
    recommend,
    record_event,
    visitor_of,
)
from tests.bookshop.models import Magazine


@pytest.fixture
def expire_caches(monkeypatch):
    """Return a function that advances the caches' clock past the default maximum age."""
    clock = [time.monotonic()]
    monkeypatch.setattr(item_cache, "monotonic", lambda: clock[-1])
    return lambda: clock.append(clock[-1] + 61)


def browse_keys(catalogue, visitor=None, **filters):
    return [entry.key for entry in browse(catalogue, visitor, Search(**filters), BEST).entries]


@pytest.mark.parametrize("is_new_process", [False, True])
def test_updated_prices_and_hidden_items_take_effect(
    register_catalogue, magazines, consenting_request, expire_caches, is_new_process
):
    catalogue = register_catalogue(
        queryset=lambda self, scope: Magazine.objects.filter(price__lt=4), strategy="popular"
    )
    visitor, keys = visitor_of(consenting_request), [magazine.pk for magazine in magazines]
    assert browse_keys(catalogue, visitor) == keys[:3]
    recommend(catalogue, visitor, Search(), reuse=True)
    Magazine.objects.update(price=5 - F("price"))
    assert browse_keys(catalogue, visitor) == keys[:3]
    if is_new_process:
        item_cache._get_scope_cache().clear()
    else:
        expire_caches()
    assert browse_keys(catalogue) == keys[:0:-1]
    assert browse_keys(catalogue, visitor) == keys[1:]  # The frozen order, with the new item last.
    entries = recommend(catalogue, visitor, Search(), reuse=True).entries
    assert {entry.key for entry in entries} == set(keys[1:])


def test_detected_change_advances_the_edition_once(register_catalogue, magazines, expire_caches):
    catalogue, editions = register_catalogue(), []
    for price in None, 9, None:
        if price:
            Magazine.objects.update(price=price)
        expire_caches()
        browse_keys(catalogue)
        editions.append(edition_of(catalogue))
    assert editions[0] < editions[1] == editions[2]


def test_unchanged_items_retain_the_index_and_frozen_order(
    register_catalogue, magazines, consenting_request, expire_caches
):
    catalogue, visitor = (
        register_catalogue(quotes=lambda *_: {"007": {"price": 9}}),
        visitor_of(consenting_request),
    )
    search = Search(occasion={"day": "monday"})
    first_page = browse(catalogue, visitor, search, BEST)
    item_index = context.get_serving_context(catalogue, "", search.occasion).item_index
    record_event(catalogue, visitor, "click", first_page.entries[-1].key, first_page.slate)
    expire_caches()
    reloaded_page = browse(catalogue, visitor, search, BEST)
    assert (reloaded_page.slate, reloaded_page.outdated) == (first_page.slate, True)
    assert context.get_serving_context(catalogue, "", search.occasion).item_index is item_index


def test_quotes_expire(register_catalogue, magazines, expire_caches):
    quotes = {}
    catalogue = register_catalogue(quotes=lambda *_: quotes, strategy="popular")
    assert browse_keys(catalogue, occasion={"day": "monday"})[0] != "007"
    quotes["007"] = {"price": 0.1}
    expire_caches()
    assert browse_keys(catalogue, occasion={"day": "monday"})[0] == "007"


def test_descriptions_and_scopes_expire(register_catalogue, magazines, expire_caches):
    source = {"name": "old", "scope": None}
    catalogue = register_catalogue(
        describe=lambda self, keys: dict.fromkeys(keys, source["name"]),
        scope_of=lambda self, key: source["scope"] if key == "007" else "",
    )
    keys = [magazines[0].pk, "007"]
    assert [entry.item for entry in rank(catalogue, None, keys).entries] == ["old"]
    source.update(name="new", scope="")
    expire_caches()
    assert [entry.item for entry in rank(catalogue, None, keys).entries] == ["new", "new"]


def test_none_disables_expiry(
    register_catalogue, magazines, expire_caches, django_assert_num_queries
):
    catalogue = register_catalogue(cache_max_age=None)
    browse_keys(catalogue)
    expire_caches()
    with django_assert_num_queries(1):
        browse_keys(catalogue)
