"""Time every page, API call, task and command, through real servers on loopback.

It is embedded, unless DATABASE_URL and REDIS_URL are set. Run nothing else on the machine.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import config  # noqa: F401 (before NumPy)

# isort: split
import django

django.setup()

from benchmarks.site import calls, commands, load, quick, rounds, storage  # noqa: E402
from benchmarks.site.sites import BenchmarkSite  # noqa: E402
from benchmarks.site.visitors import warm_up_population  # noqa: E402

PARTS = {
    "storage": ["small"],
    "rounds": ["small", "wide", "large"],
    "quick": ["small"],
    "load": ["small"],
    "memory": ["large"],
    "calls": ["small", "large"],
    "work": ["small", "large"],
}
"""The parts in execution order, with the sites that each requires."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_argument = parser.add_argument
    add_argument("hotels", nargs="?", type=Path, help="Of Paris. By default 5,000 are generated.")
    add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    add_argument("--scale", type=float, default=1, help="Of the large database. At least 0.01.")
    add_argument(
        "--large", help="A data directory or database that benchmarks.large has filled, to copy."
    )
    add_argument(
        "--whole-record", action="store_true", help="Also back up and rebuild the large database."
    )
    add_argument(
        "--guests", type=int, default=40, help="How many are timed in each variant. At least 8."
    )
    add_argument(
        "--earlier-guests", type=int, default=200, help="The population is fitted on them."
    )
    add_argument("--seconds", type=float, default=60, help="Of the load test.")
    add_argument("--strategy", default="taste")
    add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as stack:

        def prepare_site(name: str) -> BenchmarkSite:
            site = stack.enter_context(BenchmarkSite(name, options.seed, options.strategy))
            if name == "large" and options.large:
                site.copy_database(options.large)
            elif name == "large":
                site.generate_event_log(options.scale)
            else:
                site.import_hotels(50_000 if name == "wide" else options.hotels or 5000)
            warm_up_population(site.start_processes(), options.earlier_guests)
            if name != "wide":
                site.run("import_rates", site.write_rates())
            return site

        names = sorted({name for part in options.only for name in PARTS[part]})
        with ThreadPoolExecutor() as executor:
            sites_by_name = dict(zip(names, executor.map(prepare_site, names), strict=True))
        for part in filter(options.only.__contains__, PARTS):
            run_part(part, [sites_by_name[name] for name in PARTS[part]], options)


def run_part(part: str, sites: list[BenchmarkSite], options: argparse.Namespace) -> None:
    match part:
        case "storage":
            storage.measure(*sites, options.guests)
        case "rounds":
            rounds.measure(*sites, options.guests)
        case "quick":
            quick.measure(*sites, options.guests)
        case "calls":
            calls.measure(sites, options.guests // 3)
        case "load":
            load.measure(*sites, options.seconds)
        case "memory":
            load.fill_caches(*sites)
            load.measure(*sites, options.seconds)
        case "work":
            for site in sites:
                commands.measure(site, options.whole_record)


main()
