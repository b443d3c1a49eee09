"""Helpers for tests that drive Chromium."""

from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

MOBILE_VIEWPORT, DESKTOP_VIEWPORT = {"width": 375, "height": 740}, {"width": 1280, "height": 800}


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def add_latency(page, milliseconds=700):
    """Delay every later request of `page`."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    throughput = {"downloadThroughput": -1, "uploadThroughput": -1}
    session.send(
        "Network.emulateNetworkConditions",
        {"offline": False, "latency": milliseconds, **throughput},
    )


def wait_for_search(page):
    """Wait until no request is pending, and return the parameters of the page's URL."""
    expect(page.locator("[aria-busy]")).to_have_count(0, timeout=15_000)
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))
