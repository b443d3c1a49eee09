"""Visitor tokens, export, erasure and the rate limit on new visitors."""

import hashlib

import pytest

from recommender.api.throttling import NewVisitorThrottle
from recommender.learning.posteriors import update_posterior
from recommender.models import Constraint, Event, Posterior, Slate, Visitor
from tests.support.factories import ApiClient, get_error


def test_only_the_token_hash_is_stored(visitor_client):
    (visitor,) = Visitor.objects.values()
    assert visitor["token_hash"] == hashlib.sha256(visitor_client.token.encode()).hexdigest()
    assert visitor_client.token not in str(visitor)


def test_creating_a_visitor_is_one_insert(db, client, settings, django_assert_num_queries):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "THROTTLE": False}
    with django_assert_num_queries(1):
        assert client.post("/api/v1/visitors/", content_type="application/json").status_code == 201


@pytest.mark.parametrize("header", ["Bearer wrong", "Bearer ", "Basic abc", "Bearer é"])
def test_invalid_token_is_rejected(visitor_client, header):
    visitor_client.headers = {"Authorization": header}
    assert visitor_client.post("slates/", destination="paris").status_code == 401


def test_export_contains_only_the_visitors_events(visitor_client, client):
    ApiClient(client).consent().click_best_items(1, lambda hotel: 0, destination="paris")
    slate, hotels = visitor_client.get_slate(destination="paris")
    ids = [visitor_client.click(slate_id, hotels[0]).json()["id"] for slate_id in (slate, None)]
    events = visitor_client.get("me/export/").json()["events"]
    assert [(event["id"], event["slate"]) for event in events] == [(ids[0], slate), (ids[1], None)]


def test_erasure_deletes_all_visitor_rows(visitor_client, client):
    visitor_client.click_best_items(2, lambda hotel: 0, destination="paris")
    update_posterior(Visitor.objects.get().pk)
    models = [Visitor, Slate, Event, Constraint, Posterior]
    assert all(model.objects.exists() for model in models)
    assert client.delete("/api/v1/me/", headers=visitor_client.headers).status_code == 204
    assert not any(model.objects.exists() for model in models)
    assert get_error(visitor_client.get("me/export/")) == (401, None, "unknown_token")


def test_visitor_creation_is_throttled_unless_disabled(db, client, monkeypatch, settings):
    monkeypatch.setattr(NewVisitorThrottle, "max_per_minute", 2)
    responses = [ApiClient(client).post("visitors/") for _ in range(5)]
    throttled = next(response for response in responses if response.status_code == 429)
    assert 0 < int(throttled["Retry-After"]) <= 60
    settings.RECOMMENDER = {**settings.RECOMMENDER, "THROTTLE": False}
    assert ApiClient(client).post("visitors/").status_code == 201
