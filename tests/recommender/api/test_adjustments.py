"""Confirmations, removals and requests, through the API."""

from statistics import median, quantiles
from uuid import uuid4

import pytest

from hotels.models import Hotel
from recommender.models import Adjustment
from tests.bookshop.models import Book
from tests.support.factories import ApiClient, get_error

PATH = "me/taste/adjustments/"


def get_picks(api_client):
    return api_client.post("slates/", destination="paris", explain=True).json()["items"]


def get_leanings(api_client):
    return {entry["code"]: entry for entry in api_client.get("me/taste/").json()["leanings"]}


@pytest.mark.parametrize("feature", ["price", "distance_km"])
def test_picks_follow_a_request_until_it_is_undone(visitor_client, feature):
    slate, hotels = visitor_client.get_slate(destination="paris")
    hotel = sorted(hotels, key=lambda hotel: hotel[feature])[3]
    body = {
        "id": uuid4(),
        "action": "lower",
        "feature": feature,
        "hotel": hotel["id"],
        "slate": slate,
    }
    assert [visitor_client.post(PATH, **body).status_code for _ in range(2)] == [201, 200]
    picks = get_picks(visitor_client)
    assert len(picks) == 7
    assert all(pick["hotel"][feature] < hotel[feature] for pick in picks)
    assert all(pick["reasons"][0].endswith("as you asked") for pick in picks)
    assert visitor_client.delete(f"{PATH}{body['id']}/").status_code == 204
    assert visitor_client.post(PATH, **body).status_code == 200
    assert any(pick["hotel"][feature] >= hotel[feature] for pick in get_picks(visitor_client))


def test_picks_follow_a_removal_and_a_confirmation(visitor_client):
    def get_median_price():
        return median(pick["hotel"]["price"] for pick in get_picks(visitor_client))

    results = visitor_client.get("hotels/", destination="paris", sort="-price").json()["results"]
    for hotel in results[:5]:
        visitor_client.click(None, hotel)
    learned_price, code = get_median_price(), "high:price:"
    removal = visitor_client.post(PATH, action="remove", leaning=code).json()
    assert code not in get_leanings(visitor_client)
    assert get_median_price() < 0.7 * learned_price
    visitor_client.delete(f"{PATH}{removal['id']}/")
    assert not get_leanings(visitor_client)[code]["confirmed"]
    visitor_client.post(PATH, action="confirm", leaning=code)
    for hotel in results[:5]:
        visitor_client.post("me/taste/forget/", hotel=hotel["id"])
    assert get_leanings(visitor_client)[code]["confirmed"]
    prices = list(Hotel.objects.values_list("price", flat=True))
    assert get_median_price() > quantiles(prices, n=5)[2]
    visitor_client.post("me/taste/new-trip/")
    assert not get_leanings(visitor_client)


@pytest.mark.parametrize(
    ("body", "field", "code"),
    [
        ({"action": "confirm"}, "leaning", "required"),
        ({"action": "confirm", "leaning": "near:price:x"}, "leaning", "unknown_leaning"),
        ({"action": "similar", "hotel": 1, "feature": "price"}, "feature", "invalid"),
        ({"action": "similar", "hotel": 10**9}, "hotel", "unknown_hotel"),
        ({"action": "similar", "hotel": 1, "slate": uuid4()}, "slate", "unknown_slate"),
    ],
)
def test_invalid_adjustment_is_rejected(visitor_client, body, field, code):
    assert get_error(visitor_client.post(PATH, **body)) == (400, field, code)


def test_adjustment_is_private_merged_exported_and_erased(paris):
    ApiClient().consent().authenticate("sign-up")
    owner = ApiClient().consent()
    hotel = owner.get_slate(destination="paris")[1][0]
    adjustment = owner.post(PATH, action="similar", hotel=hotel["id"]).json()
    assert ApiClient().consent().delete(f"{PATH}{adjustment['id']}/").status_code == 404
    owner.authenticate("sign-in")
    assert owner.get("me/taste/").json()["adjustments"] == [adjustment]
    assert owner.get("me/taste/ranges/").json()["areas"]
    assert [row["item_name"] for row in owner.get_export()["adjustments"]] == [hotel["name"]]
    owner.delete("me/")
    assert not Adjustment.objects.exists()


def test_request_works_for_another_catalogue(db, client):
    pages = {str(Book.objects.create(pages=50 * n, genre="crime").pk): n for n in range(1, 31)}
    api_client = ApiClient(client, "/books/", "book").consent()
    api_client.post(PATH, action="higher", feature="pages", book=list(pages)[19])
    picks = api_client.post("slates/", explain=True).json()["items"]
    assert all(pages[pick["book"]["id"]] > 20 for pick in picks)
    assert [pick["reasons"] for pick in picks] == [["higher:pages:"]] * 7
