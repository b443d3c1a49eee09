"""The `hybrid` strategy: `taste`, plus latent class effects that no feature explains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recommender.engine.arrays import Floats, check_format
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.click_model.inputs import CandidateList
from recommender.engine.click_model.model import ClickModel, ScoreContributions
from recommender.engine.collaborative.latent_classes import LatentClassModel
from recommender.engine.collaborative.model import CollaborativeModel, collect_visitor_ratings
from recommender.engine.features.basis import Basis
from recommender.engine.features.types import Items
from recommender.engine.feedback.choices import Choice, EventStrength
from recommender.engine.feedback.ratings import ItemRating, derive_ratings
from recommender.engine.strategies.base import (
    Fallback,
    PopulationParameters,
    PosteriorSample,
    RatingBasedStrategy,
    SamplingMode,
    VisitorHistory,
)
from recommender.engine.strategies.collaborative import MIN_LIFT, NO_MODEL, NO_OVERLAP
from recommender.engine.strategies.rating_based import attribute_leave_one_out
from recommender.engine.taste.likelihood import compute_click_probabilities
from recommender.engine.taste.strategy import TasteEvidence, TasteStrategy

FORMAT = 2
"""Format 1 has factors in place of latent classes. Only its "taste" is used until a refit."""
NO_GAIN = "no_gain"
ADMIN_KEYS = "clusters", "favourites", "held_out"
BLEND_WEIGHTS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2])
MIN_ATTRIBUTED_LIFT = 0.3
"""In logits. An item with a smaller lift is not attributed to a liked item."""
INVERSE_TEMPERATURES = np.array([1, 0.7, 0.5, 0.35])
"""Both models learn from the same clicks, so their sum is overconfident. Scaling keeps the order.
"""
VALIDATION_FRACTION, MIN_VALIDATION_VISITORS, MAX_VALIDATION_VISITORS = 0.2, 6, 150
MAX_VALIDATION_CHOICES = 16
MIN_Z_SCORE = 2
"""The standard errors by which a weight must beat weight 0. Otherwise only `taste` is used."""
MIN_GAIN = 0.02
"""In log likelihood per visitor. Near-identical classes can give a significant but tiny gain."""


@dataclass(frozen=True)
class HybridEvidence(TasteEvidence):
    """The evidence of `taste`, with the choices from which ratings are derived."""

    choices: Sequence[Choice]

    def sample(self, mode: SamplingMode, rng: np.random.Generator) -> PosteriorSample:
        return replace(super().sample(mode, rng), ratings=derive_ratings(self.choices))


class HybridStrategy(TasteStrategy, RatingBasedStrategy):
    """Adds the weighted lifts of a latent class model to the utilities of `taste`."""

    name = "hybrid"

    def __init__(self, population: PopulationParameters | None = None) -> None:
        self._parameters = parameters = population or {}
        if parameters and parameters.get("format") != 1:
            check_format(parameters, FORMAT, "hybrid population")
        super().__init__(parameters.get("taste"))
        self.class_model = (
            CollaborativeModel.from_json(LatentClassModel, parameters["groups"])
            if "groups" in parameters
            else None
        )
        self.weight: float = parameters["weight"] if self.class_model else 0
        self.inverse_temperature: float = parameters["sharpness"] if self.class_model else 1

    def fit(
        self, histories: Sequence[VisitorHistory], rng: np.random.Generator
    ) -> PopulationParameters | None:
        (blend_rng,) = rng.spawn(1)
        refitted = super().fit(histories, rng)
        taste = refitted or self._parameters.get("taste")
        blend = fit_blend(histories, blend_rng)
        if blend.get("weight"):
            blend["groups"] = _fit_class_model(histories, blend_rng).to_json()
        elif not refitted and not (blend and self.class_model):
            return None
        admin_summary = {name: value for name, value in (taste or {}).items() if name in ADMIN_KEYS}
        return {"format": FORMAT, "taste": taste, **admin_summary, **blend}

    def merge_click_model(self, click_model: ClickModel) -> PopulationParameters:
        taste = super().merge_click_model(click_model)
        return {"format": FORMAT} | self._parameters | {"taste": taste}

    def score_candidates(
        self,
        candidates: CandidateList,
        basis: Basis | None = None,
        posterior: PosteriorSample | None = None,
    ) -> ScoreContributions:
        contributions = super().score_candidates(candidates, basis, posterior)
        if posterior is None:
            return contributions
        lifts = self._compute_lifts(posterior, candidates.items)
        return contributions._replace(taste=contributions.taste + lifts)

    def repair(self, item_index: ItemIndex, choices: Sequence[Choice]) -> HybridEvidence:
        return HybridEvidence(super().repair(item_index, choices).filter_state, item_index, choices)

    def get_fallback(self, item_index: ItemIndex, posterior: PosteriorSample) -> Fallback | None:
        if not self.class_model:
            return Fallback(
                TasteStrategy.name, NO_GAIN if self._parameters.get("weight") == 0 else NO_MODEL
            )
        has_lift = (np.abs(self._compute_lifts(posterior, item_index)) > MIN_LIFT).any()
        return None if has_lift else Fallback(TasteStrategy.name, NO_OVERLAP)

    def get_source_items(
        self, item_index: ItemIndex, posterior: PosteriorSample, rows: Sequence[int]
    ) -> list[str | None]:
        """Attribute only the rows that the class model lifts. Features explain the others."""
        if not (class_model := self.class_model):
            return [None] * len(rows)
        is_lifted = self._compute_lifts(posterior, item_index)[list(rows)] > MIN_ATTRIBUTED_LIFT
        keys = attribute_leave_one_out(
            posterior,
            item_index,
            rows,
            lambda reduced: class_model.predict(reduced.ratings, item_index)[1],
        )
        return [key if has_lift else None for key, has_lift in zip(keys, is_lifted, strict=True)]

    def predict_click_probabilities(
        self, item_index: ItemIndex, posterior: PosteriorSample, items: Items
    ) -> Floats:
        utilities = posterior.draws @ item_index.basis.encode(items).T
        utilities += self._compute_offsets(posterior, items)
        return compute_click_probabilities(
            self.inverse_temperature * utilities, items.keys, self.population.click_biases
        )

    def _compute_offsets(self, posterior: PosteriorSample, items: ItemIndex | Items) -> Floats:
        return super()._compute_offsets(posterior, items) + self._compute_lifts(posterior, items)

    def _compute_lifts(self, posterior: PosteriorSample, items: ItemIndex | Items) -> Floats:
        """Return the weighted lift of each item, in logits."""
        if not self.class_model:
            return np.zeros(len(items), dtype=np.float32)
        lifts: Floats = self.weight * _predict_lifts(self.class_model, posterior.ratings, items)
        return lifts.astype(np.float32)


def _predict_lifts(
    class_model: CollaborativeModel, ratings: Sequence[ItemRating], items: ItemIndex | Items
) -> Floats:
    """Return the lifts without the baseline, which the item biases of `taste` already model."""
    lifts: Floats = class_model.predict(ratings, items)[1]
    return lifts


def _fit_class_model(
    histories: Sequence[VisitorHistory], rng: np.random.Generator
) -> CollaborativeModel:
    class_model = CollaborativeModel.fit(LatentClassModel, collect_visitor_ratings(histories), rng)
    assert class_model
    return class_model


def fit_blend(
    histories: Sequence[VisitorHistory], rng: np.random.Generator
) -> PopulationParameters:
    """Choose a weight and an inverse temperature on the newest visitors, or return {} if too few.

    Both models are refitted without those visitors. The active `taste` population may contain their
    clicks, or be so stale that the class model would be credited with the gain of a refit.
    """
    eligible_indices = [
        index for index, history in enumerate(histories) if len(history.choices) > 1
    ]
    count = min(round(VALIDATION_FRACTION * len(eligible_indices)), MAX_VALIDATION_VISITORS)
    if count < MIN_VALIDATION_VISITORS:
        return {}
    validation_indices = set(eligible_indices[-count:])
    training_histories = [
        history for index, history in enumerate(histories) if index not in validation_indices
    ]
    class_model, taste = (
        _fit_class_model(training_histories, rng),
        TasteStrategy(TasteStrategy().fit(training_histories, rng)),
    )
    log_likelihoods = np.array(
        [
            _compute_log_likelihoods(taste, class_model, histories[index], rng)
            for index in eligible_indices[-count:]
        ]
    )
    temperature_indices = log_likelihoods.sum(axis=0).argmax(axis=1)
    log_likelihoods = log_likelihoods[:, range(len(BLEND_WEIGHTS)), temperature_indices]
    gains = log_likelihoods - log_likelihoods[:, :1]
    best = gains.mean(axis=0).argmax()
    error = gains[:, best].std(ddof=1) / np.sqrt(count)
    if gains[:, best].mean() <= max(MIN_Z_SCORE * error, MIN_GAIN):
        return {"weight": 0}
    return {
        "weight": float(BLEND_WEIGHTS[best]),
        "sharpness": float(INVERSE_TEMPERATURES[temperature_indices[best]]),
    }


def _compute_log_likelihoods(
    taste: TasteStrategy,
    class_model: CollaborativeModel,
    history: VisitorHistory,
    rng: np.random.Generator,
) -> Floats:
    """Return the sequential log likelihood of a history, by weight and inverse temperature."""
    item_index, choices = history.item_index, history.choices[:MAX_VALIDATION_CHOICES]
    total = np.zeros((len(BLEND_WEIGHTS), len(INVERSE_TEMPERATURES)))
    for choice_count, choice in enumerate(choices[1:], 1):
        chosen = np.greater_equal(choice.strengths, EventStrength.CLICK)
        if chosen.all() or not chosen.any():
            continue
        posterior = taste.repair(item_index, choices[:choice_count]).sample(
            SamplingMode.APPROXIMATE, rng
        )
        utilities = (
            posterior.draws @ item_index.basis.encode_from(choice.basis, choice.shown_items).T
        )
        lifts = _predict_lifts(
            class_model, derive_ratings(choices[:choice_count]), choice.shown_items
        )
        blends = utilities + BLEND_WEIGHTS[:, None, None, None] * lifts
        blends = blends * INVERSE_TEMPERATURES[:, None, None]
        probabilities = compute_click_probabilities(
            blends, choice.shown_items.keys, taste.population.click_biases
        )
        total += np.log(probabilities[..., chosen]).sum(axis=-1)
    return total
