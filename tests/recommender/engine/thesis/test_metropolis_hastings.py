from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from recommender.engine.thesis.config import ThesisConfig
from recommender.engine.thesis.conflicts import find_interior_point
from recommender.engine.thesis.metropolis_hastings import sample_chain

CONE = np.array([[1, -0.5, 0.1], [0.2, 1, 0.3], [-0.3, 0.4, -1]])
LONG_LAG = ThesisConfig(lag=3000, samples=2000)
"""The default lag leaves samples autocorrelated, which the KS test does not allow for."""


def run_chain(rows, config):
    return sample_chain(rows, find_interior_point(rows), config, np.random.default_rng(0))


def compute_ks_statistic(config):
    prior = np.random.default_rng(1).normal(0, 0.5, (600_000, 3))
    exact = prior[(np.abs(prior) <= 1).all(axis=1) & (prior @ CONE.T > 0).all(axis=1)]
    return ks_2samp(run_chain(CONE, config), exact, axis=0).statistic.max()


def test_samples_match_rejection_sampling():
    # Grid discretisation accounts for 0.015 of this bound, and sampling error for 0.03.
    assert compute_ks_statistic(LONG_LAG) < 0.05


def test_ks_statistic_detects_wrong_prior():
    assert compute_ks_statistic(replace(LONG_LAG, prior_deviation=0.7)) > 0.05


def test_step_sizes_follow_the_proposal_distribution():
    flat_prior = ThesisConfig(
        burn_in=0, lag=1, samples=100_000, prior_deviation=1000, grid_step=0.001
    )
    cells = np.diff(run_chain(np.empty((0, 2)), flat_prior), axis=0) / flat_prior.grid_step
    assert np.count_nonzero(cells, axis=1).max() == 1
    frequencies = np.bincount(cells.sum(axis=1).round().astype(int) + 4) / len(cells)
    jump = 0.5 * 0.5 * 0.1 / 3
    assert frequencies == pytest.approx([*[jump] * 3, 0.225, 0.5, 0.225, *[jump] * 3], rel=0.1)


def test_samples_satisfy_grid_bounds_and_constraints():
    samples = run_chain(CONE, ThesisConfig())
    cells = (samples - find_interior_point(CONE)) / 0.02
    assert samples.shape == (10_000, 3)
    assert np.abs(cells - cells.round()).max() < 1e-6
    assert np.abs(samples).max() <= 1
    assert (samples @ CONE.T > 0).all()


def test_chain_stays_in_region_narrower_than_grid_step():
    narrow_cone = np.array([[1, -0.7071], [-1, 0.7072]])
    assert (run_chain(narrow_cone, ThesisConfig(samples=500)) @ narrow_cone.T > 0).all()
