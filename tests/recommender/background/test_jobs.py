from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from recommender.background import jobs
from recommender.learning import posteriors, updates
from recommender.models import Event, Job, RateLimitCounter, UpdateLease, Visitor

HOUR = timedelta(hours=1)


def advance_time(duration):
    Job.objects.update(due_at=F("due_at") - duration)
    UpdateLease.objects.update(expires_at=F("expires_at") - duration)
    Event.objects.update(created_at=F("created_at") - duration)


@pytest.fixture
def visitor_id(visitor_client):
    visitor_client.click_best_items(1, lambda hotel: hotel["price"], destination="paris")
    return Visitor.objects.get().pk


def test_job_runs_once_per_interval_across_processes(db, monkeypatch):
    runs = []

    def run_job():
        runs.append(1)
        # Another process triggers the job after its interval, while this run holds the lease.
        advance_time(HOUR)
        jobs.run_if_due("test_job")

    monkeypatch.setitem(jobs.JOBS, "test_job", jobs.PeriodicJob(run_job, HOUR, timeout=2 * HOUR))
    jobs.run_if_due("test_job")
    advance_time(HOUR)
    jobs.run_if_due("test_job")
    assert len(runs) == 1
    advance_time(HOUR)
    jobs.run_if_due("test_job")
    assert len(runs) == 2


def test_failed_job_is_retried_after_its_interval(db, monkeypatch):
    monkeypatch.setitem(jobs.JOBS, "test_job", jobs.PeriodicJob(lambda: 1 / 0, HOUR))
    jobs.run_if_due("test_job")
    for _ in range(2):
        advance_time(HOUR)
        with pytest.raises(ZeroDivisionError):
            jobs.run_if_due("test_job")
        jobs.run_if_due("test_job")
    assert Job.objects.get().succeeded_at is None


@pytest.mark.parametrize("name", jobs.JOBS)
def test_every_job_runs(visitor_id, name):
    Job.objects.create(name=name, due_at=timezone.now())
    jobs.run_if_due(name)
    assert Job.objects.get().succeeded_at


def test_requeue_skips_a_visitor_within_the_debounce_delay(visitor_id):
    Event.objects.update(created_at=timezone.now() + updates.DEBOUNCE_DELAY * 0.9)
    assert updates.get_overdue_visitor_ids() == []
    advance_time(HOUR)
    assert updates.get_overdue_visitor_ids() == [visitor_id]
    updates.run_update(visitor_id)
    assert (updates.get_overdue_visitor_ids(), UpdateLease.objects.count()) == ([], 0)


def test_failed_update_backs_off_exponentially_until_a_new_event(visitor_id, monkeypatch):
    def attempt_update():
        try:
            updates.run_update(visitor_id)
        except ZeroDivisionError:
            return True
        return False

    monkeypatch.setattr(posteriors, "update_posterior", lambda _: 1 / 0)
    monkeypatch.setattr(updates, "INITIAL_BACKOFF", HOUR)
    attempt_hours = []
    for hour in range(9):
        attempt_hours += [hour] * attempt_update()
        advance_time(HOUR)
    assert (attempt_hours, updates.get_overdue_visitor_ids()) == ([0, 1, 3, 7], [])
    Visitor.objects.update(revision=2)
    assert attempt_update()


def test_cleanup_deletes_only_obsolete_rows(visitor_id):
    now = timezone.now()
    for leased_id in visitor_id, visitor_id + 1:
        UpdateLease.objects.create(pk=leased_id, revision=1, expires_at=now)
    RateLimitCounter.objects.update(minute=1)
    jobs.run_cleanup()
    assert UpdateLease.objects.get().pk == visitor_id
    assert not RateLimitCounter.objects.exists()
