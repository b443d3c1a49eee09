"""A family books a stay in Chromium, from an operator's generated files."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP_VIEWPORT, MOBILE_VIEWPORT, click_button
from tests.support.offer_files import write_import_commands
from tests.support.site import Site

pytestmark = pytest.mark.xdist_group("family")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Replace the demo that `new_page` opens with the operator's site."""
    with Site(REDIS_URL="") as site:
        for arguments in write_import_commands(tmp_path_factory.mktemp("files")):
            site.run(*arguments)
        yield site.serve("serve", "--workers", 1)


@pytest.mark.parametrize(
    ("viewport", "has_scripts"), [(DESKTOP_VIEWPORT, True), (MOBILE_VIEWPORT, False)]
)
def test_family_finds_compares_and_books_in_its_currency(new_page, viewport, has_scripts):
    page = new_page(viewport=viewport, java_script_enabled=has_scripts)
    page.goto("/")
    page.get_by_label("Currency", exact=True).select_option("USD")
    click_button(page, "Set the currency")
    expect(page.locator("ul.tiles")).to_contain_text("$")
    fields = {"Destination": "two lakes", "Check-in": "2099-05-01", "Check-out": "2099-05-03"}
    for label, value in (fields | {"Adults": "2", "Children's ages": "4, 9"}).items():
        page.get_by_label(label).fill(value)
    click_button(page, "Search")
    expect(page.locator("#results-title")).to_have_text("3 hotels")
    for name in ("Hotel du Lac", "Pont Neuf"):
        card = page.locator("#results .hotel", has_text=name)
        click_button(card, "Compare")
        expect(card.get_by_role("button", name="Comparing")).to_be_visible()
    assert page.locator("html").evaluate("root => root.scrollWidth") <= viewport["width"]
    page.get_by_role("link", name="Compare 2").click()
    # 190 + 200 euros at 1.5, and 2 × 160 francs at 1.5 / 0.8.
    expect(page.locator(".comparison .price b")).to_have_text(["≈ $585", "≈ $600"])
    expect(page.locator(".comparison .original")).to_contain_text(["€390", "320"])
    page.get_by_role("link", name="Hotel du Lac").click()
    expect(page.locator("#rooms .price b")).to_have_text(["≈ $585", "≈ $810"])
    page.get_by_role("link", name="Book Family suite").click()
    page.wait_for_url("https://lac.invalid/**")
    params = dict(parse_qsl(urlsplit(page.url).query))
    expected = {"check_out": "2099-05-03", "adults": "2", "children": "4,9", "room_id": "SUI"}
    assert expected.items() <= params.items()


def test_home_links_keep_a_sentences_filters_when_the_dates_change(page):
    page.goto("/search/?destination=4+stars+for+3")
    page.get_by_label("Check-in").fill("2099-05-01")
    link = page.locator("ul.tiles h3 a").first.get_attribute("href")
    assert dict(parse_qsl(urlsplit(link).query)) == {
        "min_stars": "4",
        "guests": "3",
        "check_in": "2099-05-01",
        "check_out": "2099-05-02",
    }
