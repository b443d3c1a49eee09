"""A visitor's main user flows, in Chromium."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_VIEWPORT, MOBILE_VIEWPORT, click_button
from tests.support.site import ROOT

pytestmark = pytest.mark.xdist_group("demo")
SEARCH_PATH = "/destinations/lyon/"
ICON_PATH = ROOT / "hotels/static/hotels/icon.svg"


def give_consent(page, url=SEARCH_PATH):
    page.goto(url)
    click_button(page, "Yes, personalise")
    expect(page.get_by_role("heading", name="Picked for you")).to_be_visible()


@pytest.fixture
def booking_urls(demo):
    """Set every hotel's `booking_url`, and clear it on teardown because `demo` is shared."""
    demo.evaluate("Hotel.objects.update(booking_url='https://hotel.invalid/book')")
    yield
    demo.evaluate("Hotel.objects.update(booking_url='')")


@pytest.mark.usefixtures("booking_urls")
@pytest.mark.parametrize("scripts", [True, False])
def test_search_filter_save_and_book(new_page, scripts):
    page = new_page(java_script_enabled=scripts, viewport=MOBILE_VIEWPORT)
    page.goto("/")
    click_button(page, "Yes, personalise")
    fields = {"Destination": "lyon", "Check-in": "2099-05-01", "Check-out": "2099-05-04"}
    for label, value in (fields | {"Adults": "3"}).items():
        page.get_by_label(label).fill(value)
    click_button(page, "Search")
    page.locator(".filters > summary").click()
    page.get_by_label("4 stars or more").check()
    click_button(page, "Apply filters")
    expect(page.get_by_role("link", name="Remove: 4 stars")).to_be_visible()
    page.wait_for_load_state("networkidle")
    card = page.locator("#results .hotel").nth(1)
    expect(card).to_contain_text("for 3 nights")
    for action, expected_label in [("Not for me", "Undo"), ("Undo", "Save"), ("Save", "Saved")]:
        click_button(card, action)
        expect(card.get_by_role("button", name=expected_label, exact=True)).to_be_visible()
    page.get_by_role("link", name="Saved 1").click()
    page.locator("#saved h3 a").click()
    assert page.external_urls == []
    page.get_by_role("link", name="Book", exact=True).click()
    page.wait_for_url(
        re.compile(r"invalid/book\?check_in=2099-05-01&check_out=2099-05-04.*guests=3")
    )


@pytest.mark.parametrize("viewport", [MOBILE_VIEWPORT, DESKTOP_VIEWPORT])
def test_back_navigation_restores_results_and_scroll_position(new_page, viewport):
    page = new_page(viewport=viewport)
    give_consent(page)
    if viewport == MOBILE_VIEWPORT:
        page.locator(".filters > summary").click()
    page.get_by_label("Rated 8 or more").check()
    page.wait_for_url(f"**{SEARCH_PATH}?min_rating=8")
    names = page.locator("#results h3")
    result_names = names.all_inner_texts()
    names.nth(9).scroll_into_view_if_needed()
    top = names.nth(9).bounding_box()["y"]
    names.nth(9).get_by_role("link").click()
    page.get_by_role("link", name="Hotels in Lyon").click()
    expect(page.get_by_role("link", name="Sort again")).to_be_attached()
    expect(names).to_have_text(result_names)
    page.wait_for_load_state("networkidle")
    assert names.nth(9).bounding_box()["y"] == pytest.approx(top, abs=30)
    page.evaluate("history.back()")
    expect(page.get_by_role("heading", name="600 hotels")).to_be_visible()
    expect(page.get_by_label("Rated 8 or more")).not_to_be_checked()


def test_destination_link_includes_the_entered_dates(page):
    page.goto("/")
    page.get_by_label("Check-in").fill("2099-05-01")
    page.get_by_role("link", name="Lyon").click()
    page.wait_for_url(f"**{SEARCH_PATH}?check_in=2099-05-01&check_out=2099-05-02")


