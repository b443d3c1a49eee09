"""Which model and strategy produced a list."""

from typing import NamedTuple, Self

from recommender.candidates.context import ServingContext
from recommender.engine.strategies.base import PosteriorSample, is_rating_based

FAILURE = "failure"


class ModelVersion(NamedTuple):
    """The model that a posterior is valid for. The names are columns of `Posterior`."""

    strategy: str
    basis_version: str
    population_version: int

    @classmethod
    def from_context(cls, context: ServingContext) -> Self:
        basis_version = context.item_index.basis.version
        return cls(context.strategy.name, basis_version, context.population_version)


class Provenance(NamedTuple):
    """The strategy that ranked a list, or the sort order of a search."""

    strategy: str
    fallback: dict[str, str] | None = None
    """Set if it replaced another strategy: {"from": that strategy, "cause": a code}."""

    @classmethod
    def from_context(cls, context: ServingContext, posterior: PosteriorSample) -> Self:
        strategy = context.strategy
        if context.failed_strategy:
            return cls(strategy.name, {"from": context.failed_strategy, "cause": FAILURE})
        if is_rating_based(strategy) and (
            fallback := strategy.get_fallback(context.item_index, posterior)
        ):
            return cls(fallback.strategy, {"from": strategy.name, "cause": fallback.cause})
        return cls(strategy.name)

    @property
    def is_failure(self) -> bool:
        """Whether an error caused the fallback. Such a list is not reused, so a reload retries."""
        return self.fallback is not None and self.fallback.get("cause") == FAILURE
