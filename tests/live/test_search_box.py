"""The search box in a browser."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("demo")

SENTENCE = "cosy 3 star hotel near the Eifel Tower with wifi under 300"
DELAY_FETCH = """
    const send = window.fetch;
    window.fetch = async (url, options) => {
        // The body is buffered, so that cancelling the request cannot hide a late response.
        const body = await (await send(url, {...options, signal: undefined})).text();
        await new Promise((resolve) => setTimeout(resolve, url.includes("q=lyon") ? 1500 : 500));
        window.responseCount = (window.responseCount ?? 0) + 1;
        return new Response(body);
    };
"""


@pytest.mark.parametrize(("has_scripts", "width"), [(True, 1280), (True, 375), (False, 375)])
def test_one_sentence_plans_a_stay_by_keyboard(new_page, has_scripts, width):
    page = new_page(java_script_enabled=has_scripts, viewport={"width": width, "height": 800})
    page.goto("/")
    page.get_by_label("Destination").fill(SENTENCE)
    if has_scripts:
        options = page.get_by_role("listbox").get_by_role("option")
        expect(options.first).to_contain_text("Not understood: cosy")
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("combobox", name="Destination")).to_have_attribute(
            "aria-activedescendant", "suggestion-0"
        )
        assert Axe().run(page, context=".search-bar").violations_count == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width
    page.keyboard.press("Enter")
    for label in "Eiffel Tower", "3 stars", "Wifi", "300":
        expect(page.get_by_role("link", name=re.compile(f"Remove:.*{label}"))).to_be_visible()
    expect(page.get_by_text("cosy")).to_be_visible()
    expect(page.locator("#results .hotel").first).to_contain_text("from Eiffel Tower")


def test_a_slow_network_never_shows_stale_suggestions(page):
    page.add_init_script(DELAY_FETCH)
    page.goto("/")
    box = page.get_by_role("combobox", name="Destination")
    options = page.get_by_role("listbox").get_by_role("option")
    with page.expect_response("**/suggestions/*"):
        box.fill("lyon")
    box.fill("annecy")
    page.wait_for_function("() => window.responseCount === 2")
    expect(options.first).to_have_text("Annecy Destination")
    with page.expect_request("**/suggestions/*"):
        box.fill("marais")
        assert options.count() == 0
    box.press("Escape")
    page.wait_for_function("() => window.responseCount === 3")
    expect(box).to_have_attribute("aria-expanded", "false")
    box.press("ArrowDown")
    options.first.click()
    expect(page).to_have_url(re.compile(r"/destinations/paris/\?district=Le\+Marais"))


def test_a_failed_request_is_reported(page):
    page.goto("/")
    page.context.set_offline(True)
    page.get_by_role("combobox", name="Destination").fill("lyon")
    expect(page.get_by_text("Suggestions are unavailable")).to_be_visible()
