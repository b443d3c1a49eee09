"""Convergence diagnostics for Markov chains. Traces have the shape (steps, chains, quantities).

Both follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), on split chains and without rank
normalisation. Each reports the worst quantity.
"""

import numpy as np

from recommender.engine.arrays import Floats

MIN_ESS, MAX_RHAT = 100, 1.1
"""A run that is outside either limit has not converged."""


def compute_rhat(trace: Floats) -> float:
    """Return split R-hat, which is near 1 when the chains are stationary and agree."""
    _, within_variance, total_variance = _split_chains(trace)
    return (
        float(
            np.sqrt(total_variance / np.maximum(within_variance, 1e-12 * total_variance)).max(
                initial=0
            )
        )
        or 1.0
    )


def compute_effective_sample_size(trace: Floats) -> float:
    """Return the number of independent draws that would give the same precision."""
    halves, within_variance, total_variance = _split_chains(trace)
    steps, chains, _ = halves.shape
    spectrum = np.fft.rfft(halves - halves.mean(axis=0), 2 * steps, axis=0)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power, axis=0)[:steps] / (steps - 1)
    correlation = 1 - (within_variance - covariance) / total_variance
    # Geyer's initial monotone sequence: sum pairs of lags until the first negative pair.
    pairs = correlation[: steps - 1 : 2] + correlation[1::2]
    monotone_pairs = np.maximum(np.minimum.accumulate(pairs, axis=0), 0)
    return float(steps * chains / (2 * monotone_pairs.sum(axis=0) - 1).max(initial=1))


def _split_chains(trace: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the half chains of non-constant quantities, and their within and total variances."""
    steps = len(trace) // 2
    halves = np.concatenate([trace[:steps], trace[-steps:]], axis=1, dtype=np.float64)
    halves = halves[:, :, np.ptp(halves, axis=(0, 1)) > 0]
    within_variance = halves.var(axis=0, ddof=1).mean(axis=0)
    total_variance = within_variance * (steps - 1) / steps + halves.mean(axis=0).var(axis=0, ddof=1)
    return halves, within_variance, total_variance
