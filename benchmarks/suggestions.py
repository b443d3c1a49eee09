"""Measure the accuracy, latency and memory of `GET suggestions/` on a generated catalogue."""

import argparse
from collections import defaultdict
from random import Random
from statistics import quantiles
from urllib.parse import urlencode

from benchmarks.names import GeneratedNames

COMMON_QUERIES = ["h", "s", "ho", "hotel", "grand hotel", "the grand villa inn", "xqz wvk " * 24]


def measure(hotel_count: int, query_count: int, seed: int) -> None:
    from benchmarks.site.sites import BenchmarkSite
    from benchmarks.site.timing import BASELINE, LatencyTimer, print_table

    names, random = GeneratedNames(seed, hotel_count), Random(seed)
    timer, outcomes = LatencyTimer(), defaultdict(list)
    with BenchmarkSite("suggestions", seed, "taste") as site:
        site.import_hotels(site.write_csv("hotels", names.hotels))
        site.run("import_landmarks", site.write_csv("landmarks", names.landmarks))
        client = site.serve("serve", "--workers", 1).client()

        def fetch_suggestions(name: str, text: str) -> list[dict]:
            path = f"suggestions/?{urlencode({'q': text})}"
            return timer.time(name, client.call, "GET", path)["results"]

        client.call("POST", "visitors/")
        initial_megabytes = site.get_worker_megabytes()
        fetch_suggestions("build", "a")
        build_seconds = timer.pop("build")[0] / 1000
        for index, (variant, text, filters) in enumerate(names.generate_queries(query_count)):
            timer.time(BASELINE, client.call, "POST", "visitors/")
            results = fetch_suggestions("A sentence" if variant == "sentence" else "A name", text)
            is_correct = bool(results) and filters.items() <= results[0]["filters"].items()
            outcomes[variant].append(is_correct)
            if not is_correct:
                print(f"Missed {text!r}: {results[0]['label'] if results else 'no suggestion'}")
            fetch_suggestions("A prefix", text[: random.randint(1, len(text))])
            fetch_suggestions(
                "Common or unknown words", COMMON_QUERIES[index % len(COMMON_QUERIES)]
            )
        megabytes = site.get_worker_megabytes()

    outcomes["all"] = [outcome for values in outcomes.values() for outcome in values]
    rows = [(name, sum(values), len(values)) for name, values in outcomes.items()]
    print_table("The first suggestion", ["Variant", "Right", "Queries"], rows)
    floor_ms = timer.get_median_ms(BASELINE)
    rows = [
        (name, timer.get_baseline_ratio(name), quantiles(samples, n=20)[-1] / floor_ms)
        for name, samples in timer.items()
    ]
    print_table(f"× a floor of {floor_ms:.2f} ms", ["", "Median", "95th percentile"], rows)
    print(f"\nIndexing {len(names.hotels):,} hotels took {build_seconds:.1f} s.")
    print(f"The worker grew from {initial_megabytes:.0f} MB to {megabytes:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotels", type=int, default=50_000)
    parser.add_argument("--queries", type=int, default=420)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    import config  # noqa: F401 (before NumPy)

    # isort: split
    import django

    django.setup()
    measure(options.hotels, options.queries, options.seed)


if __name__ == "__main__":
    main()
