import re
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from hotels.models import Destination, Hotel, Rate
from recommender.models import Event
from tests.support.factories import ApiClient, get_error

SEARCH_URL = "/destinations/paris/"
TRIP = {"check_in": "2099-05-01", "check_out": "2099-05-03"}
PAST = {"check_in": "2020-05-01", "check_out": "2020-05-03"}


def test_every_page_rejects_a_past_check_in(browser):
    Hotel.objects.update(booking_url="https://inn.example/")
    hotel = Hotel.objects.first().get_absolute_url()
    for path in ("/", SEARCH_URL, hotel, f"{hotel}book/", "/saved/", "/compare/"):
        page = browser.get(path, PAST, follow=True)
        assert "Check-in: This date has passed." in page.text, path
        assert "for 2 nights" not in page.text
    assert not Event.objects.filter(type="book_click").exists()


def test_pages_with_empty_lists_accept_dates(paris, client):
    for path in ("/", "/saved/", "/compare/"):
        assert client.get(path, TRIP).status_code == 200


def test_summaries_above_the_pricing_limit_have_no_count(paris, client, monkeypatch):
    monkeypatch.setattr("hotels.search.destinations.MAX_PRICED_HOTELS", 299)
    assert "300 hotels" in client.get("/").text
    page = client.get("/", TRIP).text
    assert f'href="{SEARCH_URL}?check_in=2099-05-01' in page
    assert "300 hotels" not in page


def test_api_rejects_a_past_check_in(paris, client):
    assert get_error(ApiClient(client).get("hotels/", **PAST)) == (400, "check_in", "past")


@pytest.mark.parametrize(("hour", "status", "first"), [(11, 200, "05-01"), (12, 400, "05-02")])
def test_earliest_check_in_follows_the_last_time_zone(
    paris, client, monkeypatch, hour, status, first
):
    monkeypatch.setattr(timezone, "now", lambda: datetime(2020, 5, 2, hour, tzinfo=UTC))
    page = client.get(SEARCH_URL, PAST)
    assert page.status_code == status
    assert f'name="check_in" min="2020-{first}"' in page.text


def test_destination_summary_matches_its_search(paris, client):
    paris.region = Destination.objects.create(name="North", slug="north", currency="EUR")
    Hotel.objects.update(price=100, max_guests=None)
    closed, small, bargain = Hotel.objects.all()[:3]
    Hotel.objects.filter(pk__in=[closed.pk, small.pk]).update(price=10)
    Hotel.objects.filter(pk=small.pk).update(max_guests=1)
    Rate.objects.create(hotel=closed, night="2099-05-02", price=None)
    Rate.objects.create(hotel=bargain, night="2099-05-02", price=50)
    paris.save()
    trip = TRIP | {"guests": 2}
    for params, expected in [({}, ("300", "10")), (trip, ("298", "75"))]:
        tiles = re.findall(r"(\d+) hotels · from €(\d+)", client.get("/", params).text)
        assert tiles == [expected, expected]
        assert f">{expected[0]} hotels<" in client.get(SEARCH_URL, params).text
