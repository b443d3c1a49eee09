"""The base class of the import commands."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from hotels.management.options import (
    add_dry_run_argument,
    add_import_options,
    build_options,
    run_file_import,
)
from trips.importing import TicketFormat, TicketOptions, import_tickets


class TicketImportCommand(BaseCommand):
    """Imports one file in `ticket_format`."""

    ticket_format: TicketFormat

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_import_options(parser, ["encoding", "sheet", "decimal", "id_prefix", "skip_bad_rows"])
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        options = build_options(TicketOptions, arguments)
        run_file_import(
            self, arguments["file"], lambda file: import_tickets(file, self.ticket_format, options)
        )
