"""`POST packages/`, its events and its bookings."""

from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise

import pytest
from django.utils import timezone

from hotels.models import Destination, ExchangeRate, Hotel
from hotels.signals import hotels_changed
from recommender.models import Event, PackageEvent
from tests.support.factories import ApiClient, get_error
from tests.trips.plans import build_plan, get_hotel_ids, get_packages
from trips.models import Activity, Transport


def test_packages_are_distinct_and_respect_the_budget_and_filters(api):
    result = get_packages(api, {"min_stars": 3}, {"max_price": 170}, budget=950)
    assert [package["position"] for package in result["items"]] == [1, 2, 3, 4, 5]
    assert len({tuple(get_hotel_ids(package)) for package in result["items"]}) == 5
    for package in result["items"]:
        paris, lyon, _annecy = legs = package["legs"]
        assert package["total"] == pytest.approx(sum(leg["total"] for leg in legs))
        assert package["remaining"] == pytest.approx(950 - package["total"])
        assert package["total"] <= 950
        assert [leg["total"] for leg in legs] == [leg["hotel"]["total"] for leg in legs]
        assert paris["hotel"]["stars"] >= 3
        assert lyon["hotel"]["price"] <= 170
        assert package["reasons"]


def test_low_budget_returns_the_cheapest_total_which_then_fits(api):
    result = get_packages(api, budget=10)
    nights = {"paris": 3, "lyon": 2, "annecy": 1}
    prices = Hotel.objects.order_by("price").values_list("price", flat=True)
    expected = float(sum(n * prices.filter(destination__slug=s)[0] for s, n in nights.items()))
    assert (result["items"], result["cheapest_total"]) == ([], expected)
    assert get_packages(api, budget=expected)["items"][0]["total"] == expected


def test_leg_without_a_hotel_is_named(api):
    result = get_packages(api, {}, {"max_price": 1})
    (part,) = result["unavailable"]
    assert (result["items"], part["leg"], part["kind"]) == ([], 1, "hotel")
    assert "Lyon" in part["message"]


@pytest.mark.parametrize(
    ("plan", "field", "code"),
    [
        (build_plan({}, {"check_in": "2040-05-03"}), "legs[1].check_in", "overlap"),
        (
            build_plan({"check_in": "2020-05-03", "check_out": "2020-05-04"}),
            "legs[0].check_in",
            "past",
        ),
        (build_plan({"check_in": None, "check_out": None}), "legs[0].check_in", "required"),
        (build_plan({"max_prise": 3}), "legs[0].max_prise", "unknown"),
        (build_plan({"destination": "atlantis"}), "legs[0].destination", "unknown_destination"),
        (build_plan({"locked_activity": 1}), "legs[0].locked_activity", "not_planned"),
        (build_plan(legs=[{}] * 6), "legs", "too_many_legs"),
        (build_plan(legs=[]), "legs", "empty"),
        (build_plan(legs=[3]), "legs[0]", "invalid"),
        (build_plan(currency="JPY"), "currency", "missing_exchange_rate"),
        (build_plan(currency="ZZZ"), "currency", "invalid"),
        (build_plan(budget="NaN"), "budget", "invalid"),
        (build_plan(budget=0), "budget", "min_value"),
    ],
)
def test_invalid_plan_is_rejected(api, plan, field, code):
    assert get_error(api.post("packages/", **plan)) == (400, field, code)


def test_budget_and_price_filters_are_in_the_travellers_currency(api):
    Destination.objects.filter(slug="lyon").update(currency="CHF")
    for currency, rate in ("USD", 2), ("CHF", 4):
        ExchangeRate(currency, rate, timezone.localdate()).save()
    hotels_changed.send(sender=Hotel)
    packages = get_packages(api, {"max_price": 300}, currency="USD", budget=1500)["items"]
    assert packages
    for package in packages:
        paris, lyon, _annecy = package["legs"]
        assert paris["total"] == pytest.approx(2 * paris["hotel"]["total"])
        assert lyon["total"] == pytest.approx(lyon["hotel"]["total"] / 2)
        assert paris["hotel"]["price"] <= 150
        assert package["total"] <= 1500


