"""The cache of each visitor's posterior and rankings."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hotels.catalogue import HOTELS
from recommender.candidates.context import get_serving_context
from recommender.host import Search, Visitor
from recommender.learning import posterior_cache
from tests.support.factories import ApiClient

SEARCH = Search("paris")


@given(st.lists(st.sampled_from([-1.5, -0.0, 0.0, 1.0, 2.0]), max_size=200))
def test_items_with_equal_scores_remain_in_row_order(scores):
    scores = np.array(scores, dtype=np.float32)
    expected = np.argsort(-scores, kind="stable").tolist()
    assert posterior_cache.argsort_descending(scores).tolist() == expected


def test_error_evicts_only_that_visitors_entry(visitor_client, client):
    for api_client in visitor_client, ApiClient(client).consent():
        api_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    visitors, context = [*Visitor.objects.all(), None], get_serving_context(HOTELS, "paris")
    rankings = [posterior_cache.get_ranking(visitor, context, SEARCH) for visitor in visitors]

    def raise_unless_fallback(context, lookup):
        if not context.failed_strategy:
            raise FloatingPointError

    posterior_cache.run_with_fallback(visitors[0], context, SEARCH, raise_unless_fallback)
    assert [
        posterior_cache.get_ranking(visitor, context, SEARCH) is ranking
        for visitor, ranking in zip(visitors, rankings, strict=True)
    ] == [False, True, True]


def test_entry_size_is_bounded_across_occasions(paris, monkeypatch):
    monkeypatch.setattr(posterior_cache, "MAX_ENTRY_BYTES", 100_000)
    posterior_cache._cache.clear()
    context = get_serving_context(HOTELS, "paris")
    for day in range(50):
        posterior_cache.get_ranking(None, context, Search("paris", occasion={"day": str(day)}))
    (entry,) = posterior_cache._cache._values.values()
    assert 50_000 < posterior_cache._count_bytes(entry) <= 100_000
