"""The `update_experiment` command."""

from typing import Any

from django.core.management.base import CommandError, CommandParser

from recommender.experiments.results import end_experiment
from recommender.management.experiment_command import ExperimentCommand


class Command(ExperimentCommand):
    help = "Raise the running experiment's share of traffic, or end it."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        change = parser.add_mutually_exclusive_group(required=True)
        change.add_argument("--traffic", type=int, metavar="PERCENT")
        change.add_argument("--end", action="store_true")

    def handle(self, *args: Any, catalogue: str, traffic: int, end: bool, **options: Any) -> None:
        experiment = self.get_latest_experiment(catalogue)
        if experiment.ended_at:
            raise CommandError(f"“{experiment}” has already ended.")
        if end:
            end_experiment(experiment)
            self.stdout.write(f"Ended “{experiment}”. Every visitor gets the site's strategy.")
            return
        experiment.traffic_percent = traffic
        self.validate(experiment)
        experiment.save(update_fields=["traffic_percent"])
        self.stdout.write(f"“{experiment}” now has {traffic}% of visitors.")
