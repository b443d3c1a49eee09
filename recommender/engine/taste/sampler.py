"""Sampling from the exact posterior, by Metropolis-Hastings vectorised over many chains.

A chain's state is a hypothesis and a point z, in the coordinates where that hypothesis's Gaussian
is standard normal. Both moves leave the mixture of those Gaussians invariant, so acceptance depends
only on the ratio of the posterior to the mixture. One move is the preconditioned Crank-Nicolson
(pCN) step of Cotter, Roberts, Stuart and White (2013). The other is an independence proposal from
the mixture, which lets a chain change hypothesis.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from recommender.engine.arrays import Floats, RowIndices, resample_indices
from recommender.engine.statistics.convergence import (
    MAX_RHAT,
    MIN_ESS,
    compute_effective_sample_size,
    compute_rhat,
)
from recommender.engine.strategies.base import PosteriorSample
from recommender.engine.taste.change_points import FilterState
from recommender.engine.taste.likelihood import Likelihood

PCN_STEP_SIZE = 0.7


@dataclass(frozen=True)
class SamplerConfig:
    """The number and length of the chains."""

    chain_count: int
    initial_proposals: int
    """Independence proposals for each chain before the first sweep."""
    sweep_count: int = 0
    independence_proposals: int = 0
    """For each chain in each sweep, before its one pCN step."""
    draws_per_chain: int = 1
    """Taken from evenly spaced sweeps."""
    max_extensions: int = 0
    """How many times the run is extended by `sweep_count`, while its diagnostics are poor."""


class ChainStates(NamedTuple):
    """Chain states or proposals, as parallel arrays."""

    hypotheses: RowIndices
    z: Floats
    weights: Floats
    log_ratios: Floats
    """The log of the posterior density over the mixture's, up to a constant."""

    def take(self, rows: RowIndices) -> ChainStates:
        return ChainStates(
            self.hypotheses[rows], self.z[rows], self.weights[rows], self.log_ratios[rows]
        )


class TargetDistribution:
    """The exact posterior, relative to the filter's Gaussian mixture."""

    def __init__(self, state: FilterState) -> None:
        self.prior = state.prior
        self.hypotheses = hypotheses = state.hypotheses
        self.probabilities = hypotheses.probabilities
        self.likelihood = Likelihood(state.comparisons) if state.comparisons else None
        self.active_mask = np.arange(len(state.comparisons)) >= hypotheses.change_points[:, None]
        self.log_constants = (
            hypotheses.log_determinant_ratios + hypotheses.log_priors - hypotheses.log_evidence
        )

    def draw_proposals(self, count: int, rng: np.random.Generator) -> ChainStates:
        """Return `count` draws from the mixture, in random order."""
        hypotheses = resample_indices(self.probabilities, count, rng)
        z = rng.standard_normal((count, self.prior.means.shape[1]), dtype=np.float32)
        return self.evaluate_states(hypotheses, z).take(rng.permutation(count))

    def evaluate_states(self, hypotheses: RowIndices, z: Floats) -> ChainStates:
        """Return the states at the points `z`. It is fastest if equal hypotheses are adjacent."""
        clusters = self.hypotheses.clusters[hypotheses]
        weights = _multiply_rows(z, self.hypotheses.factors, hypotheses)
        weights += self.hypotheses.means[hypotheses]
        whitened = _multiply_rows(
            weights - self.prior.means[clusters], self.prior.whiteners, clusters
        )
        log_ratios = self.log_constants[hypotheses]
        log_ratios += 0.5 * (np.vecdot(z, z) - np.vecdot(whitened, whitened))
        if self.likelihood:
            log_likelihoods = np.log(self.likelihood.compute_probabilities(weights))
            log_ratios += np.vecdot(log_likelihoods, self.active_mask[hypotheses])
        return ChainStates(hypotheses, z, weights, log_ratios)


def _multiply_rows(points: Floats, matrices: Floats, matrix_indices: RowIndices) -> Floats:
    """Return `points[i] @ matrices[matrix_indices[i]]` for every row i."""
    products, start = np.empty_like(points), 0
    for index, group in groupby(matrix_indices.tolist()):
        end = start + len(list(group))
        np.matmul(points[start:end], matrices[index], out=products[start:end])
        start = end
    return products


def sample_posterior(
    state: FilterState, config: SamplerConfig, rng: np.random.Generator
) -> PosteriorSample:
    """Draw from the posterior. Without sweeps there is no trace, and so no diagnostics."""
    target, chain_count = TargetDistribution(state), config.chain_count
    proposals = target.draw_proposals(chain_count * (1 + config.initial_proposals), rng)
    chains = _run_metropolis([proposals], chain_count, rng)
    if not config.sweep_count:
        return PosteriorSample(chains.weights, len(state.choices))
    steps = []
    for _ in range(1 + config.max_extensions):
        for _ in range(config.sweep_count):
            chains = _run_sweep(target, chains, config.independence_proposals, rng)
            steps.append(chains.weights)
        trace = np.array(steps)
        ess, r_hat = compute_effective_sample_size(trace), compute_rhat(trace)
        if ess >= MIN_ESS and r_hat <= MAX_RHAT:
            break
    stride = len(trace) // config.draws_per_chain
    draws = np.concatenate(trace[::-stride][: config.draws_per_chain])
    return PosteriorSample(draws, len(state.choices), ess, r_hat, trace=trace)


def _run_sweep(
    target: TargetDistribution, chains: ChainStates, proposal_count: int, rng: np.random.Generator
) -> ChainStates:
    """Advance each chain by `proposal_count` independence proposals and one pCN step."""
    chain_count = len(chains.z)
    if proposal_count:
        proposals = target.draw_proposals(chain_count * proposal_count, rng)
        chains = _run_metropolis([chains, proposals], chain_count, rng)
    noise = rng.standard_normal(chains.z.shape, dtype=np.float32)
    z = (1 - PCN_STEP_SIZE**2) ** 0.5 * chains.z + PCN_STEP_SIZE * noise
    return _run_metropolis([chains, target.evaluate_states(chains.hypotheses, z)], chain_count, rng)


def _run_metropolis(
    batches: list[ChainStates], chain_count: int, rng: np.random.Generator
) -> ChainStates:
    """Accept or reject proposals in turn, and return the final states.

    The first `chain_count` states are the chains. Each further block has a proposal for each chain.
    """
    states = batches[0]
    if len(batches) > 1:
        states = ChainStates._make(map(np.concatenate, zip(*batches, strict=True)))
    current, *blocks = np.arange(len(states.z)).reshape(-1, chain_count)
    for proposed in blocks:
        log_acceptance = states.log_ratios[proposed] - states.log_ratios[current]
        current = np.where(log_acceptance > -rng.exponential(size=chain_count), proposed, current)
    return states.take(current)