def test_lock_keeps_a_hotel_and_swap_excludes_one(api):
    locked_id, swapped_id, _ = get_hotel_ids(get_packages(api)["items"][0])
    result = get_packages(api, {"locked_hotel": locked_id}, {"excluded_hotel_ids": [swapped_id]})
    paris_ids, lyon_ids, _ = zip(*map(get_hotel_ids, result["items"]), strict=True)
    assert set(paris_ids) == {locked_id}
    assert swapped_id not in lyon_ids


def test_open_legs_take_distinct_cities_that_transport_connects(api):
    api.click_best_items(2, lambda hotel: hotel["price"], destination="paris")
    open_leg = {"destination": None}
    result = get_packages(api, {}, open_leg, open_leg, transport=True, activities=True, budget=2000)
    assert len(result["items"]) == 5
    for package in result["items"]:
        legs = package["legs"]
        assert sorted(leg["destination"] for leg in legs) == ["annecy", "lyon", "paris"]
        for previous, leg in pairwise(legs):
            departure = Transport.objects.get(pk=leg["transport"]["id"])
            route = departure.origin.slug, departure.destination.slug, str(departure.date)
            assert route == (previous["destination"], leg["destination"], leg["check_in"])
        for leg in legs:
            assert Hotel.objects.get(pk=leg["hotel"]["id"]).destination.slug == leg["destination"]
            if leg["activity"]:
                activity = Activity.objects.get(pk=leg["activity"]["id"])
                assert activity.destination.slug == leg["destination"]


def test_tickets_are_priced_for_the_whole_party(api):
    party = {"adults": 2, "children": [4], "rooms": 2}
    result = get_packages(api, transport=True, activities=True, budget=9000, **party)
    leg = result["items"][0]["legs"][1]
    totals = {part["kind"]: Decimal(str(part["total"])) for part in leg["parts"]}
    assert totals == {
        "transport": 3 * Transport.objects.get(pk=leg["transport"]["id"]).price,
        "hotel": 2 * 2 * Hotel.objects.get(pk=leg["hotel"]["id"]).price,
        "activity": 3 * Activity.objects.get(pk=leg["activity"]["id"]).price,
    }


def test_missing_connection_is_named_but_missing_activities_are_optional(api):
    Activity.objects.all().delete()
    assert get_packages(api, activities=True)["items"][0]["legs"][0]["activity"] is None
    Transport.objects.filter(date=date(2040, 5, 4) + timedelta(2)).delete()
    (part,) = get_packages(api, transport=True)["unavailable"]
    assert (part["leg"], part["kind"]) == (2, "transport")


def test_events_and_bookings_are_recorded_once(api):
    Hotel.objects.update(booking_url="https://hotel.invalid/")
    result = get_packages(api, transport=True, activities=True, budget=2000)
    source, token = {"slate": result["id"], "position": 1}, result["items"][0]["token"]
    for _ in range(2):
        for event in {"type": "open"}, {"type": "lock", "slot": 0}, {"type": "swap", "slot": 3}:
            assert api.post("packages/events/", **source, **event).status_code == 204
        booking = api.post("packages/book/", token=token, slot=0, **source).json()
    assert sorted(PackageEvent.objects.values_list("type", flat=True)) == [
        "book",
        "lock",
        "open",
        "swap",
    ]
    assert set(Event.objects.values_list("catalogue", flat=True)) == {
        "hotels",
        "activities",
        "transport",
    }
    assert str(Event.objects.get(type="book_click").pk) == booking["reference"]
    assert f"ref={booking['reference']}" in booking["url"]
    assert "check_out=2040-05-04" in booking["url"]
    assert get_packages(api, transport=True, activities=True, budget=2000)["items"]


def test_nothing_is_recorded_without_consent(cities):
    result = get_packages(ApiClient())
    booking = ApiClient().post("packages/book/", token=result["items"][0]["token"], slot=1)
    assert (result["id"], booking.status_code, Event.objects.count()) == (None, 200, 0)
