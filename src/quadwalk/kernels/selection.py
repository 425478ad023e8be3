"""A sparse accumulator, and the top k of its sums."""

import threading
from typing import Any, NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel, on_stack, prefetch, subkernel
from quadwalk.kernels.masks import MASK_BITS, at_least, lowest_bit
from quadwalk.kernels.sparse import Sparse, prefetch_row

u32, u64 = np.uint32, np.uint64

_LOW = u64(0xFFFFFFFF)
# Added to every term, so that a column that was reached never sums to zero.
_EPSILON = np.float32(1e-30)
_LARGEST = np.float32(3e38)
_DENSE = 1 << 40  # as a count of steps: too many for a table of any width
_LARGEST_STEP = 3 << 23  # in the bits of a float32, a factor of 8: thresholds lie near the best
_RANK_SORT_MIN, _RANK_SORT_MAX = 12, 300  # run lengths at which rank sort beats Shell sort
_RANK_SORT_ROOM = _RANK_SORT_MAX + 32

_local = threading.local()
# Numba compiles a callee anew for a literal argument, but not for this zero.
ZERO: Any = np.int64(0)
FULL_DEPTH = np.inf  # read whole rows


class Accumulator(NamedTuple):
    """One thread's work arrays for summing a row."""

    sums: np.ndarray  # one for each column, zero between rows
    columns: np.ndarray  # the columns reached so far, each as often as it was
    scores: np.ndarray  # their final sums
    bits: np.ndarray  # `scores` read as integers, which sort as positive floats do
    keys: np.ndarray
    ones: np.ndarray  # the neutral scale


def accumulator_for(width: int) -> Accumulator:
    """This thread's accumulator for rows of `width` columns. It may have room for more."""
    accumulator: Accumulator | None = getattr(_local, "accumulator", None)
    if accumulator is None or len(accumulator.sums) < width:
        scores = np.zeros(width + MASK_BITS, np.float32)
        accumulator = _local.accumulator = Accumulator(
            np.zeros(width, np.float32),
            np.zeros(width + 1, np.uint32),
            scores,
            scores.view(np.uint32),
            np.zeros(width + 1, np.uint64),
            np.ones(width, np.float32),
        )
    return accumulator


@subkernel
def _row_prefix(indptr: np.ndarray, row: int, most: float) -> tuple[int, int]:
    start, stop = indptr[row], indptr[row + 1]
    return start, start + int(most) + 1 if 0 <= most < stop - start - 1 else stop


@subkernel
def is_dense(steps: int, width: int) -> bool:
    """Whether it is quicker to read all the columns after so many steps than to note them."""
    return 2 * steps > width


@subkernel
def accumulate(
    sources: np.ndarray,
    weights: np.ndarray,
    table: Sparse,
    depth: float,
    accumulator: Accumulator,
    steps: int,
) -> int:
    """Add the weighted rows `sources` of `table`, and their entries to the count of `steps`.

    A row gives only its first `depth` entries for each unit of weight.
    """
    indptr, indices, values, width = table
    sums, columns = accumulator.sums, accumulator.columns
    for position in range(len(sources)):
        source, weight = sources[position], weights[position]
        if weight == 0:
            continue
        soon = min(position + 3, len(sources) - 1)
        prefetch(indptr, np.int64(sources[min(position + 8, len(sources) - 1)]))
        prefetch_row(indices, values, *_row_prefix(indptr, sources[soon], weights[soon] * depth))
        start, stop = _row_prefix(indptr, source, weight * depth)
        for entry in range(u64(start), u64(stop)):
            sums[indices[entry]] += weight * values[entry] + _EPSILON
        if not is_dense(steps + stop - start, width):
            for entry in range(u64(stop - start)):
                columns[u64(steps) + entry] = indices[u64(start) + entry]
        steps += stop - start
    return _DENSE if is_dense(steps, width) else steps


