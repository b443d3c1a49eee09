"""Loading of a catalogue's strategies, experiments and rules, and assignment to A/B arms."""

from bisect import bisect_right
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from django.db import DatabaseError, InterfaceError
from django.utils import timezone

from recommender import failures
from recommender.candidates.rules import ActiveRules, group_rules_by_scope
from recommender.catalogues.base import Catalogue
from recommender.catalogues.registry import CATALOGUES
from recommender.digests import compute_digest
from recommender.engine.strategies import baselines
from recommender.engine.strategies.base import Strategy
from recommender.engine.strategies.registry import STRATEGIES
from recommender.models import CatalogueState, Experiment, Population, Rule


class LoadedStrategy(NamedTuple):
    """A strategy with the parameters of one population."""

    strategy: Strategy
    population_version: int
    failed_strategy: str = ""
    """The strategy that this one replaces after an error."""


class ServingConfig:
    """The strategies, experiments and rules of one `CatalogueState.state_version`."""

    def __init__(self, catalogue: Catalogue, state: CatalogueState) -> None:
        now = timezone.now()
        self.state_version, self._population_versions = state.state_version, state.live_populations
        self._strategies: dict[str, LoadedStrategy] = {}
        experiments = Experiment.objects.filter(catalogue=catalogue.name).defer("results")
        self._experiments = list(experiments.exclude(ended_at__lte=now).order_by("started_at"))
        rules = Rule.objects.filter(catalogue=catalogue.name).exclude(ends_at__lte=now)
        self._rules = list(rules.order_by("pk"))
        self._rule_boundaries = sorted(
            {time for rule in self._rules for time in (rule.starts_at, rule.ends_at) if time}
        )
        self._active_rules: tuple[int, Mapping[str, ActiveRules]] = -1, {}

    def get_running_experiment(self) -> Experiment | None:
        now = timezone.now()
        for experiment in self._experiments:
            if _is_within(experiment.started_at, experiment.ended_at, now):
                return experiment
        return None

    def get_active_rules(self, scope: str) -> ActiveRules:
        """Return the rules of `scope`, including those for every scope."""
        rules_by_scope = self.get_rules_by_scope()
        return rules_by_scope.get(scope, rules_by_scope[""])

    def get_rules_by_scope(self) -> Mapping[str, ActiveRules]:
        """Return the active rules, which are regrouped only when a rule starts or ends."""
        now, (period, rules_by_scope) = timezone.now(), self._active_rules
        if period != (current_period := bisect_right(self._rule_boundaries, now)):
            rules_by_scope = group_rules_by_scope(
                [rule for rule in self._rules if _is_within(rule.starts_at, rule.ends_at, now)]
            )
            self._active_rules = current_period, rules_by_scope
        return rules_by_scope

    def get_strategy(self, name: str) -> LoadedStrategy:
        if name not in self._strategies:
            self._strategies[name] = _load_strategy_or_prior(
                name, self._population_versions.get(name, 0)
            )
        return self._strategies[name]


def _is_within(start: datetime, end: datetime | None, timestamp: datetime) -> bool:
    return start <= timestamp and (end is None or timestamp < end)


def assign_arm(experiment: Experiment, visitor_id: int) -> str:
    """Return "A" or "B", identically on every server and independently for each experiment."""
    return "AB"[_hash_visitor(experiment, visitor_id) % 2]


def is_enrolled(experiment: Experiment, visitor_id: int) -> bool:
    """Return whether the visitor is in the experiment's share of traffic.

    It ignores the bit that selects the arm, so a higher share adds to both arms and moves nobody.
    """
    percent = experiment.traffic_percent
    return percent == 100 or _hash_visitor(experiment, visitor_id) // 2 % 100 < percent


def _hash_visitor(experiment: Experiment, visitor_id: int) -> int:
    return int(compute_digest(experiment.pk, experiment.started_at.timestamp(), visitor_id), 16)


def _load_strategy_or_prior(name: str, version: int) -> LoadedStrategy:
    try:
        return LoadedStrategy(load_strategy(name, version), version)
    except DatabaseError, InterfaceError:
        raise
    except Exception as error:
        failures.record_failure("Loading a population", error)
        # An experiment may name a strategy that the host has since removed.
        return LoadedStrategy(
            STRATEGIES.get(name, STRATEGIES["popular"])(), 0, failed_strategy=name
        )


def load_strategy(name: str, population_version: int) -> Strategy:
    if name.startswith(baselines.SORT_PREFIX):
        return baselines.SortStrategy(name)
    if not population_version:
        return STRATEGIES[name]()
    return STRATEGIES[name](Population.objects.get(pk=population_version).parameters)


_serving_configs: dict[str, ServingConfig] = {}


def get_serving_config(catalogue: Catalogue, state: CatalogueState) -> ServingConfig:
    config = _serving_configs.get(catalogue.name)
    if config is None or config.state_version != state.state_version:
        config = _serving_configs[catalogue.name] = ServingConfig(catalogue, state)
    return config


def warm_up() -> None:
    """Import and compile each catalogue's strategy. Call it before a server forks."""
    for catalogue in CATALOGUES.values():
        load_strategy(catalogue.strategy_name, 0)
