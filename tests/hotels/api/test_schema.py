"""The OpenAPI schema is valid, and fuzzed responses conform to it."""

import io
from collections import defaultdict
from copy import deepcopy
from importlib import import_module

import pytest
import schemathesis
from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from allauth.account.utils import user_pk_to_url_str
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from hotels.api.schema import API_ROOT
from hotels.models import Hotel
from tests.hotels.api.endpoints import get_operations
from tests.support.accounts import create_staff_client
from tests.support.factories import PASSWORD, ApiClient, create_server_client
from trips.api.packages import EXAMPLE_PLAN
from users.models import User

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
EXAMPLE_COUNTS = {GenerationMode.POSITIVE: 5, GenerationMode.NEGATIVE: 2}
"""Examples for each endpoint. Raise the counts for a longer fuzz run."""


def test_schema_is_valid_and_annotates_every_endpoint(client):
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=io.StringIO())
    paths = client.get("/api/v1/schema/").json()["paths"]
    operations = [operation for path in paths.values() for operation in path.values()]
    views = [
        pattern.callback.cls
        for app in ("hotels", "trips")
        for pattern in import_module(f"{app}.api.urls").v1_patterns
        if pattern.callback.cls.schema is not None
    ]
    methods = "get", "post", "put", "patch", "delete"
    assert len(operations) == sum(hasattr(view, method) for view in views for method in methods)
    assert all(operation["summary"] for operation in operations)


@pytest.fixture
def wsgi_app(paris, settings, monkeypatch):
    """Return the WSGI application, inside the test's transaction and without rate limits."""
    settings.ACCOUNT_RATE_LIMITS = False
    settings.MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
    # A mail thread could not see the test's transaction.
    monkeypatch.setattr("users.mail.send_in_background", lambda get_message: None)
    settings.RECOMMENDER = {**settings.RECOMMENDER, "THROTTLE": False}
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    return get_wsgi_application()


class FuzzData:
    """A visitor with a history, a staff client, and valid ids that a fuzzer cannot guess."""

    def __init__(self):
        Hotel.objects.update(booking_url="https://hotel.invalid/")
        self.staff_client, self.visitor_client = (
            create_staff_client(),
            ApiClient().consent().authenticate("sign-up"),
        )
        self.visitor_client.click_best_items(4, lambda hotel: hotel["price"], destination="paris")
        slate, hotels = self.visitor_client.get_slate(destination="paris")
        for hotel, event_type in zip(hotels, ["save", "dismiss", "book_click"], strict=False):
            self.event = self.visitor_client.click(slate, hotel, type=event_type).json()["id"]
        self.valid_values = {
            "destination": "paris",
            "hotel": hotel["id"],
            "slate": slate,
            "reference": self.event,
            "external_id": hotel["external_id"],
            "username": "ada",
            "password": PASSWORD,
            "new_password": PASSWORD * 2,
            "email": "ada@example.com",
            "currency": "EUR",
            "user": "u1",
            "dry_run": False,
        }
        adjustment = {"action": "similar", "hotel": hotel["id"]}
        self.adjustment = self.visitor_client.post("me/taste/adjustments/", **adjustment).json()[
            "id"
        ]
        packages = self.visitor_client.post("packages/", **EXAMPLE_PLAN).json()
        self.package = {"slate": packages["id"], "position": 1, "slot": 0, "type": "lock"}
        self.package["token"] = packages["items"][0]["token"]
        self.trip = self.visitor_client.post("trips/", token=self.package["token"]).json()["id"]
        self.hotels = [hotel["id"] for hotel in hotels]
        user = User.objects.get(username="ada")
        address = EmailAddress.objects.create(user=user, email="ada@example.com")
        self.server_client = create_server_client()
        self.confirmation_key = EmailConfirmationHMAC(address).key
        self.reset_key = f"{user_pk_to_url_str(user)}-{default_token_generator.make_token(user)}"
        booking = {"user": "u1", "type": "booking", "external_id": hotel["external_id"]}
        self.server_client.post("server/events/", events=[booking])

    def substitute_ids(self, case):
        """Substitute valid ids into a generated case, and keep its other values."""
        for part in case.path_parameters, case.query, case.body:
            self.substitute_values(part)
        if "id" in case.path_parameters:
            case.path_parameters["id"] = (
                self.event if "events" in case.path else self.valid_values["hotel"]
            )
        if "adjustments/{id}" in case.path:
            case.path_parameters["id"] = self.adjustment
        if "trips/{reference}" in case.path:
            case.path_parameters["reference"] = self.trip
        if isinstance(case.body, dict):
            if "packages/" in case.path or "trips/" in case.path:
                has_slate = "slate" in case.body
                names = (case.body.keys() | ["position"] * has_slate) & self.package.keys()
                case.body |= {name: self.package[name] for name in names}
                case.body |= {"slot": 0} if "events" in case.path else {}
            if case.path.endswith("v1/rankings/") and isinstance(case.body.get("hotels"), list):
                case.body["hotels"] += self.hotels
            if "key" in case.body:
                case.body["key"] = self.reset_key if "reset" in case.path else self.confirmation_key
            if "sign-up" in case.path:
                case.body["username"] = "grace"

    def substitute_values(self, value):
        if isinstance(value, list):
            for element in value:
                self.substitute_values(element)
        elif isinstance(value, dict):
            self.substitute_values(list(value.values()))
            value.update(
                {name: self.valid_values[name] for name in value.keys() & self.valid_values}
            )
            if value.get("check_in") or value.get("check_out"):
                value.update(check_in="2040-05-01", check_out="2040-05-04")

    def send_case(self, wsgi_app, case):
        api_client = self.staff_client if "staff" in case.path else self.visitor_client
        api_client = self.server_client if "server" in case.path else api_client
        # Roll back, so that an erasure or a revocation does not affect the next case.
        with transaction.atomic():
            # The WSGI test transport does not decompress responses.
            headers = api_client.headers | {"Accept-Encoding": "identity"}
            response = case.call(app=wsgi_app, headers=headers)
            transaction.set_rollback(True)
        return response


