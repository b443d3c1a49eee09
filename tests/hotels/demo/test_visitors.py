"""Simulated traffic on the generated catalogue."""

from datetime import timedelta
from io import BytesIO, StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.demo.visitors import send_visitors
from hotels.importing.hotels import import_hotels
from hotels.importing.options import ImportOptions
from hotels.models import Hotel
from recommender.host import Simulation
from recommender.learning.population_versions import activate_population
from recommender.models import (
    CatalogueState,
    CoViewedItems,
    DailyTotal,
    Event,
    Experiment,
    Population,
    Slate,
    Visitor,
)
from recommender.models.reporting import ShownItem

DERIVED_MODELS = Event, Experiment, Population, CoViewedItems, DailyTotal, ShownItem


@pytest.fixture
def generated_catalogue(paris):
    Hotel.objects.update(generated=True)


def import_real_hotels(**options):
    report = import_hotels(BytesIO(b"name,city\nA,Rome\nB,Rome"), ImportOptions(**options))
    assert not report.error_message


def create_fake_population(simulation):
    """Replace `Simulation.fit`, which needs more visitors than a test has time for."""
    simulation.has_fitted = True
    population = Population.objects.create(
        catalogue="hotels", strategy="taste", visitor_count=1, parameters={}
    )
    activate_population("hotels", "taste", population.pk)
    return True


def test_simulated_history_is_labelled_and_deleted_by_a_real_import(
    generated_catalogue, visitor_client, monkeypatch
):
    monkeypatch.setattr(Simulation, "fit", create_fake_population)
    assert send_visitors(16)
    now, simulated = timezone.now(), Visitor.objects.filter(simulated=True)
    assert simulated.count() == 16
    assert set(Event.objects.values_list("type", flat=True)) >= {"click", "book_click", "booking"}
    days = Event.objects.dates("created_at", "day")
    assert len(days) >= 4
    assert not Event.objects.exclude(created_at__range=(now - timedelta(days=15), now)).exists()
    assert set(DailyTotal.objects.values_list("simulated", flat=True)) == {True}
    assert Experiment.objects.get().results["simulated"] == 12
    assert Simulation(HOTELS).is_finished

    real_slate = Slate.objects.get(pk=visitor_client.get_slate(destination="paris")[0])
    assert (real_slate.experiment, real_slate.created_at >= now) == (None, True)

    CoViewedItems.objects.create(catalogue="hotels", item="1", keys=["2"])
    import_real_hotels(dry_run=True)
    assert all(model.objects.exists() for model in DERIVED_MODELS)
    import_real_hotels()
    assert not any(model.objects.exists() for model in DERIVED_MODELS)
    assert CatalogueState.objects.get(name="hotels").live_populations == {}
    assert Visitor.objects.get() == real_slate.visitor


def test_simulation_is_refused_with_a_real_hotel(generated_catalogue):
    Hotel.objects.filter(pk=Hotel.objects.first().pk).update(generated=False)
    create_fake_population(Simulation(HOTELS))
    with pytest.raises(CommandError, match="just the sample"):
        call_command("send_visitors")
    assert not send_visitors(3)
    call_command("send_visitors", visitors=0)
    assert (Visitor.objects.count(), Population.objects.count()) == (0, 1)


def test_later_import_keeps_real_population(paris):
    create_fake_population(Simulation(HOTELS))
    import_real_hotels()
    assert Population.objects.exists()


def test_import_during_fit_deletes_all_simulated_data(generated_catalogue, monkeypatch):
    def import_then_fit(simulation):
        import_real_hotels()
        return create_fake_population(simulation)

    monkeypatch.setattr(Simulation, "fit", import_then_fit)
    assert not send_visitors(4)
    assert not any(model.objects.exists() for model in (Visitor, *DERIVED_MODELS))


def test_interrupted_run_is_replaced(generated_catalogue):
    assert not send_visitors(4, iter([True, True, False]).__next__)
    assert not Simulation(HOTELS).is_finished
    assert send_visitors(2)
    assert (Visitor.objects.count(), Experiment.objects.count()) == (2, 1)
    Hotel.objects.update(generated=False)
    call_command("send_visitors", visitors=0)
    assert not Simulation(HOTELS).has_started


@pytest.mark.parametrize("later_count", [0, 2])
def test_run_stops_when_superseded(generated_catalogue, later_count):
    call_indices = iter(range(9))

    def should_continue():
        if next(call_indices) == 1:
            call_command("send_visitors", visitors=later_count, stdout=StringIO())
        return True

    assert not send_visitors(3, should_continue)
    assert (Visitor.objects.count(), Experiment.objects.count()) == (later_count, bool(later_count))
