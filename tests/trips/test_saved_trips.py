"""Saved trips: repricing, sharing, ownership, limits, export, erasure and expiry."""

import html
import re
from datetime import UTC, datetime

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from hotels.models import Hotel
from recommender.host import cleanup_due
from recommender.models import PackageEvent
from tests.support.factories import PASSWORD, ApiClient, get_error
from tests.trips.plans import build_plan, get_hotel_ids, get_packages
from trips.models import SavedTrip
from trips.views.forms import build_plan_url


def save_first_package(api, *leg_changes, **changes):
    result = get_packages(api, *leg_changes, **changes)
    token = result["items"][0]["token"]
    return api.post("trips/", token=token, slate=result["id"], position=1)


def find_url(response, path):
    return html.unescape(re.search(f'"({path}[^"]*)"', response.text)[1])


def save_from_page(client):
    page = client.get(find_url(client.get(build_plan_url(build_plan())), "/trips/package/"))
    return client.post(find_url(page, "/trips/save/")).url


def test_reopening_reports_a_new_price_and_a_sold_out_hotel(api):
    trip = save_first_package(api, {"max_price": 200}).json()
    assert trip["changes"] == []
    dearer, retired, _ = (Hotel.objects.get(pk=pk) for pk in get_hotel_ids(trip))
    dearer.price, retired.retired = 400, True
    dearer.save()
    retired.save()
    reopened = ApiClient().get(f"trips/{trip['id']}/").json()
    parts = [leg["parts"][0] for leg in reopened["legs"]]
    assert [part["status"] for part in parts] == ["changed", "sold_out", "unchanged"]
    assert reopened["total"] == 1200 + trip["legs"][2]["total"]
    page = Client().get(trip["url"])
    assert "and is now €1,200." in page.text
    assert f"{retired.name} has sold out" in html.unescape(page.text)
    assert get_error(api.post("packages/book/", token=trip["token"], slot=1))[0] == 409
    assert Client().get(find_url(page, r"/trips/\?")).context["cards"] == []


def test_trip_that_has_begun_still_opens_and_later_expires(api, monkeypatch):
    trip = save_first_package(api).json()
    monkeypatch.setattr(timezone, "now", lambda: datetime(2040, 5, 3, tzinfo=UTC))
    SavedTrip.objects.update(expires_on="2040-05-03")
    cleanup_due.send(None)
    legs = api.get(f"trips/{trip['id']}/").json()["legs"]
    assert [leg["parts"][0]["status"] for leg in legs] == ["past", "unchanged", "unchanged"]
    monkeypatch.setattr(timezone, "now", lambda: datetime(2040, 5, 4, tzinfo=UTC))
    assert api.get(f"trips/{trip['id']}/").status_code == 404
    cleanup_due.send(None)
    assert not SavedTrip.objects.exists()


def test_shared_link_reveals_no_history_and_grants_no_ownership(cities, client):
    client.post("/privacy/agree/")
    url, other = save_from_page(client), Client()
    other.post("/privacy/agree/")
    slate_id = str(SavedTrip.objects.get().slate_id)
    assert slate_id in client.get(url).text
    for response in other.get(url), ApiClient().get(url.removeprefix("/")):
        assert response.status_code == 200
        assert slate_id not in response.text
    other.post(f"{url}delete/")
    assert ApiClient().consent().delete(url.removeprefix("/")).status_code == 404
    assert SavedTrip.objects.exists()
    client.get(find_url(client.get(url), "/trips/book/"))
    assert set(PackageEvent.objects.values_list("type", flat=True)) == {"open", "book"}
    client.post(f"{url}delete/")
    assert other.get(url).status_code == 404


def test_saving_is_idempotent_and_bounded(api, monkeypatch):
    monkeypatch.setattr("trips.saved.MAX_SAVED_TRIPS", 2)
    trip = save_first_package(api).json()
    assert api.post("trips/", token=trip["token"]).json()["id"] == trip["id"]
    assert save_first_package(api, budget=1001).status_code == 201
    assert get_error(save_first_package(api, budget=1002)) == (409, None, "too_many_trips")
    monkeypatch.setattr("trips.saved.MAX_HOURLY_SAVES_PER_IP", 2)
    assert get_error(save_first_package(ApiClient().consent())) == (429, None, "throttled")
    assert get_error(api.post("trips/", token=trip["token"][1:])) == (400, "token", "invalid")


def test_visitors_trip_is_exported_and_erased(api):
    trip_id = save_first_package(api).json()["id"]
    assert [trip["id"] for trip in api.get_export()["trips"]] == [trip_id]
    api.delete("me/")
    assert not SavedTrip.objects.exists()


def test_trip_moves_to_an_account_that_already_has_a_visitor(api):
    ApiClient().consent().authenticate("sign-up")
    trip_id = save_first_package(api).json()["id"]
    assert api.authenticate("sign-in").get_result_ids("trips/") == [trip_id]
    assert len(api.get_export()["trips"]) == 1
    api.post("account/delete/", password=PASSWORD)
    assert not SavedTrip.objects.exists()


@pytest.mark.parametrize("consent", ["agree", "decline"])
def test_browsers_trip_is_listed_exported_and_moved_at_sign_up(cities, client, consent):
    client.post(f"/privacy/{consent}/")
    url = save_from_page(client)
    assert url in client.get("/trips/").text
    assert url not in Client().get("/trips/").text
    assert len(client.get(reverse("users:download")).json()["trips"]) == 1
    form = {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    client.post("/accounts/signup/", form)
    assert SavedTrip.objects.get().user.username == "ada"
    assert url in client.get("/trips/").text


def test_padding_cannot_inflate_a_stored_plan(api):
    response = api.post("packages/", **build_plan({"destination": "paris" + " " * 200_000}))
    assert get_error(response) == (400, "legs", "too_large")
