"""A latent class model, fitted by EM: each class has a probability of liking each item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logit, logsumexp, softmax

from recommender.engine.arrays import Floats, RowIndices, from_base64, to_base64
from recommender.engine.collaborative.matrix import Json, RatingMatrix
from recommender.engine.feedback.ratings import MAX_RATING, SKIPPED_RATING

MAX_CLASSES = 12
PSEUDO_COUNT = 6
"""The weight, in ratings, of the item's overall mean in each class's probability."""
EM_RESTARTS, EM_ITERATIONS = 3, 30
MIN_MIXTURE_WEIGHT = 0.002
PROBABILITY_MARGIN = 1e-3
"""The minimum distance of a probability from 0 and from 1."""


@dataclass(frozen=True, eq=False)
class LatentClassModel:
    """A mixture of visitor classes."""

    mixture_weights: Floats
    probabilities: Floats
    """One row for each item, and one column for each class."""

    @classmethod
    def fit(cls, ratings: RatingMatrix, rng: np.random.Generator) -> Self:
        trainer = _EmTrainer(ratings)
        _, responsibilities = max(
            (trainer.run_em(rng) for _ in range(EM_RESTARTS)), key=lambda result: result[0]
        )
        likes, counts = trainer.likes @ responsibilities, trainer.impressions @ responsibilities
        probabilities = _smooth_probabilities(likes, counts, trainer.item_means[:, None])
        return cls(responsibilities.sum(axis=0) / responsibilities.sum(), probabilities)

    def fold_in(self, items: RowIndices, values: Floats) -> tuple[Floats, Floats]:
        """Return baselines and lifts in logits, averaged over the visitor's class posterior."""
        log_joint = _compute_log_likelihoods(
            _to_soft_labels(values)[:, None], self.probabilities[items]
        ).sum(axis=0)
        return self._baseline, self._lifts @ softmax(log_joint + np.log(self.mixture_weights))

    @cached_property
    def _baseline(self) -> Floats:
        return np.asarray(logit(self.probabilities) @ self.mixture_weights)

    @cached_property
    def _lifts(self) -> Floats:
        return np.asarray(logit(self.probabilities) - self._baseline[:, None])

    def to_json(self) -> Json:
        return {"shares": to_base64(self.mixture_weights), "chances": to_base64(self.probabilities)}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(from_base64(stored["shares"]), from_base64(stored["chances"]))


class _EmTrainer:
    """The item-by-user matrices of impressions and likes, which EM restarts share."""

    def __init__(self, ratings: RatingMatrix) -> None:
        self.ratings, labels = ratings, _to_soft_labels(ratings.values)
        self.labels = labels[:, None]
        self.likes = ratings.transposed.to_sparse(labels)
        self.impressions = ratings.transposed.to_sparse(np.ones_like(labels))
        likes, counts, mean = self.likes.sum(axis=1), self.impressions.sum(axis=1), labels.mean()
        self.item_means = _smooth_probabilities(likes, counts, mean)
        self.leave_one_out_means = _smooth_probabilities(
            likes[ratings.items] - labels, counts[ratings.items] - 1, mean
        )[:, None]

    def run_em(self, rng: np.random.Generator) -> tuple[float, Floats]:
        """Run EM from a random start. Return the mean log likelihood and the responsibilities.

        The E step leaves out each visitor's own ratings. They would hold the visitor in their
        initial class, and preserve classes with no predictive value, which are now pruned.
        """
        users, items = self.ratings.users, self.ratings.items
        responsibilities = rng.dirichlet(np.ones(MAX_CLASSES), self.ratings.shape[0]).astype(
            np.float32
        )
        for _ in range(EM_ITERATIONS):
            user_responsibilities = responsibilities[users]
            likes = (self.likes @ responsibilities)[items] - user_responsibilities * self.labels
            probabilities = _smooth_probabilities(
                likes,
                (self.impressions @ responsibilities)[items] - user_responsibilities,
                self.leave_one_out_means,
            )
            log_likelihoods = _compute_log_likelihoods(self.labels, probabilities)
            log_joint = np.column_stack(
                [np.bincount(users, column) for column in log_likelihoods.T]
            )
            log_joint += np.log(responsibilities.mean(axis=0))
            responsibilities = softmax(log_joint, axis=1).astype(np.float32)
            responsibilities = responsibilities[
                :, responsibilities.mean(axis=0) > MIN_MIXTURE_WEIGHT
            ]
        return float(logsumexp(log_joint, axis=1).mean()), responsibilities


def _to_soft_labels(values: Floats) -> Floats:
    """Map ratings to [0, 1], where 0 is the rating of a skipped item or lower."""
    labels: Floats = np.clip(
        (values - SKIPPED_RATING) / (MAX_RATING - SKIPPED_RATING), 0, 1, dtype=np.float32
    )
    return labels


def _smooth_probabilities(
    likes: Floats, counts: Floats, prior_mean: Floats | np.floating
) -> Floats:
    return np.clip(
        (likes + PSEUDO_COUNT * prior_mean) / (counts + PSEUDO_COUNT),
        PROBABILITY_MARGIN,
        1 - PROBABILITY_MARGIN,
    )


def _compute_log_likelihoods(labels: Floats, probabilities: Floats) -> Floats:
    return labels * np.log(probabilities) + (1 - labels) * np.log1p(-probabilities)
