"""A Bayesian conditional logit, updated batch by batch with the Laplace approximation."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats
from recommender.engine.click_model.terms import Term

MAX_NEWTON_STEPS, MAX_STEP_HALVINGS = 25, 12
LOSS_TOLERANCE = 0.1


class Observation(NamedTuple):
    """One list of a batch."""

    design_matrix: Floats
    """With a row for each term and a column for each item."""
    targets: Floats
    """The weight of each item's click. Their sum is the list's weight, which must be positive."""


class OnlineLogit:
    """A Gaussian posterior over named weights. Its size is independent of the data's."""

    def __init__(self, terms: Iterable[Term]) -> None:
        priors = {term.name: term for term in terms}
        self._indices = {name: index for index, name in enumerate(priors)}
        self.mean = np.array([term.mean for term in priors.values()], dtype=float)
        self.precision = np.diag([term.std**-2 for term in priors.values()])

    def get_weights(self) -> dict[str, float]:
        """Return the posterior means by term name."""
        return dict(zip(self._indices, self.mean.round(4).tolist(), strict=True))

    def get_indices(self, terms: Sequence[Term]) -> list[int]:
        return [self._indices[term.name] for term in terms]

    def update(self, terms: Sequence[Term], batch: Sequence[Observation]) -> None:
        """Condition on `batch`, whose matrices have a row for each of `terms`, by damped Newton."""
        indices = self.get_indices(terms)
        matrix = np.concatenate([observation.design_matrix for observation in batch], axis=1)
        targets = np.concatenate([observation.targets for observation in batch])
        sizes = np.array([len(observation.targets) for observation in batch])
        starts = sizes.cumsum() - sizes
        list_weights = np.add.reduceat(targets, starts)

        def compute_loss(weights: Floats) -> tuple[float, Floats]:
            """Return the negative log posterior, and each item's expected click weight."""
            logits = weights[indices] @ matrix
            logits -= np.maximum.reduceat(logits, starts).repeat(sizes)
            odds = np.exp(logits)
            totals, deviation = np.add.reduceat(odds, starts), weights - self.mean
            loss = list_weights @ np.log(totals) - targets @ logits
            loss += deviation @ self.precision @ deviation / 2
            return float(loss), odds * (list_weights / totals).repeat(sizes)

        weights = self.mean
        loss, expected = compute_loss(weights)
        for _ in range(MAX_NEWTON_STEPS):
            weighted = matrix * expected
            sums = np.add.reduceat(weighted, starts, axis=1)
            hessian = self.precision.copy()
            hessian[np.ix_(indices, indices)] += weighted @ matrix.T - sums / list_weights @ sums.T
            gradient = self.precision @ (self.mean - weights)
            gradient[indices] += matrix @ (targets - expected)
            step = np.linalg.solve(hessian, gradient)
            for _ in range(MAX_STEP_HALVINGS):
                new_loss, expected = compute_loss(weights + step)
                if new_loss <= loss:
                    break
                step /= 2
            weights, improvement, loss = weights + step, loss - new_loss, new_loss
            if improvement < LOSS_TOLERANCE:
                break
        self.mean, self.precision = weights, hessian
