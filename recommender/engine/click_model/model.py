"""The click model's parameters, their stored form, and scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from recommender.engine.arrays import Floats, check_format
from recommender.engine.click_model.inputs import CandidateList, Interaction, ListKind
from recommender.engine.click_model.scales import QuantileScale
from recommender.engine.click_model.terms import (
    EXAMINATION_ROWS,
    SESSION_ROWS,
    UTILITY_ROWS,
    build_design_matrix,
    build_session_matrix,
    get_terms,
)

FORMAT = 1


class ScoreContributions(NamedTuple):
    """Each group's contribution to each item's logit. Only differences within a list matter."""

    examination: Floats
    session: Floats
    utility: Floats
    item_bias: Floats
    taste: Floats
    """The visitor's deviation from the pooled utility."""

    @property
    def total(self) -> Floats:
        return self.examination + self.session + self.utility + self.item_bias + self.taste


@dataclass(frozen=True, eq=False)
class ClickModel:
    """Weights by term name. A term that has none takes its prior mean, as all do by default."""

    weights: Mapping[str, float] = field(default_factory=dict)
    unordered_weights: Mapping[str, float] = field(default_factory=dict)
    """Fitted without the examination terms."""
    scales: Mapping[str, QuantileScale] = field(default_factory=dict)
    """By feature name."""
    item_biases: Mapping[str, float] = field(default_factory=dict)
    """In logits, by key."""
    list_count: int = 0
    """The number of clicked lists in the training data."""

    def get_item_biases(self, keys: Sequence[str]) -> Floats:
        """Return the bias of each item, which is 0 for an unknown key."""
        return np.array([self.item_biases.get(key, 0.0) for key in keys])

    def score_list(self, candidates: CandidateList) -> ScoreContributions:
        """Return the pooled logits of `candidates`, with a `taste` of zero."""
        matrix = build_design_matrix(candidates, self.scales)
        fitted = self.unordered_weights if candidates.kind is ListKind.UNORDERED else self.weights
        terms = get_terms(tuple(candidates.features), candidates.kind)
        weights = np.array([fitted.get(term.name, term.mean) for term in terms])
        examination, session, utility = (
            weights[rows] @ matrix[rows] for rows in (EXAMINATION_ROWS, SESSION_ROWS, UTILITY_ROWS)
        )
        item_biases = self.get_item_biases(candidates.items.keys)
        return ScoreContributions(
            examination, session, utility, item_biases, np.zeros(len(item_biases))
        )

    def score_session(
        self,
        keys: Sequence[str],
        prices: Floats | None,
        interactions: Sequence[Interaction],
        timestamp: float,
    ) -> Floats:
        """Return only the `session` logits of an unordered list."""
        terms = get_terms((), ListKind.UNORDERED)[SESSION_ROWS]
        weights = np.array([self.unordered_weights.get(term.name, term.mean) for term in terms])
        logits: Floats = weights @ build_session_matrix(keys, prices, interactions, timestamp)
        return logits

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "weights": dict(self.weights),
            "unordered_weights": dict(self.unordered_weights),
            "scales": {name: scale.to_json() for name, scale in self.scales.items()},
            "item_biases": dict(self.item_biases),
            "list_count": self.list_count,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        check_format(stored, FORMAT, "click model")
        return cls(
            stored["weights"],
            stored["unordered_weights"],
            {name: QuantileScale.from_json(scale) for name, scale in stored["scales"].items()},
            stored["item_biases"],
            stored["list_count"],
        )
