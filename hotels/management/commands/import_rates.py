"""The import_rates command."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from hotels.importing.rates import RateOptions, import_rates
from hotels.management.options import (
    add_dry_run_argument,
    add_import_options,
    build_options,
    run_file_import,
)


class Command(BaseCommand):
    help = "Set hotels' nightly rates and closed dates, from any format that import_hotels reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_import_options(parser, ["encoding", "sheet", "decimal", "id_prefix", "skip_bad_rows"])
        parser.add_argument(
            "--dates", choices=["day-first", "month-first"], help="How to read 01/02/2027."
        )
        parser.add_argument(
            "--calendar",
            action=BooleanOptionalAction,
            help="Whether the file's hotels are on sale only for nights that have a rate.",
        )
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        options = build_options(RateOptions, arguments)
        run_file_import(self, arguments["file"], lambda file: import_rates(file, options))
