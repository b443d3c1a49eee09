import pytest

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.models import Event, Slate, Visitor
from tests.support.factories import ApiClient, parse_hotel_links

SEARCH_URL = "/destinations/paris/"


def test_the_home_page_lists_destinations(paris, client):
    assert f'href="{SEARCH_URL}"' in client.get("/").text


def test_nothing_is_recorded_without_consent(paris, client):
    page = client.get(SEARCH_URL)
    assert (len(parse_hotel_links(page, "picks")), len(parse_hotel_links(page, "results"))) == (
        7,
        20,
    )
    assert "Picked for you" not in page.text
    assert client.get(parse_hotel_links(page, "picks")[0]).status_code == 200
    assert not any(model.objects.exists() for model in (Visitor, Slate, Event))


def test_a_reload_shows_the_same_slates(browser):
    first, second = browser.get(SEARCH_URL), browser.get(SEARCH_URL)
    assert parse_hotel_links(first, "picks") == parse_hotel_links(second, "picks")
    assert Slate.objects.count() == 2


@pytest.mark.parametrize("section", ["picks", "results"])
def test_click_changes_the_picks_but_not_the_results(browser, section):
    before = browser.get(SEARCH_URL)
    browser.get(parse_hotel_links(before, section)[3])
    after = browser.get(SEARCH_URL)
    hotels = [
        {link.partition("?")[0] for link in parse_hotel_links(page, "picks")}
        for page in (before, after)
    ]
    assert hotels[0] != hotels[1]
    assert parse_hotel_links(before, "results") == parse_hotel_links(after, "results")
    assert Event.objects.get().slate.kind == {"picks": "picks", "results": "search"}[section]


def test_reloading_a_hotel_is_one_click(browser):
    link = parse_hotel_links(browser.get(SEARCH_URL), "picks")[0]
    for _ in range(3):
        browser.get(link)
    assert Event.objects.count() == 1


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Purpose": "prefetch"}, {"User-Agent": "Googlebot/2.1"}, {"Sec-Fetch-Dest": "image"}],
)
def test_prefetch_bot_or_subresource_request_records_no_click(browser, headers):
    browser.get(parse_hotel_links(browser.get(SEARCH_URL), "picks")[0], headers=headers)
    assert not Event.objects.exists()


def test_foreign_or_malformed_slate_is_recorded_as_a_link(browser):
    slate, hotels = ApiClient(browser).consent().get_slate(destination="paris")
    for query_string in (f"?slate={slate}", "?slate=garbled"):
        assert browser.get(f"/hotels/{hotels[0]['id']}/{query_string}").status_code == 200
    assert Event.objects.get().slate.kind == "link"


def test_the_form_filters_both_lists(browser):
    page = browser.get(
        SEARCH_URL, {"max_price": 100, "min_price": "", "amenities": "bar", "guests": ""}
    )
    keys = [
        link.split("/")[2]
        for link in parse_hotel_links(page, "picks") + parse_hotel_links(page, "results")
    ]
    assert len(keys) > 7
    assert all(
        hotel.price <= 100 and "bar" in hotel.amenities
        for hotel in Hotel.objects.filter(pk__in=keys)
    )


def test_invalid_filter_returns_400_with_a_message(browser):
    page = browser.get(SEARCH_URL, {"min_stars": "9"})
    assert page.status_code == 400
    assert "Stars: Ensure this value is less than or equal to 5" in page.text


def test_user_text_is_escaped(browser):
    Hotel.objects.update(name="<u>Inn</u>", district="<u>")
    page = browser.get(SEARCH_URL, {"amenities": "wifi", "sort": "price"})
    assert "<u>" not in page.text + browser.get(parse_hotel_links(page, "picks")[0]).text
    assert "<u>" not in browser.get(SEARCH_URL, {"amenities": '"><u>', "sort": "<u>"}).text


def test_generated_hotels_are_labelled_on_every_page(paris, admin_client):
    pages = [
        "/",
        SEARCH_URL,
        f"/hotels/{Hotel.objects.first().pk}/",
        "/privacy/",
        "/lost",
        "/admin/",
    ]
    assert not any(
        "invented" in admin_client.get(page).text.partition("<body")[2] for page in pages
    )
    Hotel.objects.update(generated=True)
    HOTELS.changed()
    assert all("these hotels are invented" in admin_client.get(page).text for page in pages)
