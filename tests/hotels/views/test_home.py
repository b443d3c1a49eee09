"""The home page's order of destinations, and their best matches."""

import pytest

from hotels.models import Hotel, Rate
from hotels.search import destination_ranking
from recommender.models import Rule, Slate
from tests.support.factories import create_destination, parse_hotel_links, submit_card_action


def click_by_price(browser, select):
    for _ in range(6):
        links = parse_hotel_links(browser.get("/destinations/paris/"), "picks")
        browser.get(select(links, key=lambda link: Hotel.objects.get(pk=link.split("/")[2]).price))


def get_matches(browser, **query):
    tiles = browser.get("/", query).context["tiles"]
    return {summary.destination.slug: card and card.hotel["id"] for summary, _, card in tiles}


@pytest.mark.parametrize(("select", "expected"), [(min, ["low", "high"]), (max, ["high", "low"])])
def test_destinations_follow_the_visitors_taste(browser, select, expected):
    create_destination("Low", 60, price_factor=0.4)
    create_destination("High", 60, price_factor=2.5)
    assert get_matches(browser) == {"paris": None, "high": None, "low": None}
    click_by_price(browser, select)
    slate_count, matches = Slate.objects.count(), get_matches(browser)
    assert [slug for slug in matches if slug != "paris"] == expected
    assert all(Hotel.objects.get(pk=pk).destination.slug == slug for slug, pk in matches.items())
    assert Slate.objects.count() == slate_count


def test_foreign_prices_are_compared_by_their_relative_level(browser):
    create_destination("Lyon", 300)
    create_destination("Bali", 300, price_factor=17_000, currency="IDR")
    click_by_price(browser, min)
    matches = get_matches(browser)
    assert len(set(Hotel.objects.filter(pk__in=matches.values()).values_list("name"))) == 1


def test_best_match_is_never_closed_dismissed_or_blocked(browser):
    click_by_price(browser, min)
    first = get_matches(browser)["paris"]
    Rate.objects.create(hotel_id=first, night="2099-05-01", price=None)
    trip = {"check_in": "2099-05-01", "check_out": "2099-05-02"}
    assert get_matches(browser, **trip)["paris"] not in (first, None)
    Rule.objects.create(catalogue="hotels", item=str(first), action="block")
    second = get_matches(browser)["paris"]
    assert second not in (first, None)
    submit_card_action(browser, f"/hotels/{second}/", "dismiss")
    assert get_matches(browser)["paris"] not in (first, second, None)


def test_sample_is_bounded_and_keeps_small_destinations_whole(paris, monkeypatch):
    monkeypatch.setattr(destination_ranking, "MAX_SAMPLED_HOTELS", 110)
    create_destination("Lyon", 10)
    sample = destination_ranking._load_sample()
    assert [len(rows) for rows in sample.rows_by_destination.values()] == [10, 100]
