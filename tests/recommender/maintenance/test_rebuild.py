from datetime import timedelta
from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.core.management.base import OutputWrapper

from recommender import progress
from recommender.candidates import bases
from recommender.engine.taste import sampler
from recommender.learning import posteriors, updates
from recommender.learning.population_versions import activate_population, pin_population
from recommender.maintenance import rebuild as rebuild_module
from recommender.models import (
    Basis,
    CatalogueState,
    Constraint,
    CoViewedItems,
    Event,
    Failure,
    Population,
    Posterior,
    Slate,
    Visitor,
)
from recommender.models.jobs import UpdateLease
from tests.support.factories import ApiClient, create_destination


def get_price(hotel):
    return hotel["price"]


def run_rebuild():
    call_command("rebuild", stdout=StringIO())


def dump_event_log():
    return [list(model.objects.order_by("pk").values()) for model in (Slate, Event)]


def dump_derived_data():
    def parse_digests(text):
        return {text[offset : offset + 16] for offset in range(0, len(text), 16)}

    return (
        [
            (parse_digests(visitor.seen), visitor.dismissed, visitor.processed_revision)
            for visitor in Visitor.objects.order_by("pk")
        ],
        sorted(
            Posterior.objects.filter(sampling_mode=2).values_list(
                "visitor", "revision", "choice_count"
            )
        ),
        {
            constraint.pk: [pair[:2] for pair in constraint.pairs]
            for constraint in Constraint.objects.all()
        },
        # The fit of the click model adds the basis of the whole catalogue.
        dict(Basis.objects.exclude(definition__scope="*").values_list("pk", "definition")),
    )


def test_rebuild_restores_derived_data_and_preserves_the_event_log(visitor_client, client):
    create_destination("Lyon", 60, seed=2)
    visitor_client.click_best_items(2, get_price, destination="lyon")
    visitor_client.click_best_items(2, get_price, destination="paris")
    slate, hotels = visitor_client.get_slate(destination="paris")
    visitor_client.click(slate, hotels[0], type="dismiss")
    ApiClient(client).consent().get_slate(destination="paris")
    for visitor in Visitor.objects.all():
        posteriors.update_posterior(visitor.pk)
    expected = dump_event_log(), dump_derived_data()

    Visitor.objects.update(seen="corrupt", dismissed="corrupt", processed_revision=99)
    Posterior.objects.update(draws=b"corrupt", revision=99)
    Constraint.objects.update(pairs=[])
    Basis.objects.update(definition={})
    CoViewedItems.objects.create(catalogue="hotels", item="corrupt", keys=[])
    corrupt_population = Population.objects.create(
        catalogue="hotels", strategy="taste", visitor_count=1, parameters={"format": 1}
    )
    activate_population("hotels", "taste", corrupt_population.pk)
    bases.load_basis.cache_clear()
    run_rebuild()

    assert (dump_event_log(), dump_derived_data()) == expected
    assert Population.objects.get().parameters.keys() == {"format", "click_model"}
    assert not CoViewedItems.objects.filter(item="corrupt").exists()
    assert visitor_client.post("slates/", destination="paris").json()["fallback"] is None


def test_timeout_leaves_consistent_data_and_pending_updates(visitor_client, monkeypatch):
    visitor_client.click_best_items(2, get_price, destination="paris")
    visitor = Visitor.objects.get()
    posteriors.update_posterior(visitor.pk)
    expected = dump_derived_data()
    Visitor.objects.update(seen="corrupt")
    Posterior.objects.update(draws=b"corrupt")
    UpdateLease.objects.create(
        pk=visitor.pk, revision=visitor.revision, expires_at="2999-01-01T00:00Z"
    )
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 1e-9)
    monkeypatch.setattr(updates, "DEBOUNCE_DELAY", timedelta(0))
    output = StringIO()
    assert rebuild_module.rebuild(OutputWrapper(output), seconds=0) == 0

    output_lines = output.getvalue().splitlines()
    assert "Clearing: 1 of 1 visitors." in output_lines
    assert output_lines[-1] == "Updates: 1 are left to the site's background work."
    assert not Posterior.objects.exists()
    assert updates.get_overdue_visitor_ids() == [visitor.pk]
    updates.run_update(visitor.pk)
    assert dump_derived_data() == expected


def test_rebuild_refits_the_population(visitor_client, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}
    visitor_client.click_best_items(2, get_price, destination="paris")
    run_rebuild()
    version = Population.objects.get().pk
    assert CatalogueState.objects.get(name="hotels").live_populations == {"popular": version}
    assert Posterior.objects.get().population_version == version

    pin_population("hotels", "popular", version)
    run_rebuild()
    assert Posterior.objects.get().population_version == version


def test_interrupted_rebuild_retains_the_active_population_and_can_be_rerun(
    visitor_client, settings, monkeypatch
):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}
    visitor_client.click_best_items(2, get_price, destination="paris")
    run_rebuild()
    expected, active_versions = (
        dump_derived_data(),
        CatalogueState.objects.get(name="hotels").live_populations,
    )
    Visitor.objects.update(seen="corrupt")
    with monkeypatch.context() as patch:
        patch.setattr(rebuild_module, "_clear_derived_data", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_rebuild()
    assert CatalogueState.objects.get(name="hotels").live_populations == active_versions
    assert active_versions["popular"]
    run_rebuild()
    assert dump_derived_data() == expected


def test_missing_basis_of_an_earlier_catalogue_version_is_replaced(visitor_client):
    create_destination("Lyon", 60, seed=2)
    visitor_client.click_best_items(2, get_price, destination="lyon")
    Slate.objects.update(basis_version="missing")
    visitor_client.click_best_items(1, get_price, destination="paris")
    run_rebuild()
    assert Basis.objects.get(pk="missing").definition["scope"] == "lyon"


def test_failed_visitor_update_is_reported_and_remains_pending(visitor_client, monkeypatch):
    def raise_error(*_):
        raise np.linalg.LinAlgError

    visitor_client.click_best_items(1, get_price, destination="paris")
    monkeypatch.setattr(sampler, "sample_posterior", raise_error)
    with pytest.raises(CommandError, match="1 visitors could not be rebuilt"):
        run_rebuild()
    assert "LinAlgError" in Failure.objects.get(stage="Rebuilding").error
    monkeypatch.undo()
    updates.run_update(Visitor.objects.get().pk)
    assert Posterior.objects.get().sampling_mode == 2
