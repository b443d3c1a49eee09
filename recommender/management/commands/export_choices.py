"""The `export_choices` command."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from recommender.catalogues.registry import CATALOGUES
from recommender.management.files import add_catalogue_argument, create_private_file
from recommender.reporting.choice_export import export_choices

MAX_VISITORS = 1_000_000


class Command(BaseCommand):
    help = "Write every list shown, and what was chosen from it, as a log for `replay`."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", help="A new file. Standard output by default.")
        add_catalogue_argument(parser)
        parser.add_argument("--visitors", type=int, metavar="N", help="Only the newest N visitors.")

    def handle(
        self, *args: Any, file: str | None, catalogue: str, visitors: int | None, **options: Any
    ) -> None:
        if visitors is not None and not 1 <= visitors <= MAX_VISITORS:
            raise CommandError(f"--visitors must be from 1 to {MAX_VISITORS:,}.")
        # Progress goes to stderr, without the error colour.
        self.stderr.style_func = None
        if file is None:
            export_choices(CATALOGUES[catalogue], self.stdout, self.stderr, visitors)
            return
        with create_private_file(file) as stream:
            export_choices(CATALOGUES[catalogue], stream, self.stderr, visitors)
