"""Variational Bayesian regression of each row's ratings on uncertain factors."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import vector_kernel
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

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
    sweeps: int = 1,
) -> float:
    """Move `own` toward its posterior, in place, and return the expected squared error.

    A rating is its row of `own` dotted with its column's row of `other`, plus noise of variance
    `noise`. The prior has one row of variances for all; a zero there pins that factor.
    """
    factors, lengths = own.mean.shape[1], ratings.lengths

    def refine_block(span: tuple[int, int]) -> float:
        start, stop = span
        columns = np.empty((factors + 1, lengths[start:stop].max(initial=0)), np.float32)
        sums = np.empty((2, factors), np.float32)
        return _refine(own, ratings, other, prior, noise, sweeps, start, stop, columns, sums)

    rows = 1 + _BLOCK_RATINGS * ratings.height // (len(ratings.indices) + 1)
    return sum(in_parallel(refine_block, spans(ratings.height, rows)))


@vector_kernel
def _refine(
    own: Beliefs,
    ratings: Sparse,
    other: Beliefs,
    prior: Beliefs,
    noise: float,
    sweeps: int,
    start: int,
    stop: int,
    columns: np.ndarray,
    sums: np.ndarray,
) -> float:
    indptr, indices, values, _ = ratings
    mean, variance = own
    other_mean, other_variance = other
    factors, total = mean.shape[1], 0.0
    errors, squares, doubts = columns[factors], sums[0], sums[1]
    for row in range(start, stop):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        for k in range(factors):
            squares[k] = doubts[k] = 0
        for n in range(count):
            partner, guess = indices[first + n], np.float32(0)
            for k in range(factors):
                guess += mean[row, k] * other_mean[partner, k]
            errors[n] = values[first + n] - guess
            for k in range(factors):
                squares[k] += other_mean[partner, k] * other_mean[partner, k]
                doubts[k] += other_variance[partner, k]
            for k in range(factors):
                columns[k, n] = other_mean[partner, k]
        for _ in range(sweeps):
            for k in range(factors):
                pull = np.float32(0)
                for n in range(count):
                    pull += columns[k, n] * errors[n]
                freedom, now = prior.variance[0, k], mean[row, k]
                damping = 1 / (noise + freedom * (squares[k] + doubts[k]))
                force = freedom * (pull - doubts[k] * now) + noise * (prior.mean[row, k] - now)
                step = np.float32(force * damping)
                mean[row, k], variance[row, k] = now + step, noise * freedom * damping
                for n in range(count):
                    errors[n] -= step * columns[k, n]
        for n in range(count):
            total += errors[n] * errors[n]
        for k in range(factors):
            total += variance[row, k] * (squares[k] + doubts[k])
            total += mean[row, k] * mean[row, k] * doubts[k]
    return total
