"""Duplicate form submissions."""

from copy import deepcopy

import pytest
from django.test import Client
from django.urls import reverse

from hotels.models import Hotel
from recommender.models import Visitor
from tests.support.uploads import preview_import
from users.models import User


def copy_client(client):
    """Return a client with the current cookies of `client`, as a second request in flight has."""
    duplicate_client = Client(enforce_csrf_checks=True)
    duplicate_client.cookies = deepcopy(client.cookies)
    return duplicate_client


def test_duplicate_import_confirmation_replays_the_redirect(admin_client):
    content = b"id,name,city,price,currency\nh1,Tilleul,Annecy,120,EUR\n"
    preview = preview_import(admin_client, content)
    url = preview.request["PATH_INFO"]
    fields = {field.name: field.value() for field in preview.context["form"] if field.value()}
    fields |= {"csrfmiddlewaretoken": "b" * 64, "confirm": "1"}
    first, duplicate = admin_client.post(url, fields), admin_client.post(url, fields)
    assert first["Location"] == duplicate["Location"]
    assert Hotel.objects.count() == 1


def test_cookies_are_replayed_only_to_the_same_origin(paris):
    client = Client(enforce_csrf_checks=True)
    fields = {"csrfmiddlewaretoken": str(client.get("/privacy/").context["csrf_token"])}

    def post_consent(client, origin):
        return client.post("/privacy/agree/", fields, headers={"Origin": origin})

    duplicate_client = copy_client(client)
    first = post_consent(client, "http://testserver")
    duplicate = post_consent(duplicate_client, "http://testserver")
    assert duplicate.cookies.output() == first.cookies.output()
    assert Visitor.objects.count() == 1
    assert post_consent(client, "https://other.example").status_code == 403


@pytest.mark.parametrize("has_csrf_cookie", [False, True])
def test_cookies_are_not_replayed_to_another_browser(paris, has_csrf_cookie):
    client, other_client = Client(enforce_csrf_checks=True), Client(enforce_csrf_checks=True)
    fields = {"csrfmiddlewaretoken": str(client.get("/privacy/").context["csrf_token"])}
    if has_csrf_cookie:
        other_client.get("/privacy/")
    assert client.post("/privacy/agree/", fields).cookies["personalise"].value
    response = other_client.post("/privacy/agree/", fields)
    assert response.status_code == 403
    assert "personalise" not in response.cookies


def test_duplicate_sign_in_is_replayed_with_the_previous_or_the_rotated_cookies(paris):
    User.objects.create_user("ada", password="test-password")
    client, url = Client(enforce_csrf_checks=True), reverse("account_login")
    token = str(client.get(url).context["csrf_token"])
    fields = {"csrfmiddlewaretoken": token, "login": "ada", "password": "test-password"}
    duplicate_client = copy_client(client)
    session_key = client.post(url, fields).cookies["sessionid"].value
    for sender in duplicate_client, client:
        assert sender.post(url, fields).cookies["sessionid"].value == session_key
