from dataclasses import replace

import numpy as np
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates.context import get_serving_context
from recommender.engine.candidates.filters import Search
from recommender.engine.strategies.base import LabelWeight, SamplingMode
from recommender.learning import posteriors
from recommender.models import Constraint, Posterior, Visitor
from tests.support.factories import create_destination


def record_clicks(visitor_client, count=1):
    visitor_client.click_best_items(count, lambda hotel: hotel["price"], destination="paris")


def compute_pending_update(mode):
    """Return the visitor and an update that is not stored yet."""
    visitor, context, search = (
        Visitor.objects.get(),
        get_serving_context(HOTELS, "paris"),
        Search("paris"),
    )
    candidates, rng = context.get_candidates(visitor, search), np.random.default_rng(0)
    return visitor, posteriors.compute_update(visitor, context, search, candidates, mode, rng)


def test_update_stores_diagnostics_and_constraints(visitor_client):
    record_clicks(visitor_client, 3)
    assert posteriors.get_stale_visitor_ids() == [Visitor.objects.get().pk]
    posteriors.update_posterior(Visitor.objects.get().pk)
    posterior = Posterior.objects.get()
    assert (posterior.sampling_mode, posterior.choice_count) == (SamplingMode.FULL, 3)
    assert posterior.ess > 20
    assert 0.9 < posterior.rhat < 1.6
    assert [len(constraint.pairs) for constraint in Constraint.objects.all()] == [6, 6, 6]
    assert posteriors.get_stale_visitor_ids() == []


def test_label_weights_are_stored(visitor_client):
    record_clicks(visitor_client)
    visitor, update = compute_pending_update(SamplingMode.FULL)
    sample = replace(update.sample, label_weights=[LabelWeight("amenities", "Onsen", 4.5)])
    assert posteriors.store_update(visitor, replace(update, sample=sample))
    loaded_sample, _ = posteriors.load_current_posterior(visitor, update.context, update.search)
    assert loaded_sample.label_weights == sample.label_weights


def test_repeated_update_makes_one_query(visitor_client, django_assert_num_queries):
    record_clicks(visitor_client)
    posteriors.update_posterior(visitor_id := Visitor.objects.get().pk)
    with django_assert_num_queries(1):
        posteriors.update_posterior(visitor_id)


def test_older_revision_does_not_replace_a_newer_one(visitor_client):
    record_clicks(visitor_client)
    delayed_update = compute_pending_update(SamplingMode.FULL)
    record_clicks(visitor_client)
    assert not posteriors.store_update(*delayed_update)
    assert Posterior.objects.get().revision == 2


def test_approximate_posterior_does_not_replace_a_full_one(visitor_client):
    record_clicks(visitor_client)
    assert posteriors.store_update(*compute_pending_update(SamplingMode.FULL))
    assert not posteriors.store_update(*compute_pending_update(SamplingMode.APPROXIMATE))


def test_posterior_of_an_old_basis_does_not_replace_that_of_a_new_one(visitor_client):
    record_clicks(visitor_client)
    old_posterior, delayed_update = (
        Posterior.objects.get(),
        compute_pending_update(SamplingMode.FULL),
    )
    Hotel.objects.filter(price__gt=200).delete()
    visitor_client.get_slate(destination="paris")
    assert not posteriors.store_update(*delayed_update)
    assert Posterior.objects.get().basis_version != old_posterior.basis_version


def test_concurrent_update_does_not_recreate_an_erased_visitor(visitor_client, client, monkeypatch):
    record_clicks(visitor_client)
    compute = posteriors.compute_update

    def compute_then_erase(*arguments):
        update = compute(*arguments)
        client.delete("/api/v1/me/", headers=visitor_client.headers)
        return update

    monkeypatch.setattr(posteriors, "compute_update", compute_then_erase)
    posteriors.update_posterior(Visitor.objects.get().pk)
    assert not any(model.objects.exists() for model in (Visitor, Posterior, Constraint))


def test_choices_remain_usable_after_their_scope_is_deleted(visitor_client):
    lyon = create_destination("Lyon", 60)
    visitor_client.click_best_items(2, lambda hotel: hotel["price"], destination="lyon")
    lyon.hotels.all().delete()
    lyon.delete()
    posteriors.update_posterior(Visitor.objects.get().pk)
    visitor_client.get_slate(destination="paris")
    assert Posterior.objects.get(scope="paris").choice_count == 2
    assert posteriors.get_stale_visitor_ids() == []


def test_constraints_outside_the_history_window_are_marked_expired(visitor_client):
    record_clicks(visitor_client, 2)
    posteriors.update_posterior(Visitor.objects.get().pk)
    record_clicks(visitor_client, 48)
    posteriors.update_posterior(Visitor.objects.get().pk)
    assert Constraint.objects.filter(status="expired").count() == 2


def test_slate_with_a_cached_posterior_reads_only_the_visitor(
    visitor_client, settings, monkeypatch
):
    monkeypatch.setattr("recommender.background.scheduler.SCHEDULERS", {})
    settings.RECOMMENDER = {"BACKGROUND": "thread"}
    visitor_client.click_best_items(2, lambda hotel: hotel["price"], destination="paris")
    posteriors.update_posterior(Visitor.objects.get().pk)
    _, hotels = visitor_client.get_slate(destination="paris")

    with CaptureQueriesContext(connection) as queries:
        visitor_client.get_slate(destination="paris")
    reads = [query["sql"] for query in queries if query["sql"].startswith("SELECT")]
    assert len([read for read in reads if "recommender_" in read]) == 1

    changed = Hotel.objects.get(pk=hotels[0]["id"])
    changed.price = 1
    changed.save()
    assert [
        hotel["id"] for hotel in visitor_client.get_slate(destination="paris", max_price=1)[1]
    ] == [changed.pk]
