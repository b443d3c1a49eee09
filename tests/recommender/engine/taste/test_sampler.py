"""The sampler against a two-dimensional posterior that is known by quadrature."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from recommender.engine.candidates.index import ItemIndex
from recommender.engine.features.types import Items, Number
from recommender.engine.feedback.choices import Choice
from recommender.engine.taste import sampler
from recommender.engine.taste.biases import ClickBiases
from recommender.engine.taste.change_points import FilterState
from recommender.engine.taste.filtering import update_covariance, update_factor
from recommender.engine.taste.prior import Prior

CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
ITEM_INDEX = ItemIndex(
    [Number("x"), Number("y")],
    Items(list("abcd"), {"x": CORNERS[:, 0].tolist(), "y": CORNERS[:, 1].tolist()}),
)
MIXTURE_WEIGHTS, MEANS = [0.7, 0.3], [[-2, 1], [3, -2]]
COVARIANCES = [[[16, 6], [6, 9]], [[4, 0], [0, 25]]]
PRIOR = Prior(np.array(MIXTURE_WEIGHTS), np.float32(MEANS), np.float32(COVARIANCES))
# (rows shown, clicked position). The last contradicts the first.
CLICKS = [([0, 1, 2], 1), ([2, 3, 0, 1], 1), ([1, 0], 1)]
LONG_RUN = sampler.SamplerConfig(
    chain_count=200,
    initial_proposals=2,
    sweep_count=60,
    independence_proposals=2,
    draws_per_chain=30,
)
AXIS = np.linspace(-30, 30, 601)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)


def compute_exact_posterior():
    density = sum(
        weight * multivariate_normal(mean, covariance).pdf(GRID)
        for weight, mean, covariance in zip(MIXTURE_WEIGHTS, MEANS, COVARIANCES, strict=True)
    )
    for rows, position in CLICKS:
        odds = np.exp(GRID @ CORNERS[rows].T) * np.arange(1, len(rows) + 1) ** -0.3
        density *= 0.94 * odds[:, position] / odds.sum(axis=1) + 0.06 / len(rows)
    return density / density.sum()


def compute_max_cdf_error(draws):
    """Return the largest difference between the sampled and exact CDFs in four directions."""
    density, differences = compute_exact_posterior(), []
    for direction in [(1, 0), (0, 1), (1, 1), (1, -1)]:
        for threshold in np.arange(-10.05, 10, 1):
            differences.append(
                (draws @ direction < threshold).mean() - density[GRID @ direction < threshold].sum()
            )
    return np.abs(differences).max()


def build_filter_state():
    state = FilterState.from_prior(ITEM_INDEX.basis, PRIOR, ClickBiases())
    for rows, position in CLICKS:
        strengths = tuple(int(row == position) for row in range(len(rows)))
        state = state.add_choice(Choice(ITEM_INDEX.items.take(rows), strengths, ITEM_INDEX.basis))
    return state


def test_draws_match_the_exact_posterior():
    posteriors = [
        sampler.sample_posterior(build_filter_state(), LONG_RUN, np.random.default_rng(seed))
        for seed in range(7)
    ]
    assert compute_max_cdf_error(posteriors[0].draws) < 0.02
    # In about one run of four, a chain mixes slowly in the tail.
    assert np.median([posterior.rhat for posterior in posteriors]) < 1.05
    assert np.median([posterior.ess for posterior in posteriors]) > 2000


def test_sampler_that_accepts_every_proposal_fails_the_same_check(monkeypatch):
    """Such a sampler returns the Gaussian approximation, so this shows that MCMC is needed."""
    monkeypatch.setattr(
        sampler, "_run_metropolis", lambda batches, count, rng: batches[-1].take(np.arange(count))
    )
    assert (
        compute_max_cdf_error(
            sampler.sample_posterior(build_filter_state(), LONG_RUN, np.random.default_rng(1)).draws
        )
        > 0.03
    )


def test_pcn_steps_preserve_the_exact_posterior():
    config = sampler.SamplerConfig(chain_count=6000, initial_proposals=10, sweep_count=30)
    assert (
        compute_max_cdf_error(
            sampler.sample_posterior(build_filter_state(), config, np.random.default_rng(1)).draws
        )
        < 0.02
    )


def test_filter_mean_is_close_to_the_exact_mean():
    hypotheses = build_filter_state().hypotheses
    assert hypotheses.probabilities @ hypotheses.means == pytest.approx(
        compute_exact_posterior() @ GRID, abs=0.5
    )


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12), st.sampled_from([0.01, 1, 30]))
def test_factor_update_equals_covariance_update(seed, column_count, alternative_count, scale):
    rng = np.random.default_rng(seed)
    factors = np.float32(
        scale * (np.eye(column_count) + 0.1 * rng.normal(size=(3, column_count, column_count)))
    )
    means = np.float32(rng.normal(size=(3, column_count)))
    # Some alternatives are duplicates, and some equal the winner.
    differences = np.float32(
        np.r_[rng.normal(size=(alternative_count, column_count)), np.zeros((1, column_count))]
    )
    comparison = (
        differences[rng.integers(len(differences), size=alternative_count)],
        np.zeros(alternative_count),
        0.94,
        0.01,
    )

    factor_update = update_factor(means, factors, *comparison)
    covariance_update = update_covariance(means, factors.mT @ factors, *comparison)

    assert factor_update.means == pytest.approx(covariance_update.means, abs=0.01 * scale)
    covariances = factor_update.factors.mT @ factor_update.factors
    assert covariances == pytest.approx(covariance_update.covariances, abs=0.002 * scale**2)
    before, after = (
        np.linalg.slogdet(matrices).logabsdet for matrices in (factors, factor_update.factors)
    )
    assert factor_update.log_determinant_change == pytest.approx(after - before, abs=0.01)


def test_run_is_extended_only_while_diagnostics_are_poor():
    config = sampler.SamplerConfig(
        chain_count=4,
        initial_proposals=2,
        sweep_count=8,
        independence_proposals=2,
        draws_per_chain=2,
        max_extensions=99,
    )
    posterior = sampler.sample_posterior(build_filter_state(), config, np.random.default_rng(1))
    assert 8 < len(posterior.trace) < 800
    assert posterior.ess >= 100
    assert posterior.rhat <= 1.1
    assert posterior.draws.shape == (8, 2)
