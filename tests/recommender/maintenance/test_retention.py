from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connections, transaction
from django.db.models import F
from django.utils import timezone

from hotels.catalogue import HOTELS
from recommender.experiments.results import end_experiment, refresh_results
from recommender.host import items_with, merge_into_account
from recommender.learning.posteriors import update_posterior
from recommender.maintenance import retention
from recommender.maintenance.retention import apply_retention
from recommender.models import (
    CachedRanking,
    Constraint,
    Event,
    Experiment,
    Posterior,
    Slate,
    Visitor,
    VisitorCheckpoint,
)
from recommender.reporting import rollup
from recommender.reporting.rollup import refresh_totals
from recommender.visitors.lifecycle import lock_visitor
from tests.support.event_log import backdate_event_log, get_client_visitor, sum_daily_totals
from tests.support.factories import ApiClient


def record_clicks(visitor_client, click_count=2):
    return visitor_client.click_best_items(
        click_count, lambda hotel: hotel["price"], destination="paris"
    )


@pytest.fixture
def set_retention_days(settings):
    def update_settings(idle, slates):
        limits = {"IDLE_VISITOR_DAYS": idle, "SLATE_DAYS": slates}
        settings.RECOMMENDER = settings.RECOMMENDER | limits

    return update_settings


def test_only_idle_anonymous_visitors_are_deleted_and_totals_are_retained(
    visitor_client, client, django_user_model
):
    account_client, returning_client = ApiClient(client).consent(), ApiClient(client).consent()
    for api_client in visitor_client, account_client, returning_client:
        record_clicks(api_client)
    ApiClient(client).consent()
    retained_ids = {get_client_visitor(account_client).pk, get_client_visitor(returning_client).pk}
    merge_into_account(
        get_client_visitor(account_client), django_user_model.objects.create_user("ada").pk
    )
    backdate_event_log(179)
    returning_client.get_slate(destination="paris")
    assert apply_retention()
    assert Visitor.objects.count() == 4
    backdate_event_log(2)
    assert apply_retention()
    assert set(Visitor.objects.values_list("pk", flat=True)) == retained_ids
    refresh_totals()
    assert sum_daily_totals() == {"": (10, 6, 0, 0)}


def test_expired_slates_are_deleted_and_the_visitor_is_retained(visitor_client):
    record_clicks(visitor_client, 3)
    update_posterior(get_client_visitor(visitor_client).pk)
    backdate_event_log(401)
    _, hotels = visitor_client.get_slate(destination="paris")
    apply_retention()
    assert [model.objects.count() for model in (Slate, Event, Constraint, Posterior)] == [
        1,
        0,
        0,
        0,
    ]
    assert len(get_client_visitor(visitor_client).seen) == 16 * len(hotels)
    record_clicks(visitor_client, 1)
    refresh_totals()
    assert sum_daily_totals() == {"": (7, 4, 0, 0)}


def test_expiry_respects_the_limit_of_seen_items_per_slate(visitor_client, monkeypatch):
    record_clicks(visitor_client, 1)
    backdate_event_log(401)
    visitor_client.get_slate(destination="paris")
    monkeypatch.setattr("recommender.tracking.seen_items.MAX_SEEN_ITEMS_PER_SLATE", 3)
    apply_retention()
    assert len(get_client_visitor(visitor_client).seen) == 16 * 3


