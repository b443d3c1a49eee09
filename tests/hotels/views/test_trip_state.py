"""Shortlists keep their trips, and links keep the search."""

import html
import re
from datetime import UTC, date, datetime, timedelta

import pytest
from django.utils import timezone

from hotels.models import Destination, Hotel
from tests.support.factories import PASSWORD, ApiClient, parse_hotel_ids, submit_card_action
from users import shortlist_trips
from users.models import User

SEARCH_URL = "/destinations/paris/"
TRIP_QUERY = "check_in=2099-05-01&check_out=2099-05-04&guests=1"


@pytest.fixture
def hotel_ids(paris):
    return list(Hotel.objects.order_by("pk").values_list("pk", flat=True))


def get_night_counts(client, path="/saved/"):
    return re.findall(r"for (\d+) night", client.get(path).text)


def get_back_url(page):
    return html.unescape(re.search(r'href="([^"]+)" data-back', page.text)[1])


@pytest.mark.parametrize(("action", "name"), [("save", "saved"), ("compare", "compared")])
def test_trip_is_stored_edited_and_removed_with_its_hotel(hotel_ids, client, action, name):
    pk, path = hotel_ids[0], "/saved/" if action == "save" else "/compare/"
    submit_card_action(client, f"/hotels/{pk}/?{TRIP_QUERY}", action)
    assert get_night_counts(client, f"{path}?check_in=2099-06-01&check_out=2099-06-02") == ["3"]
    fields = {"list": name, "next": path, "check_in": "2099-05-01"}
    assert "Give both dates" in client.post(f"/hotels/{pk}/trip/", fields, follow=True).text
    assert get_night_counts(client, path) == ["3"]
    client.post(f"/hotels/{pk}/trip/", fields | {"check_out": "2099-05-06"})
    assert get_night_counts(client, path) == ["5"]
    assert str(pk) in client.get("/privacy/download/").json()[f"{name}_trips"]
    submit_card_action(client, f"/hotels/{pk}/", f"un{action}")
    assert client.cookies[f"{name}_trips"].value == ""


def test_trips_move_to_the_account_and_earlier_saves_still_open(hotel_ids, client):
    User.objects.create_user("ada", password=PASSWORD, saved=hotel_ids[:1])
    client.cookies["saved"], client.cookies["saved_trips"] = str(hotel_ids[1]), "invalid"
    submit_card_action(client, f"/hotels/{hotel_ids[2]}/?{TRIP_QUERY}", "save")
    client.post("/accounts/login/", {"login": "ada", "password": PASSWORD})
    assert parse_hotel_ids(client.get("/saved/"), "saved") == hotel_ids[2::-1]
    assert User.objects.get().saved_trips == {str(hotel_ids[2]): TRIP_QUERY}
    assert client.cookies["saved_trips"].value == ""
    ApiClient().authenticate("sign-in").put(
        f"me/saved/{hotel_ids[3]}/", check_in="2099-05-01", check_out="2099-05-03"
    )
    assert get_night_counts(client) == ["2", "3"]


def test_past_trip_is_reported_and_its_hotel_remains(hotel_ids, client, monkeypatch):
    submit_card_action(client, f"/hotels/{hotel_ids[0]}/?{TRIP_QUERY}", "save")
    monkeypatch.setattr(timezone, "now", lambda: datetime(2099, 6, 1, tzinfo=UTC))
    page = client.get("/saved/").text
    assert "This date has passed" in page
    assert 'value="2099-05-04"' in page


def test_cookie_holds_a_different_trip_for_each_of_200_hotels(rf):
    request, ids = rf.get("/"), range(100_003, 500_000, 2003)
    request.user, request.COOKIES["saved"] = None, "-".join(map(str, ids))
    days = [date(2099, 1, 1) + timedelta(pk % 365) for pk in ids]
    trips = {
        str(pk): f"check_in={day}&check_out={day + timedelta(1 + pk % 9)}&guests={1 + pk % 4}"
        for pk, day in zip(ids, days, strict=True)
    }
    shortlist_trips.update_trips(request, "saved", trips)
    assert shortlist_trips.get_trips(request, "saved") == trips


def test_header_count_excludes_retired_hotels(hotel_ids, client):
    client.cookies["saved"] = f"{hotel_ids[0]}-{hotel_ids[1]}"
    assert 'class="badge">2<' in client.get(SEARCH_URL).text
    hotel = Hotel.objects.get(pk=hotel_ids[0])
    hotel.retired = True
    hotel.save()
    assert 'class="badge">1<' in client.get(SEARCH_URL).text


def test_clearing_the_filters_keeps_the_trip(paris, client):
    page = client.get(f"{SEARCH_URL}?{TRIP_QUERY}&max_price=1&name=zzz").text
    assert f'href="{SEARCH_URL}?{html.escape(TRIP_QUERY)}">Clear them all' in page


def test_back_link_returns_to_a_region_and_is_always_local(paris, hotel_ids, client):
    paris.region = Destination.objects.create(name="North", slug="north", currency="EUR")
    paris.save()
    url, search_url = f"/hotels/{hotel_ids[0]}/", "/destinations/north/?min_stars=3&page=2"
    page = client.get(url, headers={"Referer": f"http://testserver{search_url}"})
    assert "Hotels in North" in page.text
    assert get_back_url(page) == search_url
    for back_url in (f"//other.invalid{search_url}", "/saved/", "http://[", "/destinations/x/"):
        assert get_back_url(client.get(url, {"back": back_url})) == SEARCH_URL
