"""The import_hotels command."""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from tqdm import tqdm

from hotels.importing.history.differences import format_change
from hotels.importing.hotels import import_hotels
from hotels.importing.options import HELP, ImportOptions
from hotels.management.database import migrate_if_needed, translate_database_errors
from hotels.management.options import (
    add_dry_run_argument,
    add_import_options,
    build_options,
    escape_unencodable_output,
    open_input,
)


class Command(BaseCommand):
    help = "Add or update hotels from a CSV, TSV, XLSX, JSON, JSON Lines or XML file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_import_options(parser, HELP)
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        escape_unencodable_output()
        with open_input(arguments["file"]) as file:
            migrate_if_needed()
            # With disable=None, the bar shows only on a terminal.
            disable = None if arguments["verbosity"] else True
            bar_format = "{l_bar}{bar}| {elapsed}"
            with (
                tqdm(total=1, disable=disable, leave=False, bar_format=bar_format) as bar,
                translate_database_errors(),
            ):

                def update_progress(stage: str, completed: int, total: int) -> None:
                    bar.n, bar.total = completed, total
                    bar.set_description(stage)

                source = f"{arguments['file'].name!r}, by the import_hotels command"
                options = replace(build_options(ImportOptions, arguments), source=source)
                report = import_hotels(file, options, update_progress)
        for line in report.format_notes() if arguments["verbosity"] else ():
            self.stdout.write(line)
        if report.error_message:
            raise CommandError("\n".join([report.format_summary(), *report.row_errors]))
        if options.dry_run and arguments["verbosity"]:
            for change in report.largest_changes:
                self.stdout.write(format_change(change))
        for line in report.row_errors:
            self.stderr.write(line)
        self.stdout.write(report.format_summary())
