"""The `rebuild` command."""

from math import inf
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from recommender.conf import get_config
from recommender.maintenance.rebuild import rebuild

UPDATE_TIMEOUT_SECONDS = 60


class Command(BaseCommand):
    help = "Recompute all derived data from the event log. The site may keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--wait",
            action="store_true",
            help=f"Run every update here, without the limit of {UPDATE_TIMEOUT_SECONDS} seconds.",
        )

    def handle(self, *args: Any, wait: bool, **options: Any) -> None:
        runs_all_updates = wait or get_config().BACKGROUND == "off"
        if failure_count := rebuild(
            self.stdout, inf if runs_all_updates else UPDATE_TIMEOUT_SECONDS
        ):
            raise CommandError(
                f"{failure_count:,} visitors could not be rebuilt. The errors are above."
            )
