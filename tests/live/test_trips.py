"""Planning, adjusting, saving and reopening a three-city trip, in a browser."""

from datetime import date, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_VIEWPORT, MOBILE_VIEWPORT, click_button

pytestmark = pytest.mark.xdist_group("demo")


def fill_plan(page):
    page.get_by_text("Add stop 3").click()
    for index, city in enumerate(["Paris", "Lyon", "Annecy"]):
        stop = page.get_by_role("group", name=f"Stop {index + 1}", exact=True)
        check_in = date.today() + timedelta(30 + 2 * index)
        stop.get_by_label("Destination").fill(city)
        stop.get_by_label("Check-in").fill(str(check_in))
        stop.get_by_label("Check-out").fill(str(check_in + timedelta(2)))
    page.get_by_label("Total budget").fill("1200")
    page.get_by_label("Adults").fill("2")
    page.get_by_label("Transport between stops").check()
    page.get_by_label("Things to do").check()


def check_page(page, screenshot_path, has_javascript):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.screenshot(path=screenshot_path, full_page=True)
    if has_javascript:
        assert Axe().run(page).response["violations"] == []


@pytest.mark.parametrize(
    ("viewport", "has_javascript"), [(DESKTOP_VIEWPORT, True), (MOBILE_VIEWPORT, False)]
)
def test_plan_adjust_save_and_reopen(new_page, tmp_path, viewport, has_javascript):
    page = new_page(viewport=viewport, java_script_enabled=has_javascript)
    page.goto("/")
    page.get_by_role("link", name="Trips").click()
    if has_javascript:
        page.locator(".prompt button").first.click()
    fill_plan(page)
    click_button(page, "Find trips")
    packages = page.locator(".package")
    expect(packages).to_have_count(5)
    locked_name = packages.first.locator(".hotel strong").first.inner_text()
    packages.first.get_by_role("button", name=f"Lock {locked_name}").dblclick()
    expect(page.get_by_role("button", name=f"Unlock {locked_name}")).to_have_count(5)
    swapped_name = packages.first.locator(".hotel strong").last.inner_text()
    click_button(packages.first, f"Swap {swapped_name}")
    expect(page.get_by_role("link", name="Undo the swaps at stop 3")).to_be_visible()
    expect(packages.get_by_text(swapped_name, exact=True)).to_have_count(0)
    check_page(page, tmp_path / "plan.png", has_javascript)
    page.go_back()
    expect(page.get_by_role("link", name="Undo the swaps at stop 3")).to_have_count(0)
    expect(page.get_by_role("link", name=f"Unlock {locked_name}")).to_be_visible()

    page.wait_for_load_state("networkidle")
    total = packages.first.locator(".price b").inner_text()
    packages.first.get_by_role("link", name="View, save or book").click()
    page.get_by_role("button", name="Save this trip").dblclick()
    share_url = page.locator("#share input[readonly]").input_value()
    page.get_by_role("link", name="Trips").click()
    expect(page.locator("#saved-trips a")).to_have_text(["Paris → Lyon → Annecy"])
    page.locator("#saved-trips a").click()
    expect(page.locator(".price b")).to_have_text(total)
    assert page.external_urls == []
    if has_javascript:
        page.get_by_role("link", name="Open the map").click()
        expect(page.locator(".pin")).to_have_text(["1. Paris", "2. Lyon", "3. Annecy"])
    check_page(page, tmp_path / "trip.png", has_javascript)
    page.get_by_role("link", name=f"Book {locked_name}").click()
    expect(page.get_by_role("heading", name="Nothing to book")).to_be_visible()

    other_page = new_page(viewport=viewport)
    other_page.goto(share_url)
    expect(other_page.locator(".price b")).to_have_text(total)
    expect(other_page.locator("#share")).to_have_count(0)
