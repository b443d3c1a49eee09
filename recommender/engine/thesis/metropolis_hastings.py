"""Section 3.3: a Metropolis-Hastings walk on a grid, over the prior truncated by constraints."""

from collections.abc import Callable
from functools import cache

import numpy as np
lazy import numba

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.thesis.config import ThesisConfig


def sample_chain(
    rows: Floats, start: Floats, config: ThesisConfig, rng: np.random.Generator
) -> Floats:
    """Return the thinned chain. The grid is anchored at `start`, so a narrow cone has a point."""
    if not len(start):
        return np.empty((config.samples, 0))
    # A step that proposes no move changes nothing, so only the number of proposals is drawn.
    steps = np.full(config.samples, config.lag)
    steps[0] += config.burn_in
    return _compile_walk()(
        np.ascontiguousarray(rows.T, dtype=np.float64),
        np.array(start, dtype=np.float64),
        rng.binomial(steps, 1 - config.stay_chance),
        float(config.grid_step),
        float(config.jump_chance),
        config.longest_jump,
        float(config.prior_deviation),
        rng,
    )


@cache
def _compile_walk() -> Callable[..., Floats]:
    try:
        njit = numba.njit
    except ImportError as error:
        raise ImportError("The thesis strategy needs numba: pip install numba") from error
    walk: Callable[..., Floats] = njit(nogil=True)(_walk)
    return walk


def _walk(
    columns: Floats,
    weights: Floats,
    proposal_counts: RowIndices,
    grid_step: float,
    jump_probability: float,
    max_jump_cells: int,
    deviation: float,
    rng: np.random.Generator,
) -> Floats:
    """Run algorithms 2 and 3, with `proposal_counts[i]` proposals before sample `i`."""
    weight_count, row_count = columns.shape
    samples = np.empty((len(proposal_counts), weight_count))
    slack = np.zeros(row_count)
    for axis in range(weight_count):
        for row in range(row_count):
            slack[row] += columns[axis, row] * weights[axis]
    for sample in range(len(proposal_counts)):
        for _ in range(proposal_counts[sample]):
            neighbour = int(rng.random() * 2 * weight_count)
            axis, move = neighbour >> 1, grid_step * (2 * (neighbour & 1) - 1)
            if rng.random() < jump_probability:
                move *= 2 + int(rng.random() * (max_jump_cells - 1))
            old_weight, new_weight = weights[axis], weights[axis] + move
            # The tolerance keeps the faces of the cube, where the walk starts, reachable.
            if abs(new_weight) > 1 + 1e-9:
                continue
            violation_count = 0
            for row in range(row_count):
                violation_count += slack[row] + move * columns[axis, row] <= 1e-12
            if violation_count:
                continue
            log_ratio, uniform = (
                (old_weight * old_weight - new_weight * new_weight) / (2 * deviation**2),
                rng.random(),
            )
            # exp(x) >= 1 + x, so most moves are accepted without computing it.
            if uniform < 1 + log_ratio or uniform < np.exp(log_ratio):
                weights[axis] = new_weight
                for row in range(row_count):
                    slack[row] += move * columns[axis, row]
        for axis in range(weight_count):
            samples[sample, axis] = min(max(weights[axis], -1.0), 1.0)
    return samples
