"""Query counts, windowing and parameter validation of the event log's pages."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from recommender.admin import event_log
from recommender.models import Constraint, Event, Posterior, Slate, Visitor
from tests.recommender.admin.helpers import MODELS, get_admin_url


def test_query_count_is_independent_of_event_log_size(unweighted_client, admin_client):
    def count_queries():
        pages = [
            *map(get_admin_url, instances),
            *(get_admin_url(instance).rsplit("/", 3)[0] + "/" for instance in instances),
        ]
        results = []
        for page in pages:
            with CaptureQueriesContext(connection) as queries:
                assert admin_client.get(page).status_code == 200
            results.append(len(queries))
        return results

    visitor = unweighted_client.click_books(2)
    first = Slate.objects.first()
    Constraint.objects.get_or_create(
        slate=first,
        visitor=visitor,
        defaults={"pairs": [[*first.items[:2], 1]], "status": "active"},
    )
    instances = [model.objects.first() for model in MODELS]
    count_queries()
    baseline = count_queries()
    shared_fields = {name: getattr(first, name) for name in ("visitor", "catalogue", "items")}
    slates = Slate.objects.bulk_create(
        Slate(**shared_fields, kind="picks", strategy="profile", features=first.features)
        for _ in range(1000)
    )
    Event.objects.bulk_create(
        Event(
            visitor=visitor, catalogue="books", type="click", slate=slate, item=first.items[n % 7]
        )
        for n, slate in enumerate(slates)
    )
    Constraint.objects.bulk_create(
        Constraint(slate=slate, visitor=visitor, pairs=[[*first.items[:2], 1]]) for slate in slates
    )
    Visitor.objects.bulk_create(Visitor(token_hash=n) for n in range(100))
    count_queries()
    # The pages of a visitor and a posterior also read the ratings from before the event window.
    baseline[MODELS.index(Visitor)] += 1
    baseline[MODELS.index(Posterior)] += 1
    assert count_queries() == baseline


def test_change_list_is_windowed_and_search_reaches_older_rows(
    unweighted_client, admin_client, monkeypatch
):
    monkeypatch.setattr(event_log, "WINDOW_SIZE", 2)
    visitor = unweighted_client.click_books(3)
    oldest = Slate.objects.earliest("created_at")
    Slate.objects.filter(pk=oldest.pk).update(created_at=timezone.now() - timedelta(days=9))
    page = admin_client.get("/admin/recommender/slate/", {"q": " "}).text
    assert str(oldest) not in page
    assert "Search to reach older ones" in page
    for query in ({"q": oldest.pk}, {"q": visitor.pk}, {"visitor": visitor.pk}):
        assert str(oldest) in admin_client.get("/admin/recommender/slate/", query).text


@pytest.mark.parametrize("model", MODELS)
def test_invalid_parameters_get_their_specific_response(book_client, admin_client, model):
    book_client.click_books(1)
    list_url, oversized_id = f"/admin/recommender/{model._meta.model_name}/", "9" * 32
    instance = model.objects.first()

    def get_rows(**query):
        response = admin_client.get(list_url, query)
        assert response.status_code == 200, query
        return list(response.context["cl"].result_list)

    assert instance in get_rows(q=instance.pk)
    assert instance in get_rows(o=9)
    assert get_rows(q=oversized_id) == get_rows(q=f"-{oversized_id}") == []
    for query in ({"visitor": oversized_id}, {"visitor": "x"}, {"item": 1}):
        assert admin_client.get(list_url, query).status_code == 400, query
    assert admin_client.get(f"{list_url}{instance.pk}/change/").status_code == 200
    for pk in ("x", oversized_id):
        assert admin_client.get(f"{list_url}{pk}/change/").status_code == 404


def test_nul_in_a_filter_is_rejected(admin_client):
    for query in "slate/?kind", "rule/?action", "experiment/?name", "population/?strategy":
        assert admin_client.get(f"/admin/recommender/{query}=%00").status_code == 400, query
