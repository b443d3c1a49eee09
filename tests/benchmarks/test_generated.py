import numpy as np
import pytest

from benchmarks.generated import NotEmptyError, cities, fill_database
from benchmarks.generated.visitors import write_visitors
from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates.context import get_serving_context
from recommender.models import Event, Slate, Visitor
from recommender.reporting.rollup import refresh_totals
from recommender.tracking.history import load_choices
from tests.support.event_log import sum_daily_totals


def test_generated_event_log_has_the_requested_sizes_and_is_readable(db, monkeypatch):
    monkeypatch.setattr(cities, "PARIS_SIZE", 100)
    rng = np.random.default_rng(0)
    write_visitors(cities.write_cities(250, rng), 20, 300, rng)
    assert [model.objects.count() for model in (Hotel, Visitor, Event)] == [250, 20, 300]
    clicks = Event.objects.filter(type="click")
    choices = load_choices(1, get_serving_context(HOTELS, "paris"))
    assert len(choices) == clicks.filter(visitor=1).count() > 0
    refresh_totals()
    assert sum_daily_totals()[""][:2] == (Slate.objects.count(), clicks.count())


def test_non_empty_database_is_rejected(paris):
    with pytest.raises(NotEmptyError):
        fill_database(100, 10, 100, seed=0)
