"""Time rounds, slates, rankings and search pages on the small site alone."""

import numpy as np

from benchmarks.site import rounds
from benchmarks.site.pages import SEARCH, parse_hotel_links
from benchmarks.site.sites import FIRST_NIGHT, PASSWORD, BenchmarkSite, sample_stay
from benchmarks.site.timing import BASELINE, LatencyTimer, print_table
from benchmarks.site.visitors import CLICK, NEXT_SLATE, ROUND, SimulatedClient
from tests.support.clients import HttpBrowser

QUIET_SEARCH = "A search page, when nothing has changed"
SEARCH_AFTER_CHANGE = "A search page, after a rate change in another town"


def measure(site: BenchmarkSite, visitor_count: int) -> None:
    """Print each median in milliseconds, and as a multiple of the floor measured beside it."""
    rng = np.random.default_rng(site.seed)
    undated, dated, idle, pages = (LatencyTimer() for _ in range(4))
    simulated_clients = []
    for index in range(visitor_count):
        simulated_clients.append(
            SimulatedClient(site, index).run_rounds(10).time_rounds(10, undated)
        )
        SimulatedClient(site, index, sample_stay(rng)).run_rounds(10).time_rounds(10, dated)
        site.wait_for_updates()
    rounds.warm_item_caches(site)
    for simulated_client in simulated_clients:
        rounds.time_idle_requests(site, simulated_client, idle, rng)
    for _ in range(visitor_count // 2):
        _time_search_pages(site, pages, rng)
        site.wait_for_updates()
    changes = _time_searches_around_rate_changes(site, visitor_count)
    groups = [
        (undated, [BASELINE, ROUND, CLICK, NEXT_SLATE], ""),
        (dated, [ROUND], ", with dates"),
        *(
            (timer, [name for name in timer if name != BASELINE], "")
            for timer in (idle, pages, changes)
        ),
    ]
    rows = [
        (name + suffix, timer.get_median_ms(name), timer.get_baseline_ratio(name))
        for timer, names, suffix in groups
        for name in names
    ]
    print_table("The small site, at the median", ["", "ms", "× floor"], rows)
    ratio = changes.get_median_ms(SEARCH_AFTER_CHANGE) / changes.get_median_ms(QUIET_SEARCH)
    print(f"\n{SEARCH_AFTER_CHANGE}, × one when nothing has changed: {ratio:.2f}")


def _time_search_pages(site: BenchmarkSite, timer: LatencyTimer, rng: np.random.Generator) -> None:
    """Time the search pages of a new visitor, from their sixth click on."""
    browser = HttpBrowser(site.url).consent()
    page = browser.get(SEARCH)
    for click_index in range(10):
        click_timer = timer if click_index >= 5 else LatencyTimer()
        click_timer.time(BASELINE, browser.call, "POST", "visitors/")
        click_timer.time(
            "A hotel page, with its click", browser.get, parse_hotel_links(page)[rng.integers(7)]
        )
        page = click_timer.time("A search page, after a click", browser.get, SEARCH)
        click_timer.time("A search page, reloaded", browser.get, SEARCH)
        for suffix, dates in ("", {}), (", with dates", sample_stay(rng)):
            filters = {"max_price": round(rng.uniform(120, 400), 2), "min_stars": 3, **dates}
            query = "&".join(f"{name}={value}" for name, value in filters.items())
            click_timer.time(f"A new search page{suffix}", browser.get, f"{SEARCH}?{query}")


def _time_searches_around_rate_changes(site: BenchmarkSite, change_count: int) -> LatencyTimer:
    """Time one Paris search just before and just after each change of a rate in Berlin."""
    hotel = {
        "id": "berlin-1",
        "name": "Generated",
        "city": "Berlin",
        "price": 90,
        "currency": "EUR",
    }
    site.run("import_hotels", site.write_csv("berlin", [hotel]))
    site.evaluate(f"User.objects.create_superuser('rates', password={PASSWORD!r}).pk")
    staff = site.client()
    session = staff.call("POST", "account/sign-in/", {"username": "rates", "password": PASSWORD})
    staff.headers["Authorization"] = f"Bearer {session['token']}"
    browser, timer = HttpBrowser(site.url).consent(), LatencyTimer()
    for index in range(5):
        browser.get(parse_hotel_links(browser.get(SEARCH))[index])
    site.wait_for_updates()
    for price in range(100, 100 + change_count):
        browser.get(SEARCH)
        timer.time(BASELINE, browser.call, "POST", "visitors/")
        timer.time(QUIET_SEARCH, browser.get, SEARCH)
        rate = {"external_id": hotel["id"], "date": FIRST_NIGHT.isoformat(), "price": price}
        staff.call("POST", "staff/rates/", {"rates": [rate]})
        timer.time(SEARCH_AFTER_CHANGE, browser.get, SEARCH)
    assert site.execute_sql(f"""
        SELECT rate.price FROM hotels_rate rate JOIN hotels_hotel hotel ON hotel_id = hotel.id
        WHERE external_id = '{hotel["id"]}'
    """) == [(price,)]
    return timer
