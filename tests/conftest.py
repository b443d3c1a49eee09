import os
import sys

import numpy as np
import pytest
from hypothesis import settings

from recommender.api.throttling import RequestThrottle
from recommender.learning import posteriors
from tests.support.factories import ApiClient, create_destination

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    for marker in (
        "live: starts real processes (every test in tests/live)",
        "browser: drives Chromium (every test that uses the `new_page` fixture)",
        "embedded: is deselected when DATABASE_URL is set",
        "slow: is deselected unless CI is set or -m is given",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Add the implied markers before `-m` is applied, and deselect by the environment."""
    for item in items:
        if item.path.is_relative_to(config.rootpath / "tests" / "live"):
            item.add_marker("live")
        if "new_page" in item.fixturenames:
            item.add_marker("browser")
    is_enabled = {
        "celery": os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL"),
        "embedded": not os.environ.get("DATABASE_URL"),
        "slow": os.environ.get("CI") or config.option.markexpr,
    }
    deselected_items = [
        item
        for item in items
        if not all(is_enabled.get(marker.name, True) for marker in item.iter_markers())
    ]
    config.hook.pytest_deselected(items=deselected_items)
    items[:] = [item for item in items if item not in deselected_items]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA skipped test fails CI.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def paris(db):
    return create_destination("Paris", 300)


@pytest.fixture
def visitor_client(paris, client):
    """Return an API client that has consented to personalisation."""
    return ApiClient(client).consent()


@pytest.fixture
def browser(paris, client):
    """Return a site client that has consented to personalisation."""
    client.post("/privacy/agree/")
    return client


@pytest.fixture(autouse=True)
def clear_caches():
    """Clear the throttle counts and the module-level cache objects, because SQLite reuses ids.

    The memos of pure functions cannot be stale, so they are kept.
    """
    for name, module in list(sys.modules.items()):
        if name.startswith(("recommender.", "hotels.")):
            for value in vars(module).values():
                cls = type(value)
                if cls.__module__.startswith("recommender.") and hasattr(cls, "clear"):
                    value.clear()
    RequestThrottle._request_counts.clear()


@pytest.fixture(autouse=True)
def seed_random_generators(monkeypatch):
    """Seed the generators that services create, so that tests of learning are deterministic."""
    seeds = np.random.SeedSequence(0)
    monkeypatch.setattr(posteriors, "create_rng", lambda: np.random.default_rng(seeds.spawn(1)[0]))
