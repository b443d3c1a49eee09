"""Every endpoint in the OpenAPI schema rejects unknown input and past dates."""

import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from hotels.models import Hotel
from recommender.models import Event
from tests.support.accounts import create_staff_client
from tests.support.factories import create_server_client, get_error


@pytest.fixture
def staff(paris):
    staff = create_staff_client().consent()
    staff.server_headers = create_server_client().headers
    return staff


@pytest.fixture
def endpoints(staff):
    """Return the method, URL, query parameter names and body field names of each operation."""
    schema, hotel_id, endpoints = staff.get("schema/").json(), Hotel.objects.first().pk, []
    for path, operations in schema["paths"].items():
        has_uuid = "events" in path or "adjustments" in path
        url = path.format(id=uuid.uuid4() if has_uuid else hotel_id, reference=uuid.uuid4())
        for method, operation in operations.items():
            parameters = operation.get("parameters", [])
            query_fields = {field["name"] for field in parameters if field["in"] == "query"}
            body_fields = set()
            if "requestBody" in operation:
                reference = operation["requestBody"]["content"]["application/json"]["schema"][
                    "$ref"
                ]
                component = schema["components"]["schemas"][reference.rpartition("/")[2]]
                body_fields = set(component["properties"])
            endpoints.append((method.upper(), url, query_fields, body_fields))
    assert len(endpoints) >= 34
    return endpoints


def send_request(api_client, method, url, query=None, body=None):
    headers = api_client.headers
    if "/server/" in url:
        headers = api_client.server_headers
    elif url.endswith("rankings/"):
        body = {"hotels": [1], **(body or {})}
    data = json.dumps(body) if body else ""
    return api_client.client.generic(
        method, url, data, "application/json", headers=headers, query_params=query
    )


def test_every_endpoint_rejects_query_parameters_outside_its_schema(staff, endpoints):
    names = {"max_prise"}.union(*(query_fields for _, _, query_fields, _ in endpoints))
    for method, url, query_fields, _ in endpoints:
        for name in sorted(names - query_fields)[:: 8 if "batch" in url else 1]:
            response = send_request(staff, method, url, query={name: 1})
            assert get_error(response) == (400, name, "unknown"), (method, url)


@pytest.mark.parametrize("name", ["max_prise", "page", "sort"])
def test_every_endpoint_rejects_unknown_body_fields(staff, endpoints, name):
    for method, url, _, _ in endpoints:
        response = send_request(staff, method, url, body={name: 1})
        assert get_error(response) == (400, name, "unknown"), (method, url)


def test_every_endpoint_accepts_the_fields_in_its_schema(staff, endpoints):
    for method, url, query_fields, body_fields in endpoints:
        if query_fields or body_fields:
            query, body = dict.fromkeys(query_fields, "?"), dict.fromkeys(body_fields, ())
            if "events" in body:
                body["events"] = "?"  # An empty batch is valid.
            response = send_request(staff, method, url, query, body)
            assert response.status_code == 400, (method, url)
            assert "unknown" not in [error["code"] for error in response.json()["errors"]], url


def test_unknown_field_in_a_batch_fails_only_its_event(visitor_client):
    event = {"type": "click", "hotel": Hotel.objects.first().pk, "time": timezone.now()}
    events = [event | {"id": uuid.uuid4(), "slat": "x"}, event | {"id": uuid.uuid4()}]
    rejected, accepted = visitor_client.post("events/batch/", events=events).json()["results"]
    assert [(error["field"], error["code"]) for error in rejected["errors"]] == [
        ("slat", "unknown")
    ]
    assert (rejected["status"], accepted["status"], Event.objects.count()) == (400, 201, 1)


def test_every_endpoint_with_dates_rejects_a_past_check_in(staff, endpoints):
    dates, endpoint_count = {"check_in": "2020-05-01", "check_out": "2020-05-03"}, 0
    for method, url, query_fields, body_fields in endpoints:
        if "check_in" in query_fields | body_fields:
            query, body = (dates, None) if query_fields else (None, dates)
            response = send_request(staff, method, url, query, body)
            assert get_error(response) == (400, "check_in", "past"), (method, url)
            endpoint_count += 1
    assert endpoint_count >= 14


def test_check_in_is_valid_until_it_has_passed_in_every_time_zone(visitor_client, monkeypatch):
    search = {"destination": "paris", "check_in": "2040-05-01", "check_out": "2040-05-03"}
    deadline = datetime(2040, 5, 2, 12, tzinfo=UTC)
    monkeypatch.setattr(timezone, "now", lambda: deadline - timedelta(seconds=1))
    assert visitor_client.post("slates/", **search).status_code == 201
    monkeypatch.setattr(timezone, "now", lambda: deadline)
    assert get_error(visitor_client.post("slates/", **search)) == (400, "check_in", "past")


@pytest.mark.parametrize("url", ["/destinations/paris/", "/api/v1/docs/"])
def test_pages_ignore_tracking_parameters(paris, client, url):
    assert client.get(url, {"utm_source": "newsletter"}).status_code == 200
