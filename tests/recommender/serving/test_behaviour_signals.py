"""Filters, recent clicks and old ratings all reach the lists that a visitor is served."""

import pytest

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates.context import get_serving_context
from recommender.exceptions import Refusal
from recommender.models import Visitor
from recommender.serving.pagination import rank_page
from recommender.tracking import history
from tests.support.factories import ApiClient, create_destination


@pytest.fixture
def city_client(db, client):
    create_destination("Paris", 1500)
    return ApiClient(client).consent()


def get_picks_after_filtering(api_client, **filters):
    page = api_client.get("hotels/", destination="paris", **filters).json()
    for hotel in page["results"][:4]:
        assert api_client.click(page["slate"], hotel).status_code == 201
    return api_client.get_slate(destination="paris")[1]


def get_lower_quartile(field):
    values = sorted(Hotel.objects.exclude(**{field: None}).values_list(field, flat=True))
    return float(values[len(values) // 4])


def test_price_and_distance_filters_teach(city_client):
    price, distance = map(get_lower_quartile, ("price", "distance_km"))
    picks = get_picks_after_filtering(city_client, max_price=price, max_distance_km=distance)
    assert sum(pick["price"] <= price and pick["distance_km"] <= distance for pick in picks) >= 5


def test_amenity_filter_teaches(city_client):
    picks = get_picks_after_filtering(city_client, amenities="pool")
    assert sum("pool" in pick["amenities"] for pick in picks) >= 5


@pytest.mark.parametrize("parameter", ["name", "district"])
def test_district_teaches(city_client, parameter):
    district = Hotel.objects.order_by("pk").first().district
    picks = get_picks_after_filtering(city_client, **{parameter: district})
    assert sum(pick["district"] == district for pick in picks) >= 5


def test_last_clicked_item_rises_in_rankings_and_pages(visitor_client, monkeypatch):
    hotel_ids = list(Hotel.objects.values_list("pk", flat=True)[:40])

    def get_positions():
        items = visitor_client.post("rankings/", hotels=hotel_ids).json()["items"]
        keys = list(map(str, hotel_ids))
        entries = rank_page(HOTELS, Visitor.objects.get(), keys, {}, None, slice(0, 40))
        return (
            [item["hotel"]["id"] for item in items].index(hotel["id"]),
            [int(entry.key) for entry, _ in entries].index(hotel["id"]),
        )

    visitor_client.click_best_items(5, lambda hotel: hotel["price"], destination="paris")
    hotel = visitor_client.post("rankings/", hotels=hotel_ids).json()["items"][30]["hotel"]
    visitor_client.click(None, hotel)
    with_session = get_positions()
    monkeypatch.setattr("recommender.serving.session_scores.get_interactions", lambda *_: [])
    assert with_session[0] == with_session[1] < min(get_positions())


def test_rating_outlasts_the_event_window(visitor_client):
    rated, *others = Hotel.objects.values("id")[:111]
    visitor_client.click(None, rated, type="rating", rating=2)
    for hotel in others:
        visitor_client.click(None, hotel)
    choices = history.load_choices(Visitor.objects.get().pk, get_serving_context(HOTELS, "paris"))
    assert choices[0].ratings == {str(rated["id"]): 2}


def test_catalogue_scope_is_not_servable(paris):
    with pytest.raises(Refusal, match="reserved"):
        get_serving_context(HOTELS, "*")
