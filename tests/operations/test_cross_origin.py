"""CORS and response compression."""

import gzip

import pytest
from django.core.exceptions import ImproperlyConfigured

from config import environment

ORIGIN = "https://www.hotels.example"


def test_only_listed_origins_may_call_the_visitor_api(client, settings, db):
    settings.CORS_ALLOWED_ORIGINS = [ORIGIN]
    settings.MIDDLEWARE = [settings.CORS_MIDDLEWARE, *settings.MIDDLEWARE]

    def send_preflight(path, origin=ORIGIN):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return client.options(path, headers=headers).headers

    headers = send_preflight("/api/v1/events/")
    assert headers["Access-Control-Allow-Origin"] == ORIGIN
    assert "authorization" in headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in headers
    assert "Access-Control-Allow-Origin" not in send_preflight("/api/v1/events/", "https://a.test")
    for path in "/", "/admin/login/", "/api/v1/server/events/":
        assert "Access-Control-Allow-Origin" not in send_preflight(path)
    error = client.get("/api/v1/me/export/", headers={"Origin": ORIGIN})
    assert (error.status_code, error["Access-Control-Expose-Headers"]) == (401, "Retry-After")


def test_origins_are_validated(monkeypatch):
    monkeypatch.setenv("ORIGINS", f"{ORIGIN.upper()}/, http://localhost:3000")
    assert environment.get_origins("ORIGINS") == [ORIGIN, "http://localhost:3000"]
    for value in "*", "hotels.example", f"{ORIGIN}/search", "https://*.hotels.example":
        monkeypatch.setenv("ORIGINS", value)
        with pytest.raises(ImproperlyConfigured, match="ORIGINS"):
            environment.get_origins("ORIGINS")


def test_only_large_api_responses_are_compressed(client, paris):
    headers, path = {"Accept-Encoding": "gzip"}, "/api/v1/hotels/?destination=paris"
    assert gzip.decompress(client.get(path, headers=headers).content) == client.get(path).content
    for path in "/", "/api/v1/docs/", "/api/v1/me/export/":
        assert "Content-Encoding" not in client.get(path, headers=headers)
