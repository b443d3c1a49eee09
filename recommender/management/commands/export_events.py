"""The `export_events` command."""

from contextlib import nullcontext
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from recommender.catalogues.registry import CATALOGUES
from recommender.management.files import add_catalogue_argument, create_private_file
from recommender.reporting.event_export import export_events


class Command(BaseCommand):
    help = "Write every displayed list and every event as a CSV file that import_events reads."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", help="A new file. Standard output by default.")
        add_catalogue_argument(parser)

    def handle(self, *args: Any, file: str | None, catalogue: str, **options: Any) -> None:
        # Progress goes to stderr, without the error colour.
        self.stderr.style_func = None
        with create_private_file(file) if file else nullcontext(self.stdout) as stream:
            omitted_row_count = export_events(CATALOGUES[catalogue], stream, self.stderr)
        if omitted_row_count:
            self.stderr.write(f"Rows of deleted items, which are left out: {omitted_row_count:,}.")
