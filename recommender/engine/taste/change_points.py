"""The repair step: resolving contradictions by inference over clusters and change points.

A hypothesis is a cluster of the prior and a change point, at which the visitor's current
preferences began. It ignores earlier choices. An outlying click needs no hypothesis, because the
likelihood allows for lapses.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, get_top_k_indices, normalise_log_weights
from recommender.engine.features.basis import Basis
from recommender.engine.feedback.choices import Choice
from recommender.engine.taste.biases import ClickBiases
from recommender.engine.taste.filtering import update_factor
from recommender.engine.taste.likelihood import Comparison, Likelihood, iter_comparisons
from recommender.engine.taste.prior import Prior
from recommender.engine.taste.stated_preferences import StatedPreferences

CHANGE_POINT_INTERVAL = 3
PERIODIC_CHANGE_PROBABILITY = 0.06
SESSION_TIMEOUT_SECONDS = 14 * 24 * 3600
TIMEOUT_CHANGE_PROBABILITY = 0.4
EXPLICIT_CHANGE_PROBABILITY = 0.85
MAX_HYPOTHESES = 16
MIN_HYPOTHESIS_PROBABILITY = 2e-4


@dataclass(frozen=True)
class Hypotheses:
    """Hypotheses as parallel arrays, each with a Gaussian approximation to its posterior."""

    clusters: RowIndices
    change_points: RowIndices
    """The index of the first comparison that each hypothesis explains."""
    log_priors: Floats
    """The log joint probability of each with the comparisons before its change point."""
    log_evidence: Floats
    """The log joint probability of each with all the comparisons."""
    means: Floats
    factors: Floats
    """Square roots of the covariances, like `Prior.factors`."""
    log_determinant_ratios: Floats
    """The log determinant of each factor, minus that of its cluster's."""

    @classmethod
    def from_prior(cls, prior: Prior, change_point: int, log_probability: float) -> Self:
        """Return a hypothesis for each cluster, with `log_probability` in total."""
        clusters, log_priors = (
            np.arange(len(prior.mixture_weights)),
            np.log(prior.mixture_weights) + log_probability,
        )
        change_points, ratios = np.full_like(clusters, change_point), np.zeros(len(clusters))
        return cls(
            clusters, change_points, log_priors, log_priors, prior.means, prior.factors, ratios
        )

    @property
    def probabilities(self) -> Floats:
        return normalise_log_weights(self.log_evidence)

    def add_change_point(self, prior: Prior, change_point: int, probability: float) -> Self:
        """Return these hypotheses plus new ones that restart from `prior` with `probability`."""
        log_survival = np.log1p(-probability)
        unchanged = replace(
            self,
            log_priors=self.log_priors + log_survival,
            log_evidence=self.log_evidence + log_survival,
        )
        log_total = float(np.logaddexp.reduce(self.log_evidence))
        restarted = self.from_prior(prior, change_point, log_total + np.log(probability))
        array_pairs = zip(vars(unchanged).values(), vars(restarted).values(), strict=True)
        return type(self)(*map(np.concatenate, array_pairs))

    def add_comparison(self, comparison: Comparison) -> Self:
        """Return these hypotheses conditioned on `comparison`."""
        update = update_factor(
            self.means,
            self.factors,
            comparison.feature_differences,
            comparison.offsets,
            1 - comparison.lapse_rate,
            comparison.lapse_probability,
        )
        return replace(
            self,
            means=update.means,
            factors=update.factors,
            log_evidence=self.log_evidence + update.log_probability,
            log_determinant_ratios=self.log_determinant_ratios + update.log_determinant_change,
        )

    def prune_improbable(self) -> Self:
        """Return at most `MAX_HYPOTHESES` hypotheses above `MIN_HYPOTHESIS_PROBABILITY`."""
        probabilities = self.probabilities
        count = min(MAX_HYPOTHESES, int((probabilities > MIN_HYPOTHESIS_PROBABILITY).sum()))
        if count == len(probabilities):
            return self
        indices = get_top_k_indices(probabilities, count)
        return type(self)(*(array[indices] for array in vars(self).values()))


@dataclass(frozen=True)
class FilterState:
    """The immutable state of the filter after some choices, which is the sampler's input."""

    basis: Basis
    prior: Prior
    click_biases: ClickBiases
    hypotheses: Hypotheses
    choices: tuple[Choice, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    choice_indices: tuple[int, ...] = ()
    """The index of the choice that each comparison came from."""
    stated_preferences: StatedPreferences = field(default_factory=dict)

    @classmethod
    def from_prior(cls, basis: Basis, prior: Prior, click_biases: ClickBiases) -> Self:
        """Return the state before any choice."""
        return cls(basis, prior, click_biases, Hypotheses.from_prior(prior, 0, 0.0))

    def add_choice(self, choice: Choice) -> Self:
        """Return the state after `choice`."""
        hypotheses = self.hypotheses
        if probability := self._get_change_probability(choice):
            hypotheses = hypotheses.add_change_point(self.prior, len(self.comparisons), probability)
        is_new_search = all(choice.search != previous.search for previous in self.choices)
        new_comparisons = tuple(
            iter_comparisons(choice, self.basis, self.click_biases, self.prior.mean, is_new_search)
        )
        for comparison in new_comparisons:
            hypotheses = hypotheses.add_comparison(comparison)
        comparisons = self.comparisons + new_comparisons
        if choice.ends_session:
            hypotheses = hypotheses.add_change_point(
                self.prior, len(comparisons), EXPLICIT_CHANGE_PROBABILITY
            )
        return replace(
            self,
            hypotheses=hypotheses.prune_improbable(),
            choices=(*self.choices, choice),
            comparisons=comparisons,
            choice_indices=self.choice_indices + (len(self.choices),) * len(new_comparisons),
        )

    def _get_change_probability(self, choice: Choice) -> float:
        """Return the prior probability of a change point just before `choice`."""
        if not self.choices:
            return 0
        if choice.timestamp - self.choices[-1].timestamp > SESSION_TIMEOUT_SECONDS:
            return TIMEOUT_CHANGE_PROBABILITY
        return 0 if len(self.choices) % CHANGE_POINT_INTERVAL else PERIODIC_CHANGE_PROBABILITY

    def compute_constraint_weights(self) -> list[list[float]]:
        """Return each pair's probability of being no lapse and after the last change point."""
        event_weights: dict[tuple[int, int], float] = {}
        if self.comparisons:
            hypotheses, likelihood = self.hypotheses, Likelihood(self.comparisons)
            probabilities = likelihood.compute_probabilities(hypotheses.means)
            responsibilities = 1 - likelihood.lapse_probabilities / probabilities
            active_mask = np.arange(len(self.comparisons)) >= hypotheses.change_points[:, None]
            weights = hypotheses.probabilities @ (responsibilities * active_mask)
            for index, comparison, weight in zip(
                self.choice_indices, self.comparisons, weights, strict=True
            ):
                if comparison.rows:
                    event_weights[index, comparison.rows[0]] = float(weight)
        return [
            [
                event_weights[index, winner if choice.strengths[winner] else loser]
                for winner, loser in choice.pairs
            ]
            for index, choice in enumerate(self.choices)
        ]
