"""Sums and small products in kernels. Unlike BLAS, they round the same in a block of any size."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total


@kernel
def vector_sum(values: np.ndarray) -> np.float32:
    lanes, whole = splat(0), len(values) & -LANES
    for place in range(0, whole, LANES):
        lanes += load(values, (place,))
    summed = total(lanes)
    for place in range(whole, len(values)):
        summed += values[place]
    return summed


@kernel
def add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out += left @ right[: left.shape[1]]`. The rows of `out` are whole lanes."""
    last = len(left) - 1
    for column in range(0, out.shape[1], LANES):
        # Six rows of sums are what the registers of most processors hold.
        for top in range(0, len(left), 6):
            i, j, k = np.uint64(top), np.uint64(min(top + 1, last)), np.uint64(min(top + 2, last))
            p, q = np.uint64(min(top + 3, last)), np.uint64(min(top + 4, last))
            r = np.uint64(min(top + 5, last))
            a, b, c = load(out, (i, column)), load(out, (j, column)), load(out, (k, column))
            d, e, f = load(out, (p, column)), load(out, (q, column)), load(out, (r, column))
            for step in range(np.uint64(left.shape[1])):
                x = load(right, (step, column))
                a, b, c = a + left[i, step] * x, b + left[j, step] * x, c + left[k, step] * x
                d, e, f = d + left[p, step] * x, e + left[q, step] * x, f + left[r, step] * x
            store(out, (i, column), a)
            store(out, (j, column), b)
            store(out, (k, column), c)
            store(out, (p, column), d)
            store(out, (q, column), e)
            store(out, (r, column), f)
