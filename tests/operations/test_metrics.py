from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from recommender.learning import updates
from recommender.models import Event, Visitor

TOKEN = "a-token-for-the-scraper"


def scrape_metrics(authorization=f"Bearer {TOKEN}"):
    return Client().get("/metrics", headers={"Authorization": authorization})


def get_gauges():
    families = text_string_to_metric_families(scrape_metrics().text)
    return {sample.name: sample.value for family in families for sample in family.samples}


@pytest.fixture
def metrics_enabled(settings, db):
    settings.METRICS_TOKEN = TOKEN


@pytest.mark.parametrize("authorization", ["", "Bearer ", f"Bearer {TOKEN}"])
def test_endpoint_is_absent_without_a_configured_token(db, authorization):
    assert scrape_metrics(authorization).status_code == 404


@pytest.mark.parametrize("authorization", ["", "Bearer ", TOKEN, f"Bearer {TOKEN}x", "Bearer é"])
def test_endpoint_requires_the_token(metrics_enabled, authorization):
    assert (scrape_metrics(authorization).status_code, scrape_metrics().status_code) == (401, 200)


def test_labels_contain_no_client_supplied_text(metrics_enabled, client):
    for path in "/destinations/private/", "/private/":
        client.generic("PRIVATE", path)
    text = scrape_metrics().text
    assert 'method="other",route="/destinations/<str:slug>/"' in text
    assert "private" not in text.lower()


def test_gauges_report_an_overdue_update(metrics_enabled, visitor_client):
    visitor_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    Event.objects.update(created_at=F("created_at") - timedelta(minutes=10))
    gauges = get_gauges()
    assert (gauges["innkling_updates_waiting"], gauges["innkling_recent_slates"]) == (1, 2)
    assert gauges["innkling_pipeline_lag_seconds"] >= 600
    updates.run_update(Visitor.objects.get().pk)
    assert (
        get_gauges()["innkling_updates_waiting"]
        == get_gauges()["innkling_pipeline_lag_seconds"]
        == 0
    )
