"""The filters `near`, `radius_km`, `bbox` and `district`."""

import pytest

from hotels.geo import compute_distance_km
from hotels.models import Hotel
from recommender.models import Slate
from tests.support.factories import ApiClient, get_error, parse_hotel_ids

POINT = 48.8584, 2.2945
NEAR = {"near": "48.8584,2.2945", "radius_km": 2.5}
BOX = {"bbox": "2.33,48.85,2.37,48.87"}


def get_distance_km(hotel):
    return compute_distance_km(POINT, (hotel.latitude, hotel.longitude))


def is_in_box(hotel):
    return 2.33 <= hotel.longitude <= 2.37 and 48.85 <= hotel.latitude <= 48.87


@pytest.mark.parametrize(
    ("filters", "is_match"),
    [
        (NEAR, lambda hotel: get_distance_km(hotel) <= 2.5),
        (BOX, is_in_box),
        ({"district": "ILE st-louis"}, lambda hotel: hotel.district == "Île St Louis"),
    ],
)
def test_filter_applies_to_results_picks_facets_and_pages(visitor_client, filters, is_match):
    ids = list(Hotel.objects.values_list("pk", flat=True))
    Hotel.objects.filter(pk__in=ids[:12]).update(district="Île St Louis")
    Hotel.objects.filter(pk__in=ids[12:20]).update(district="Île St Louis East")
    Hotel.objects.filter(pk=ids[-1]).update(latitude=None, longitude=None)
    expected = {hotel.pk for hotel in Hotel.objects.exclude(latitude=None) if is_match(hotel)}
    assert 7 <= len(expected) <= 100
    search = {"destination": "paris", **filters}
    assert set(visitor_client.get_result_ids("hotels/", page_size=100, **search)) == expected
    facets = visitor_client.get("hotels/filters/", **search).json()
    assert facets["count"] == len(expected)
    assert [option["count"] for option in facets["relaxations"]] == [300]
    slate, picks = visitor_client.get_slate(**search)
    assert {hotel["id"] for hotel in picks} <= expected
    assert visitor_client.click(slate, picks[0]).status_code == 201
    assert {hotel["id"] for hotel in visitor_client.get_slate(**search)[1]} <= expected
    page = visitor_client.client.get("/destinations/paris/", filters)
    assert expected >= set(parse_hotel_ids(page, "picks") + parse_hotel_ids(page, "results"))


@pytest.mark.parametrize("filters", [NEAR, {"bbox": "2.25,48.84,2.32,48.88"}])
def test_searched_area_influences_later_picks(visitor_client, filters):
    def get_mean_distance_km(hotels):
        points = [(hotel["latitude"], hotel["longitude"]) for hotel in hotels]
        return compute_distance_km(POINT, points).mean()

    before = get_mean_distance_km(visitor_client.get_slate(destination="paris")[1])
    slate, picks = visitor_client.get_slate(destination="paris", **filters)
    visitor_client.click(slate, picks[0])
    assert get_mean_distance_km(visitor_client.get_slate(destination="paris")[1]) < before - 1


def test_sort_by_distance_from_the_point(visitor_client, admin_client):
    expected = sorted(Hotel.objects.all(), key=get_distance_km)[:5]
    search = {"destination": "paris", "sort": "near", "near_name": "<Tower>", **NEAR}
    results = visitor_client.get("hotels/", page_size=5, **search).json()["results"]
    assert [hotel["id"] for hotel in results] == [hotel.pk for hotel in expected]
    assert results[0]["near_km"] == pytest.approx(get_distance_km(expected[0]), abs=0.001)
    slate_page = admin_client.get(f"/admin/recommender/slate/{Slate.objects.get().pk}/change/")
    assert "within 2.5 km of 48.8584, 2.2945" in slate_page.text
    page = admin_client.get("/destinations/paris/", search | {"ignored": "<b>cosy"}).text
    assert "Within 2.5 km of &lt;Tower&gt;" in page
    assert " km from &lt;Tower&gt;" in page
    assert "&lt;b&gt;cosy" in page


def test_box_may_cross_the_antimeridian(paris, client):
    hotel = Hotel.objects.create(
        external_id="x", name="X", destination=paris, latitude=-17, longitude=-179.9
    )
    assert ApiClient(client).get_result_ids("hotels/", bbox="179,-18,-179,-16") == [hotel.pk]


@pytest.mark.parametrize(
    ("params", "field"),
    [
        *(({"near": text}, "near") for text in ["1", "a,b", "91,0", "0,181", "nan,1", "1,2,3"]),
        *(({"bbox": text}, "bbox") for text in ["1,2,3", "0,5,1,4", "3,0,2,1", "0,0,inf,1"]),
        *(({"near": "1,2", "radius_km": km}, "radius_km") for km in [0, -1, "nan", 1e9]),
        ({"radius_km": 1}, "near"),
        ({"near_name": "Tower"}, "near"),
        ({"sort": "near"}, "near"),
    ],
)
def test_impossible_location_is_rejected(db, client, params, field):
    assert get_error(ApiClient(client).get("hotels/", **params))[:2] == (400, field)
