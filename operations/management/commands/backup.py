"""The `backup` command."""

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from operations.backups.dump import create_backup
from operations.backups.schema import BackupError


class Command(BaseCommand):
    help = "Write the database and the generated secret key to a file. The site may go on running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="A ZIP file that does not exist yet.")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            row_count = create_backup(file, self.stdout)
        except BackupError as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
        self.stdout.write(
            f"Wrote {row_count:,} rows to {file}. It holds personal data: keep it private."
        )
