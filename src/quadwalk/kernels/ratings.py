"""Variational Bayesian regression of each row's ratings on uncertain factors."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

FACTORS = 2 * LANES
_BLOCK_RATINGS = 100_000


class Posterior(NamedTuple):
    """Independent Gaussians: a row for each user or item, a column for each factor."""

    mean: np.ndarray
    variance: np.ndarray


def refine(
    own: Posterior,
    ratings: Sparse,
    other: Posterior,
    prior: Posterior,
    noise: float,
    steps: int,
) -> float:
    """Move `own` toward its posterior, in place, and return the expected squared error.

    A rating is its row of `own` dotted with its column's row of `other`, plus noise of variance
    `noise`. The prior has one row of variances for all; a zero there pins that factor.
    """

    def refine_block(span: tuple[int, int]) -> float:
        return _refine(own, ratings, other, prior, noise, steps, *span)

    rows = 1 + _BLOCK_RATINGS * ratings.height // (len(ratings.indices) + 1)
    return sum(in_parallel(refine_block, spans(ratings.height, rows)))


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    lanes = splat(0)
    for k in range(0, FACTORS, LANES):
        lanes += load(left, (k,)) * load(right, (k,))
    return total(lanes)


@kernel
def _pull(
    partners: np.ndarray, targets: np.ndarray, means: np.ndarray, own: np.ndarray, out: np.ndarray
) -> np.float32:
    """Write the partners' `means` summed by the errors of `own`, and return the squared error."""
    own_low, own_high = load(own, (0,)), load(own, (LANES,))
    low, high, squared = splat(0), splat(0), np.float32(0)
    for n in range(len(partners)):
        other_low, other_high = load(means, (partners[n], 0)), load(means, (partners[n], LANES))
        # From zero, so that each product has just one sum to be fused with.
        error = targets[n] - total(splat(0) + own_low * other_low + own_high * other_high)
        low, high = low + error * other_low, high + error * other_high
        squared += error * error
    store(out, (0,), low)
    store(out, (LANES,), high)
    return squared


@kernel
def _refine(
    own: Posterior,
    ratings: Sparse,
    other: Posterior,
    prior: Posterior,
    noise: float,
    steps: int,
    start: int,
    stop: int,
) -> float:
    (indptr, indices, values, _), (mean, variance) = ratings, own
    work = np.zeros((8, FACTORS), np.float32)  # unpacking it would hide that rows are contiguous
    squares, doubts, stiffness, scaled = work[0], work[1], work[2], work[3]
    pull, force, way, bend = work[4], work[5], work[6], work[7]
    nothing, expected = np.zeros(indptr[stop] - indptr[start], np.float32), 0.0
    for k in range(FACTORS):
        stiffness[k] = noise / max(prior.variance[0, k], 1e-20)
    for row in range(start, stop):
        partners, now = indices[indptr[row] : indptr[row + 1]], mean[row]
        for k in range(0, FACTORS, LANES):
            squared, doubted = splat(0), splat(0)
            for partner in partners:
                lanes = load(other.mean, (partner, k))
                squared += lanes * lanes
                doubted += load(other.variance, (partner, k))
            store(squares, (k,), squared)
            store(doubts, (k,), doubted)
        for k in range(FACTORS):
            variance[row, k] = np.float32(noise) / (stiffness[k] + squares[k] + doubts[k])
        error, before = (
            _pull(partners, values[indptr[row] :], other.mean, now, pull),
            np.float32(np.inf),
        )
        # Conjugate gradients, with the variances to precondition them.
        for _ in range(steps):
            for k in range(FACTORS):
                force[k] = (
                    pull[k] - doubts[k] * now[k] + stiffness[k] * (prior.mean[row, k] - now[k])
                )
                scaled[k] = force[k] * variance[row, k]
            energy = _dot(force, scaled)
            if not energy > 1e-12:
                break
            kept, before = np.float32(energy / before), energy
            for k in range(FACTORS):
                way[k] = scaled[k] + kept * way[k]
                scaled[k] = (doubts[k] + stiffness[k]) * way[k]
            stretch = _pull(partners, nothing, other.mean, way, bend)
            length = _dot(force, way) / (stretch + _dot(scaled, way))
            error += length * (length * stretch - 2 * _dot(pull, way))
            for k in range(FACTORS):
                now[k], pull[k] = now[k] + length * way[k], pull[k] + length * bend[k]
        for k in range(FACTORS):
            squares[k], scaled[k] = squares[k] + doubts[k], now[k] * doubts[k]
        expected += float(error + _dot(variance[row], squares) + _dot(now, scaled))
    return expected
