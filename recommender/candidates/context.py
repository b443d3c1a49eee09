"""The items, rules and strategy with which one request serves a scope."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from recommender import models
from recommender.candidates.assignment import (
    ServingConfig,
    assign_arm,
    get_serving_config,
    is_enrolled,
)
from recommender.candidates.item_cache import (
    CATALOGUE_SCOPE,
    CachedScope,
    get_cached_scope,
)
from recommender.candidates.rules import ActiveRules
from recommender.catalogues.base import Catalogue
from recommender.catalogues.versions import get_catalogue_state, get_snapshot, one_moment
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.filters import Search
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.ranking.promotions import Promotions
from recommender.engine.strategies.base import Strategy
from recommender.engine.strategies.baselines import PopularityStrategy
from recommender.exceptions import Refusal

_FALLBACK_STRATEGY = PopularityStrategy()


@dataclass(frozen=True)
class ServingContext:
    """An immutable snapshot of everything that is needed to serve one scope."""

    catalogue: Catalogue
    cached_scope: CachedScope
    config: ServingConfig
    rules: ActiveRules
    strategy: Strategy
    population_version: int
    failed_strategy: str = ""
    """The strategy that this one replaces after an error."""
    experiment_id: int | None = None
    arm: str = ""

    def with_strategy(self, name: str, **changes: Any) -> ServingContext:
        return replace(self, **self.config.get_strategy(name)._asdict(), **changes)

    def for_visitor(self, visitor: models.Visitor | None) -> ServingContext:
        """Return the context of the visitor's arm while an A/B experiment runs."""
        experiment = self.config.get_running_experiment()
        if not experiment:
            return self
        if not (visitor and is_enrolled(experiment, visitor.pk)):
            # A share below 100% limits who can get arm B, which may be the site's strategy.
            return (
                self.with_strategy(experiment.arm_a) if experiment.traffic_percent < 100 else self
            )
        if experiment.interleaves:
            return self
        arm = assign_arm(experiment, visitor.pk)
        name = experiment.arm_a if arm == "A" else experiment.arm_b
        return self.with_strategy(name, experiment_id=experiment.pk, arm=arm)

    def get_arm_contexts(self, visitor: models.Visitor | None) -> list[ServingContext]:
        """Return the visitor's context, or two contexts whose rankings are to be interleaved."""
        experiment = self.config.get_running_experiment()
        if not (
            visitor
            and experiment
            and experiment.interleaves
            and is_enrolled(experiment, visitor.pk)
        ):
            return [self.for_visitor(visitor)]
        arms = experiment.arm_a, experiment.arm_b
        return [self.with_strategy(name, experiment_id=experiment.pk) for name in arms]

    def with_fallback_strategy(self) -> ServingContext:
        name = self.failed_strategy or self.strategy.name
        return replace(
            self, strategy=_FALLBACK_STRATEGY, population_version=0, failed_strategy=name
        )

    @property
    def state_version(self) -> int:
        """A number that rises with this scope's items, and with any model, rule or experiment."""
        return self.config.state_version + self.cached_scope.items_version

    @property
    def cache_version(self) -> tuple[object, ...]:
        """A key that changes whenever an earlier slate of this scope may no longer be shown."""
        experiment = self.config.get_running_experiment()
        enrolment = experiment and (experiment.pk, experiment.traffic_percent)
        return self.catalogue.name, self.cached_scope.version, self.rules, enrolment

    @property
    def promotions(self) -> Promotions:
        row_by_key = self.item_index.row_by_key
        pins, boosts = (
            {row_by_key[key]: value for key, value in rules.items() if key in row_by_key}
            for rules in (self.rules.pins, self.rules.boosts)
        )
        return Promotions(pins, boosts)

    @property
    def item_index(self) -> ItemIndex:
        return self.cached_scope.item_index

    @property
    def scope(self) -> str:
        return self.item_index.basis.scope

    def get_representations(self, keys: Sequence[str]) -> dict[str, Any]:
        return self.cached_scope.get_representations(keys)

    def get_candidates(
        self, visitor: models.Visitor | None, search: Search, size: int = 7
    ) -> CandidateSet:
        seen, dismissed = (visitor.seen, visitor.dismissed) if visitor else ("", "")
        get_exclusion_mask = self.cached_scope.get_exclusion_mask
        eligible_mask = self.item_index.get_filter_mask(search) & get_exclusion_mask(dismissed)
        return CandidateSet(eligible_mask, eligible_mask & get_exclusion_mask(seen), size)


def get_serving_context(
    catalogue: Catalogue, scope: str, occasion: Mapping[str, str] | None = None
) -> ServingContext:
    """Return the context with the default strategy. `for_visitor` applies an experiment.

    Within `one_moment`, it is built once for each scope and occasion.
    """
    if scope == CATALOGUE_SCOPE:
        # The sample would bypass the host's checks of which scopes a request may see.
        raise Refusal(None, "unknown_scope", f"The scope {scope!r} is reserved.")
    return get_recorded_context(catalogue, scope, occasion)


def get_catalogue_context(catalogue: Catalogue) -> ServingContext:
    """Return the context of `CATALOGUE_SCOPE`, whose index holds only a sample of the items."""
    return get_recorded_context(catalogue, CATALOGUE_SCOPE)


def get_recorded_context(
    catalogue: Catalogue, scope: str, occasion: Mapping[str, str] | None = None
) -> ServingContext:
    """Return the context of a stored row's `scope`, which may be `CATALOGUE_SCOPE`."""
    occasion, contexts = occasion or {}, get_snapshot().contexts
    key = catalogue.name, scope, *occasion.items()
    if key not in contexts:
        with one_moment():
            contexts[key] = _build_context(catalogue, scope, occasion)
    context: ServingContext = contexts[key]
    return context


def _build_context(catalogue: Catalogue, scope: str, occasion: Mapping[str, str]) -> ServingContext:
    state = get_catalogue_state(catalogue)
    config = get_serving_config(catalogue, state)
    cached_scope, rules = get_cached_scope(catalogue, scope, state), config.get_active_rules(scope)
    blocked_keys = [key for key in rules.blocks if key in cached_scope.item_index.row_by_key]
    if occasion or blocked_keys:
        cached_scope = cached_scope.apply_overrides(occasion, blocked_keys)
    loaded_strategy = config.get_strategy(catalogue.strategy_name)
    return ServingContext(catalogue, cached_scope, config, rules, *loaded_strategy)
