"""The `taste` strategy, which connects the filter, the sampler and slate selection."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
from cachetools import LRUCache

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.candidate_set import CandidateSet
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.inputs import CandidateList
from recommender.engine.click_model.model import ClickModel, ScoreContributions
from recommender.engine.explanations.preferences import Leaning, infer_preferences
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies.base import (
    PopulationParameters,
    PosteriorSample,
    SamplingMode,
    VisitorHistory,
)
from recommender.engine.taste import sampler
from recommender.engine.taste.change_points import SESSION_TIMEOUT_SECONDS, FilterState
from recommender.engine.taste.label_preferences import compute_label_utilities, infer_label_weights
from recommender.engine.taste.likelihood import compute_click_probabilities
from recommender.engine.taste.population import FORMAT, Population
from recommender.engine.taste.selection import UtilityDraws, build_shortlist, select_slate
from recommender.engine.taste.stated_preferences import (
    apply_stated_preferences,
    update_stated_preferences,
)
from recommender.engine.taste.training import fit_population

SAMPLER_CONFIGS = {
    SamplingMode.APPROXIMATE: sampler.SamplerConfig(chain_count=96, initial_proposals=1),
    SamplingMode.FULL: sampler.SamplerConfig(
        chain_count=16,
        initial_proposals=24,
        sweep_count=64,
        independence_proposals=4,
        draws_per_chain=8,
        max_extensions=1,
    ),
}
STATE_CACHE_BYTES = 24 * 2**20
TASTE_WEIGHT = 0.5
"""The shrinkage of `taste` in a caller's list. Real clicks are noisier than the priors assume."""


@dataclass(frozen=True)
class TasteEvidence:
    """A filter state, exposed through the `Evidence` protocol."""

    filter_state: FilterState
    item_index: ItemIndex

    def get_constraint_weights(self) -> list[list[float]]:
        return self.filter_state.compute_constraint_weights()

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        posterior = sampler.sample_posterior(self.filter_state, SAMPLER_CONFIGS[mode], rng)
        draws = posterior.draws
        label_weights = infer_label_weights(self.item_index, self.filter_state.choices, draws)
        if preferences := self.filter_state.stated_preferences:
            draws = apply_stated_preferences(preferences, draws, self.item_index, rng)
        return replace(posterior, draws=draws, label_weights=label_weights)


