"""API keys: authentication, scopes, revocation and the rate limit."""

import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from rest_framework.response import Response

from hotels.catalogue import HOTELS
from recommender.api.server.base import ServerView
from recommender.catalogues.versions import get_catalogue_state
from recommender.models import ApiKey
from tests.support.accounts import create_staff_client
from tests.support.factories import ApiClient


class VersionView(ServerView):
    required_scope = ApiKey.Scope.RANKINGS

    def post(self, request):
        return Response({"version": get_catalogue_state(self.catalogue).items_version})


def create_key_headers(*arguments):
    stdout = io.StringIO()
    call_command("create_api_key", "search", *arguments, stdout=stdout, stderr=io.StringIO())
    return {"Authorization": f"Bearer {stdout.getvalue().splitlines()[-1]}"}


@pytest.fixture
def send(rf, paris):
    def send_request(headers, **body):
        request = rf.post("/", body, "application/json", headers=headers)
        response = VersionView.as_view(catalogue=HOTELS)(request)
        return response.status_code, response.data.get("errors", [{}])[0].get("code")

    return send_request


def test_authentication_is_one_query_that_includes_the_version(send, django_assert_num_queries):
    headers = create_key_headers()
    assert send(headers) == (200, None)
    with django_assert_num_queries(1):
        assert send(headers) == (200, None)
    assert headers["Authorization"][-30:] not in str(ApiKey.objects.values().get())
    ApiKey.objects.update(last_used_at=(hour_ago := timezone.now() - timedelta(hours=1)))
    send(headers)
    assert ApiKey.objects.get().last_used_at > hour_ago


def test_invalid_credentials_and_input_are_rejected(send):
    for headers in {}, ApiClient().consent().headers, create_staff_client().headers:
        assert send(headers) == (401, "key_required")
    assert send(create_key_headers("--scope", "events")) == (403, "missing_scope")
    assert send(headers := create_key_headers(), colour="red") == (400, "unknown")
    ApiKey.objects.update(revoked_at=timezone.now())
    assert send(headers) == (401, "unknown_key")
    with pytest.raises(CommandError, match="Invalid name"):
        call_command("create_api_key", " ")


def test_each_key_has_its_own_rate_limit(send, settings, monkeypatch):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "THROTTLE": True}
    monkeypatch.setattr("recommender.visitors.rate_limits.get_current_minute", lambda: -17)
    monkeypatch.setattr("recommender.api.throttling.RequestThrottle.max_per_minute", 1)
    all_headers = create_key_headers(), create_key_headers()
    ApiKey.objects.update(max_per_minute=2)
    for headers in all_headers:
        assert [send(headers)[0] for _ in range(3)] == [200, 200, 429]


def test_key_opens_staff_endpoints_but_is_no_visitor(client, paris):
    def post(path, headers, **body):
        return client.post(f"/api/v1/{path}", body, "application/json", headers=headers)

    hotels = [{"external_id": "h17", "name": "Le Tilleul", "destination": "Paris"}]
    headers, events_headers = create_key_headers(), create_key_headers("--scope", "events")
    assert post("staff/hotels/", headers, hotels=hotels).json()["added"] == 1
    assert post("staff/hotels/", events_headers, hotels=hotels).status_code == 403
    for path in "slates/", "visitors/", "events/":
        assert post(path, headers).json()["errors"][0]["code"] == "key_not_accepted"


def test_admin_shows_a_key_once_and_revokes_it(send, admin_client):
    url, form = "/admin/recommender/apikey/", {"name": "Search", "max_per_minute": 100}
    response = admin_client.post(f"{url}add/", form | {"scopes": ["rankings"]})
    token, api_key = response.context["token"], ApiKey.objects.get()
    assert token in response.text
    assert "no-store" in response["Cache-Control"]
    assert send({"Authorization": f"Bearer {token}"}) == (200, None)
    for path in url, f"{url}{api_key.pk}/change/":
        assert token not in admin_client.get(path).text
    admin_client.post(url, {"action": "revoke_keys", "_selected_action": api_key.pk})
    assert send({"Authorization": f"Bearer {token}"}) == (401, "unknown_key")
