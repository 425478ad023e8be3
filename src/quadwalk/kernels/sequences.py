"""Histories in order of time, and the walk along them."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import NOTHING, Tally, collect, select, sort_keys
from quadwalk.kernels.sparse import Sparse

u64 = np.uint64


def newest_first(indptr: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's entries from the latest back, and for each how many distinct times are later."""
    order, steps, ages = (
        np.empty(len(times), np.int64),
        np.empty(len(times), np.int64),
        times.copy(),
    )
    _newest_first(indptr, times, ages, ages.view(np.uint64), order, steps)
    return order, steps


@kernel
def _newest_first(
    indptr: np.ndarray,
    times: np.ndarray,
    ages: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    steps: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        start, stop, latest, low = indptr[row], indptr[row + 1], -1e300, u64(0)
        for entry in range(start, stop):
            latest = max(latest, times[entry])
        while low < u64(stop - start):
            low = low + low + u64(1)
        # An age sorts as its bits do, and the last few of them make room for the entry's place.
        for entry in range(start, stop):
            ages[entry] = latest - times[entry]
            keys[entry] = keys[entry] & ~low | u64(entry - start)
        sort_keys(keys, start, stop)
        step = 0
        for place in range(start, stop):
            order[place] = start + np.int64(keys[place] & low)
            step += place > start and times[order[place]] != times[order[place - 1]]
            steps[place] = step


def nearby_in_time(
    histories: Sparse, visits: Sparse, weights: np.ndarray, gate: np.ndarray, k: int
) -> Sparse:
    """For each item, the `k` items that histories hold closest to it.

    `histories` has rows newest first, valued by their steps. `visits` is its transpose, valued by
    the place in the row. The middle of `weights` is for the same step, its end for later ones.
    """

    def fill(first: int, tally: Tally, block: Sparse) -> None:
        _nearby(histories, visits, weights, gate, k, first, tally, block)

    steps_a_row = len(weights) * len(visits.indices) / (visits.height + 1)
    return build_rows(fill, visits.height, visits.height, k, steps_a_row)


@kernel
def _nearby(
    histories: Sparse,
    visits: Sparse,
    weights: np.ndarray,
    gate: np.ndarray,
    k: int,
    first: int,
    tally: Tally,
    out: Sparse,
) -> None:
    indptr, items, steps, _ = histories
    sums, cells, reach, itself = tally.sums, tally.cells, len(weights) // 2, np.empty(1, np.uint32)
    for item in range(first, first + len(out.indptr) - 1):
        reached, itself[0] = NOTHING, item
        for visit in range(visits.indptr[item], visits.indptr[item + 1]):
            start, stop = indptr[visits.indices[visit]], indptr[visits.indices[visit] + 1]
            here = start + int(visits.values[visit])
            for near in range(u64(max(start, here - reach)), u64(min(stop, here + reach + 1))):
                other, weight = items[near], weights[u64(reach + int(steps[here] - steps[near]))]
                cells[u64(reached)] = other
                reached += (sums[other] == 0) & (weight > 0)
                sums[other] += weight
        kept = select(tally, collect(tally, reached, gate, itself), k)
        append_row(tally, kept, out, item - first)
