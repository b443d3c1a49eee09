"""The export_hotels command."""

import io
import os
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, TextIO, cast

from django.core.management import BaseCommand, CommandError

from hotels.importing.export import export_hotels
from hotels.management.database import migrate_if_needed
from hotels.models import Destination, Hotel, slugify_destination


class Command(BaseCommand):
    help = "Write the hotels as a CSV file that import_hotels reads back."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, help="Default: standard output.")
        parser.add_argument("--destination", help="Only this town, or this region's towns.")

    def handle(
        self, *args: Any, file: Path | None, destination: str | None, **arguments: Any
    ) -> None:
        migrate_if_needed()
        hotels = Hotel.objects.all()
        if destination:
            scope = Destination.objects.filter(slug=slugify_destination(destination)).first()
            if scope is None:
                raise CommandError(f"There is no destination {destination!r}.")
            hotels = hotels.filter_destinations([scope])
        if file is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8")
            self.stdout.ending = ""
            try:
                export_hotels(hotels, cast(TextIO, self.stdout))
                self.stdout.flush()
            except BrokenPipeError:
                # The reader has exited, as `head` does. Python flushes stdout again at shutdown.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        if file.suffix.lower() != ".csv":
            raise CommandError("The export is CSV, so give a name that ends in .csv.")
        try:
            # A failed export must not replace the previous file.
            with tempfile.TemporaryDirectory(dir=file.parent) as directory:
                temporary_path = Path(directory, file.name)
                with temporary_path.open("w", encoding="utf-8", newline="") as output:
                    hotel_count = export_hotels(hotels, output)
                temporary_path.replace(file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
        self.stdout.write(f"Exported {hotel_count:,} hotels to {file}.")
