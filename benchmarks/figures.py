"""Measure again, and rewrite the tables of docs/evaluation.md.

    python -m benchmarks.figures DATA [--only NAME...] [--tables NAME...]

DATA holds catalogues/paris-5000.csv and berlin-2000.csv, and choices/camera.csv and cars-us.csv.
"""

import argparse
from pathlib import Path

import config  # noqa: F401 (before NumPy)

# isort: split
import django
import numpy as np

django.setup()

from benchmarks import scenarios  # noqa: E402
from hotels.features import FEATURES  # noqa: E402
from hotels.importing.in_memory import load_destination_items  # noqa: E402
from hotels.importing.options import ImportOptions  # noqa: E402
from recommender.engine.strategies.registry import STRATEGIES  # noqa: E402
from recommender.evaluation.choice_log import read_log  # noqa: E402
from recommender.evaluation.replay import replay_log  # noqa: E402
from recommender.evaluation.simulator import Simulator, StrategyFactory  # noqa: E402
from recommender.evaluation.thesis_experiments import ThesisExperiments  # noqa: E402
from recommender.evaluation.user_models import USER_MODELS  # noqa: E402

DOCUMENT_PATH = Path(__file__).resolve().parents[1] / "docs" / "evaluation.md"
METHODS = [*STRATEGIES, "vowpal", "lambdamart"]
ORDINARY_KINDS = [kind for kind in USER_MODELS if kind not in ("calibrated", "hidden")]
TABLES = ["guests", "hidden", "replay", "chapter4", "scenarios"]


def update_table_row(table: str, cells: list[str]) -> None:
    """Replace or append the row with this label, in the table under `<!-- table -->`."""
    lines = DOCUMENT_PATH.read_text().splitlines()
    start = lines.index(f"<!-- {table} -->")
    end = lines.index("", start)
    row, label = f"| {' | '.join(cells)} |", f"| {cells[0]} |"
    row_index = next((index for index in range(start, end) if lines[index].startswith(label)), end)
    lines[row_index : row_index + (row_index < end)] = [row]
    DOCUMENT_PATH.write_text("\n".join(lines) + "\n")
    print(table, row, flush=True)


def get_strategy_factory(name: str, simulator: Simulator) -> StrategyFactory:
    if name == "vowpal":
        from benchmarks.peers.vowpal import tune_hyperparameters

        print("Tuned:", factory := tune_hyperparameters(simulator))
        return factory
    if name == "lambdamart":
        from benchmarks.peers.lambdamart import LambdaMart

        return LambdaMart
    return STRATEGIES[name]


def measure_user_models(name: str, simulator: Simulator) -> None:
    factory = get_strategy_factory(name, simulator)
    # LambdaMART has no model until the warm-up has trained one.
    for start in ["warm"] if name == "lambdamart" else ["cold", "warm"]:
        summaries = [
            results.summary
            for results in simulator.simulate_kinds(factory, ORDINARY_KINDS, start == "warm")
        ]
        for metric in ("top200", "distinct200"):
            cells = [
                f"{summary[metric].mean:.0f} ± {summary[metric].standard_error:.1f}"
                for summary in summaries
            ]
            if metric == "top200":
                cells.append(f"{np.mean([summary['ms'].mean for summary in summaries]):.1f}")
            update_table_row(metric, [f"`{name}`, {start}", *cells])


def measure_hidden(name: str, simulator: Simulator) -> None:
    (results,) = simulator.simulate_kinds(STRATEGIES[name], ["hidden"], warm=True)
    cells = [str(results.summary[metric]) for metric in ("top200", "last5", "distinct200")]
    update_table_row("hidden", [f"`{name}`", *cells])


def measure_replay(name: str, data_directory: Path) -> None:
    cells = []
    for log in ("camera.csv", "cars-us.csv"):
        with (data_directory / "choices" / log).open(newline="") as file:
            result = replay_log(read_log(file), STRATEGIES[name])
        cells += [f"{value:.3f}" for value in (result.hit, result.mrr, result.log_loss)]
    update_table_row("replay", [f"`{name}`", *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()
    catalogue = options.data / "catalogues" / "paris-5000.csv"
    simulator = Simulator.from_items(FEATURES, load_destination_items(catalogue, ImportOptions()))
    for name in options.only:
        if "guests" in options.tables:
            measure_user_models(name, simulator)
        if "hidden" in options.tables and name in STRATEGIES:
            measure_hidden(name, simulator)
        if "replay" in options.tables and name in STRATEGIES:
            measure_replay(name, options.data)
        if "chapter4" in options.tables and name == "thesis":
            for row in ThesisExperiments.run(simulator).compare_with_published():
                update_table_row("chapter4", row)
        if "scenarios" in options.tables and name == "taste":
            berlin = load_destination_items(catalogue.with_name("berlin-2000.csv"), ImportOptions())
            for row in scenarios.measure_scenarios(simulator, berlin):
                update_table_row("scenarios", row)


if __name__ == "__main__":
    main()
