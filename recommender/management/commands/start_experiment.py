"""The `start_experiment` command."""

from typing import Any

from django.core.management.base import CommandError, CommandParser

from recommender.catalogues.registry import CATALOGUES
from recommender.experiments.validation import DEFAULT_ATTRIBUTION_DAYS, iter_start_errors
from recommender.management.experiment_command import ExperimentCommand
from recommender.models import Experiment


class Command(ExperimentCommand):
    help = (
        "Start an experiment. By default it compares the caller's order with the site's strategy."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("name")
        parser.add_argument("--arm-a", default="upstream", help="The control. Default: upstream.")
        parser.add_argument("--arm-b", help="Default: the site's strategy.")
        parser.add_argument("--design", choices=Experiment.Design.values, default="ab")
        parser.add_argument("--metric", choices=Experiment.Metric.values, default="click")
        parser.add_argument("--currency", default="", help="Of the revenue, such as EUR.")
        parser.add_argument("--traffic", type=int, default=100, metavar="PERCENT")
        parser.add_argument("--attribution-days", type=int, default=DEFAULT_ATTRIBUTION_DAYS)

    def handle(self, *args: Any, **options: Any) -> None:
        catalogue = CATALOGUES[options["catalogue"]]
        experiment = Experiment(
            catalogue=catalogue.name,
            name=options["name"],
            design=options["design"],
            arm_a=options["arm_a"],
            arm_b=options["arm_b"] or catalogue.strategy_name,
            primary_metric=options["metric"],
            currency=options["currency"],
            traffic_percent=options["traffic"],
            attribution_days=options["attribution_days"],
        )
        if errors := list(iter_start_errors(catalogue, experiment.arm_a, experiment.arm_b)):
            raise CommandError("\n".join(message for _, message in errors))
        self.validate(experiment)
        experiment.save()
        self.stdout.write(
            f"Started “{experiment}”: {experiment.arm_a} against {experiment.arm_b}, "
            f"on {experiment.traffic_percent}% of visitors."
        )
