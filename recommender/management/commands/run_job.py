"""The `run_job` command."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from recommender.background import jobs


class Command(BaseCommand):
    help = "Run a periodic job now. An error is logged and shown to staff, as in the background."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", choices=list(jobs.JOBS))

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        with jobs.capture_job_errors(name):
            jobs.run_job(name)
            return
        raise CommandError(f"The job {name} failed.", returncode=jobs.EXIT_STATUS_FAILED)