def test_saves_and_dismissals_are_retained_after_their_slate_expires(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris", max_price=900)
    visitor_client.click(slate, hotels[0], type="save")
    visitor_client.click(slate, hotels[1], type="dismiss")
    visitor_client.click(slate, hotels[2])
    backdate_event_log(401)
    visitor_client.get_slate(destination="paris")
    for _ in range(2):
        apply_retention()
        assert not Slate.objects.filter(filters__icontains="900").exists()
        assert sorted(Event.objects.values_list("type", flat=True)) == ["dismiss", "save"]
    assert items_with(HOTELS, get_client_visitor(visitor_client), "save") == [str(hotels[0]["id"])]
    assert hotels[1] not in visitor_client.get_slate(destination="paris", size=50)[1]
    refresh_totals()
    assert sum_daily_totals() == {"": (3, 1, 0, 0)}


def test_slate_expiry_does_not_make_a_visitor_idle(visitor_client, set_retention_days):
    set_retention_days(idle=100, slates=10)
    backdate_event_log(200)
    record_clicks(visitor_client)
    backdate_event_log(11)
    apply_retention()
    apply_retention()
    assert (Visitor.objects.count(), Slate.objects.count()) == (1, 0)
    VisitorCheckpoint.objects.update(active_at=F("active_at") - timedelta(90))
    apply_retention()
    assert not Visitor.objects.exists()


def test_book_click_is_retained_for_the_confirmation_period(visitor_client, set_retention_days):
    set_retention_days(idle=1, slates=1)
    slate, hotels = visitor_client.get_slate(destination="paris")
    visitor_client.click(slate, hotels[0], type="book_click")
    for elapsed_days, expected_count in (89, 1), (2, 0):
        backdate_event_log(elapsed_days)
        apply_retention()
        assert Event.objects.count() == Visitor.objects.count() == expected_count


def test_experiment_visitors_are_retained_until_results_are_final(
    visitor_client, set_retention_days
):
    set_retention_days(idle=1, slates=1)
    experiment = Experiment.objects.create(catalogue="hotels", arm_a="popular", arm_b="taste")
    record_clicks(visitor_client)
    backdate_event_log(5)
    apply_retention()
    assert Slate.objects.count() == 3
    end_experiment(experiment)
    apply_retention()
    assert Slate.objects.count() == 3
    refresh_results()
    apply_retention()
    assert not Visitor.objects.exists()
    assert Experiment.objects.get().results["visitors"] == 1


def test_visitor_who_becomes_active_during_the_run_is_retained(visitor_client, monkeypatch):
    record_clicks(visitor_client)
    backdate_event_log(181)
    aggregate_visitors = rollup.aggregate_visitors

    def request_slate_then_aggregate(visitor_ids):
        visitor_client.get_slate(destination="paris")
        return aggregate_visitors(visitor_ids)

    monkeypatch.setattr(rollup, "aggregate_visitors", request_slate_then_aggregate)
    apply_retention()
    assert Slate.objects.count() == 4


@pytest.mark.celery  # SQLite has no row locks.
def test_locked_visitor_is_skipped_without_blocking(transactional_db, visitor_client, client):
    for api_client in visitor_client, ApiClient(client).consent():
        record_clicks(api_client, 1)
    backdate_event_log(181)

    def apply_retention_in_thread():
        with closing(connections["default"]):
            return apply_retention()

    with ThreadPoolExecutor() as executor, transaction.atomic():
        lock_visitor(get_client_visitor(visitor_client))
        assert executor.submit(apply_retention_in_thread).result(timeout=60)
    assert Visitor.objects.get() == get_client_visitor(visitor_client)
    refresh_totals()
    assert sum_daily_totals() == {"": (4, 2, 0, 0)}


def test_long_history_is_deleted_in_resumable_batches(visitor_client, monkeypatch):
    monkeypatch.setattr(retention, "SLATE_BATCH_SIZE", 2)
    record_clicks(visitor_client, 5)
    backdate_event_log(181)
    slate_counts = []
    while not apply_retention(seconds=0):
        slate_counts.append(Slate.objects.count())
    assert slate_counts == [4, 2, 0]
    assert not Visitor.objects.exists()
    assert sum_daily_totals() == {"": (6, 5, 0, 0)}


def test_frozen_order_is_deleted_after_the_reuse_period(visitor_client):
    for fingerprint, hours in ("old", 13), ("new", 11):
        created_at = timezone.now() - timedelta(hours=hours)
        get_client_visitor(visitor_client).cached_rankings.create(
            created_at=created_at, fingerprint=fingerprint, revision=0
        )
    apply_retention()
    assert CachedRanking.objects.get().fingerprint == "new"
