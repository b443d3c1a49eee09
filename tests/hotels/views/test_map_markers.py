import pytest

from hotels.models import Hotel
from recommender.models import Rule
from tests.support.factories import parse_hotel_ids, parse_hotel_links, submit_card_action

SEARCH_URL, MARKERS_URL = "/destinations/paris/", "/destinations/paris/markers/"


def test_markers_cover_the_matches_and_highlight_the_best(browser):
    filters = {"min_stars": 4, "bbox": "2.3,48.84,2.38,48.88"}
    page = browser.get(SEARCH_URL, filters)
    markers = browser.get(MARKERS_URL, filters | {"zoom": 19}).json()["markers"]
    assert f">{sum(marker['count'] for marker in markers)} hotels<" in page.text
    best_ids = [marker["hotels"][0]["id"] for marker in markers if marker["best"]]
    assert best_ids == parse_hotel_ids(page, "results")[:5]
    submit_card_action(browser, parse_hotel_links(page, "results")[0], "dismiss")
    markers = browser.get(MARKERS_URL, filters | {"zoom": 19}).json()["markers"]
    assert (markers[-1]["hotels"][0]["id"], markers[-1]["best"]) == (best_ids[0], False)


def test_repeated_request_makes_one_query(paris, client, django_assert_num_queries):
    Hotel.objects.update(latitude=1, longitude=1)
    client.get(MARKERS_URL)
    with django_assert_num_queries(1):
        (marker,) = client.get(MARKERS_URL).json()["markers"]
    assert (marker["count"], len(marker["hotels"]), marker["divisible"]) == (300, 10, False)


@pytest.mark.parametrize("params", [{"zoom": 20}, {"zoom": "x"}, {"bbox": "1,5,2,4"}])
def test_invalid_request_is_explained(paris, client, params):
    response = client.get(MARKERS_URL, params)
    assert (response.status_code, len(response.json()["errors"])) == (400, 1)


def test_blocked_hotel_has_no_marker(paris, client):
    def get_markers():
        return client.get(MARKERS_URL, {"zoom": 19}).json()["markers"]

    best_id = get_markers()[0]["hotels"][0]["id"]
    Rule.objects.create(catalogue="hotels", item=best_id, action="block")
    markers = get_markers()
    assert sum(marker["count"] for marker in markers) == 299
    assert best_id not in [hotel["id"] for marker in markers for hotel in marker["hotels"]]
