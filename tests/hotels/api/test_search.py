"""Hotel search, destinations, facet counts and near misses."""

import pytest

from hotels.catalogue import HOTELS
from hotels.models import Destination, Hotel
from recommender.candidates.context import get_serving_context
from recommender.models import Slate
from tests.support.factories import ApiClient, create_destination, get_error


def test_hotel_has_the_documented_fields(visitor_client):
    hotel = Hotel.objects.first()
    assert (
        visitor_client.get(f"hotels/{hotel.pk}/").json().items()
        >= {
            "id": hotel.pk,
            "external_id": hotel.external_id,
            "name": hotel.name,
            "price": float(hotel.price),
            "currency": "EUR",
            "stars": hotel.stars,
            "rating": hotel.rating,
            "distance_km": hotel.distance_km,
            "amenities": hotel.amenities,
        }.items()
    )


@pytest.mark.parametrize(
    ("sort", "order"), [("price", "price"), ("-price", "-price"), ("distance", "distance_km")]
)
def test_pagination_returns_every_match_once_in_order(visitor_client, client, sort, order):
    url, results = f"/api/v1/hotels/?destination=paris&min_stars=3&guests=3&sort={sort}", []
    while url:
        page = client.get(url).json()
        results += [hotel["id"] for hotel in page["results"]]
        url = page["next"]
    expected = Hotel.objects.filter(stars__gte=3, max_guests__gte=3).order_by(order, "pk")
    assert results == [hotel.pk for hotel in expected]
    assert page["count"] == len(results) > 20


def test_amenities_may_be_repeated_or_comma_separated(visitor_client):
    expected_count = sum({"bar", "lift"} <= {*hotel.amenities} for hotel in Hotel.objects.all())
    for amenities in ["bar,Lift", ["bar", "lift"]]:
        assert (
            visitor_client.get("hotels/", destination="paris", amenities=amenities).json()["count"]
            == expected_count
        )


def test_unknown_price_sorts_last_and_fails_price_filters(visitor_client, paris):
    Hotel.objects.create(external_id="x", name="Unpriced", destination=paris)
    for sort in ("price", "-price"):
        assert (
            visitor_client.get("hotels/", sort=sort, page=16).json()["results"][0]["name"]
            == "Unpriced"
        )
    assert visitor_client.get("hotels/", max_price=1e9).json()["count"] == 300
    assert visitor_client.get("hotels/", guests=1).json()["count"] == 301


def test_result_page_is_recorded_only_with_a_token(visitor_client, client):
    assert ApiClient(client).get("hotels/", destination="paris").json()["slate"] is None
    page = visitor_client.get("hotels/", destination="paris").json()
    assert visitor_client.click(page["slate"], page["results"][12]).status_code == 201
    assert Slate.objects.get().kind == "search"


def test_retired_hotel_is_excluded_immediately(visitor_client):
    hotel = Hotel.objects.get(pk=visitor_client.get_slate(destination="paris")[1][0]["id"])
    hotel.retired = True
    hotel.save()
    assert visitor_client.get("hotels/", destination="paris").json()["count"] == 299
    assert get_error(visitor_client.get(f"hotels/{hotel.pk}/")) == (404, None, "not_found")


def test_search_across_currencies_requires_a_destination(visitor_client):
    create_destination("Oslo", 5, currency="NOK")
    assert get_error(visitor_client.get("hotels/")) == (400, "destination", "required")


def test_region_contains_its_cities_and_provides_their_scale(visitor_client):
    coast = Destination.objects.create(name="Coast", slug="coast", currency="EUR")
    for seed, name in enumerate(["Anse", "Baie", "Cap"]):
        create_destination(name, 20, price_factor=10, seed=seed, region=coast)
    assert visitor_client.get("hotels/", destination="coast").json()["count"] == 60
    city, region = (
        get_serving_context(HOTELS, scope).item_index.basis for scope in ("cap", "coast")
    )
    assert city.numeric_encoders == region.numeric_encoders


def test_small_city_without_a_region_is_scaled_by_its_currency(visitor_client):
    create_destination("Oslo", 60, price_factor=1000, currency="NOK")
    create_destination("Anse", 3)
    price = get_serving_context(HOTELS, "anse").item_index.basis.numeric_encoders[0]
    assert len(price.knots) > 20
    assert price.high < 10_000


def test_destinations_are_paginated_filtered_and_counted(visitor_client):
    coast = Destination.objects.create(name="Côte", slug="cote", currency="EUR")
    create_destination("Anse", 20, region=coast)
    first = visitor_client.get("destinations/", page_size=2).json()
    assert (first["count"], first["results"][0]["slug"]) == (3, "paris")
    listed = first["results"] + visitor_client.client.get(first["next"]).json()["results"]
    assert {destination["slug"]: destination["region"] for destination in listed}["anse"] == "cote"
    (region,) = visitor_client.get("destinations/", name="COTE", guests=3).json()["results"]
    results = visitor_client.get("hotels/", destination="cote", guests=3, sort="price").json()
    assert 0 < region["hotel_count"] == results["count"] < 20
    assert region["lowest_price"] == results["results"][0]["price"]


def test_facet_counts_equal_search_counts(visitor_client):
    search = {"destination": "paris", "min_stars": 3, "max_price": 200, "amenities": ["lift"]}
    search |= {"check_in": "2040-05-01", "check_out": "2040-05-03"}
    counts = visitor_client.get("hotels/filters/", **search).json()
    expected_counts = [({}, counts["count"])]
    expected_counts += [
        (change["changes"], change["count"])
        for change in counts["relaxations"] + counts["price_limits"]
    ]
    for group in counts["filters"]:
        selected = search["amenities"] if group["name"] == "amenities" else []
        expected_counts += [
            ({group["name"]: [*selected, option["value"]]}, option["count"])
            for option in group["options"]
        ]
    assert len({count for _, count in expected_counts}) > 10
    for changes, count in expected_counts:
        assert visitor_client.get("hotels/", **search | changes).json()["count"] == count


def test_near_miss_reports_its_margin_and_accepts_a_click(visitor_client, paris):
    Hotel.objects.update(price=100, distance_km=3, rating=7, stars=3)
    better = {"destination": paris, "distance_km": 1, "rating": 9.5, "stars": 3}
    Hotel.objects.create(external_id="a", name="Just over", price=108, **better)
    Hotel.objects.create(external_id="b", name="Far over", price=130, **better)
    near_misses = visitor_client.get(
        "hotels/near-misses/", destination="paris", max_price=100
    ).json()
    (hotel,) = near_misses["results"]
    assert hotel["reasons"] == ["€8 over your limit, 2 km closer, rated 2.5 higher"]
    assert visitor_client.click(near_misses["slate"], hotel).status_code == 201


@pytest.mark.parametrize("path", ["hotels/", "hotels/filters/", "hotels/near-misses/"])
def test_unknown_destination_is_rejected(visitor_client, path):
    assert get_error(visitor_client.get(path, destination="atlantis"))[1:] == (
        "destination",
        "unknown_destination",
    )
