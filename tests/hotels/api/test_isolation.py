"""No visitor can read or change another's data through any endpoint in the schema."""

import uuid

import pytest
from django.apps import apps

from hotels.models import Hotel
from recommender.learning.posteriors import update_posterior
from recommender.models import Visitor
from tests.hotels.api.endpoints import get_operations
from tests.support.factories import PASSWORD, ApiClient
from users.models import User

REVOKING_ENDPOINTS = (
    "DELETE me/",
    "POST account/password/",
    "POST account/sign-out/",
    "POST account/delete/",
)
"""These revoke the client's own token or consent, so they run last."""


def get_visitor_rows(visitor):
    """Return the rows of every table that references the visitor or their account."""
    rows = [*Visitor.objects.filter(pk=visitor.pk).values()]
    rows += User.objects.filter(pk=visitor.user_id).values()
    for model in apps.get_app_config("recommender").get_models():
        for field in model._meta.fields:
            key = {Visitor: visitor.pk, User: visitor.user_id}.get(field.related_model)
            if key:
                rows += model.objects.filter(**{field.name: key}).order_by("pk").values()
    return rows


def create_other_client(client_type, index):
    api_client = ApiClient() if client_type == "nobody" else ApiClient().consent()
    return (
        api_client.authenticate("sign-up", f"eve{index}")
        if client_type == "account"
        else api_client
    )


@pytest.mark.parametrize(
    ("client_type", "signed_in"), [("nobody", True), ("visitor", False), ("account", True)]
)
def test_no_endpoint_exposes_or_changes_another_visitors_data(paris, client_type, signed_in):
    Hotel.objects.update(generated=True)
    owner = ApiClient().consent()
    if signed_in:
        owner.authenticate("sign-up", "the-owner")
    slate, hotels = owner.get_slate(destination="paris")
    event_types = {"click": None, "rating": 7.25, "save": None, "book_click": None, "dismiss": None}
    events = [
        {"type": name, "slate": slate, "hotel": hotels[name == "dismiss"]["id"], "rating": rating}
        for name, rating in event_types.items()
    ]
    events = [event | owner.post("events/", **event).json() for event in events]
    visitor = Visitor.objects.get()
    update_posterior(visitor.pk)
    before, hotel = get_visitor_rows(visitor), hotels[0]["id"]
    secrets = [
        slate,
        owner.token,
        "the-owner",
        '"own_rating":7.25',
        *(event["id"] for event in events),
    ]

    late_events = [event | {"time": "2030-01-01T00:00Z", "undone": True} for event in events]
    bodies = {
        "POST rankings/": {"hotels": [hotel]},
        "POST events/": events[0],
        "POST events/batch/": {"events": [*late_events, late_events[0] | {"id": uuid.uuid4()}]},
        "POST me/taste/forget/": {"hotel": hotel},
        "POST hotels/{id}/book/": {"slate": slate},
        "PUT me/saved/{id}/": {"slate": slate},
        "PUT staff/bookings/{reference}/": {"status": "confirmed"},
        "POST account/sign-in/": {"username": "the-owner", "password": "a guess"},
        "POST account/sign-up/": {"username": "the-owner", "password": "another phrase"},
        "POST account/password/": {"password": PASSWORD, "new_password": PASSWORD * 2},
        "POST account/delete/": {"password": PASSWORD},
    }
    other_client = create_other_client(client_type, "")
    for index, endpoint in enumerate(
        sorted(get_operations(), key=lambda endpoint: endpoint in REVOKING_ENDPOINTS)
    ):
        if endpoint == "POST account/sign-up/" and not signed_in:
            bodies[endpoint]["username"] = "admin"
        method, path = endpoint.split()
        path_id = events[0]["id"] if path.startswith("events/") else hotel
        path, body = path.format(id=path_id, reference=events[3]["id"]), bodies.get(endpoint, {})
        api_client = (
            create_other_client(client_type, index)
            if endpoint in REVOKING_ENDPOINTS
            else other_client
        )
        response = getattr(api_client, method.lower())(path, **body)
        assert response.status_code < 500
        needs_other_token = "account" in path or path.startswith("server/")
        assert client_type == "nobody" or response.status_code != 401 or needs_other_token, endpoint
        if endpoint != "POST events/batch/":  # It echoes the request's ids.
            assert not [secret for secret in secrets if secret in response.text], endpoint
        assert get_visitor_rows(visitor) == before, endpoint


def test_lists_exclude_another_visitors_hotels(paris):
    owner, other_client = (
        ApiClient().consent().authenticate("sign-up"),
        ApiClient().consent().authenticate("sign-up", "eve"),
    )
    slate, hotels = owner.get_slate(destination="paris")
    for hotel, client_type in zip(hotels, ["click", "save", "dismiss"], strict=False):
        owner.click(slate, hotel, type=client_type)
    for path in "me/viewed/", "me/saved/", "me/dismissed/", "me/liked/", "events/":
        assert owner.get_result_ids(path)
        assert other_client.get_result_ids(path) == []
    assert other_client.get("me/taste/").json()["opened"] == 0


def test_switching_accounts_transfers_no_history(paris):
    api_client = ApiClient().consent().authenticate("sign-up")
    api_client.click(None, api_client.get_slate()[1][0], type="save")
    before = get_visitor_rows(Visitor.objects.get())
    assert (
        api_client.authenticate("sign-up", "eve").get_export()["events"]
        == api_client.get_result_ids("me/saved/")
        == []
    )
    assert get_visitor_rows(Visitor.objects.get()) == before
