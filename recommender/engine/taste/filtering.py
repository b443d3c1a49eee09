"""A fast Gaussian approximation to the posterior, by assumed-density filtering.

It is only a proposal distribution: the sampler corrects it against the exact likelihood.
"Differences" are the alternatives' utilities minus the winner's, in logits.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from recommender.engine.arrays import Floats

LOG_SQRT_TAU = 0.5 * np.log(2 * np.pi)
JITTER = 1e-5
"""In squared logits. It keeps the covariance positive definite if two alternatives are equal."""


class CovarianceUpdate(NamedTuple):
    """Gaussians in covariance form, after one comparison."""

    means: Floats
    covariances: Floats
    log_probability: Floats
    """The log predictive probability of the outcome."""
    gradient: Floats
    curvature: Floats
    """The gradient and negative Hessian of `log_probability` with respect to the differences."""


def update_covariance(
    means: Floats,
    covariances: Floats,
    feature_differences: Floats,
    offsets: Floats,
    attention_probability: Floats | float,
    lapse_probability: Floats | float,
) -> CovarianceUpdate:
    """Update Gaussians by one comparison. Leading axes broadcast, over clusters or visitors."""
    cross_covariances = feature_differences @ covariances
    log_probability, gradient, curvature = _compute_outcome_derivatives(
        (feature_differences @ means[..., None])[..., 0] + offsets,
        cross_covariances @ feature_differences.mT,
        attention_probability,
        lapse_probability,
    )
    means = means + (gradient.astype(np.float32)[..., None, :] @ cross_covariances)[..., 0, :]
    downdate = cross_covariances.mT @ (curvature.astype(np.float32) @ cross_covariances)
    covariances = np.subtract(covariances, downdate, out=downdate)
    return CovarianceUpdate(means, covariances, log_probability, gradient, curvature)


class FactorUpdate(NamedTuple):
    """Gaussians in square-root form, after one comparison."""

    means: Floats
    factors: Floats
    log_probability: Floats
    log_determinant_change: Floats


def update_factor(
    means: Floats,
    factors: Floats,
    feature_differences: Floats,
    offsets: Floats,
    attention_probability: float,
    lapse_probability: float,
) -> FactorUpdate:
    """Update Gaussians of the form `z @ factor + mean`, which can be sampled directly.

    Only the few directions of z that affect a difference contract, so nothing large is factorised.
    """
    identity = np.eye(len(feature_differences))
    loadings = (feature_differences @ factors.mT).astype(float)
    covariances = loadings @ loadings.mT
    log_probability, gradient, curvature = _compute_outcome_derivatives(
        means @ feature_differences.T + offsets,
        covariances,
        attention_probability,
        lapse_probability,
    )
    root = np.linalg.cholesky(covariances + JITTER * identity)
    contraction = np.linalg.cholesky(identity - root.mT @ curvature @ root).mT
    directions = (np.linalg.inv(root) @ loadings).astype(np.float32)
    projected_factors = directions @ factors
    means = means + ((gradient[:, None] @ root).astype(np.float32) @ projected_factors)[:, 0]
    downdate = directions.mT @ ((identity - contraction).astype(np.float32) @ projected_factors)
    factors = np.subtract(factors, downdate, out=downdate)
    log_determinant_change = np.log(contraction.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return FactorUpdate(means, factors, log_probability, log_determinant_change)


def _compute_outcome_derivatives(
    means: Floats,
    covariances: Floats,
    attention_probability: Floats | float,
    lapse_probability: Floats | float,
) -> tuple[Floats, Floats, Floats]:
    """Return the outcome's log probability, gradient and curvature, for Gaussian differences.

    With Gaussian noise in place of the logit's, the outcome is that every difference is negative.
    Truncating one difference at a time, as Mendell and Elston (1974) do, has a closed form.
    """
    identity = np.eye(covariances.shape[-1])
    covariances = covariances + _compute_noise_variance(means)[..., None, None] * (identity + 1)

    gradient = np.zeros(means.shape)
    curvature = np.zeros(covariances.shape)
    log_win_probability = np.zeros(means.shape[:-1])
    for alternative, unit_vector in enumerate(identity):
        row = covariances[..., alternative, :]
        direction = unit_vector - np.vecdot(curvature, row[..., None, :])
        deviation = np.sqrt(np.vecdot(row, direction))
        direction /= deviation[..., None]
        margin = -(means[..., alternative] + np.vecdot(row, gradient)) / deviation
        log_cdf = log_ndtr(margin)
        hazard = np.exp(-0.5 * margin * margin - LOG_SQRT_TAU - log_cdf)
        gradient -= hazard[..., None] * direction
        curvature += _compute_scaled_outer(direction, hazard * (hazard + margin))
        log_win_probability += log_cdf

    attentive_win_probability = attention_probability * np.exp(log_win_probability)
    probability = attentive_win_probability + lapse_probability
    responsibility = attentive_win_probability / probability
    mixing_term = _compute_scaled_outer(gradient, responsibility * (1 - responsibility))
    curvature = responsibility[..., None, None] * curvature - mixing_term
    return np.log(probability), gradient * responsibility[..., None], curvature


def _compute_noise_variance(differences: Floats) -> Floats:
    """Return the variance at which Gaussian noise gives a choice the logit's sensitivity.

    Among n equal options, the log probability rises by (n - 1) / n for each logit, and by the
    expected maximum of n normals for each standard deviation. Improbable options do not count.
    """
    max_logit = np.maximum(differences.max(axis=-1), 0)
    odds, winner_odds = np.exp(differences - max_logit[..., None]), np.exp(-max_logit)
    squared_total = (winner_odds + odds.sum(axis=-1)) ** 2
    effective_count = np.maximum(squared_total / (winner_odds**2 + np.vecdot(odds, odds)), 2)
    # Blom's approximation.
    expected_maximum = ndtri((effective_count - 0.375) / (effective_count + 0.25))
    variance: Floats = (expected_maximum * effective_count / (effective_count - 1)) ** 2
    return variance


def _compute_scaled_outer(vectors: Floats, scales: Floats) -> Floats:
    return (scales[..., None] * vectors)[..., :, None] * vectors[..., None, :]