@kernel
def sort_keys(keys: np.ndarray, start: int, stop: int) -> None:
    """Sort distinct keys: quicker on the short runs met here than `sort`, and to compile."""
    ordered = start + 1
    while ordered < stop and keys[ordered - 1] < keys[ordered]:
        ordered += 1
    if ordered >= stop:
        return
    if _RANK_SORT_MIN < stop - start <= _RANK_SORT_MAX:
        # A key's position is the number of smaller ones, and counting needs no branch.
        count = (stop - start + 31) & -32
        unsorted = on_stack(_RANK_SORT_ROOM, np.uint64)
        for position in range(count):
            unsorted[position] = keys[start + position] if position < stop - start else ~u64(0)
        for position in range(stop - start):
            key, smaller = unsorted[position], 0
            for other in range(u64(count)):
                smaller += unsorted[other] < key
            keys[u64(start + smaller)] = key
        return
    gap = 1
    while 9 * gap < stop - start:
        gap = 3 * gap + 1
    while gap:
        for end in range(start + gap, stop):
            key, position = keys[u64(end)], end
            while position - gap >= start and keys[u64(position - gap)] > key:
                keys[u64(position)] = keys[u64(position - gap)]
                position -= gap
            keys[u64(position)] = key
        gap //= 3


@subkernel
def _count_from(bits: np.ndarray, count: int, threshold: int) -> int:
    passing = u32(0)
    for position in range(u64(count)):
        passing = u32(passing + u32(bits[position] >= u32(threshold)))
    return int(np.int64(passing))


@subkernel
def select(accumulator: Accumulator, count: int, k: int) -> int:
    """Sort the best `k` columns that score above 0 to the front, ties to the lower one."""
    columns, scores, bits, keys = (
        accumulator.columns,
        accumulator.scores,
        accumulator.bits,
        accumulator.keys,
    )
    most = u32(0)
    for position in range(u64(count)):
        scores[position] = (
            min(scores[position], _LARGEST) if scores[position] > 0 else np.float32(0)
        )
    for position in range(u64(count)):
        most = max(most, bits[position])
    threshold, too_high = ZERO + 1, ZERO + np.int64(most) + 1
    passing = _count_from(bits, count, threshold)
    k = max(min(k, passing), 0)
    # Counting vectorises and sorting does not, so bisect for a threshold that few more than k pass.
    while passing > k + k // 8 + 2 and too_high - threshold > 1:
        middle = max((threshold + too_high) // 2, too_high - _LARGEST_STEP)
        above = _count_from(bits, count, middle)
        threshold, too_high, passing = (
            (middle, too_high, above) if above >= k else (threshold, middle, passing)
        )
    kept = u64(0)
    for first in range(0, count, MASK_BITS):
        mask = at_least(bits, first, threshold) & ~u64(0) >> u64(max(first + MASK_BITS - count, 0))
        while mask:
            entry, mask = u64(first) + lowest_bit(mask), mask & (mask - u64(1))
            keys[kept] = (_LOW - u64(bits[entry])) << u64(32) | u64(columns[entry])
            kept += u64(1)
    sort_keys(keys, ZERO, passing)
    for position in range(k):
        columns[position], bits[position] = (
            keys[position] & _LOW,
            _LOW - (keys[position] >> u64(32)),
        )
    return k


@subkernel
def pop(accumulator: Accumulator, steps: int, scale: np.ndarray, excluded: np.ndarray) -> int:
    """Move the sums to `scores`, each times its column's `scale`, and return how many there are.

    `scale` has one value for each column of the accumulated table. A column's repeats score 0.
    """
    sums, columns, scores = accumulator.sums, accumulator.columns, accumulator.scores
    for column in excluded:
        sums[column] = 0
    if is_dense(steps, len(scale)):
        for column in range(u64(len(scale))):
            columns[column], scores[column], sums[column] = column, sums[column] * scale[column], 0
        return len(scale)
    for position in range(u64(steps)):
        column = columns[position]
        scores[position], sums[column] = sums[column] * scale[column], 0
    return steps
