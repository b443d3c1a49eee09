"""The search's state and the card actions survive latency, failures and navigation."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, click_button, wait_for_search

pytestmark = pytest.mark.xdist_group("demo")
SEARCH_PATH = "/destinations/lyon/"
TRIP = {"check_in": "2099-05-01", "check_out": "2099-05-04"}
FAILURE_MESSAGE = "That did not work."


@pytest.fixture(autouse=True)
def extend_assertion_timeout():
    expect.set_options(timeout=15_000)
    yield
    expect.set_options(timeout=None)


def test_consent_and_sign_in_keep_the_filters(page):
    page.goto(SEARCH_PATH)
    add_latency(page)
    page.get_by_label("4 stars or more").check()
    wait_for_search(page)
    expect(page.get_by_role("link", name="Sign in")).to_have_attribute("href", re.compile("stars"))
    page.get_by_label("Rated 8 or more").check()
    click_button(page, "Yes, personalise")
    expect(page.get_by_role("heading", name="Picked for you")).to_be_visible()
    assert wait_for_search(page) == {"min_stars": "4", "min_rating": "8"}


def test_edits_during_a_request_are_all_applied(page):
    page.goto(SEARCH_PATH)
    add_latency(page)
    page.get_by_label("Check-in").fill(TRIP["check_in"])
    page.get_by_label("Check-out").fill(TRIP["check_out"])
    page.get_by_label("Up to", exact=True).fill("180")
    page.get_by_label("Wifi").check()
    page.get_by_role("link", name="Price", exact=True).click()
    page.get_by_label("From", exact=True).fill("50")
    expected = TRIP | {"max_price": "180", "amenities": "wifi", "sort": "price"}
    assert wait_for_search(page) == expected
    expect(page.get_by_label("From", exact=True)).to_have_value("50")
    expect(page.locator("#results .hotel").first).to_contain_text("for 3 nights")
    page.get_by_role("link", name="Remove: Wifi").click()
    del expected["amenities"]
    assert wait_for_search(page) == expected | {"min_price": "50"}
    expect(page.get_by_label("Wifi")).not_to_be_checked()
    expect(page.locator(".chips a:focus, h2:focus")).to_have_count(1)


def test_rapid_saves_update_every_card_and_precede_navigation(page):
    page.goto(SEARCH_PATH)
    add_latency(page, 1500)
    cards = page.locator("#results .hotel")
    pick_names = set(page.locator("#picks h3").all_inner_texts())
    repeated_count = len(pick_names.intersection(cards.locator("h3").all_inner_texts()[:3]))
    for index in range(3):
        click_button(cards.nth(index), "Save")
        page.wait_for_timeout(600)
    expect(page.locator("#results .heart.active")).to_have_count(3)
    assert page.locator("#picks .heart.active").count() == repeated_count > 0
    for index in (3, 4):
        click_button(cards.nth(index), "Save")
    page.get_by_role("link", name="Saved").click()
    expect(page.locator("#saved .hotel")).to_have_count(5)


def test_queued_saves_precede_a_form_submission(page):
    page.goto(SEARCH_PATH)
    add_latency(page, 1500)
    page.get_by_role("combobox").and_(page.locator("[name=destination]")).fill("Paris")
    page.locator("#results .heart").evaluate_all(
        """hearts => {
            for (const heart of hearts.slice(0, 3)) heart.click();
            document.querySelector(".search-bar").requestSubmit();
        }"""
    )
    page.wait_for_url(re.compile("/destinations/paris/"))
    expect(page.locator("#shortlists")).to_contain_text("3")


def test_failed_requests_show_a_message_and_can_be_repeated(page):
    page.goto(SEARCH_PATH)
    click_button(page, "Yes, personalise")
    expect(page.get_by_role("heading", name="Picked for you")).to_be_visible()
    page.wait_for_load_state()
    page.context.set_offline(True)
    cards = page.locator("#results .hotel")
    for index, action in enumerate(["Save", "Not for me"]):
        click_button(cards.nth(index), action)
        expect(cards.nth(index).get_by_role("alert")).to_contain_text(FAILURE_MESSAGE)
    page.get_by_label("4 stars or more").check()
    expect(page.locator("#search-failure")).to_contain_text(FAILURE_MESSAGE)
    page.context.set_offline(False)
    click_button(page, "Try again")
    assert wait_for_search(page) == {"min_stars": "4"}


def test_hotel_page_returns_to_its_search(page):
    page.goto(f"{SEARCH_PATH}?min_stars=3")
    click_button(page, "Yes, personalise")
    expect(page.get_by_role("heading", name="Picked for you")).to_be_visible()
    add_latency(page, 200)
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("Page 2 of")).to_be_visible()
    page.locator("#results h3 a").first.click()
    page.get_by_role("link", name="Open the map").click()
    expect(page.locator(".pin")).to_be_visible()
    click_button(page, "9 out of 10")
    expect(page.get_by_text("You gave it 9")).to_be_visible()
    page.locator("#similar h3 a").first.click()
    expect(page.get_by_text("10 is best.")).to_be_visible()
    page.get_by_label("Adults", exact=True).fill("1")
    click_button(page, "Update price")
    page.wait_for_url(re.compile("adults=1"))
    page.get_by_role("link", name="Hotels in Lyon").click()
    expect(page.get_by_text("Page 2 of")).to_be_visible()
    assert wait_for_search(page) == {"min_stars": "3", "page": "2", "adults": "1"}


def test_back_restores_the_focus(page):
    page.goto(SEARCH_PATH)
    add_latency(page, 200)
    link = page.locator("#results h3 a").nth(17)
    link.press("Enter")
    expect(page.get_by_role("heading", name="At a glance")).to_be_visible()
    page.evaluate("history.back()")
    expect(link).to_be_focused()
    page.get_by_role("link", name="Skip to the page links").press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Next")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#results-title")).to_be_focused()


def test_phone_shows_a_hotel_first_and_an_error_beside_its_field(new_page):
    page = new_page(viewport={"width": 375, "height": 667})
    page.goto(f"{SEARCH_PATH}?check_in=2099-05-01&check_out=2099-05-04&min_price=90")
    add_latency(page)
    for selector in ("h3", ".price b"):
        expect(page.locator(f".hotel {selector}").first).to_be_in_viewport(ratio=1)
    page.get_by_text("Filters", exact=True).click()
    field = page.get_by_label("Up to", exact=True)
    field.fill("20")
    field.press("Enter")
    error = page.get_by_role("alert")
    expect(error).to_contain_text("below the lowest price")
    assert 0 < error.bounding_box()["y"] - field.bounding_box()["y"] < 80


def test_uncommon_amenity_can_be_chosen(demo, page):
    # The demo has only as many amenities as the panel shows at first.
    demo.evaluate(
        "[hotel.amenities.append('wheelchair accessible') or hotel.save()"
        " for hotel in Hotel.objects.filter(destination__slug='lyon')[:1]]"
    )
    page.goto(SEARCH_PATH)
    add_latency(page)
    page.get_by_text("More amenities").click()
    checkbox = page.get_by_role("checkbox", name="Wheelchair accessible")
    checkbox.press("Space")
    assert wait_for_search(page) == {"amenities": "wheelchair accessible"}
    expect(checkbox).to_be_focused()


def test_saved_hotels_keep_their_own_editable_trips(page):
    for slug, days in [("lyon", ("03", "07")), ("paris", ("07", "10"))]:
        page.goto(f"/destinations/{slug}/?check_in=2099-04-{days[0]}&check_out=2099-04-{days[1]}")
        click_button(page.locator("#results .hotel").first, "Save")
        wait_for_search(page)
    add_latency(page, 200)
    page.get_by_role("link", name="Innkling").click()
    page.wait_for_url("/")
    page.get_by_role("link", name="Saved 2").click()
    cards = page.locator("#saved .hotel")
    expect(cards).to_contain_text(["for 3 nights", "for 4 nights"])
    cards.last.get_by_label("Check-out").fill("2099-04-05")
    click_button(cards.last, "Update price")
    expect(cards).to_contain_text(["for 3 nights", "for 2 nights"])
    cards.last.get_by_role("link").first.click()
    book_link = page.get_by_role("link", name="Book", exact=True)
    expect(book_link).to_have_attribute("href", re.compile("2099-04-03&check_out=2099-04-05"))
