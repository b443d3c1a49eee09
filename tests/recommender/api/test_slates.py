"""Slates: response format, learning, filters and query counts."""

from statistics import median

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hotels.models import Hotel
from recommender.learning.posteriors import update_posterior
from recommender.models import Posterior, Slate, Visitor
from tests.support.factories import ApiClient, create_destination, get_error


def get_price(hotel):
    return hotel["price"]


def test_slate_has_the_documented_fields(visitor_client):
    slate = visitor_client.post("slates/", destination="Paris").json()
    assert slate["strategy"] == "taste"
    assert [item["position"] for item in slate["items"]] == [1, 2, 3, 4, 5, 6, 7]
    assert slate["items"][0].keys() == {"position", "hotel", "reasons", "promoted"}


def test_posterior_is_updated_without_a_worker(visitor_client):
    final_hotels = visitor_client.click_best_items(6, get_price, destination="paris")
    assert (
        median(map(get_price, final_hotels))
        > median(Hotel.objects.values_list("price", flat=True)) * 2
    )
    assert Posterior.objects.get().revision == Visitor.objects.get().revision == 6


def test_preferences_transfer_to_a_city_with_other_prices(visitor_client):
    create_destination("Oslo", 200, price_factor=20, seed=2, currency="NOK")
    visitor_client.click_best_items(8, get_price, destination="paris")
    prices = Hotel.objects.filter(destination__slug="oslo").values_list("price", flat=True)
    assert median(map(get_price, visitor_client.get_slate(destination="oslo")[1])) > 1.5 * float(
        median(prices)
    )


def test_nothing_is_recorded_without_a_token(paris, client):
    slate, hotels = ApiClient(client).get_slate(destination="paris")
    assert (slate, len(hotels)) == (None, 7)
    assert not Slate.objects.exists()


def test_slate_stores_the_displayed_price(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris")
    Hotel.objects.update(price=1)
    assert Slate.objects.get(pk=slate).features["price"] == [hotel["price"] for hotel in hotels]


@pytest.mark.parametrize("clicks", [0, 3])
def test_two_of_seven_items_are_unseen(visitor_client, clicks):
    visitor_client.click_best_items(clicks, get_price, destination="paris")
    update_posterior(Visitor.objects.get().pk)
    seen = {int(key) for slate in Slate.objects.all() for key in slate.items}
    for _ in range(60):
        shown = {hotel["id"] for hotel in visitor_client.get_slate(destination="paris")[1]}
        assert len(shown - seen) >= 2
        seen |= shown


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    st.integers(40, 400),
    st.integers(0, 5),
    st.floats(0.3, 8),
    st.sets(st.sampled_from(["wifi", "spa", "pool", "moat"]), max_size=2),
    st.integers(1, 20),
)
def test_slate_is_full_and_satisfies_every_filter(
    visitor_client, max_price, stars, distance, amenities, size
):
    filters = {"max_price": max_price, "min_stars": stars, "max_distance_km": distance}
    slate, hotels = visitor_client.get_slate(
        destination="paris", size=size, amenities=[*amenities], **filters
    )
    matching_hotels = Hotel.objects.filter(price__lte=max_price, distance_km__lte=distance)
    allowed = {
        hotel.pk
        for hotel in matching_hotels
        if amenities <= {*hotel.amenities} and (hotel.stars or 0) >= stars
    }
    assert {hotel["id"] for hotel in hotels} <= allowed
    assert len(hotels) == min(size, len(allowed))
    if hotels:
        visitor_client.click(slate, hotels[-1])


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"destination": "atlantis"}, "destination"),
        ({"size": 0}, "size"),
        ({"size": 51}, "size"),
        ({"max_price": "NaN"}, "max_price"),
        ({"max_prise": 100}, "max_prise"),
        ({"min_price": 200, "max_price": 100}, "max_price"),
    ],
)
def test_validation_error_names_the_field(visitor_client, body, field):
    assert get_error(visitor_client.post("slates/", **{"destination": "paris", **body}))[:2] == (
        400,
        field,
    )


@pytest.mark.parametrize("earlier_clicks", [2, 20])
def test_query_count_is_independent_of_history_length(
    visitor_client, earlier_clicks, django_assert_max_num_queries
):
    visitor_client.click_best_items(earlier_clicks, get_price, destination="paris")
    slate, hotels = visitor_client.get_slate(destination="paris")
    # Two of each count open and close the transaction.
    with django_assert_max_num_queries(6):
        visitor_client.click(slate, hotels[0])
    with django_assert_max_num_queries(10):
        visitor_client.get_slate(destination="paris")
    with django_assert_max_num_queries(8):
        visitor_client.get_slate(destination="paris")


def test_price_filter_lowers_the_budget_without_excluding_expensive_hotels(visitor_client, client):
    def get_proximity(hotel):
        return -hotel["distance_km"]

    def get_next_slate(visitor, **filters):
        visitor.click_best_items(2, get_proximity, destination="paris", **filters)
        return visitor.get_slate(destination="paris", size=30)[1]

    # A filter is soft evidence, so one visitor's slate varies about as much as it shifts.
    after_filter, baseline = get_next_slate(visitor_client, max_price=110), []
    for _ in range(15):
        after_filter += get_next_slate(ApiClient(client).consent(), max_price=110)
        baseline += get_next_slate(ApiClient(client).consent())
    assert median(map(get_price, after_filter)) < median(map(get_price, baseline))
    assert (
        median(map(get_price, visitor_client.click_best_items(8, get_price, destination="paris")))
        > 200
    )
