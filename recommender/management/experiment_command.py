"""The base class of the commands that act on experiments."""

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from recommender.management.files import add_catalogue_argument
from recommender.models import Experiment


class ExperimentCommand(BaseCommand):
    """A command with the option `--catalogue`."""

    def add_arguments(self, parser: CommandParser) -> None:
        add_catalogue_argument(parser)

    def get_latest_experiment(self, catalogue: str) -> Experiment:
        if experiment := Experiment.objects.filter(catalogue=catalogue).order_by("pk").last():
            return experiment
        raise CommandError(f"The catalogue {catalogue!r} has no experiment.")

    def validate(self, experiment: Experiment) -> None:
        """Raise a `CommandError` that names each invalid field."""
        try:
            experiment.full_clean()
        except ValidationError as error:
            lines = (f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items())
            raise CommandError("\n".join(lines)) from error
