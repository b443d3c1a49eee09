"""Fitted models must not outlive the erasure of a visitor by more than the documented bound."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from hotels.catalogue import HOTELS
from recommender.background import jobs
from recommender.host import erase_visitor, import_ratings
from recommender.learning import population_versions, populations
from recommender.learning.populations import fit_population
from recommender.models import CatalogueState, CoViewedItems, Experiment, Population, Visitor
from tests.support.factories import ApiClient


@pytest.fixture
def visitors(paris, client, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "popular"}
    for _ in range(5):
        visitor_client = ApiClient(client).consent()
        page = visitor_client.get("hotels/", destination="paris", sort="price").json()
        for hotel in page["results"][:2]:
            visitor_client.click(page["slate"], hotel)
    return list(Visitor.objects.all())


def get_active_version(strategy):
    return CatalogueState.objects.get(name="hotels").live_populations[strategy]


def advance_expiry(days):
    Population.objects.update(expires_at=F("expires_at") - timedelta(days=days))


@pytest.mark.parametrize("arm", ["user_knn", "item_knn", "factors"])
@pytest.mark.parametrize("purge", [lambda: jobs.run_job("expire"), lambda: fit_population(HOTELS)])
def test_ended_experiment_keeps_no_model_of_erased_visitors(visitors, arm, purge):
    experiment = Experiment.objects.create(catalogue="hotels", arm_a="popular", arm_b=arm)
    CatalogueState.advance("hotels")
    fit_population(HOTELS)
    Experiment.objects.filter(pk=experiment.pk).update(ended_at=timezone.now())
    CatalogueState.advance("hotels")
    jobs.run_job("expire")
    assert set(Population.objects.values_list("strategy", flat=True)) == {"popular", arm}
    assert CoViewedItems.objects.exists()

    for visitor in visitors:
        erase_visitor(visitor)
    purge()
    assert not Population.objects.exists()
    assert not CoViewedItems.objects.exists()
    assert get_active_version(arm) == get_active_version("popular") == 0


def test_active_personal_version_is_refitted_without_the_erased_visitor(
    visitors, settings, monkeypatch
):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "user_knn"}
    for module in populations, population_versions:
        monkeypatch.setattr(module, "MIN_AGGREGATE_VISITORS", 1)
    fit_population(HOTELS), fit_population(HOTELS)
    erase_visitor(visitors[0])
    jobs.run_job("expire")
    version = Population.objects.get()
    assert (version.visitor_count, version.pk) == (4, get_active_version("user_knn"))


def test_pinned_aggregate_and_its_warm_starts_expire_after_seven_days(visitors, monkeypatch):
    for module in populations, population_versions:
        monkeypatch.setattr(module, "MIN_AGGREGATE_VISITORS", 1)
    pinned = fit_population(HOTELS)
    population_versions.pin_population("hotels", "popular", pinned.pk)
    erase_visitor(visitors[0])
    fit_population(HOTELS)
    advance_expiry(6.9)
    jobs.run_job("expire")
    assert (get_active_version("popular"), Population.objects.count()) == (pinned.pk, 2)

    advance_expiry(0.2)
    jobs.run_job("expire")
    assert get_active_version("popular") == 0
    assert list(Population.objects.values_list("visitor_count", "expires_at")) == [(4, None)]


def test_erasure_during_a_fit_expires_the_resulting_version(visitors, monkeypatch):
    load_histories = populations._load_histories

    def load_histories_then_erase(*args):
        histories = load_histories(*args)
        erase_visitor(visitors[0])
        return histories

    with monkeypatch.context() as patch:
        patch.setattr(populations, "_load_histories", load_histories_then_erase)
        assert fit_population(HOTELS).visitor_count == 5
    jobs.run_job("expire")
    assert Population.objects.get().visitor_count == 4


def test_failed_refit_still_deletes_expired_versions(visitors, monkeypatch):
    fit_population(HOTELS)
    erase_visitor(visitors[0])
    monkeypatch.setattr(populations, "_load_histories", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jobs.run_job("expire")
    assert not Population.objects.exists()


def test_models_of_earlier_releases_and_unregistered_catalogues_are_purged(db):
    fields = {"catalogue": "removed", "strategy": "user_knn", "visitor_count": 500}
    Population.objects.create(**fields, parameters={"personal": True})
    CoViewedItems.objects.create(catalogue="removed", item="1", keys=["2"])
    jobs.run_job("expire")
    assert not Population.objects.exists()
    assert not CoViewedItems.objects.exists()


def test_replacing_imported_ratings_expires_versions_that_hold_them(visitors, settings):
    settings.RECOMMENDER = {**settings.RECOMMENDER, "STRATEGY": "user_knn"}
    import_ratings(HOTELS, {("ann", "1"): 8})
    assert fit_population(HOTELS).visitor_count == 6
    import_ratings(HOTELS, {}, replace=True)
    jobs.run_job("expire")
    assert Population.objects.get().visitor_count == 5
