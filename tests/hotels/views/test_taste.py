import re

import numpy as np
import pytest

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates.context import get_serving_context
from recommender.learning import posteriors
from recommender.models import Event, Visitor
from recommender.tracking.history import load_choices
from tests.support.factories import parse_hotel_ids, parse_hotel_links

SEARCH_URL = "/destinations/paris/"
EXPECTED_REASON = "You tend to open upmarket hotels"


@pytest.fixture
def clicked_ids(browser, monkeypatch):
    """Click the most expensive unclicked pick eight times, and return the hotel ids."""
    seeded = np.random.default_rng(1)
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: seeded)
    prices, hotel_ids = dict(Hotel.objects.values_list("pk", "price")), []
    for _ in range(8):
        page = browser.get(SEARCH_URL)
        link_by_id = dict(
            zip(parse_hotel_ids(page, "picks"), parse_hotel_links(page, "picks"), strict=True)
        )
        assert len(link_by_id) == 7
        assert len(link_by_id.keys() & hotel_ids) <= 2
        hotel_ids.append(max(link_by_id.keys() - hotel_ids, key=prices.get))
        browser.get(link_by_id[hotel_ids[-1]])
    return hotel_ids


def test_cold_start_reasons_are_not_personal(browser):
    reasons = re.findall('class="reason">([^<]+)', browser.get(SEARCH_URL).text)
    assert len(reasons) == 7
    assert all(reason.endswith(("most here", "your search")) for reason in reasons)


def test_inferred_preference_appears_in_picks_and_profile(browser, clicked_ids):
    assert EXPECTED_REASON in browser.get(SEARCH_URL).text
    assert "Upmarket hotels" in browser.get("/taste/").text


def test_forgotten_click_is_excluded_from_the_profile(browser, clicked_ids):
    for hotel in clicked_ids[1:]:
        browser.post(f"/taste/forget/{hotel}/")
    page = browser.get("/taste/")
    assert parse_hotel_ids(page, "clicks") == clicked_ids[:1]
    assert "Too early to say" in page.text


def test_new_trip_discounts_earlier_events_immediately(browser, clicked_ids):
    def get_constraint_weight():
        context = get_serving_context(HOTELS, "paris")
        choices = load_choices(Visitor.objects.get().pk, context)
        return context.strategy.repair(context.item_index, choices).get_constraint_weights()[-1][0]

    before = get_constraint_weight()
    browser.post("/taste/new-trip/")
    posteriors.update_posterior(Visitor.objects.get().pk)
    assert get_constraint_weight() < 0.2 < before
    assert "You tend to open" not in browser.get(SEARCH_URL).text
    assert parse_hotel_ids(browser.get("/taste/"), "clicks") == clicked_ids[::-1]


def test_the_reasons_on_other_dates_follow_the_latest_events(browser, clicked_ids):
    def get_html(day):
        return browser.get(f"{SEARCH_URL}?check_in=2099-05-01&check_out=2099-05-{day}").text

    assert EXPECTED_REASON in get_html(10)
    assert EXPECTED_REASON in get_html(11)
    browser.post("/taste/new-trip/")
    assert "You tend to open" not in get_html(11) + get_html(12)


def test_history_reset_keeps_consent(browser, clicked_ids):
    browser.post("/privacy/forget/", {"confirm": "yes"})
    assert not Event.objects.exists()
    assert "Picked for you" in browser.get(SEARCH_URL).text


def test_liked_disliked_and_hidden_hotels_are_listed_separately(browser):
    hotel_ids = parse_hotel_ids(browser.get(SEARCH_URL), "picks")[:3]
    for pk in hotel_ids:
        browser.get(f"/hotels/{pk}/")
    browser.post(f"/hotels/{hotel_ids[1]}/rate/", {"rating": "2"})
    browser.post(f"/hotels/{hotel_ids[2]}/mark/", {"do": "dismiss"})
    groups = re.findall(r'<ol id="(\w+)".*?href="/hotels/(\d+)/', browser.get("/taste/").text)
    assert groups == list(zip(["liked", "disliked", "hidden"], map(str, hotel_ids), strict=True))
