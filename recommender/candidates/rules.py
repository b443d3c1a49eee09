"""Active pins, boosts and blocks, grouped by scope."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from recommender.models import Rule


class ActiveRules(NamedTuple):
    """The active rules of one scope, by item key."""

    pins: Mapping[str, int]
    boosts: Mapping[str, int]
    blocks: list[str]


def group_rules_by_scope(rules: Sequence[Rule]) -> dict[str, ActiveRules]:
    """Group `rules`. Among an item's pins or boosts, a scoped rule wins, and then the newest."""
    rules_by_scope: dict[str, list[Rule]] = {"": []}
    for rule in rules:
        rules_by_scope.setdefault(rule.scope, []).append(rule)

    def merge_rules(scope: str) -> ActiveRules:
        pins, boosts, blocks = {}, {}, {}
        for rule in *rules_by_scope[""], *rules_by_scope[scope]:
            if rule.action == Rule.Action.PIN:
                pins[rule.item] = max(rule.position, 1) - 1
            elif rule.action == Rule.Action.BOOST:
                boosts[rule.item] = max(rule.factor, 1)
            else:
                blocks[rule.item] = True
        return ActiveRules(pins, boosts, list(blocks))

    return {scope: merge_rules(scope) for scope in rules_by_scope}
