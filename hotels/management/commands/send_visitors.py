"""The send_visitors command."""

import os
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from hotels.catalogue import HOTELS
from hotels.demo.visitors import DEFAULT_VISITOR_COUNT, has_only_generated_hotels, send_visitors
from recommender.host import Simulation

MAX_VISITORS = 10_000


def check_visitor_count(visitors: int) -> None:
    if not 0 <= visitors <= MAX_VISITORS:
        raise CommandError(f"--visitors must be from 0 to {MAX_VISITORS:,}.")


class Command(BaseCommand):
    help = "Send simulated visitors through the sample catalogue, in place of any earlier ones."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--visitors", type=int, default=DEFAULT_VISITOR_COUNT, help="0 only removes them."
        )
        parser.add_argument(
            "--for-process", type=int, help="Run at low priority, and exit with this parent."
        )

    def handle(self, *args: Any, visitors: int, for_process: int | None, **options: Any) -> None:
        check_visitor_count(visitors)
        if not visitors:
            if (simulation := Simulation(HOTELS)).has_started:
                simulation.remove()
            self.stdout.write("There are no simulated visitors now.")
            return
        if not has_only_generated_hotels():
            raise CommandError("Simulated visitors go only to a site that has just the sample.")
        if for_process:
            os.nice(10)
        try:
            is_finished = send_visitors(visitors, lambda: for_process in (None, os.getppid()))
        except KeyboardInterrupt:
            is_finished = False
        if is_finished:
            self.stdout.write(f"Sent {visitors:,} simulated visitors. See them at /admin/")
        else:
            self.stdout.write("Stopped sending simulated visitors.")
