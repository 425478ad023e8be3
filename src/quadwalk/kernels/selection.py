"""A sparse accumulator, and the top k of its sums."""

import threading
from typing import Any, NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse, prefetch_row

u32, u64 = np.uint32, np.uint64

_LOW = u64(0xFFFFFFFF)
# Added to every term, so that a column that was reached never sums to zero.
_EPSILON = np.float32(1e-30)
_LARGEST = np.float32(3e38)
_ALL = -1  # as a count of reached columns: the row is treated as dense
_RANK_SORT_MIN, _RANK_SORT_MAX = 12, 300  # run lengths at which rank sort beats Shell sort

_local = threading.local()
# Numba compiles a callee anew for a literal argument, but not for this zero.
ZERO: Any = np.int64(0)
FULL_DEPTH = np.inf  # read whole rows


class Accumulator(NamedTuple):
    """One thread's work arrays for summing a row."""

    sums: np.ndarray  # one for each column, zero between rows
    columns: np.ndarray  # the columns reached so far
    scores: np.ndarray  # their final sums
    bits: np.ndarray  # `scores` read as integers, which sort as positive floats do
    keys: np.ndarray
    ones: np.ndarray  # the neutral scale


def accumulator_for(width: int) -> Accumulator:
    """This thread's accumulator for rows of `width` columns. It may have room for more."""
    if not hasattr(_local, "accumulator") or len(_local.accumulator.sums) < width:
        scores = np.zeros(width + 1, np.float32)
        _local.accumulator = Accumulator(
            np.zeros(width, np.float32),
            np.zeros(width + 1, np.uint32),
            scores,
            scores.view(np.uint32),
            np.zeros(width + 1, np.uint64),
            np.ones(width, np.float32),
        )
    return _local.accumulator


@kernel
def _row_prefix(indptr: np.ndarray, row: int, most: float) -> tuple[int, int]:
    start, stop = indptr[row], indptr[row + 1]
    return start, start + int(most) + 1 if 0 <= most < stop - start - 1 else stop


@kernel
def accumulate(
    sources: np.ndarray,
    weights: np.ndarray,
    table: Sparse,
    depth: float,
    accumulator: Accumulator,
    reached: int,
) -> int:
    """Add the weighted rows `sources` of `table`, and return how many columns are reached.

    A row gives only its first `depth` entries for each unit of weight.
    """
    indptr, indices, values, width = table
    sums, columns = accumulator.sums, accumulator.columns
    count, room, steps = u64(reached), u64(len(sums)), 0
    for position in range(len(sources)):
        start, stop = _row_prefix(indptr, sources[position], weights[position] * depth)
        steps += stop - start
    # With more steps than columns, it is quicker to take them all than to note which are reached.
    dense = steps > width or reached == _ALL
    for position in range(len(sources)):
        source, weight = sources[position], weights[position]
        if weight == 0:
            continue
        soon = min(position + 2, len(sources) - 1)
        prefetch_row(indices, values, *_row_prefix(indptr, sources[soon], weights[soon] * depth))
        start, stop = _row_prefix(indptr, source, weight * depth)
        if dense:
            for entry in range(u64(start), u64(stop)):
                sums[indices[entry]] += weight * values[entry] + _EPSILON
            continue
        for entry in range(u64(start), u64(stop)):
            column = indices[entry]
            before = sums[column]
            # Always write and sometimes advance: a branch here would be mispredicted often.
            columns[min(count, room)] = column
            count += u64(before == 0)
            sums[column] = before + (weight * values[entry] + _EPSILON)
    return _ALL if dense else int(np.int64(min(count, room)))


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
        unsorted = np.empty(count, np.uint64)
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


@kernel
def _count_from(bits: np.ndarray, count: int, threshold: int) -> int:
    passing = u32(0)
    for position in range(u64(count)):
        passing = u32(passing + u32(bits[position] >= u32(threshold)))
    return int(np.int64(passing))


@kernel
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
    threshold, too_high = ZERO + 1, np.int64(most) + 1
    passing = _count_from(bits, count, threshold)
    k = max(min(k, passing), 0)
    # Counting vectorises and sorting does not, so bisect for a threshold that few more than k pass.
    while passing > k + k // 8 + 2 and too_high - threshold > 1:
        middle = (threshold + too_high) // 2
        above = _count_from(bits, count, middle)
        threshold, too_high, passing = (
            (middle, too_high, above) if above >= k else (threshold, middle, passing)
        )
    kept = u64(0)
    for position in range(u64(count)):
        keys[kept] = (_LOW - u64(bits[position])) << u64(32) | u64(columns[position])
        kept += u64(bits[position] >= threshold)
    sort_keys(keys, ZERO, passing)
    for position in range(k):
        columns[position], bits[position] = (
            keys[position] & _LOW,
            _LOW - (keys[position] >> u64(32)),
        )
    return k


@kernel
def pop_top_k(
    accumulator: Accumulator, reached: int, scale: np.ndarray, excluded: np.ndarray, k: int
) -> int:
    """`select` among the sums, each multiplied by its column's `scale`, and reset them.

    `scale` has one value for each column of the accumulated table.
    """
    sums, columns, scores = accumulator.sums, accumulator.columns, accumulator.scores
    for column in excluded:
        sums[column] = 0
    if reached == _ALL:
        for column in range(len(scale)):
            columns[column], scores[column], sums[column] = column, sums[column] * scale[column], 0
        return select(accumulator, len(scale), k)
    for position in range(u64(reached)):
        column = columns[position]
        scores[position], sums[column] = sums[column] * scale[column], 0
    return select(accumulator, reached, k)
