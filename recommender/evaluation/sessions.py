"""One simulated session with any recommender: a strategy, the HTTP API or another library."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from recommender.engine.arrays import RowIndices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice, EventStrength, get_recent_choices
from recommender.engine.strategies.base import PosteriorSample, SamplingMode, Strategy
from recommender.evaluation.user_models import SimulatedUser

ROUND_COUNT = 20
SLATE_SIZE = 7


class Recommender(Protocol):
    """Serves slates to one visitor, and observes only their clicks."""

    def get_slate(self) -> RowIndices:
        """Return rows of the item index, in display order."""

    def record_clicks(self, slate: RowIndices, clicks: list[int]) -> None:
        """Record the zero-based clicked positions. There may be several, or none."""


@dataclass(frozen=True)
class Round:
    """One slate and the user's response."""

    slate: RowIndices
    clicks: list[int]
    ranks: RowIndices
    """Each shown item's true rank for the user, from 0."""
    seconds: float
    """The process time to serve the slate and record its clicks, which system load barely affects.
    """
    mse: float
    """The thesis's error, between sums of features. NaN for other user models."""
    squared_distance: float


def run_session(
    user: SimulatedUser,
    recommender: Recommender,
    rng: np.random.Generator,
    round_count: int = ROUND_COUNT,
    starts_with_search: bool = False,
) -> list[Round]:
    """Run a session of `round_count` slates.

    With `starts_with_search`, the first slate has one of the user's top 200 items (thesis, 4.3.3).
    """
    rounds = []
    for index in range(round_count):
        current_user = user.get_user_at_round(index)
        start_time = time.process_time()
        slate = recommender.get_slate()
        seconds = time.process_time() - start_time
        if starts_with_search and not index:
            search_result = rng.choice(np.flatnonzero(current_user.ranks < 200))
            slate = slate if search_result in slate else np.append(slate[:-1], search_result)
        clicks = current_user.sample_clicks(slate, rng)
        start_time = time.process_time()
        recommender.record_clicks(slate, clicks)
        seconds += time.process_time() - start_time
        error = (
            np.array([np.nan])
            if current_user.errors is None
            else current_user.errors[slate[clicks[0]]]
        )
        mse, squared_distance = float(error.sum() ** 2), float(error @ error)
        rounds.append(
            Round(slate, clicks, current_user.ranks[slate], seconds, mse, squared_distance)
        )
    return rounds


class StrategyRecommender:
    """Calls a strategy in the same way as a request whose stored posterior is stale."""

    def __init__(self, strategy: Strategy, item_index: ItemIndex, rng: np.random.Generator) -> None:
        self.strategy, self.item_index, self.rng = strategy, item_index, rng
        self.choices: list[Choice] = []
        self._unseen_mask = np.ones(len(item_index), dtype=bool)
        self._posterior: PosteriorSample | None = None
        self._skipped_slate: Items | None = None

    def sample_posterior(self, mode: SamplingMode) -> PosteriorSample:
        return self.strategy.repair(self.item_index, get_recent_choices(self.choices)).sample(
            mode, self.rng
        )

    def get_slate(self) -> RowIndices:
        self._posterior = self._posterior or self.sample_posterior(SamplingMode.APPROXIMATE)
        candidates = CandidateSet(
            np.ones(len(self.item_index), dtype=bool), self._unseen_mask, SLATE_SIZE
        )
        shortlist = self.strategy.rank(self.item_index, self._posterior, candidates, self.rng)
        return self.strategy.select(
            self.item_index, self._posterior, shortlist, candidates, self.rng
        )

    def record_clicks(self, slate: RowIndices, clicks: list[int]) -> None:
        self._unseen_mask[slate] = False
        shown = self.item_index.items.take(slate.tolist())
        if not clicks:
            self._skipped_slate = shown
            return
        clicked = [position in clicks for position in range(len(slate))]
        self.choices.append(
            make_choice(self.item_index, shown, clicked, self._skipped_slate, self.rng)
        )
        self._posterior = self._skipped_slate = None


def make_choice(
    item_index: ItemIndex,
    shown: Items,
    clicked: Sequence[bool],
    skipped_slate: Items | None,
    rng: np.random.Generator,
) -> Choice:
    strengths = tuple(
        EventStrength.CLICK if is_clicked else EventStrength.NONE for is_clicked in clicked
    )
    # The slate id determines where a long history is truncated, so it must be seeded too.
    slate = uuid.UUID(bytes=rng.bytes(16))
    return Choice(shown, strengths, item_index.basis, skipped_slate=skipped_slate, slate_id=slate)
