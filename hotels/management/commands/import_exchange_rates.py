"""The import_exchange_rates command."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from hotels.importing.exchange_rates import read_exchange_rates, write_exchange_rates
from hotels.management.database import migrate_if_needed, translate_database_errors
from hotels.management.options import add_dry_run_argument, open_input


class Command(BaseCommand):
    help = "Set exchange rates from the ECB's euro reference rates, as XML, CSV or ZIP."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        add_dry_run_argument(parser)

    def handle(self, *args: Any, **arguments: Any) -> None:
        migrate_if_needed()
        with open_input(arguments["file"]) as file, translate_database_errors():
            self.stdout.write(write_exchange_rates(read_exchange_rates(file), arguments["dry_run"]))
