"""Run simulated users against a strategy, from a cold start or after a warm-up."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Feature, Items
from recommender.engine.feedback.choices import Choice, get_recent_choices
from recommender.engine.strategies.base import (
    PopulationParameters,
    PosteriorSample,
    SamplingMode,
    Strategy,
    VisitorHistory,
)
from recommender.evaluation.metrics import SimulationResults
from recommender.evaluation.parallel import WorkerPool
from recommender.evaluation.sessions import (
    ROUND_COUNT,
    Recommender,
    Round,
    StrategyRecommender,
    run_session,
)
from recommender.evaluation.user_models import USER_MODELS, ItemFeatures, SimulatedUser

StrategyFactory = Callable[[PopulationParameters | None], Strategy]
"""A strategy's class, or a `partial` of it."""
MakeRecommender = Callable[[np.random.Generator], Recommender]

DEFAULT_USER_COUNT = 100
WARM_UP_USER_COUNT = 600
WARM_UP_KINDS = ("thesis", "noisy", "linear", "budget")
WARM_UP_ROUNDS = 15
REFIT_INTERVAL = 200


class UserSeed(NamedTuple):
    """Identifies a simulated user, independently of the recommender and of the process."""

    seed: int
    kind: str
    number: int
    is_warm_up: bool = False

    def create_user(
        self, item_features: ItemFeatures
    ) -> tuple[SimulatedUser, np.random.Generator, np.random.Generator]:
        """Return the user, the generator for their clicks, and a generator for the recommender."""
        entropy = [self.seed, zlib.crc32(self.kind.encode()), self.number, self.is_warm_up]
        user_rng, recommender_rng = np.random.default_rng(entropy).spawn(2)
        return USER_MODELS[self.kind](item_features, user_rng), user_rng, recommender_rng


def get_warm_up_kinds(kind: str) -> tuple[str, ...]:
    """Return the warm-up kinds for `kind`. A `hidden` segment is learned only from its members."""
    return (kind,) if kind == "hidden" else WARM_UP_KINDS


def _batch_warm_up_users(
    seed: int, user_count: int = WARM_UP_USER_COUNT, kinds: Sequence[str] = WARM_UP_KINDS
) -> list[list[UserSeed]]:
    """Return the warm-up users in batches. The population is refitted after each batch."""
    user_seeds = [
        UserSeed(seed, kinds[number % len(kinds)], number, True) for number in range(user_count)
    ]
    return [
        user_seeds[start : start + REFIT_INTERVAL] for start in range(0, user_count, REFIT_INTERVAL)
    ]


@dataclass(frozen=True)
class Simulator:
    """Runs simulations on one item index. Pass the result of `warm_up` for a warm start."""

    item_index: ItemIndex
    seed: int = 0
    user_count: int = DEFAULT_USER_COUNT
    workers: WorkerPool = field(default_factory=WorkerPool)

    @classmethod
    def from_items(cls, features: Sequence[Feature], items: Items, **settings: Any) -> Self:
        return cls(ItemIndex(features, items), **settings)

    def simulate(
        self,
        strategy_factory: StrategyFactory,
        kind: str,
        population: PopulationParameters | None = None,
        starts_with_search: bool = False,
    ) -> SimulationResults:
        return self.evaluate_recommender(
            RecommenderFactory(strategy_factory, population, self.item_index),
            kind,
            starts_with_search,
        )

    def simulate_kinds(
        self, strategy_factory: StrategyFactory, kinds: Sequence[str], warm: bool
    ) -> list[SimulationResults]:
        """Return the results for each kind. Kinds with the same warm-up users share one warm-up."""
        warm_up_groups = dict.fromkeys(map(get_warm_up_kinds, kinds)) if warm else {}
        populations = {
            group: self.warm_up(strategy_factory, kinds=group) for group in warm_up_groups
        }
        return [
            self.simulate(strategy_factory, kind, populations.get(get_warm_up_kinds(kind)))
            for kind in kinds
        ]

    def evaluate_recommender(
        self, make_recommender: MakeRecommender, kind: str, starts_with_search: bool = False
    ) -> SimulationResults:
        """Evaluate any recommender with users of `kind`."""
        user_seeds = [UserSeed(self.seed, kind, number) for number in range(self.user_count)]
        return SimulationResults(
            self.run_sessions(make_recommender, user_seeds, ROUND_COUNT, starts_with_search)
        )

    def run_sessions(
        self,
        make_recommender: MakeRecommender,
        user_seeds: Sequence[UserSeed],
        rounds: int,
        starts_with_search: bool = False,
    ) -> list[list[Round]]:
        run_user = partial(
            _run_user, ItemFeatures(self.item_index), make_recommender, rounds, starts_with_search
        )
        return self.workers.map(run_user, user_seeds)

    def warm_up(
        self,
        strategy_factory: StrategyFactory,
        user_count: int = WARM_UP_USER_COUNT,
        kinds: Sequence[str] = WARM_UP_KINDS,
    ) -> PopulationParameters | None:
        """Return the population fitted on warm-up users, who are distinct from evaluated users."""
        population = None
        histories: list[VisitorHistory] = []
        rng = np.random.default_rng(self.seed)
        for user_seeds in _batch_warm_up_users(self.seed, user_count, kinds):
            factory = RecommenderFactory(strategy_factory, population, self.item_index)
            results = self.workers.map(
                partial(_run_warm_up_user, ItemFeatures(self.item_index), factory), user_seeds
            )
            histories += [VisitorHistory(self.item_index, *result) for result in results]
            population = factory.strategy.fit(histories, rng) or population
        return population


class RecommenderFactory:
    """Creates recommenders that share one strategy instance per process, as on the site."""

    def __init__(
        self,
        strategy_factory: StrategyFactory,
        population: PopulationParameters | None,
        item_index: ItemIndex,
    ) -> None:
        self.arguments = strategy_factory, population, item_index
        self.strategy, self.item_index = strategy_factory(population), item_index

    def __call__(self, rng: np.random.Generator) -> StrategyRecommender:
        return StrategyRecommender(self.strategy, self.item_index, rng)

    def __reduce__(self) -> tuple[object, ...]:
        # A strategy may hold locks, which cannot be pickled, so each worker builds its own.
        return type(self), self.arguments


def _run_user(
    item_features: ItemFeatures,
    make_recommender: MakeRecommender,
    rounds: int,
    starts_with_search: bool,
    user_seed: UserSeed,
) -> list[Round]:
    user, user_rng, recommender_rng = user_seed.create_user(item_features)
    return run_session(
        user, make_recommender(recommender_rng), user_rng, rounds, starts_with_search
    )


def _run_warm_up_user(
    item_features: ItemFeatures, factory: RecommenderFactory, user_seed: UserSeed
) -> tuple[Sequence[Choice], PosteriorSample]:
    user, user_rng, rng = user_seed.create_user(item_features)
    recommender = factory(rng)
    run_session(user, recommender, user_rng, WARM_UP_ROUNDS)
    return get_recent_choices(recommender.choices), recommender.sample_posterior(SamplingMode.FULL)
