"""Time every page and form of the site and of its admin."""

import html
import re
from urllib.parse import urlencode

import numpy as np

from benchmarks.site.sites import (
    CACHED_NIGHTS,
    DESTINATION,
    PASSWORD,
    STAFF_USERNAME,
    UNCACHED_NIGHTS,
    BenchmarkSite,
    get_stay,
    sample_stay,
)
from benchmarks.site.timing import BASELINE, LatencyTimer
from tests.support.clients import HttpBrowser

SEARCH = f"/destinations/{DESTINATION}/"
ADMIN_LISTS = (
    "hotels/hotel",
    "hotels/destination",
    "recommender/dailytotal",
    "recommender/visitor",
    "recommender/slate",
    "recommender/event",
    "recommender/constraint",
    "recommender/posterior",
    "recommender/population",
    "recommender/experiment",
    "recommender/rule",
    "recommender/failure",
)
ADMIN_CHANGE_PAGES = (
    "hotels/hotel",
    "recommender/visitor",
    "recommender/slate",
    "recommender/population",
)


def parse_hotel_links(page: str) -> list[str]:
    links = map(html.unescape, re.findall(r'href="(/hotels/\d+/\?[^"]+)"', page))
    return list(dict.fromkeys(links))


def time_visitor_pages(site: BenchmarkSite, index: int, timer: LatencyTimer) -> None:
    browser, anonymous_browser = HttpBrowser(site.url), HttpBrowser(site.url)
    rng = np.random.default_rng([site.seed, index])

    def build_search_url(extra_parameters: dict[str, str]) -> str:
        """Return a search URL with a random price limit, so that it misses every cache."""
        filters = {"max_price": round(rng.uniform(120, 400), 2), "min_stars": 3}
        return f"{SEARCH}?{urlencode(filters | extra_parameters)}"

    browser.get("/privacy/")
    timer.time("Agree", browser.post, "/privacy/agree/")
    page = browser.get(SEARCH)
    for click_index in range(13):
        click_timer = timer if click_index >= 10 else LatencyTimer()
        click_timer.time(BASELINE, browser.call, "POST", "visitors/")
        link = parse_hotel_links(page)[rng.integers(7)]
        click_timer.time("A hotel, with its click", browser.get, link)
        page = click_timer.time("A search, after a click", browser.get, SEARCH)
        if click_index >= 10:
            timer.time("A search, reloaded", browser.get, SEARCH)
            timer.time("A new search", browser.get, build_search_url({}))
            timer.time("A new search, with dates", browser.get, build_search_url(sample_stay(rng)))
            anonymous_browser.get("/healthz")
            timer.time(
                "A new search, without personalisation", anonymous_browser.get, build_search_url({})
            )
    dates = get_stay(CACHED_NIGHTS + 2 * index % UNCACHED_NIGHTS, 2)
    timer.time("A new search, for nights not yet read", browser.get, build_search_url(dates))
    hotel = link.partition("?")[0]
    timer.time("Save", browser.post, f"{hotel}mark/", {"do": "save"})
    timer.time("Add to the comparison", browser.post, f"{hotel}mark/", {"do": "compare"})
    timer.time("Rate", browser.post, f"{hotel}rate/", {"rating": 9})
    timer.time("Book", browser.get, f"{hotel}book/")
    for url in (
        f"{SEARCH}?page=2",
        f"{SEARCH}?view=map",
        "/",
        f"/search/?destination={DESTINATION}",
        "/saved/",
        "/compare/",
        "/taste/",
        "/ranking/",
        "/privacy/",
        "/privacy/download/",
        "/accounts/login/",
        "/healthz",
    ):
        timer.time(f"`{url}`", browser.get, url)
    timer.time("Forget a click", browser.post, hotel.replace("/hotels/", "/taste/forget/"))
    timer.time("Start a new trip", browser.post, "/taste/new-trip/")
    if index < 3:
        # More sign-ups would exceed their rate limit.
        account = {"username": f"guest{index}", "password1": PASSWORD, "password2": PASSWORD}
        timer.time("Sign up", browser.post, "/accounts/signup/", account)
    timer.time("Withdraw, and erase", browser.post, "/privacy/decline/", {"confirm": "yes"})


def time_admin_pages(site: BenchmarkSite, timer: LatencyTimer) -> None:
    browser = HttpBrowser(site.url)
    browser.get("/accounts/login/")
    timer.time(
        "Sign in", browser.post, "/accounts/login/", {"login": STAFF_USERNAME, "password": PASSWORD}
    )
    [(visitor,)] = site.execute_sql("SELECT MAX(id) FROM recommender_visitor WHERE revision > 9")
    for _ in range(3):
        for name in ADMIN_LISTS:
            page = timer.time(f"Admin: `{name}/`", browser.get, f"/admin/{name}/")
            if name in ADMIN_CHANGE_PAGES and (
                link := re.search(f'/admin/{name}/[^/"]+/change/', page)
            ):
                url = link[0]
                if name.endswith("visitor"):
                    url = f"/admin/{name}/{visitor}/change/"
                timer.time(f"Admin: `{name}/ID/`", browser.get, url)
