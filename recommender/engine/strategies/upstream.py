"""The control strategy, which returns the caller's own order."""

from recommender.engine.strategies.base import Strategy
from recommender.engine.strategies.baselines import PopularityStrategy


class UpstreamStrategy(PopularityStrategy):
    """Keeps the order of a re-ranking's candidates: see `keeps_input_order`.

    Picks and search pages have no input order, so there it ranks as `popular` does.
    """

    name = "upstream"


def keeps_input_order(strategy: Strategy) -> bool:
    """Return whether a re-ranking must ignore scores, dismissals and promotions."""
    return isinstance(strategy, UpstreamStrategy)
