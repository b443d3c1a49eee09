"""The taste profile, its controls and the download, in a browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import MOBILE_VIEWPORT, click_button

pytestmark = pytest.mark.xdist_group("demo")
SEARCH_PATH = "/destinations/lyon/"


@pytest.fixture
def guest(page):
    page.goto("/taste/")
    click_button(page, "Yes, personalise")
    page.locator("#preferences").wait_for()
    page.goto(SEARCH_PATH)
    return page


def get_links(page, section):
    return page.locator(f"#{section} h3 a").evaluate_all("links => links.map((link) => link.href)")


def test_forgotten_hotel_counts_again_from_the_same_link(guest):
    link = get_links(guest, "picks")[0]
    for _ in range(2):
        guest.goto(link)
        guest.goto("/taste/")
        expect(guest.locator("#preferences")).to_contain_text("From 1 hotel")
        guest.get_by_role("button", name="Forget this click").click()
        expect(guest.locator("#preferences")).to_contain_text("From 0 hotels")


@pytest.mark.parametrize("has_slate", [True, False])
def test_hotel_of_an_earlier_trip_counts_in_the_new_one(guest, has_slate):
    link = get_links(guest, "picks")[0]
    guest.goto(link)
    guest.goto("/taste/")
    click_button(guest, "Start a new trip")
    expect(guest.locator("#preferences")).to_contain_text("From 0 hotels")
    guest.goto(link if has_slate else link.partition("?")[0])
    guest.get_by_role("button", name="Save", exact=True).first.click()
    guest.get_by_role("button", name="Saved", exact=True).wait_for()
    guest.goto("/taste/")
    expect(guest.locator("#preferences")).to_contain_text("From 1 hotel")


def test_download_is_readable_and_complete(guest):
    path = get_links(guest, "picks")[0].partition("?")[0]
    guest.goto(f"{path}?check_in=2099-05-01&check_out=2099-05-03")
    name = guest.locator("h1").inner_text()
    guest.goto("/privacy/")
    with guest.expect_download() as download:
        guest.locator('a[href="/privacy/download/"]').click()
    text = download.value.path().read_text()
    data = json.loads(text)
    assert text.startswith('{\n  "')
    assert data.keys() >= {"consented_at", "consent_wording", "events", "slates", "cutoffs"}
    assert [event["item_name"] for event in data["events"]] == [name]
    assert data["links"][0]["filters"]["occasion"]["check_in"] == "2099-05-01"
    assert data["taste"][0]["observations"]


def test_statements_pictures_and_requests(guest):
    guest.locator("#picks .card").first.get_by_role("button", name="More like this").click()
    expect(guest.locator("#picks .reason").first).to_have_text("Like the one you asked about")
    click_button(guest.locator(".notice"), "Undo")
    expect(guest.locator("#picks")).not_to_contain_text("you asked")
    guest.goto(f"{SEARCH_PATH}?max_distance_km=1")
    for link in get_links(guest, "results")[:5]:
        guest.goto(link)
    guest.goto("/taste/")
    expect(guest.locator("#observed")).to_contain_text("The 5 hotels that you opened cost")
    guest.get_by_role("button", name=re.compile("right.*central hotels")).click()
    expect(guest.locator("#preferences")).to_contain_text("You confirmed this")
    guest.set_viewport_size(MOBILE_VIEWPORT)
    assert guest.evaluate("document.documentElement.scrollWidth") == MOBILE_VIEWPORT["width"]
    assert not guest.external_urls
    guest.get_by_role("link", name="Show streets").click()
    expect(guest.locator("#map .opened-marker")).to_have_count(5)
    guest.get_by_role("button", name=re.compile("Remove.*central hotels")).click()
    expect(guest.locator("#preferences")).not_to_contain_text("Central hotels")
