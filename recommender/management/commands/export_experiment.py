"""The `export_experiment` command."""

from typing import Any

from recommender.experiments.export import render_results_csv
from recommender.experiments.results import refresh_experiment
from recommender.management.experiment_command import ExperimentCommand


class Command(ExperimentCommand):
    help = "Refresh the latest experiment's results, and print them as CSV."

    def handle(self, *args: Any, catalogue: str, **options: Any) -> None:
        experiment = self.get_latest_experiment(catalogue)
        refresh_experiment(experiment)
        experiment.refresh_from_db()
        self.stdout.write(render_results_csv(experiment), ending="")
