"""Every error under `/api/` uses the error envelope."""

import pytest

from hotels.catalogue import HOTELS
from recommender.api.throttling import RequestThrottle
from tests.support.factories import get_error

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "request_line",
    [
        "GET /api/",
        "GET /api/v2/hotels/",
        "GET /api/v1/hotels/abc/",
        f"GET /api/v1/hotels/{10**30}/",
        "DELETE /api/v1/events/17/",
        "POST /api/v1/nothing/",
        "POST /api/v1/slates",
    ],
)
def test_unknown_path_uses_the_error_envelope(client, request_line):
    client.handler.enforce_csrf_checks = True
    assert get_error(client.generic(*request_line.split())) == (404, None, "not_found")


def test_get_without_trailing_slash_is_redirected(client):
    assert client.get("/api/v1/hotels?page=2")["Location"] == "/api/v1/hotels/?page=2"


@pytest.mark.parametrize(
    "request_line", ["GET slates/", "PATCH hotels/", "POST schema/", "POST docs/"]
)
def test_unsupported_method_uses_the_error_envelope(client, request_line):
    method, path = request_line.split()
    response = client.generic(method, f"/api/v1/{path}")
    assert get_error(response) == (405, None, "method_not_allowed")
    assert method not in response["Allow"]


def test_response_is_json_for_any_accept_header(client):
    response = client.get("/api/v1/destinations/", headers={"Accept": "text/html"})
    assert response.json()["count"] == 0
    assert get_error(client.get("/api/v1/destinations/?format=xml")) == (400, "format", "unknown")


def test_body_over_djangos_limit_uses_the_error_envelope(client):
    response = client.post("/api/v1/slates/", " " * 3_000_000, "application/json")
    assert get_error(response) == (413, None, "too_large")


def test_chunked_body_is_rejected(client):
    response = client.generic("POST", "/api/v1/slates/", headers={"Transfer-Encoding": "chunked"})
    assert get_error(response) == (411, None, "length_required")


@pytest.mark.parametrize("depth", [250, 1000, 50_000])
def test_deeply_nested_field_is_rejected(client, depth):
    body = f'{{"sort": {"[" * depth}{"]" * depth}}}'
    assert get_error(client.post("/api/v1/slates/", body, "application/json"))[0] == 400


def test_too_many_parameters_are_rejected(client):
    assert get_error(client.get(f"/api/v1/hotels/?{'a=1&' * 2000}"))[2] == "too_many_parameters"


def test_error_message_can_quote_a_lone_surrogate(client):
    content_type = "application/json; charset=utf-7"
    response = client.generic("GET", "/api/v1/hotels/?sort=%2B2AA-", CONTENT_TYPE=content_type)
    assert get_error(response) == (400, "sort", "invalid_choice")


def test_throttled_response_has_retry_after(visitor_client, monkeypatch):
    monkeypatch.setattr(RequestThrottle, "max_per_minute", 0)
    response = visitor_client.get("hotels/")
    assert get_error(response) == (429, None, "throttled")
    assert 0 < int(response["Retry-After"]) <= 60


def test_server_error_and_invalid_host_use_the_error_envelope(visitor_client, monkeypatch):
    monkeypatch.setattr(HOTELS, "parse_search", None)
    visitor_client.client.raise_request_exception = False
    assert get_error(visitor_client.post("slates/")) == (500, None, "server_error")
    response = visitor_client.client.get("/api/v1/hotels/", headers={"Host": "elsewhere.invalid"})
    assert get_error(response) == (400, None, "bad_request")
