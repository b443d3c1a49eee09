import numpy as np
import pytest
from scipy.signal import lfilter

from recommender.engine.statistics.convergence import compute_effective_sample_size, compute_rhat


def generate_ar1_trace(correlation, steps=2000, chains=8):
    noise = np.random.default_rng(1).standard_normal((steps + 200, chains, 1))
    return lfilter([1], [1, -correlation], noise, axis=0)[200:]


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_ess_matches_the_formula_for_an_autoregression(correlation):
    expected = 16_000 * (1 - correlation) / (1 + correlation)
    assert compute_effective_sample_size(generate_ar1_trace(correlation)) == pytest.approx(
        expected, rel=0.15
    )


def test_rhat_is_near_one_for_chains_that_agree():
    assert compute_rhat(generate_ar1_trace(0.5)) == pytest.approx(1, abs=0.01)


def test_rhat_detects_one_divergent_chain():
    trace = generate_ar1_trace(0.5)
    trace[:, 0] += 3
    assert compute_rhat(trace) > 1.2


def test_rhat_detects_drift_shared_by_all_chains():
    assert compute_rhat(generate_ar1_trace(0.5) + np.linspace(0, 4, 2000)[:, None, None]) > 1.2


def test_constant_chains_have_high_rhat_and_low_ess():
    trace = np.broadcast_to(np.arange(8.0)[None, :, None], (100, 8, 1))
    assert compute_rhat(trace) > 10
    assert compute_effective_sample_size(trace) < 10
