"""The `fit_population` command."""

from typing import Any

from django.core.management.base import BaseCommand

from recommender.catalogues.registry import CATALOGUES
from recommender.learning.population_versions import is_pinned
from recommender.learning.populations import fit_population


class Command(BaseCommand):
    help = "Cluster the visitors' tastes now, as the periodic task does."

    def handle(self, *args: Any, **options: Any) -> None:
        for name, catalogue in CATALOGUES.items():
            if population := fit_population(catalogue):
                state = "not live, as staff hold another" if is_pinned(population) else "live"
                outcome = (
                    f"version {population.pk}, from {population.visitor_count} visitors, is {state}"
                )
                if since := population.parameters.get("lists_since"):
                    outcome += f". To bound the time, it used only the lists since {since}"
            else:
                outcome = "unchanged, as the visitors so far do not improve on it"
            self.stdout.write(f"Population of {name}: {outcome}.")
