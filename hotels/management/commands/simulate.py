"""The simulate command."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from tqdm import tqdm

from hotels.features import FEATURES
from hotels.importing.in_memory import load_destination_items
from hotels.importing.options import HELP, ImportOptions
from hotels.management.options import add_import_options, build_options
from recommender.evaluation import thesis_experiments
from recommender.evaluation.comparison import (
    STRATEGY_NAMES,
    compare_strategies,
    count_sessions,
    format_table,
)
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.simulator import DEFAULT_USER_COUNT, Simulator
from recommender.evaluation.user_models import STANDARD_KINDS, USER_MODELS, UnsuitableCatalogueError
from recommender.host import Items
from recommender.tables.errors import ImportFileError
lazy from recommender.evaluation.report import render_report

MAX_USER_COUNT = 100_000
FILE_OPTIONS = [name for name in HELP if name not in ("id_prefix", "retire_missing")]


def build_int_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    """Return an argparse type that accepts integers in the inclusive range."""

    def parse_int(text: str) -> int:
        if not minimum <= int(text) <= maximum:
            raise ArgumentTypeError(f"must be from {minimum} to {maximum:,}")
        return int(text)

    return parse_int


class Command(BaseCommand):
    help = "Measure strategies with simulated guests, on a hotel file. It uses no database."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--catalogue", type=Path, required=True, help="Any file that import_hotels reads.")
        add("--strategy", nargs="+", choices=STRATEGY_NAMES, help="The site's; all in a report.")
        add(
            "--guests",
            nargs="+",
            choices=list(USER_MODELS),
            default=STANDARD_KINDS,
            help="Their kinds.",
        )
        add("--warm", action="store_true", help="Let 600 other guests visit first.")
        add("--seed", type=build_int_parser(0, 2**32 - 1), default=0)
        add(
            "--count",
            type=build_int_parser(2, MAX_USER_COUNT),
            default=DEFAULT_USER_COUNT,
            help="Guests of each kind.",
        )
        add("--jobs", type=build_int_parser(1, 1024), help="Processes. Default: one for each core.")
        add("--json", action="store_true", help="Print a line of JSON for each strategy and kind.")
        add("--report", type=Path, metavar="DIR", help="Write DIR/index.html, with plots.")
        add_import_options(
            parser.add_argument_group("reading the file, as in import_hotels"),
            FILE_OPTIONS,
            destination="The town to simulate, where the file has several.",
            currency="Has no effect here, as only relative prices matter.",
            skip_bad_rows="Leave bad rows out.",
        )

    def handle(self, *args: Any, **arguments: Any) -> None:
        options = build_options(ImportOptions, arguments)
        try:
            hotels = load_destination_items(arguments["catalogue"], options)
            if arguments["report"]:
                arguments["report"].mkdir(parents=True, exist_ok=True)
            self.run_simulation(hotels, arguments)
        except OSError as error:
            raise CommandError(f"Cannot use {error.filename}: {error.strerror}.") from error
        except (ImportFileError, UnsuitableCatalogueError) as error:
            raise CommandError(str(error)) from error

    def run_simulation(self, hotels: Items, arguments: dict[str, Any]) -> None:
        output_directory, user_count, is_warm = (
            arguments["report"],
            arguments["count"],
            arguments["warm"],
        )
        default_strategies = (
            STRATEGY_NAMES
            if output_directory
            else [str(settings.RECOMMENDER.get("STRATEGY", "taste"))]
        )
        strategy_names = list(dict.fromkeys(arguments["strategy"] or default_strategies))
        user_kinds = list(dict.fromkeys(arguments["guests"]))
        if strategy_names[0] not in STRATEGY_NAMES:
            raise CommandError(
                f"There is no strategy {strategy_names[0]!r}. Choose one with --strategy."
            )
        if len(hotels) <= 200:
            self.stderr.write(f"With only {len(hotels)} hotels, all are in every guest's top 200.")
        description = (
            f"{user_count} guests of each kind, on the {len(hotels):,} hotels of "
            f"{arguments['catalogue'].name}, with seed {arguments['seed']}."
        )
        session_count = count_sessions(user_count, len(strategy_names), user_kinds, is_warm)
        session_count += (
            thesis_experiments.SESSIONS_PER_USER * user_count if output_directory else 0
        )
        # With disable=None, the bar shows only on a terminal.
        disable = None if arguments["verbosity"] else True
        with tqdm(total=session_count, unit=" guests", leave=False, disable=disable) as bar:
            workers = WorkerPool(arguments["jobs"], bar.update)
            simulator = Simulator.from_items(
                FEATURES, hotels, seed=arguments["seed"], user_count=user_count, workers=workers
            )
            runs = list(compare_strategies(simulator, strategy_names, user_kinds, is_warm))
            thesis_results = (
                thesis_experiments.ThesisExperiments.run(simulator) if output_directory else None
            )
        if arguments["json"]:
            self.stdout.write("\n".join(json.dumps(run.to_json()) for run in runs))
        else:
            self.stdout.write(
                f"Simulated, {'warm' if is_warm else 'cold'}: {description}\n\n{format_table(runs)}"
            )
        if thesis_results:
            (output_directory / "index.html").write_text(
                render_report(description, runs, thesis_results), encoding="utf-8"
            )
            self.stderr.write(f"Wrote {output_directory / 'index.html'}", str)
