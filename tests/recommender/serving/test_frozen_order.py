"""A frozen order neither repeats nor skips an item when the catalogue changes."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.host import BEST, Search, Visitor, browse, record_event
from recommender.models import CachedRanking, Rule
from recommender.serving.frozen_order import FrozenOrder, compute_item_id
from tests.support.factories import create_destination

SEARCH = Search("paris", at_most={"price": 900})


def browse_page(number, search=SEARCH):
    return browse(HOTELS, Visitor.objects.get(), search, BEST, number, 50)


def get_keys(results):
    return [entry.key for entry in results.entries]


def set_price(key, price):
    hotel = Hotel.objects.get(pk=key)
    hotel.price = price
    hotel.save()


@settings(max_examples=300)
@given(
    st.permutations(range(1, 31)),
    st.lists(st.sets(st.integers(1, 40), max_size=12), max_size=10),
    st.integers(1, 8),
    st.booleans(),
)
def test_pages_neither_repeat_nor_skip(initial_ids, changes, size, reads_until_empty):
    order, matching = FrozenOrder(np.array(initial_ids)), set(initial_ids)
    always_matching, shown_ids, has_reached_end = set(matching), [], False
    for index in count():
        matching ^= changes[index] if index < len(changes) else set()
        always_matching &= matching
        matching_ids = np.array(sorted(matching), dtype=np.int64)
        page = slice(index * size, (index + 1) * size)
        order = order.reconcile(matching_ids, page.start, matching_ids.copy)
        order, page_ids = order.take_page(page, len(matching))
        order = FrozenOrder.from_bytes(order.to_bytes())
        is_last = page.stop >= len(matching)
        assert set(page_ids) <= matching
        assert is_last or len(page_ids) == size
        shown_ids += page_ids.tolist()
        if is_last and not has_reached_end:
            assert matching <= set(shown_ids)
            has_reached_end = True
        if is_last and not (reads_until_empty and len(page_ids)):
            break
    assert len(shown_ids) == len(set(shown_ids))
    expected = [item_id for item_id in initial_ids if item_id in always_matching]
    assert [item_id for item_id in shown_ids if item_id in always_matching] == expected


@given(st.lists(st.text(max_size=20) | st.from_regex(r"\d{1,20}", fullmatch=True), unique=True))
def test_distinct_keys_round_trip_as_distinct_ids(keys):
    item_ids = [compute_item_id(key) for key in keys]
    order = FrozenOrder(np.array(item_ids, dtype=np.int64), dict.fromkeys(item_ids[:2], 7), 20, 3)
    assert FrozenOrder.from_bytes(memoryview(order.to_bytes())) == order
    assert len(set(item_ids)) == len(keys)


def test_order_of_consecutive_keys_takes_two_bytes_per_item():
    item_ids = np.random.default_rng(0).permutation(5000) + 1_000_000
    assert len(FrozenOrder(item_ids).to_bytes()) < 10_500


def test_browse_continues_through_clicks_and_changes_of_items_and_rules(visitor_client, paris):
    newly_matching = str(Hotel.objects.first().pk)
    set_price(newly_matching, 1000)
    expected = [key for number in range(1, 7) for key in get_keys(browse_page(number))]
    first_page = browse_page(1)
    record_event(HOTELS, Visitor.objects.get(), "click", expected[40], first_page.slate)
    Hotel.objects.filter(pk__in=expected[:3]).delete()
    set_price(expected[10], 1000)
    set_price(expected[200], 5)
    set_price(newly_matching, 50)
    Rule.objects.create(catalogue="hotels", action="block", item=expected[60])
    Rule.objects.create(catalogue="hotels", action="pin", item=expected[250], position=1)
    pages = [get_keys(browse_page(number)) for number in range(2, 8)]
    assert [len(page) for page in pages[:4]] == [50] * 4
    assert [key for page in pages for key in page] == [
        *expected[50:60],
        *expected[61:],
        newly_matching,
    ]
    assert get_keys(browse_page(1))[:3] == [expected[250], *expected[3:5]]
    assert CachedRanking.objects.count() == 1


def test_promotion_is_disclosed_until_the_first_page_removes_it(visitor_client):
    expected = get_keys(browse_page(1)) + get_keys(browse_page(2)) + get_keys(browse_page(3))
    rule = Rule.objects.create(catalogue="hotels", action="pin", item=expected[120], position=51)
    browse_page(1)
    rule.delete()
    entry = browse_page(2).entries[0]
    assert (entry.key, entry.promoted) == (expected[120], True)
    assert [key for number in (1, 2, 3) for key in get_keys(browse_page(number))] == expected


@pytest.mark.parametrize("search", [SEARCH, Search("paris", at_most={"price": 0})])
def test_unchanged_order_is_not_written_again(
    visitor_client, search, django_assert_max_num_queries
):
    browse_page(1, search)
    create_destination("Lyon", 5)
    browse_page(1, search)
    with django_assert_max_num_queries(5) as queries:
        browse_page(1, search)
    assert all(query["sql"].startswith("SELECT") for query in queries)
