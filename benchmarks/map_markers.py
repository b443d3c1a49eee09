"""Time the map's requests in one large destination. Run nothing else on the machine."""

import argparse
from urllib.parse import urlencode

import config  # noqa: F401 (before NumPy)

# isort: split
import django

django.setup()

import numpy as np  # noqa: E402

from benchmarks.site.pages import SEARCH, parse_hotel_links  # noqa: E402
from benchmarks.site.sites import BenchmarkSite  # noqa: E402
from benchmarks.site.timing import BASELINE, LatencyTimer, print_table  # noqa: E402
from tests.support.clients import HttpBrowser  # noqa: E402

CENTRE = 48.857, 2.352
MAP_PIXELS = 900, 450
ZOOM_LEVELS = 10, 12, 14, 16, 18


def sample_box(zoom: int, rng: np.random.Generator) -> str:
    """Return the box that a desktop's map shows around a random point near `CENTRE`."""
    latitude, longitude = rng.normal(CENTRE, 0.01)
    width, height = np.array(MAP_PIXELS) * 180 / (256 * 2**zoom)
    height *= np.cos(np.radians(latitude))
    edges = longitude - width, latitude - height, longitude + width, latitude + height
    return ",".join(f"{edge:.6f}" for edge in edges)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.map_markers", description=__doc__)
    parser.add_argument("--hotels", type=int, default=50_000, help="How many are generated.")
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    rng, timer, sizes = np.random.default_rng(0), LatencyTimer(), dict[str, int]()
    with BenchmarkSite("map", 0, "taste") as site:
        browser = HttpBrowser(site.import_hotels(options.hotels).start_processes().url).consent()
        for index in range(5):
            browser.get(parse_hotel_links(browser.get(SEARCH))[index])
        site.wait_for_updates()
        for _ in range(options.rounds):
            timer.time(BASELINE, browser.call, "POST", "visitors/")
            for zoom in ZOOM_LEVELS:
                name, query = (
                    f"Zoom {zoom}",
                    urlencode({"zoom": zoom, "bbox": sample_box(zoom, rng)}),
                )
                body = timer.time(name, browser.get, f"{SEARCH}markers/?{query}")
                sizes[name] = max(sizes.get(name, 0), len(body))
    rows = [
        (name, timer.get_median_ms(name), timer.get_baseline_ratio(name), sizes.get(name, ""))
        for name in timer
    ]
    headings = ["", "ms", "× floor", "Largest response (bytes)"]
    print_table(f"Map requests among {options.hotels:,} hotels, at the median", headings, rows)


main()