def test_fuzzed_responses_conform_to_the_schema(wsgi_app):
    fuzz_data, success_bodies = FuzzData(), defaultdict(list)

    def check_case(case):
        for has_valid_ids in False, True:
            if has_valid_ids:
                fuzz_data.substitute_ids(case)
            response = fuzz_data.send_case(wsgi_app, case)
            case.validate_response(response, checks=CHECKS)
            if response.status_code < 300:
                success_bodies[case.operation.label].append(response.text)

    def fuzz_operation(operation, mode, example_count):
        @seed(9)
        @settings(
            max_examples=example_count, phases=[Phase.generate], suppress_health_check=HealthCheck
        )
        @given(operation.as_strategy(generation_mode=mode))
        def run_examples(case):
            check_case(case)

        run_examples()

    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", wsgi_app)
    schema.config.generation.update(with_security_parameters=False)
    for operation in (result.ok() for result in schema.get_all_operations()):
        request_body = get_operations()[operation.label.replace(API_ROOT, "")].get("requestBody")
        if request_body and (
            samples := request_body["content"]["application/json"].get("examples")
        ):
            example = samples["Example"]["value"]
            path_parameters = {"id": 1} if operation.path_parameters else {}
            check_case(operation.Case(path_parameters=path_parameters, body=deepcopy(example)))
        for mode, example_count in EXAMPLE_COUNTS.items():
            if mode.is_positive or operation.body or operation.query:
                fuzz_operation(operation, mode, example_count)
    assert success_bodies.keys() == {
        endpoint.replace(" ", f" {API_ROOT}") for endpoint in get_operations()
    }
    hotel_endpoints = [
        endpoint
        for endpoint in success_bodies
        if any('"review_count"' in body for body in success_bodies[endpoint])
    ]
    assert len(hotel_endpoints) >= 9, hotel_endpoints


def test_schema_violation_is_detected(wsgi_app, client):
    altered_schema = deepcopy(client.get("/api/v1/schema/").json())
    altered_schema["components"]["schemas"]["FoundHotel"]["properties"]["price"]["type"] = "string"
    case = schemathesis.openapi.from_dict(altered_schema)["/api/v1/hotels/"]["GET"].Case()
    with pytest.raises(FailureGroup, match="distinct failure"):
        case.validate_response(case.call(app=wsgi_app), checks=CHECKS)
