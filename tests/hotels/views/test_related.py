import pytest
from django.test import Client

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.engine.collaborative.cooccurrence import MIN_VISITORS
from recommender.host import create_visitor, erase_visitor, record_event
from recommender.learning.populations import fit_population
from recommender.models import Event
from tests.support.factories import ApiClient, parse_hotel_ids, submit_card_action


@pytest.fixture
def hotel_pair(paris):
    """Return a hotel and a copy of it."""
    original, duplicate = Hotel.objects.first(), Hotel.objects.first()
    duplicate.pk, duplicate.external_id, duplicate.name = None, "duplicate", "The <Twin>"
    duplicate.save()
    return original, duplicate


def get_similar(hotel, **query):
    return ApiClient(Client()).get(f"hotels/{hotel.pk}/similar/", **query)


def create_viewer(*hotels):
    visitor, _ = create_visitor("test")
    for hotel in hotels:
        record_event(HOTELS, visitor, "click", str(hotel.pk))
    return visitor


def test_the_page_and_the_api_list_the_same_similar_hotels_with_reasons(hotel_pair, client):
    original, duplicate = hotel_pair
    page, results = client.get(original.get_absolute_url()), get_similar(original).json()["results"]
    assert parse_hotel_ids(page, "similar") == [hotel["id"] for hotel in results[:4]]
    assert (results[0]["id"], results[0]["reasons"]) == (
        duplicate.pk,
        ["Similar in price, area and stars"],
    )
    assert original.pk not in [hotel["id"] for hotel in results]
    for hotel in results:
        assert ("stars" in "".join(hotel["reasons"])) <= (hotel["stars"] == original.stars)
    assert "also viewed" not in page.text


def test_similar_hotels_obey_filters_and_dismissals(hotel_pair, browser):
    original, duplicate = hotel_pair
    cheaper = get_similar(original, max_price=original.price - 1).json()["results"]
    assert max(hotel["price"] for hotel in cheaper) < original.price
    submit_card_action(browser, duplicate.get_absolute_url(), "dismiss")
    assert duplicate.pk not in parse_hotel_ids(browser.get(original.get_absolute_url()), "similar")


def test_retired_hotel_is_excluded_from_similarity(hotel_pair):
    original, duplicate = hotel_pair
    duplicate.retired = True
    duplicate.save()
    assert get_similar(duplicate).status_code == 404
    assert duplicate.pk not in [hotel["id"] for hotel in get_similar(original).json()["results"]]


def test_also_viewed_requires_enough_distinct_existing_visitors(hotel_pair, client):
    def refit_also_viewed():
        fit_population(HOTELS)
        hotel_ids = [hotel["id"] for hotel in get_similar(original).json()["also_viewed"]]
        assert parse_hotel_ids(client.get(original.get_absolute_url()), "also-viewed") == hotel_ids
        return hotel_ids

    original, other = hotel_pair[0], Hotel.objects.order_by("pk")[5]
    for _ in range(MIN_VISITORS - 1):
        create_viewer(original, other, other, original)
    assert refit_also_viewed() == []
    last = create_viewer(original, other)
    assert refit_also_viewed() == [other.pk]
    erase_visitor(last)
    assert refit_also_viewed() == []


def test_rating_can_be_set_changed_and_removed(hotel_pair, browser):
    url = hotel_pair[0].get_absolute_url()
    for score, expected in [
        (8, "it 8 out"),
        (8, "it 8 out"),
        (3, "it 3 out"),
        ("none", "10 is best"),
    ]:
        page = browser.post(f"{url}rate/", {"rating": score, "next": url}, follow=True)
        assert expected in page.text
    assert Event.objects.filter(type="rating", undone=True).count() == 2
    assert browser.post(f"{url}rate/", {"rating": 11}).status_code == 400


def test_rating_is_neither_offered_nor_stored_without_consent(hotel_pair, client):
    url = hotel_pair[0].get_absolute_url()
    client.post(f"{url}rate/", {"rating": 8})
    assert "Your rating" not in client.get(url).text
    assert not Event.objects.exists()


def test_a_pick_names_the_liked_hotel(hotel_pair, browser, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "case"}
    original, duplicate = hotel_pair
    browser.post(f"{duplicate.get_absolute_url()}rate/", {"rating": 9})
    for _ in range(2):
        page = browser.get("/destinations/paris/")
        assert parse_hotel_ids(page, "picks")[0] == original.pk
        assert "Because you liked The &lt;Twin&gt;" in page.text
