"""Package-level terms, and their weights as inferred from choices among packages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from recommender.engine.arrays import Floats, normalise_log_weights

TERM_NAMES = "total", "mean_rating", "min_rating"
PRIOR_SCALES = np.array([1.0, 0.3, 0.3])
"""The standard deviation of each weight. The prior mean is 0, as item utilities cover the rest."""
LOGIT_SCALE = 3.0
"""The logit of one standard deviation of item utility."""


class PackageChoice(NamedTuple):
    """One package that the visitor preferred to the others of its slate."""

    utilities: Floats
    """Each package's weighted item utility when it was shown."""
    terms: Floats
    """A row for each package, with a column for each of `TERM_NAMES`."""
    chosen_index: int
    weight: float = 1.0


def compute_terms(cost_shares: Floats, ratings: Floats, slot_weights: Floats) -> Floats:
    """Return each package's terms, from its share of the limit and its rating in each slot.

    An unknown rating counts as the scope's mean in the mean, and is ignored in the minimum.
    """
    min_ratings = np.nan_to_num(np.fmin.reduce(ratings, axis=1))
    return np.column_stack([cost_shares, np.nan_to_num(ratings) @ slot_weights, min_ratings])


def fit_term_weights(choices: Sequence[PackageChoice]) -> Floats:
    """Return the posterior mode of a conditional logit whose offsets are the item utilities."""
    initial_weights = np.zeros(len(TERM_NAMES))
    if not choices:
        return initial_weights

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        gradient = weights / PRIOR_SCALES**2
        loss = float(gradient @ weights) / 2
        for utilities, terms, chosen_index, weight in choices:
            logits = LOGIT_SCALE * (utilities + terms @ weights)
            loss += weight * float(np.logaddexp.reduce(logits) - logits[chosen_index])
            residuals = normalise_log_weights(logits) @ terms - terms[chosen_index]
            gradient += weight * LOGIT_SCALE * residuals
        return loss, gradient

    return scipy.optimize.minimize(
        compute_loss, initial_weights, jac=True, method="L-BFGS-B", tol=1e-5
    ).x