def test_focus_is_preserved_across_partial_updates(page):
    page.goto(SEARCH_PATH)
    page.get_by_label("Kitchen").press("Space")
    page.wait_for_url("**amenities=kitchen")
    expect(page.get_by_role("checkbox", name="Kitchen")).to_be_focused()
    page.locator("#results h3 a").first.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#results").get_by_role("button", name="Saved")).to_be_focused()


def test_only_the_map_calls_a_third_party(page):
    page.goto(SEARCH_PATH)
    assert [cookie["name"] for cookie in page.context.cookies()] == ["csrftoken"]
    assert page.external_urls == []
    page.get_by_role("link", name="Map", exact=True).click()
    page.locator(".pin.best").last.press("Enter")
    expect(page.locator(".leaflet-popup a[href^='/hotels/']")).to_be_visible()
    assert {url.split("/")[2] for url in page.external_urls} == {"tiles.invalid"}


def test_placeholder_replaces_photos_that_fail_to_load(demo, page):
    ((pk,),) = demo.execute_sql("SELECT MAX(id) FROM hotels_hotel")
    photos = f'["{demo.url.rstrip("/")}/dead.jpg", "{demo.url.rstrip("/")}/icon.svg"]'
    demo.execute_sql(f"UPDATE hotels_hotel SET photos = '{photos}' WHERE id = {pk}")
    page.route("**/dead.jpg", lambda route: route.fulfill(status=404))
    page.route("**/icon.svg", lambda route: route.fulfill(path=ICON_PATH))
    page.goto(f"/hotels/{pk}/?photos=1")
    expect(page.locator(".gallery img")).to_have_count(1)
    expect(page.locator(".pictures svg")).to_be_hidden()
    page.route("**/icon.svg", lambda route: route.fulfill(status=404))
    page.reload()
    expect(page.locator(".pictures svg")).to_be_visible()
    demo.execute_sql(f"UPDATE hotels_hotel SET photos = '[]' WHERE id = {pk}")


def test_sign_up_keeps_history_and_sign_out_clears_the_browser(page):
    give_consent(page)
    page.locator("#picks h3 a").first.click()
    page.goto("/accounts/signup/")
    page.get_by_label("Username").fill("traveller")
    for field in page.locator("[type=password]").all():
        field.fill("a long walk to Lyon")
    click_button(page, "Create account")
    expect(page.locator("#recent .hotel")).to_have_count(1)
    page.get_by_role("link", name="Account", exact=True).click()
    click_button(page, "Sign out")
    expect(page.get_by_text("May we learn your taste?")).to_be_visible()
    expect(page.locator("#recent")).to_have_count(0)
    assert page.evaluate("JSON.stringify([localStorage, sessionStorage])").count("hotels") == 0


@pytest.mark.parametrize("viewport", [MOBILE_VIEWPORT, DESKTOP_VIEWPORT])
def test_pages_pass_axe_and_fit_the_viewport(new_page, viewport):
    page = new_page(viewport=viewport)

    def assert_accessible(url):
        page.goto(url)
        results = Axe().run(page)
        assert not results.violations_count, f"{url}\n{results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], url

    assert_accessible("/")
    give_consent(page, f"{SEARCH_PATH}?sort=price")
    for link in page.locator("#picks h3 a").evaluate_all("all => all.map(a => a.href)")[:3]:
        page.goto(link)
    for action, expected_label in [("Save", "Saved"), ("Compare", "Comparing")]:
        click_button(page.locator(".booking"), action)
        expect(page.get_by_role("button", name=expected_label)).to_be_visible()
    other_paths = "/saved/ /compare/ /taste/ /ranking/ /privacy/ /accounts/login/ /accounts/signup/"
    for url in [f"{link}&view=map", f"{SEARCH_PATH}?max_price=80&view=map", *other_paths.split()]:
        assert_accessible(url)
