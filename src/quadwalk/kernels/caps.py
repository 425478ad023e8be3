"""Greedy selection under a limit on each group of items."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch


def within_caps(ranked: Sparse, groups: Sparse, limits: np.ndarray, k: int) -> np.ndarray:
    """Mark the first `k` entries of each row that put no group over its limit.

    `groups` is (n_items, n_groups), and `limits` is (n_groups,).
    """
    chosen = np.zeros(len(ranked.indices), np.bool_)
    _within_caps(ranked, groups, limits, k, scratch("group counts", len(limits), np.int64), chosen)
    return chosen


@kernel
def _within_caps(
    ranked: Sparse,
    groups: Sparse,
    limits: np.ndarray,
    k: int,
    counts: np.ndarray,
    chosen: np.ndarray,
) -> None:
    indptr, indices, _, _ = groups
    for row in range(len(ranked.indptr) - 1):
        entries, free = range(ranked.indptr[row], ranked.indptr[row + 1]), k
        for entry in entries:
            item, fits = ranked.indices[entry], free > 0
            for link in range(indptr[item], indptr[item + 1]):
                fits = fits and counts[indices[link]] < limits[indices[link]]
            if fits:
                chosen[entry] = True
                free -= 1
                for link in range(indptr[item], indptr[item + 1]):
                    counts[indices[link]] += 1
        for entry in entries:
            item = ranked.indices[entry]
            for link in range(indptr[item], indptr[item + 1]):
                counts[indices[link]] = 0
