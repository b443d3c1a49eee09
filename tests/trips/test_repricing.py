"""A trip's prices: room types, nightly rates, currency precision and past departures."""

from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

from django.utils import timezone

from hotels.models import Destination, Hotel, Rate, RoomType
from tests.trips.plans import build_plan, get_packages
from trips.models import SavedTrip, Transport
from trips.views.forms import build_plan_url


def test_family_is_priced_and_booked_in_the_room_that_meets_its_terms(api):
    hotel = Hotel.objects.filter(destination__slug="paris").earliest("pk")
    rooms = [("double", 2, True, 50), ("bare", 4, False, 80), ("family", 4, True, "110.10")]
    for code, capacity, breakfast, price in rooms:
        RoomType.objects.create(
            hotel=hotel, code=code, name=code, capacity=capacity, breakfast=breakfast, price=price
        )
    hotel.booking_url = "https://example.com/book"
    hotel.save()
    legs = build_plan({"breakfast": True})["legs"][:1]
    (package,) = get_packages(api, legs=legs, adults=2, children=[4, 9])["items"]
    assert package["total"] == 330.30
    url = api.post("packages/book/", token=package["token"], slot=0).json()["url"]
    params = parse_qs(urlsplit(url).query)
    assert (params["room_id"], params["children"]) == (["family"], ["4,9"])


def test_total_is_the_exact_sum_of_uneven_rates(api):
    hotel = Hotel.objects.filter(destination__slug="paris").earliest("pk")
    for day, price in enumerate(["100.01", "100.00", "133.34"], 1):
        Rate.objects.create(hotel=hotel, night=date(2040, 5, day), price=Decimal(price))
    hotel.save()
    legs = build_plan({"locked_hotel": hotel.pk})["legs"][:1]
    assert get_packages(api, legs=legs, budget="333.35")["items"][0]["total"] == 333.35
    assert get_packages(api, legs=legs, budget="333.34")["items"] == []


def test_trip_in_a_currency_with_three_decimals_is_repriced(api):
    for city in Destination.objects.all():
        city.currency = "KWD"
        city.save()
    package = get_packages(api, currency="KWD")["items"][0]
    response = api.post("trips/", token=package["token"])
    assert response.status_code == 201, response.json()
    assert response.json()["total"] == package["total"]


def test_departure_between_two_stays_is_past_and_not_sold_out(api, monkeypatch):
    departure = Transport.objects.filter(
        origin__slug="paris", destination__slug="lyon", date="2040-05-04"
    ).earliest("pk")
    lyon = {"check_in": "2040-05-10", "check_out": "2040-05-11", "locked_transport": departure.pk}
    legs = build_plan({}, lyon)["legs"][:2]
    token = get_packages(api, legs=legs, transport=True)["items"][0]["token"]
    trip_id = api.post("trips/", token=token).json()["id"]
    SavedTrip.objects.update(expires_on="2040-06-01")
    monkeypatch.setattr(timezone, "now", lambda: datetime(2040, 5, 8, tzinfo=UTC))
    parts = api.get(f"trips/{trip_id}/").json()["legs"][1]["parts"]
    assert [part["status"] for part in parts] == ["past", "unchanged"]


def test_planning_page_says_that_converted_prices_are_approximate(cities, client):
    assert "approximate where converted" in client.get(build_plan_url(build_plan())).text
