"""Variational Bayesian regression of each row's ratings on uncertain factors."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel, vector_kernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

FACTORS = 2 * LANES
_BLOCK_RATINGS = 100_000


class Beliefs(NamedTuple):
    """Independent Gaussians: a row for each user or item, a column for each factor."""

    mean: np.ndarray
    variance: np.ndarray


def refine(
    own: Beliefs,
    ratings: Sparse,
    other: Beliefs,
    prior: Beliefs,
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
def _pull(
    partners: np.ndarray, targets: np.ndarray, means: np.ndarray, own: np.ndarray, out: np.ndarray
) -> np.float32:
    """Write the partners' `means` summed by the errors of `own`, and return the squared error."""
    own_low, own_high = load(own, (0,)), load(own, (LANES,))
    low, high, squared = splat(0), splat(0), np.float32(0)
    for n in range(len(partners)):
        other_low, other_high = load(means, (partners[n], 0)), load(means, (partners[n], LANES))
        error = targets[n] - total(own_low * other_low + own_high * other_high)
        low, high = low + error * other_low, high + error * other_high
        squared += error * error
    store(out, (0,), low)
    store(out, (LANES,), high)
    return squared


@vector_kernel
def _refine(
    own: Beliefs,
    ratings: Sparse,
    other: Beliefs,
    prior: Beliefs,
    noise: float,
    steps: int,
    start: int,
    stop: int,
) -> float:
    (indptr, indices, values, _), (mean, variance) = ratings, own
    work = np.zeros((7, FACTORS), np.float32)  # unpacking it would hide that rows are contiguous
    squares, doubts, stiffness = work[0], work[1], work[2]
    pull, force, way, bend = work[3], work[4], work[5], work[6]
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
            energy = np.float32(0)
            for k in range(FACTORS):
                force[k] = (
                    pull[k] - doubts[k] * now[k] + stiffness[k] * (prior.mean[row, k] - now[k])
                )
                energy += force[k] * force[k] * variance[row, k]
            if not energy > 1e-12:
                break
            kept, before = np.float32(energy / before), energy
            for k in range(FACTORS):
                way[k] = force[k] * variance[row, k] + kept * way[k]
            stretch = _pull(partners, nothing, other.mean, way, bend)
            curvature, gain, slope = stretch, np.float32(0), np.float32(0)
            for k in range(FACTORS):
                curvature += (doubts[k] + stiffness[k]) * way[k] * way[k]
                gain, slope = gain + pull[k] * way[k], slope + force[k] * way[k]
            length = slope / curvature
            error += length * (length * stretch - 2 * gain)
            for k in range(FACTORS):
                now[k], pull[k] = now[k] + length * way[k], pull[k] + length * bend[k]
        doubt = np.float32(0)
        for k in range(FACTORS):
            doubt += variance[row, k] * (squares[k] + doubts[k]) + now[k] * now[k] * doubts[k]
        expected += float(error + doubt)
    return expected
