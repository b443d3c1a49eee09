"""The plain values that the click model scores and is fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple, get_args

from recommender.engine.click_model.scales import QuantileScale
from recommender.engine.features.types import Feature, Items, Number

InteractionType = Literal["view", "click", "save", "book_click", "booking"]
INTERACTION_TYPES = frozenset[str](get_args(InteractionType))
MAX_INTERACTIONS = 100
"""Only the newest interactions are read, which bounds the cost of a long history."""


class ListKind(Enum):
    """The origin of a list's order."""

    ORDERED = auto()
    """The caller's own order."""
    UNORDERED = auto()
    """The order has no meaning, so there are no examination terms."""
    SERVED = auto()
    """A slate that a strategy selected. It has its own examination and session weights."""


class Interaction(NamedTuple):
    """A visitor's event on one item."""

    key: str
    type: InteractionType
    timestamp: float
    """In seconds."""
    price: float | None = None
    """The displayed value of the catalogue's `budget` feature, if known."""
    list_keys: Sequence[str] = ()
    """The displayed order of the event's list. Only the newest non-empty value is read."""


@dataclass(frozen=True, eq=False)
class CandidateList:
    """A list of items from any scopes, and the visitor's interactions before it."""

    features: Sequence[Feature]
    items: Items
    """Distinct keys, in list order, with live values. Only `Number` columns are read."""
    interactions: Sequence[Interaction] = ()
    """Oldest first."""
    timestamp: float | None = None
    """The time of the request or impression. None disables the terms that depend on it."""
    kind: ListKind = ListKind.ORDERED
    default_scales: Mapping[str, QuantileScale] = field(default_factory=dict)
    """The catalogue's scales, for a click model that has not been fitted."""


def get_price_feature(features: Sequence[Feature]) -> str | None:
    """Return the name of the first `budget` feature, if there is one."""
    numbers = (feature for feature in features if isinstance(feature, Number))
    return next((number.name for number in numbers if number.budget), None)
