"""The update queue, and the choice of a backend. tests/live runs real threads and workers."""

import pytest
from celery import Celery, _state

from recommender import conf
from recommender.background import dispatch, jobs
from recommender.celery_app import get_celery_app


@pytest.fixture
def isolated_celery(settings, monkeypatch):
    """Hide the site's Celery app, and set `BACKGROUND` to "auto"."""
    settings.RECOMMENDER = {}
    monkeypatch.delenv("CELERY_BROKER_URL", raising=False)
    monkeypatch.setattr(_state, "_apps", set())
    monkeypatch.setattr(_state, "default_app", None)
    monkeypatch.setattr(_state._tls, "current_app", None)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (None, "thread"),
        ({}, "thread"),
        ({"broker_url": "memory://"}, "thread"),
        ({"broker_url": "redis://broker.invalid", "task_always_eager": True}, "thread"),
        ({"broker_url": "redis://broker.invalid"}, "celery"),
    ],
)
def test_auto_selects_celery_only_with_a_real_broker(
    isolated_celery, monkeypatch, options, expected
):
    if options is not None:
        Celery("host", set_as_current=False).conf.update(options)
    monkeypatch.setattr(_state, "default_app", None)
    assert conf.get_config().BACKGROUND == "off", "A test run has no background work."
    monkeypatch.setattr(conf, "_is_under_test", lambda: False)
    assert expected == conf.get_config().BACKGROUND
    assert _state.default_app is None


def test_tasks_use_the_default_app_or_else_a_configured_one(isolated_celery, monkeypatch):
    Celery("configured", broker="redis://broker.invalid", set_as_current=False)
    monkeypatch.setattr(_state, "default_app", None)
    assert get_celery_app().main == "configured"
    Celery("preferred", set_as_current=False).set_default()
    assert get_celery_app().main == "preferred"


def test_due_updates_precede_the_backlog_and_are_debounced():
    queue = dispatch.UpdateQueue()
    queue.replace_backlog([8, 9])
    for visitor_id, delay_seconds in (1, 0), (2, 0), (3, 0), (1, 0), (3, 3600):
        queue.debounce(visitor_id, delay_seconds)
    assert queue.pop(min_overdue_seconds=3600) == 8
    assert list(iter(queue.pop, None)) == [2, 1, 9]


def test_update_tasks_expire_at_the_next_requeue():
    assert jobs.JOBS[jobs.CATCH_UP].interval.total_seconds() == dispatch.UPDATE_EXPIRY_SECONDS
