"""Convert two public hotel click logs, and measure Innkling on them beside its peers.

It needs LightGBM, from the `peers` dependency group. docs/real-clicks.md has the method.
"""

import argparse
from pathlib import Path

import config  # noqa: F401 (before NumPy)

# isort: split
import django

django.setup()

from benchmarks.real_clicks.conversion import write_events, write_hotels  # noqa: E402
from benchmarks.real_clicks.expedia import read_expedia  # noqa: E402
from benchmarks.real_clicks.measurement import measure_log  # noqa: E402
from benchmarks.real_clicks.report import format_results, plot_learning_curves  # noqa: E402
from benchmarks.real_clicks.trivago import read_trivago  # noqa: E402

READERS = {"trivago": read_trivago, "expedia": read_expedia}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_clicks", description=__doc__)
    add_argument = parser.add_argument
    for name in READERS:
        add_argument(f"--{name}", type=Path, metavar="FILE", help="train.csv, or train.csv.gz.")
    add_argument(
        "--fraction", type=float, default=1, help="The share of users to read, such as 0.01."
    )
    add_argument(
        "--sizes",
        type=int,
        nargs="*",
        default=[0, 30, 100, 300, 1000],
        help="Numbers of training slates, besides all of them.",
    )
    add_argument("--product", action="store_true", help="Also measure through the server API.")
    add_argument("--validation", action="store_true", help="Use only the training users.")
    add_argument(
        "--output",
        type=Path,
        default=Path("real-clicks"),
        metavar="DIRECTORY",
        help="For the converted files, the tables and the plot. Default: real-clicks.",
    )
    return parser


def main() -> None:
    parser = build_parser()
    options = parser.parse_args()
    paths = {name: path for name in READERS if (path := getattr(options, name))}
    if not paths:
        parser.error("Give --trivago, --expedia or both.")
    if not 0 < options.fraction <= 1 or min(options.sizes, default=0) < 0:
        parser.error("--fraction must be above 0 and at most 1, and --sizes at least 0.")
    try:
        logs = {name: READERS[name](path, options.fraction) for name, path in paths.items()}
        options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    all_results = []
    for name, log in logs.items():
        write_hotels(log, options.output / f"{name}-hotels.csv")
        write_events(log.users, options.output / f"{name}-events.csv")
        results = measure_log(
            log, options.sizes, is_validation=options.validation, has_product=options.product
        )
        all_results.append(results)
        print(tables := "\n".join(format_results(results)), flush=True)
        (options.output / f"{name}-results.md").write_text(tables + "\n", encoding="utf-8")
    plot_learning_curves(all_results, options.output / "accuracy.png")


if __name__ == "__main__":
    main()
