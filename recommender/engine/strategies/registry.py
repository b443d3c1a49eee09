"""The registry of strategy classes, by name."""

import inspect
import re

from recommender.engine.strategies.base import Strategy
from recommender.engine.strategies.baselines import PopularityStrategy
from recommender.engine.strategies.collaborative import (
    FactorsStrategy,
    ItemKnnStrategy,
    UserKnnStrategy,
)
from recommender.engine.strategies.content import CaseStrategy, ProfileStrategy
from recommender.engine.strategies.hybrid import HybridStrategy
from recommender.engine.strategies.upstream import UpstreamStrategy
from recommender.engine.taste.strategy import TasteStrategy
from recommender.engine.thesis.strategy import Thesis

STRATEGIES: dict[str, type[Strategy]] = {
    "taste": TasteStrategy,
    "thesis": Thesis,
    "popular": PopularityStrategy,
    "case": CaseStrategy,
    "profile": ProfileStrategy,
    "user_knn": UserKnnStrategy,
    "item_knn": ItemKnnStrategy,
    "factors": FactorsStrategy,
    "hybrid": HybridStrategy,
    "upstream": UpstreamStrategy,
}


def register_strategy(kind: type[Strategy]) -> type[Strategy]:
    """Register a strategy class under its `name`. Raise `ValueError` if the class is invalid."""
    if not isinstance(kind, type):
        raise ValueError("Use a strategy's name, its class, or the class's dotted path.")
    if STRATEGIES.get(name := str(getattr(kind, "name", ""))) is kind:
        return kind
    methods = [method for method in vars(Strategy) if not method.startswith("_")]
    missing_methods = [method for method in methods if not hasattr(kind, method)]
    if missing_methods or inspect.isabstract(kind):
        method_names = ", ".join(missing_methods or sorted(vars(kind)["__abstractmethods__"]))
        raise ValueError(
            f"Give {kind.__name__} these methods: {method_names}. A Scorer needs only one."
        )
    # Slates and populations are stored under the name.
    if name in (*STRATEGIES, "interleaved", "best") or not re.fullmatch(r"[\w-]{1,50}", name):
        raise ValueError(f"Give {kind.__name__} a `name` of its own: one word, up to 50 letters.")
    STRATEGIES[name] = kind
    return kind
