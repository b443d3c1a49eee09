import pytest

from recommender.models import Slate, Visitor

PROMPT = "May we learn your taste?"


def test_consent_is_recorded_once_with_its_version(paris, client):
    assert PROMPT in client.get("/").text
    cookie = client.post("/privacy/agree/").cookies["personalise"]
    client.post("/privacy/agree/")
    assert Visitor.objects.get().consent_wording == "site-1"
    assert cookie["httponly"]
    assert PROMPT not in client.get("/").text


def test_cookie_alone_determines_consent_status(paris, client):
    """Version 0.1.0 set the cookie to these two values."""
    created = client.post("/api/v1/visitors/", content_type="application/json")
    client.cookies["personalise"] = created.json()["token"]
    assert "Picked for you" in client.get("/destinations/paris/").text
    assert Visitor.objects.get().slates.count() == 2
    client.cookies["personalise"] = "no"
    assert PROMPT not in client.get("/").text


def test_declined_consent_persists_without_a_visitor(paris, client):
    client.post("/privacy/decline/")
    assert PROMPT not in client.get("/destinations/paris/").text
    assert not Visitor.objects.exists()


def test_withdrawing_consent_erases_exported_history(paris, client):
    client.post("/privacy/agree/")
    client.get("/destinations/paris/")
    assert len(client.get("/privacy/download/").json()["slates"]) == 2
    client.post("/privacy/decline/", {"confirm": "yes"})
    assert not Slate.objects.exists()
    assert client.get("/privacy/download/").status_code == 404


@pytest.mark.parametrize(
    ("next_url", "expected_location"),
    [("/privacy/?a=1", "/privacy/?a=1"), ("//example.com", "/"), ("https://example.com", "/")],
)
def test_redirect_is_limited_to_same_origin_urls(db, client, next_url, expected_location):
    assert client.post("/privacy/agree/", {"next": next_url})["Location"] == expected_location


def test_consent_requires_csrf_token(db, client):
    client.handler.enforce_csrf_checks = True
    assert client.post("/privacy/agree/").status_code == 403


def test_privacy_page_shows_visitor_retention_period(visitor_client, client, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "IDLE_VISITOR_DAYS": 45}
    client.post("/privacy/agree/")
    assert "erased after 45 days away" in client.get("/privacy/").text
