"""Creation and removal of simulated visitors, which give a demo its history."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, tzinfo
from typing import Any
from uuid import UUID
lazy from unittest.mock import patch

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
lazy from django.test import override_settings

from recommender.candidates.context import get_serving_context
from recommender.catalogues.base import Catalogue
from recommender.engine.candidates.index import ItemIndex
from recommender.experiments import results
from recommender.learning.populations import fit_population
from recommender.learning.posteriors import update_posterior
from recommender.models import (
    CatalogueState,
    CoViewedItems,
    Experiment,
    Population,
    PopulationPin,
    Posterior,
    Visitor,
)
from recommender.reporting import rollup
from recommender.tracking.bookings import set_booking
from recommender.visitors.lifecycle import create_visitor

EXPERIMENT_NAME = "Simulated visitors: is it better than a plain sort?"
CONSENT_WORDING = "simulated"


class Simulation:
    """Labelled simulated visitors of one catalogue, with a simulated clock, `now`."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.now = catalogue, timezone.now()
        self.has_fitted = False
        self._last_visitor_id: int | None = None

    @property
    def has_started(self) -> bool:
        return self._get_experiments().exists() or Visitor.objects.filter(simulated=True).exists()

    @property
    def is_finished(self) -> bool:
        return self._get_experiments().filter(results__has_key="visitors").exists()

    @property
    def is_superseded(self) -> bool:
        """Whether another process has removed this simulation's visitors."""
        simulated = Visitor.objects.filter(simulated=True)
        return (
            self._last_visitor_id is not None
            and not simulated.filter(pk__lte=self._last_visitor_id).exists()
        )

    @contextmanager
    def override_clock(self) -> Iterator[None]:
        """Make `now` the current time of the whole process. Never call it in a server."""
        simulation = self

        class Clock(datetime):
            @classmethod
            def now(cls, tz: tzinfo | None = None) -> Any:
                return simulation.now.astimezone(tz)

        # A background thread would run the periodic jobs by this clock.
        plugin_settings = getattr(settings, "RECOMMENDER", {}) | {"BACKGROUND": "off"}
        # Patching `timezone.now` would miss the model defaults, which hold a reference to it.
        with (
            override_settings(RECOMMENDER=plugin_settings),
            patch.object(timezone, "datetime", Clock),
        ):
            yield

    def advance_clock(self, seconds: float) -> None:
        self.now += timedelta(seconds=seconds)

    def get_item_index(self, scope: str) -> ItemIndex:
        return get_serving_context(self.catalogue, scope).item_index

    @transaction.atomic
    def create_visitor(self) -> Visitor:
        visitor, _ = create_visitor(CONSENT_WORDING)
        visitor.simulated = True
        visitor.save(update_fields=["simulated"])
        self._last_visitor_id = visitor.pk
        return visitor

    def confirm_booking(self, book_click: UUID) -> None:
        """Confirm the booking of the event `book_click`."""
        set_booking(self.catalogue, book_click, confirmed=True)

    def update_posterior(self, visitor: Visitor) -> None:
        update_posterior(visitor.pk)

    def create_experiment(self, against: str, until: datetime) -> None:
        """Create an experiment that has already ended, so that it enrols no real visitor."""
        Experiment.objects.create(
            catalogue=self.catalogue.name,
            name=EXPERIMENT_NAME,
            arm_a=against,
            arm_b=self.catalogue.strategy_name,
            ended_at=until,
            # With None, the periodic job would compute the final results too early.
            results={},
        )

    def fit(self) -> bool:
        """Fit the population, and return whether it improved on held-out choices."""
        self.has_fitted = True
        return fit_population(self.catalogue) is not None

    def finish(self) -> None:
        """Compute the totals and the experiment's results. Call it under the real clock."""
        rollup.refresh_totals()
        pending_experiments = self._get_experiments().filter(results={})
        for experiment in list(pending_experiments):
            pending_experiments.update(results=None)
            results.refresh_experiment(experiment)

    @transaction.atomic
    def remove(self) -> None:
        """Delete the simulated visitors, and every model that may have been trained on them."""
        name, simulated = self.catalogue.name, Visitor.objects.filter(simulated=True)
        # This locks them, so that a running simulation cannot add events.
        simulated.update(simulated=True)
        simulated.only("pk").delete()
        rollup.delete_simulated_totals()
        # Lock the state first: a concurrent fit has stored its version, or will store none.
        CatalogueState.advance(name, live_populations={}, fit_started_at=None)
        self._get_experiments().delete()
        Posterior.objects.filter(catalogue=name, population_version__gt=0).delete()
        Population.objects.filter(catalogue=name).delete()
        PopulationPin.objects.filter(catalogue=name).delete()
        CoViewedItems.objects.filter(catalogue=name).delete()

    def _get_experiments(self) -> QuerySet[Experiment]:
        """Return the simulation's experiments, including those that staff have renamed."""
        is_simulated = Q(name=EXPERIMENT_NAME) | Q(results__simulated__gt=0)
        return Experiment.objects.filter(is_simulated, catalogue=self.catalogue.name)
