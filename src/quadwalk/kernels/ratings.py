"""Variational Bayesian regression of each row's ratings on uncertain factors."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel, on_stack, subkernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

f32 = np.float32
FACTORS = 2 * LANES
_BLOCK_RATINGS = 100_000  # in one thread's job


class Posterior(NamedTuple):
    """Independent Gaussians: both are (n_users or n_items, FACTORS)."""

    mean: np.ndarray
    variance: np.ndarray


def update_posterior(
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

    def update_block(span: tuple[int, int]) -> float:
        return _update_posterior(own, ratings, other, prior, noise, steps, *span)

    rows = 1 + _BLOCK_RATINGS * ratings.height // (len(ratings.indices) + 1)
    return sum(in_parallel(update_block, spans(ratings.height, rows)))


@subkernel
def _dot(left: np.ndarray, right: np.ndarray) -> f32:
    lanes = splat(0)
    for k in range(0, FACTORS, LANES):
        lanes += load(left, (k,)) * load(right, (k,))
    return total(lanes)


@subkernel
def _data_gradient(
    columns: np.ndarray, targets: np.ndarray, means: np.ndarray, own: np.ndarray, out: np.ndarray
) -> f32:
    """Write sum_n error(n) means[columns[n]] to `out`, and return the squared error.

    With no `targets`, they are all 0.
    """
    own_low, own_high = load(own, (0,)), load(own, (LANES,))
    low, high, squared = splat(0), splat(0), f32(0)
    for n in range(len(columns)):
        other_low, other_high = load(means, (columns[n], 0)), load(means, (columns[n], LANES))
        # From zero, so that each product has just one sum to be fused with.
        error = -total(splat(0) + own_low * other_low + own_high * other_high)
        error += targets[n] if len(targets) else f32(0)
        low, high = low + error * other_low, high + error * other_high
        squared += error * error
    store(out, (0,), low)
    store(out, (LANES,), high)
    return squared


@kernel
def _update_posterior(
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
    squares, variances = on_stack(FACTORS, f32), on_stack(FACTORS, f32)
    precision, gradient = on_stack(FACTORS, f32), on_stack(FACTORS, f32)
    r, z = on_stack(FACTORS, f32), on_stack(FACTORS, f32)
    p, ap = on_stack(FACTORS, f32), on_stack(FACTORS, f32)
    expected = 0.0
    for k in range(FACTORS):
        precision[k] = noise / max(prior.variance[0, k], 1e-20)
    for row in range(start, stop):
        columns, x = indices[indptr[row] : indptr[row + 1]], mean[row]
        for k in range(0, FACTORS, LANES):
            squared, variance_sum = splat(0), splat(0)
            for column in columns:
                lanes = load(other.mean, (column, k))
                squared += lanes * lanes
                variance_sum += load(other.variance, (column, k))
            store(squares, (k,), squared)
            store(variances, (k,), variance_sum)
        for k in range(FACTORS):
            variance[row, k] = f32(noise) / (precision[k] + squares[k] + variances[k])
            p[k] = 0
        error = _data_gradient(columns, values[indptr[row] :], other.mean, x, gradient)
        rz_before = f32(np.inf)
        # Conjugate gradients, preconditioned by the posterior variances: residual r, direction p.
        for _ in range(steps):
            for k in range(FACTORS):
                r[k] = (
                    gradient[k] - variances[k] * x[k] + precision[k] * (prior.mean[row, k] - x[k])
                )
                z[k] = r[k] * variance[row, k]
            rz = _dot(r, z)
            if not rz > 1e-12:
                break
            beta, rz_before = f32(rz / rz_before), rz
            for k in range(FACTORS):
                p[k] = z[k] + beta * p[k]
                z[k] = (variances[k] + precision[k]) * p[k]
            curvature = _data_gradient(columns, values[:0], other.mean, p, ap)
            alpha = _dot(r, p) / (curvature + _dot(z, p))
            error += alpha * (alpha * curvature - 2 * _dot(gradient, p))
            for k in range(FACTORS):
                x[k], gradient[k] = x[k] + alpha * p[k], gradient[k] + alpha * ap[k]
        for k in range(FACTORS):
            squares[k], z[k] = squares[k] + variances[k], x[k] * variances[k]
        expected += float(error + _dot(variance[row], squares) + _dot(x, z))
    return expected