class TasteStrategy:
    """Bayesian inference of a visitor's utility from their choices. A `LinearUtilityModel`."""

    name = "taste"

    def __init__(self, population: PopulationParameters | None = None) -> None:
        self.population = Population.from_json(population) if population else Population()
        self._taste_parameters = population or {"format": FORMAT}
        self._bias_cache_key = object()
        self._state_cache = LRUCache[Hashable, FilterState](STATE_CACHE_BYTES, _estimate_bytes)
        self._lock = Lock()

    @staticmethod
    def get_weight_names(basis: Basis) -> list[str]:
        return [str(column) for column in basis.columns]

    def get_weight_features(self, basis: Basis) -> list[str]:
        return [column.feature for column in basis.columns]

    def encode_items(self, basis: Basis, items: Items) -> Floats:
        return basis.encode(items)

    def get_item_biases(self, items: Items) -> Floats:
        return self.population.click_biases.get_item_biases(items.keys)

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        return fit_population(self.population, histories, rng)

    def merge_click_model(self, click_model: ClickModel) -> PopulationParameters:
        """Return this strategy's population with `click_model`, which `fit` then holds fixed."""
        return self._taste_parameters | {"click_model": click_model.to_json()}

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> TasteEvidence:
        """Filter `choices`, resuming from the longest cached prefix. The cache alters no result."""
        basis = item_index.basis
        key = (basis.version, *(choice.cache_key for choice in choices))
        with self._lock:
            cached_states = (self._state_cache.get(key[:end]) for end in range(len(key), 0, -1))
            cached_state = next(filter(None, cached_states), None)
        state = cached_state or self._get_initial_state(basis)
        for choice in choices[len(state.choices) :]:
            preferences = state.stated_preferences
            if (
                preferences
                and choice.timestamp - state.choices[-1].timestamp > SESSION_TIMEOUT_SECONDS
            ):
                preferences = {}
            preferences = update_stated_preferences(preferences, choice, item_index)
            state = replace(state.add_choice(choice), stated_preferences=preferences)
        self._cache_state(key, state)
        with self._lock:
            # The initial state's size includes the shared prior, so it must be evicted last.
            self._state_cache.get(key[:1])
            if len(key) > 3:
                # Only the last choice is likely to be revised, by another click in the same slate.
                self._state_cache.pop(key[:-2], None)
        return TasteEvidence(state, item_index)

    def _get_initial_state(self, basis: Basis) -> FilterState:
        with self._lock:
            state = self._state_cache.get((basis.version,))
        if state is None:
            prior = self.population.build_prior(basis.columns, basis.numeric_encoders)
            state = FilterState.from_prior(basis, prior, self.population.click_biases)
            self._cache_state((basis.version,), state)
        return state

    def _cache_state(self, key: Hashable, state: FilterState) -> None:
        with self._lock:
            if _estimate_bytes(state) <= STATE_CACHE_BYTES:
                self._state_cache[key] = state

    def rank(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        if not posterior.choice_count:
            # Some visitors prefer such items, but they do not belong in a cold-start slate.
            eligible_mask = candidates.eligible_mask & ~item_index.below_median_mask
            unseen_mask = eligible_mask & candidates.unseen_mask
            if np.count_nonzero(unseen_mask) >= candidates.slate_size:
                candidates = CandidateSet(eligible_mask, unseen_mask, candidates.slate_size)
        return build_shortlist(self._get_utilities(item_index, posterior), candidates)

    def select(
        self,
        item_index: ItemIndex,
        posterior: PosteriorSample,
        shortlist: RowIndices,
        candidates: CandidateSet,
        rng: np.random.Generator,
    ) -> RowIndices:
        utilities = self._get_utilities(item_index, posterior)
        return select_slate(utilities, shortlist, candidates, posterior.choice_count)

    def score_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        scores: Floats = item_index.basis.encode(items) @ posterior.draws.mean(axis=0)
        return scores + self.get_item_biases(items) + self._compute_offsets(posterior, items)

    def score_candidates(
        self,
        candidates: CandidateList,
        basis: Basis | None = None,
        posterior: PosteriorSample | None = None,
    ) -> ScoreContributions:
        """Return the click model's logits, plus the visitor's deviation from the prior mean.

        `posterior` is over the columns of `basis`. Without them, `taste` is zero.
        """
        contributions = self.population.click_biases.click_model.score_list(candidates)
        if not (basis and posterior and posterior.choice_count):
            return contributions
        deviation = posterior.draws.mean(axis=0) - self._get_initial_state(basis).prior.mean
        taste = TASTE_WEIGHT * (basis.encode(candidates.items) @ deviation)
        taste += TASTE_WEIGHT * compute_label_utilities(posterior.label_weights, candidates.items)
        return contributions._replace(taste=taste)

    def score_index(self, item_index: ItemIndex, posterior: PosteriorSample) -> Floats:
        utilities = self._get_utilities(item_index, posterior)
        scores: Floats = (
            utilities.design_matrix @ posterior.draws.mean(axis=0) + utilities.item_biases
        )
        return scores

    def infer_preferences(
        self, item_index: ItemIndex, posterior: PosteriorSample, choices: Sequence[Choice]
    ) -> list[Leaning]:
        return infer_preferences(item_index, posterior.draws, choices)

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        utilities = posterior.draws @ item_index.basis.encode(items).T
        utilities += self._compute_offsets(posterior, items)
        return compute_click_probabilities(utilities, items.keys, self.population.click_biases)

    def _get_utilities(self, item_index: ItemIndex, posterior: PosteriorSample) -> UtilityDraws:
        item_biases = item_index.base_index.get_derived(
            self._bias_cache_key, lambda: self.get_item_biases(item_index.items)
        )
        offsets = item_biases + self._compute_offsets(posterior, item_index)
        return UtilityDraws(item_index.design_matrix, offsets, posterior.draws)

    def _compute_offsets(self, posterior: PosteriorSample, items: ItemIndex | Items) -> Floats:
        """Return the part of the visitor's utility for each item that is outside the basis."""
        return compute_label_utilities(posterior.label_weights, items)


def _estimate_bytes(state: FilterState) -> int:
    if not state.choices:
        return 3 * state.prior.covariances.nbytes + 10_000
    return state.hypotheses.factors.nbytes + 10_000 * (1 + len(state.choices))
