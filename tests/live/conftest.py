import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.site import Site


@pytest.fixture(scope="session")
def demo():
    with Site(REDIS_URL="", INNKLING_MAP_TILES="https://tiles.invalid/{z}/{x}/{y}.png") as site:
        yield site.serve("demo", "--workers", 2, "--visitors", 0)


@pytest.fixture
def new_page(demo):
    """Yield a factory of pages. Requests to other hosts are stubbed, and listed on the page."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            # Real browsers have a back/forward cache, which could show a stale slate.
            ignore_default_args=["--disable-back-forward-cache"],
        )

        def open_page(**options):
            page = browser.new_page(base_url=demo.url, **options)
            page.set_default_timeout(15_000)
            page.external_urls = []

            def intercept(route):
                page.external_urls.append(route.request.url)
                route.fulfill(body="")

            page.route(lambda url: not url.startswith(demo.url), intercept)
            page.on("pageerror", lambda error: errors.append(error))
            page.on(
                "console",
                lambda message: "Security Policy" in message.text and errors.append(message),
            )
            return page

        yield open_page
        browser.close()
    assert not errors


@pytest.fixture
def page(new_page):
    return new_page()
