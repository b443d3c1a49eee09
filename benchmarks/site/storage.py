"""Bytes on disk, indexes included, for visitors of the API and for visitors of the pages."""

from collections import Counter
from collections.abc import Callable

from benchmarks.site.pages import SEARCH, parse_hotel_links
from benchmarks.site.sites import BenchmarkSite
from benchmarks.site.timing import print_table
from benchmarks.site.visitors import SimulatedClient
from tests.support.clients import HttpBrowser

TABLES = "visitor", "slate", "event", "constraint", "posterior", "cachedranking"
CLICKS = 10
SQLITE_SIZE = """
    SELECT SUM(pgsize) FROM dbstat
    WHERE name IN (SELECT name FROM sqlite_master WHERE tbl_name = '{}')
"""


def measure(site: BenchmarkSite, visitors: int) -> None:
    flows: dict[str, Callable[[int], object]] = {
        "the API": lambda index: SimulatedClient(site, 3 * 10**6 + index).run_rounds(CLICKS),
        "the pages": lambda index: _browse_pages(site, index),
    }
    for name, run_flow in flows.items():
        initial_sizes = _get_table_sizes(site)
        for index in range(visitors):
            run_flow(index)
        site.wait_for_updates()
        added_sizes = _get_table_sizes(site) - initial_sizes
        rows = [
            (kind, count / visitors, round(size / count), round(size / visitors))
            for kind in TABLES
            if (count := added_sizes[kind, "rows"]) and (size := added_sizes[kind, "bytes"])
        ]
        rows.append(("All", "", "", sum(row[-1] for row in rows)))
        headings = ["", "Rows a visitor", "Bytes a row", "Bytes a visitor"]
        print_table(f"Stored for {CLICKS} clicks through {name}", headings, rows)


def _browse_pages(site: BenchmarkSite, index: int) -> None:
    """Run two searches, and return to the results after each hotel page."""
    browser = HttpBrowser(site.url).consent()
    for search in (SEARCH, f"{SEARCH}?max_price={150 + index}"):
        page = browser.get(search)
        for index in range(CLICKS // 2):
            browser.get(parse_hotel_links(page)[3 * index])
            page = browser.get(search)
    browser.connection.close()


def _get_table_sizes(site: BenchmarkSite) -> Counter[tuple[str, str]]:
    sizes: Counter[tuple[str, str]] = Counter()
    for kind in TABLES:
        name, size = f"recommender_{kind}", SQLITE_SIZE
        if site.on_postgresql:
            # Dead rows would count too, although their space is soon reused.
            site.execute_sql(f"VACUUM FULL {name}")
            size = "SELECT pg_total_relation_size('{}')"
        sizes[kind, "bytes"] = site.execute_sql(size.format(name))[0][0]
        sizes[kind, "rows"] = site.execute_sql(f"SELECT COUNT(*) FROM {name}")[0][0]
    return sizes
