"""The import_rooms command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from hotels.importing.offer_rows import FileOptions
from hotels.importing.rooms import import_rooms
from hotels.management.options import (
    add_dry_run_argument,
    add_import_options,
    build_options,
    run_file_import,
)


class Command(BaseCommand):
    help = "Add or update hotels' room types, from any format that import_hotels reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_import_options(parser, ["encoding", "sheet", "decimal", "id_prefix", "skip_bad_rows"])
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        options = build_options(FileOptions, arguments)
        run_file_import(self, arguments["file"], lambda file: import_rooms(file, options))
