"""Ranking of the client's own candidates."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hotels.catalogue import HOTELS
from hotels.models import Hotel, Rate
from tests.support.factories import ApiClient, create_destination, get_error


def test_ranking_orders_candidates_and_accepts_clicks(visitor_client):
    hotel_ids = list(Hotel.objects.values_list("pk", flat=True)[:100])
    response = visitor_client.post("rankings/", hotels=hotel_ids)
    ranking = response.json()
    assert response.status_code == 201
    assert sorted(entry["hotel"]["id"] for entry in ranking["items"]) == sorted(hotel_ids)
    assert [entry["position"] for entry in ranking["items"]] == list(range(1, 101))
    assert visitor_client.click(ranking["id"], ranking["items"][50]["hotel"]).status_code == 201


def test_query_count_is_independent_of_candidate_count(
    visitor_client, django_assert_max_num_queries
):
    hotel_ids = [hotel.pk for hotel in create_destination("Lyon", 1000).hotels.all()]
    visitor_client.post("rankings/", hotels=hotel_ids)
    with CaptureQueriesContext(connection) as baseline_queries:
        visitor_client.post("rankings/", hotels=hotel_ids[:10])
    with django_assert_max_num_queries(len(baseline_queries)):
        assert len(visitor_client.post("rankings/", hotels=hotel_ids).json()["items"]) == 1000


def test_ranking_follows_visitor_preferences(visitor_client, client):
    visitor_client.click_best_items(6, lambda hotel: hotel["price"], destination="paris")
    hotel_ids = list(Hotel.objects.values_list("pk", flat=True))

    def sum_top_prices(api_client):
        return sum(
            entry["hotel"]["price"]
            for entry in api_client.post("rankings/", hotels=hotel_ids).json()["items"][:10]
        )

    assert sum_top_prices(visitor_client) > 1.5 * sum_top_prices(ApiClient(client))


def test_unknown_and_unavailable_ids_are_reported_as_omitted(visitor_client):
    open_hotel, closed_hotel = Hotel.objects.all()[:2]
    Rate.objects.create(hotel=closed_hotel, night="2040-05-01")
    HOTELS.changed()
    stay = {"check_in": "2040-05-01", "check_out": "2040-05-03"}
    hotel_ids = [open_hotel.pk, closed_hotel.pk, "none", 10**15, open_hotel.pk]
    ranking = visitor_client.post("rankings/", hotels=hotel_ids, **stay).json()
    assert [entry["hotel"]["total"] for entry in ranking["items"]] == [2 * float(open_hotel.price)]
    assert ranking["left_out"] == hotel_ids[1:4]


def test_ranking_rejects_filters(visitor_client):
    assert get_error(visitor_client.post("rankings/", hotels=[1], max_price=90)) == (
        400,
        None,
        "filtered",
    )


@pytest.mark.parametrize("hotels", [None, "12", [[1]], [True], [1.5], ["\0"], list(range(1001))])
def test_invalid_or_oversized_id_list_is_rejected(visitor_client, hotels):
    assert get_error(visitor_client.post("rankings/", hotels=hotels))[:2] == (400, "hotels")
