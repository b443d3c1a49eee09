"""The import_landmarks command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from hotels.importing.landmarks import LandmarkOptions, import_landmarks
from hotels.management.database import migrate_if_needed, translate_database_errors
from hotels.management.options import (
    add_dry_run_argument,
    add_import_options,
    build_options,
    escape_unencodable_output,
    open_input,
)


class Command(BaseCommand):
    help = "Add or update landmarks and aliases, from any format that import_hotels reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", type=Path, help="With name, city, latitude, longitude and optional aliases."
        )
        add_import_options(parser, ["encoding", "sheet"])
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        escape_unencodable_output()
        migrate_if_needed()
        with open_input(arguments["file"]) as file, translate_database_errors():
            self.stdout.write(import_landmarks(file, build_options(LandmarkOptions, arguments)))
