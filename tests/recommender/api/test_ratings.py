"""Rating events, and the strategies that use them."""

import uuid

import pytest

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.host import import_ratings
from recommender.learning.populations import fit_due_populations, fit_population
from recommender.learning.posteriors import update_posterior
from recommender.models import Event, Population, Slate
from tests.support.factories import get_error


@pytest.fixture
def set_strategy(settings):
    def apply_strategy(name):
        settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": name}

    return apply_strategy


@pytest.fixture
def hotels(paris):
    return list(Hotel.objects.order_by("pk")[:12])


def post_rating(visitor_client, hotel, rating, **extra_fields):
    return visitor_client.post(
        "events/", **{"type": "rating", "hotel": hotel.pk, "rating": rating, **extra_fields}
    )


def request_slate(visitor_client):
    return visitor_client.post("slates/", destination="paris").json()


def import_two_segments(hotels):
    ratings = {
        (f"user {user}", str(hotel.pk)): 9 - user % 2 if (index < 6) == (user < 20) else 2
        for user in range(40)
        for index, hotel in enumerate(hotels)
    }
    import_ratings(HOTELS, ratings)


@pytest.mark.parametrize("rating", [None, -1, 10.5, "good", "NaN", "1e999", [8]])
def test_invalid_rating_is_rejected(visitor_client, hotels, rating):
    assert get_error(post_rating(visitor_client, hotels[0], rating))[:2] == (400, "rating")


def test_rating_value_requires_the_rating_type(visitor_client, hotels):
    assert get_error(post_rating(visitor_client, hotels[0], 8, type="click"))[:2] == (400, "rating")


def test_zero_rating_is_idempotent_and_exported(visitor_client, hotels):
    event_id = str(uuid.uuid4())
    assert [
        post_rating(visitor_client, hotels[0], rating, id=event_id).status_code
        for rating in (0, 0, 5)
    ] == [201, 200, 409]
    assert [event["rating"] for event in visitor_client.get("me/export/").json()["events"]] == [0]


def test_taste_strategy_learns_from_ratings(visitor_client):
    by_price = list(Hotel.objects.order_by("price"))
    before = sum(entry["hotel"]["price"] for entry in request_slate(visitor_client)["items"])
    for cheap, expensive in zip(by_price[:5], by_price[-5:], strict=True):
        post_rating(visitor_client, cheap, 1), post_rating(visitor_client, expensive, 10)
    assert (
        sum(entry["hotel"]["price"] for entry in request_slate(visitor_client)["items"])
        > 1.5 * before
    )


def test_newest_rating_takes_precedence(visitor_client, hotels, set_strategy):
    set_strategy("case")
    served = []
    for rating in (2, 9, 1):
        post_rating(visitor_client, hotels[0], rating)
        served.append(request_slate(visitor_client)["strategy"])
    assert served == ["popular", "case", "popular"]


@pytest.mark.parametrize("name", ["user_knn", "item_knn", "factors"])
def test_slate_records_each_fallback_until_the_periodic_fit(
    visitor_client, hotels, set_strategy, name
):
    def get_served_strategy():
        response_body = request_slate(visitor_client)
        slate = Slate.objects.get(pk=response_body["id"])
        assert (slate.strategy, slate.fallback) == (
            response_body["strategy"],
            response_body["fallback"],
        )
        return slate.strategy, slate.fallback

    set_strategy(name)
    assert get_served_strategy() == ("popular", {"from": name, "cause": "nothing_liked"})
    post_rating(visitor_client, hotels[0], 10), post_rating(visitor_client, hotels[6], 1)
    assert get_served_strategy() == ("profile", {"from": name, "cause": "no_model"})
    fit_due_populations()
    import_two_segments(hotels)
    fit_due_populations()
    assert get_served_strategy() == (name, None)


@pytest.mark.parametrize("name", ["user_knn", "item_knn", "factors"])
def test_new_visitor_gets_segment_hotels_without_a_refit(
    visitor_client, hotels, set_strategy, name
):
    set_strategy(name)
    import_two_segments(hotels)
    fit_population(HOTELS)
    post_rating(visitor_client, hotels[0], 10), post_rating(visitor_client, hotels[6], 1)
    for _ in ("computed in the request", "stored by the task"):
        response_body = request_slate(visitor_client)
        best = response_body["items"][:5]
        assert {entry["hotel"]["id"] for entry in best} == {hotel.pk for hotel in hotels[1:6]}
        assert {entry["reasons"][0] for entry in best} == {f"Because you liked {hotels[0].name}"}
        update_posterior(Slate.objects.get(pk=response_body["id"]).visitor_id)


def test_old_populations_with_ratings_are_deleted(hotels, set_strategy):
    set_strategy("user_knn")
    import_two_segments(hotels)
    versions = [fit_population(HOTELS).pk for _ in range(4)]
    assert sorted(Population.objects.values_list("pk", flat=True)) == versions[-2:]


def test_only_a_high_rating_undoes_a_dismissal(visitor_client, hotels):
    visitor_client.post("events/", type="dismiss", hotel=hotels[0].pk)
    undone = []
    for rating in (2, 9):
        post_rating(visitor_client, hotels[0], rating)
        undone.append(Event.objects.get(type="dismiss").undone)
    assert undone == [False, True]
