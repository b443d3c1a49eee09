"""The `restore` command."""

from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from operations.backups.restore import restore_backup
from operations.backups.schema import BackupError


class Command(BaseCommand):
    help = "Load a backup into a database that has no data, on SQLite or PostgreSQL."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="From the backup command.")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            result = restore_backup(file, self.stdout)
        except (BackupError, OSError) as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error
        self.stdout.write(
            f"Restored {result.row_count:,} rows, as of {result.created_at[:19]} UTC."
        )
        if not result.secret_key_matches:
            self.stdout.write(
                "This site's secret key is not the one that the backup was made under. Set "
                "INNKLING_SECRET_KEY to that, or everyone will have to sign in again."
            )
