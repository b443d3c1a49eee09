"""The protocol through which every strategy is served and evaluated: repair, sample, rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeGuard, runtime_checkable

import numpy as np

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.preferences import Leaning
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice
from recommender.engine.feedback.ratings import ItemRating

PopulationParameters = dict[str, Any]
"""The parameters that a strategy has learned from all visitors, as JSON with a "format" number.

The admin shows "clusters", as (mixture weight, label) pairs, and the "held_out" log loss.
Parameters marked "personal" hold individual visitors' ratings, so few versions are retained.
"""


class SamplingMode(IntEnum):
    """The sampler's budget. The values are stored with each posterior."""

    APPROXIMATE = 1
    """Within a request."""
    FULL = 2
    """In the background."""


class LabelWeight(NamedTuple):
    """A visitor's utility, in logits, for a label that has no column in the basis."""

    feature: str
    label: str
    weight: float


@dataclass(frozen=True)
class PosteriorSample:
    """A sample from one visitor's posterior."""

    draws: Floats
    """Equally weighted draws of the utility's weights, with a row for each draw."""
    choice_count: int
    """The number of choices that the draws reflect."""
    ess: float | None = None
    rhat: float | None = None
    ratings: Sequence[ItemRating] = ()
    """Set by rating-based strategies."""
    trace: Floats | None = None
    """Indexed by step, chain and weight, if the sampler recorded one. It is never stored."""
    label_weights: Sequence[LabelWeight] = ()
    """Added to the utility of every draw."""


@dataclass(frozen=True)
class VisitorHistory:
    """One visitor's training data for a population fit."""

    item_index: ItemIndex
    """The index of the scope of the visitor's last choice."""
    choices: Sequence[Choice]
    posterior: PosteriorSample | None = None
    """This strategy's posterior for these choices, if it already has one."""
    imported_ratings: Sequence[ItemRating] = ()
    """For a rater known only from a ratings file. Only rating-based strategies receive these."""


class Evidence(Protocol):
    """A visitor's choices, with their contradictions resolved."""

    def get_constraint_weights(self) -> list[list[float]]:
        """Return the weight of each pair of each choice, from 1 (active) to 0 (dropped)."""

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        """Draw from the posterior."""


class Strategy(Protocol):
    """An algorithm that turns a visitor's choices into slates."""

    name: str

    def __init__(self, population: PopulationParameters | None = None) -> None: ...

    @staticmethod
    def get_weight_names(basis: Basis) -> list[str]:
        """Return a name for each column of the draws."""

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        """Fit a population to `histories`, oldest first. Return None if it would be no better."""

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> Evidence:
        """Resolve the contradictions among `choices`, which are oldest first and may be empty."""

    def rank(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        """Return a shortlist of eligible rows, from which several slates can be selected."""

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        """Return the rows of a slate, in display order."""

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        """Return a score for each of `items`, higher for better. Only the order is meaningful."""

    def score_index(self, item_index: ItemIndex, posterior: PosteriorSample) -> Floats:
        """Return a score for every item of the index."""

    def infer_preferences(
        self, item_index: ItemIndex, posterior: PosteriorSample, choices: Sequence[Choice]
    ) -> list[Leaning]:
        """Return the inferred preferences that are certain enough to show to the visitor."""

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats | None:
        """Return each item's click probability in this slate, or None without a click model."""


@runtime_checkable
class LinearUtilityModel(Strategy, Protocol):
    """A strategy whose utility is `encode_items(...) @ weights + get_item_biases(...)`."""

    def get_weight_features(self, basis: Basis) -> list[str]:
        """Return the name of the feature that each weight belongs to."""

    def encode_items(self, basis: Basis, items: Items) -> Floats:
        """Return the design matrix, with a row for each item and a column for each weight."""

    def get_item_biases(self, items: Items) -> Floats:
        """Return the intercept of each item's utility."""


class Fallback(NamedTuple):
    """The name of the strategy that serves in place of another, and a code for the cause."""

    strategy: str
    cause: str


class RatingBasedStrategy(Strategy, Protocol):
    """A strategy that uses item ratings, and falls back to another when it has too few."""

    def get_fallback(self, item_index: ItemIndex, posterior: PosteriorSample) -> Fallback | None:
        """Return the fallback that serves this visitor, or None if the strategy itself does."""

    def get_source_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, rows: Sequence[int]
    ) -> list[str | None]:
        """Return for each row the key of the positively rated item that explains its rank."""


def is_rating_based(strategy: Strategy) -> TypeGuard[RatingBasedStrategy]:
    """Return whether `strategy` inherits the protocol. A structural check is too slow per slate."""
    return RatingBasedStrategy in type(strategy).__mro__
