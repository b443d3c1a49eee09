"""Two weeks of simulated traffic, sent through the same services as real traffic."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from uuid import UUID

import numpy as np
from django.db import transaction
from django.utils import timezone

from hotels.catalogue import HOTELS, get_listed_hotels
from hotels.importing.storage.transactions import acquire_import_lock
from hotels.models import Hotel
from recommender import host
from recommender.evaluation import user_models

DEFAULT_VISITOR_COUNT = 300
PERIOD = timedelta(days=14)
MAX_SESSION_DURATION = timedelta(hours=1)
FIT_FRACTIONS = 0.25, 0.5, 1.0
"""Fractions of the visitors at which to fit. The experiment starts with the first fit."""
FIT_RETRY_INTERVAL = 25
"""In visitors. With such a small holdout set, a valid first fit can be rejected by chance."""
CONTROL_SORT_FEATURE = "price"
USER_MODELS = (
    user_models.create_noisy_user,
    user_models.create_budget_user,
    user_models.create_linear_user,
)
MAX_SLATES = 12
EXIT_AFTER_CLICK_PROBABILITY = 0.1
EXIT_AFTER_SKIP_PROBABILITY = 0.35
SEARCH_PROBABILITY = 0.2
SAVE_PROBABILITY = 0.1
BOOK_CLICK_PROBABILITY = 0.3
BOOKING_PROBABILITY = 0.5
BOOKABLE_FRACTION = 0.03
"""The top fraction of a city's hotels that a simulated user would book."""


class RealHotelsError(Exception):
    """The catalogue contains hotels that are not generated."""


class SupersededError(Exception):
    """A later simulation has started."""


def has_only_generated_hotels() -> bool:
    """Return whether the catalogue has listed hotels, and no real ones."""
    return get_listed_hotels().exists() and not Hotel.objects.filter(generated=False).exists()


def send_visitors(visitor_count: int, should_continue: Callable[[], bool] = lambda: True) -> bool:
    """Replace earlier simulated traffic with `visitor_count` sessions.

    Return False if it stopped early: on a real hotel, a later run or a false `should_continue()`.
    """
    simulation = host.Simulation(HOTELS)
    try:
        return _simulate_sessions(simulation, visitor_count, should_continue)
    except RealHotelsError:
        # The import deleted the simulated data, but a fit may have finished since then.
        if simulation.has_fitted:
            simulation.remove()
    except SupersededError, host.Refusal, KeyError:
        pass  # Another run has started, or the hotels or the visitor were deleted mid-session.
    return False


@contextmanager
def _lock_demo_catalogue(simulation: host.Simulation) -> Iterator[None]:
    """Hold the import lock, so that an import either precedes the block or sees all its writes."""
    with transaction.atomic():
        acquire_import_lock()
        if not has_only_generated_hotels():
            raise RealHotelsError
        if simulation.is_superseded:
            raise SupersededError
        yield


def _simulate_sessions(
    simulation: host.Simulation, visitor_count: int, should_continue: Callable[[], bool]
) -> bool:
    if not has_only_generated_hotels():
        raise RealHotelsError
    rng, end = np.random.default_rng(0), timezone.now()
    cities = set(get_listed_hotels().values_list("destination__slug", flat=True))
    city_features = [
        user_models.ItemFeatures(simulation.get_item_index(city)) for city in sorted(cities)
    ]
    weights = np.sqrt([len(features.item_index) for features in city_features])
    fit_points = sorted({max(round(fraction * visitor_count), 1) for fraction in FIT_FRACTIONS})
    has_population = is_fit_rejected = False
    with simulation.override_clock():
        for visitor_number, fraction in enumerate(np.sort(rng.random(visitor_count)).tolist(), 1):
            if not should_continue():
                return False
            simulation.now = end - PERIOD + fraction * (PERIOD - MAX_SESSION_DURATION)
            with _lock_demo_catalogue(simulation):
                # In one transaction, so that of two runs that start together only one continues.
                if visitor_number == 1 and simulation.has_started:
                    simulation.remove()
                visitor = simulation.create_visitor()
            features = city_features[rng.choice(len(city_features), p=weights / weights.sum())]
            _Session(simulation, visitor, features, rng).run()
            if visitor_number in fit_points or (
                is_fit_rejected and visitor_number % FIT_RETRY_INTERVAL == 0
            ):
                has_population = simulation.fit() or has_population
                is_fit_rejected = not has_population
            if visitor_number == fit_points[0]:
                with _lock_demo_catalogue(simulation):
                    simulation.create_experiment(f"sort:{CONTROL_SORT_FEATURE}", until=end)
    with _lock_demo_catalogue(simulation):
        simulation.finish()
    return True


class _Session:
    """A simulated user's session. Clicks are independent, and make a longer session more likely."""

    def __init__(
        self,
        simulation: host.Simulation,
        visitor: host.Visitor,
        features: user_models.ItemFeatures,
        rng: np.random.Generator,
    ) -> None:
        self.simulation, self.visitor, self.item_index, self.rng = (
            simulation,
            visitor,
            features.item_index,
            rng,
        )
        user = USER_MODELS[rng.integers(len(USER_MODELS))](features, rng)
        self.user = replace(user, click_quantile=rng.uniform(0.85, 0.97))
        self.has_booked = False

    def run(self) -> None:
        for _ in range(MAX_SLATES):
            slate, entries = self._request_slate()
            rows = np.array(
                [self.item_index.row_by_key[entry.key] for entry in entries], dtype=np.intp
            )
            positions = self.user.sample_clicks(rows, self.rng)
            for position in positions:
                self._click_item(slate, entries[position].key)
            if self.has_booked or self._draw_bernoulli(
                EXIT_AFTER_CLICK_PROBABILITY if positions else EXIT_AFTER_SKIP_PROBABILITY
            ):
                break
        self.simulation.update_posterior(self.visitor)

    def _request_slate(self) -> tuple[UUID | None, Sequence[host.Entry]]:
        self._advance_clock()
        search = host.Search(self.item_index.basis.scope)
        if self._draw_bernoulli(SEARCH_PROBABILITY):
            results = host.browse(HOTELS, self.visitor, search, host.BEST)
            return results.slate, results.entries
        recommendations = host.recommend(
            HOTELS, self.visitor, search, most_opened=2, explained=True
        )
        return recommendations.slate, recommendations.entries

    def _click_item(self, slate: UUID | None, key: str) -> None:
        self._record_event("click", slate, key)
        if self._draw_bernoulli(SAVE_PROBABILITY):
            self._record_event("save", slate, key)
        is_bookable = self.user.ranks[self.item_index.row_by_key[key]] < BOOKABLE_FRACTION * len(
            self.item_index
        )
        if is_bookable and not self.has_booked and self._draw_bernoulli(BOOK_CLICK_PROBABILITY):
            reference = self._record_event("book_click", slate, key)
            self.has_booked = self._draw_bernoulli(BOOKING_PROBABILITY)
            if self.has_booked:
                self._advance_clock()
                self.simulation.confirm_booking(reference)

    def _record_event(self, event_type: str, slate: UUID | None, key: str) -> UUID:
        self._advance_clock()
        return host.record_event(HOTELS, self.visitor, event_type, key, slate)[0].pk

    def _draw_bernoulli(self, probability: float) -> bool:
        return self.rng.random() < probability

    def _advance_clock(self) -> None:
        self.simulation.advance_clock(self.rng.uniform(3, 25))
