"""The run_import_job command."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from hotels.importing.uploads.runner import run_job


class Command(BaseCommand):
    help = "Run one of the admin's import jobs. The server starts this command itself."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("job_id")

    def handle(self, *args: Any, job_id: str, **options: Any) -> None:
        run_job(job_id)
