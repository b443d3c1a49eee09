"""The search page's map, in a browser."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DESKTOP_VIEWPORT,
    MOBILE_VIEWPORT,
    add_latency,
    wait_for_search,
)

pytestmark = pytest.mark.xdist_group("demo")
MAP_PATH = "/destinations/lyon/?view=map"


def get_pins(page):
    """Return the count and the rectangle within the map of each pin, once no request is pending."""
    page.wait_for_load_state("networkidle")
    page.locator(".pin").first.wait_for()
    return page.locator(".pin").evaluate_all("""pins => pins.map((pin) => {
        const { x, y, width, height } = pin.getBoundingClientRect();
        const map = pin.closest("#map").getBoundingClientRect();
        return { count: Number(pin.dataset.count), x: x - map.x, y: y - map.y, width, height };
    })""")


def is_overlapping(first, second):
    return all(
        first[start] < second[start] + second[size] and second[start] < first[start] + first[size]
        for start, size in [("x", "width"), ("y", "height")]
    )


def test_attribution_links_to_the_openstreetmap_licence(page):
    page.goto(MAP_PATH)
    attribution = page.locator(".leaflet-control-attribution")
    link = attribution.get_by_role("link", name="OpenStreetMap")
    assert link.get_attribute("href") == "https://www.openstreetmap.org/copyright"
    assert "© OpenStreetMap contributors" in attribution.inner_text()


@pytest.mark.parametrize("viewport", [MOBILE_VIEWPORT, DESKTOP_VIEWPORT])
def test_moving_searches_the_view_and_back_restores_it(new_page, viewport):
    page = new_page(viewport=viewport)
    page.goto(MAP_PATH)
    pins = get_pins(page)
    assert sum(pin["count"] for pin in pins) == 600
    assert not any(is_overlapping(*pair) for pair in combinations(pins, 2))
    add_latency(page, 300)
    page.locator("#map").press("+")
    page.wait_for_url(re.compile("bbox="))
    first_url = page.url
    page.keyboard.press("ArrowLeft")
    page.wait_for_url(lambda url: url != first_url)
    params, pins = wait_for_search(page), get_pins(page)
    count = sum(pin["count"] for pin in pins)
    assert count < 600
    expect(page.locator("#results-title")).to_have_text(f"{count} hotels")
    page.locator("#results h3 a").first.click()
    page.get_by_role("link", name="Hotels in Lyon").click()
    page.wait_for_url(re.compile("/destinations/"))
    assert get_pins(page) == [pytest.approx(pin, abs=2) for pin in pins]
    assert wait_for_search(page) == params
    page.get_by_role("link", name="Remove: Map area").click()
    expect(page.locator("#results-title")).to_have_text("600 hotels")


def test_hotels_at_one_point_can_each_be_opened_by_keyboard(demo, page):
    demo.evaluate(
        """[
        Hotel.objects.create(
            external_id=f"stacked-{index}", name=f"<b>Stacked {index}", price=90, latitude=1,
            longitude=1, destination=Destination.objects.get_or_create(
                name="Stack", slug="stack", currency="EUR")[0]
        ).pk for index in range(12)
    ]""".replace("\n", " ")
    )
    page.goto("/destinations/stack/?view=map")
    pin, links = page.locator(".pin"), page.locator(".map-popup li a")
    pin.press("Enter")
    expect(links).to_have_text([re.compile("<b>Stacked")] * 10)
    expect(links.first).to_be_focused()
    page.keyboard.press("Escape")
    expect(pin).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Show all 12").press("Enter")
    expect(page.locator("#map")).to_have_count(0)
    expect(page.locator("#results .hotel")).to_have_count(12)
    demo.execute_sql("UPDATE hotels_hotel SET retired = TRUE WHERE external_id LIKE 'stacked-%'")
