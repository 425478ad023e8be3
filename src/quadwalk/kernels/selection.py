"""Adding up weights over cells, and picking the heaviest cells in order."""

import threading
from typing import Any, NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse, fetch

u32, u64 = np.uint32, np.uint64

_LOW = u64(0xFFFFFFFF)
# Added to every weight, so that a cell once reached is never zero.
_TRACE = np.float32(1e-30)
_LARGEST = np.float32(3e38)
_ALL = -1  # as a count of cells reached: every one
_FEW, _SOME = 12, 300  # lengths of runs at which another way of sorting gets quicker

_local = threading.local()
# Numba compiles a callee anew for a literal argument, but not for this zero.
NOTHING: Any = np.int64(0)
WHOLE = np.inf  # as a depth


class Accumulator(NamedTuple):
    """One thread's work arrays for summing a row."""

    sums: np.ndarray  # one for each cell, zero between rows
    cells: np.ndarray  # the cells reached so far
    scores: np.ndarray  # their final sums
    bits: np.ndarray  # `scores` read as integers, which sort as positive floats do
    keys: np.ndarray
    ones: np.ndarray  # the gate that lets every cell through


def accumulator_for(width: int) -> Accumulator:
    """This thread's accumulator for rows of `width` cells. It may have room for more."""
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
def _front(indptr: np.ndarray, row: int, most: float) -> tuple[int, int]:
    start, stop = indptr[row], indptr[row + 1]
    return start, start + int(most) + 1 if 0 <= most < stop - start - 1 else stop


@kernel
def spread(
    sources: np.ndarray,
    weights: np.ndarray,
    table: Sparse,
    depth: float,
    accumulator: Accumulator,
    reached: int,
) -> int:
    """Add the weighted rows `sources` of `table` to the accumulator; return the cells now reached.

    A row gives only its first `depth` entries for each unit of weight.
    """
    indptr, indices, values, width = table
    sums, cells = accumulator.sums, accumulator.cells
    count, room, steps = u64(reached), u64(len(sums)), 0
    for place in range(len(sources)):
        start, stop = _front(indptr, sources[place], weights[place] * depth)
        steps += stop - start
    # With more steps than cells, it is quicker to take them all than to note which are reached.
    crowded = steps > width or reached == _ALL
    for place in range(len(sources)):
        source, weight = sources[place], weights[place]
        if weight == 0:
            continue
        soon = min(place + 2, len(sources) - 1)
        fetch(indices, values, *_front(indptr, sources[soon], weights[soon] * depth))
        start, stop = _front(indptr, source, weight * depth)
        if crowded:
            for entry in range(u64(start), u64(stop)):
                sums[indices[entry]] += weight * values[entry] + _TRACE
            continue
        for entry in range(u64(start), u64(stop)):
            cell = indices[entry]
            before = sums[cell]
            # Always write and sometimes advance: a branch here would be mispredicted often.
            cells[min(count, room)] = cell
            count += u64(before == 0)
            sums[cell] = before + (weight * values[entry] + _TRACE)
    return _ALL if crowded else int(np.int64(min(count, room)))


@kernel
def sort_keys(keys: np.ndarray, start: int, stop: int) -> None:
    """Sort distinct keys: quicker on the short runs met here than `sort`, and to compile."""
    ordered = start + 1
    while ordered < stop and keys[ordered - 1] < keys[ordered]:
        ordered += 1
    if ordered >= stop:
        return
    if _FEW < stop - start <= _SOME:
        # A key's place is the number of smaller ones, which is counted with no branch to foresee.
        count = (stop - start + 31) & -32
        unsorted = np.empty(count, np.uint64)
        for place in range(count):
            unsorted[place] = keys[start + place] if place < stop - start else ~u64(0)
        for place in range(stop - start):
            key, smaller = unsorted[place], 0
            for other in range(u64(count)):
                smaller += unsorted[other] < key
            keys[u64(start + smaller)] = key
        return
    gap = 1
    while 9 * gap < stop - start:
        gap = 3 * gap + 1
    while gap:
        for end in range(start + gap, stop):
            key, place = keys[u64(end)], end
            while place - gap >= start and keys[u64(place - gap)] > key:
                keys[u64(place)] = keys[u64(place - gap)]
                place -= gap
            keys[u64(place)] = key
        gap //= 3


@kernel
def _count_from(bits: np.ndarray, count: int, bar: int) -> int:
    passing = u32(0)
    for place in range(u64(count)):
        passing = u32(passing + u32(bits[place] >= u32(bar)))
    return int(np.int64(passing))


@kernel
def select(accumulator: Accumulator, count: int, k: int) -> int:
    """Move the best `k` cells that score above 0 to the front, in order, ties to the lower cell."""
    cells, scores, bits, keys = (
        accumulator.cells,
        accumulator.scores,
        accumulator.bits,
        accumulator.keys,
    )
    most = u32(0)
    for place in range(u64(count)):
        scores[place] = min(scores[place], _LARGEST) if scores[place] > 0 else np.float32(0)
    for place in range(u64(count)):
        most = max(most, bits[place])
    bar, too_high = NOTHING + 1, np.int64(most) + 1
    passing = _count_from(bits, count, bar)
    k = max(min(k, passing), 0)
    # Counting vectorises and sorting does not, so bisect for a bar that little more than k pass.
    while passing > k + k // 8 + 2 and too_high - bar > 1:
        middle = (bar + too_high) // 2
        above = _count_from(bits, count, middle)
        bar, too_high, passing = (middle, too_high, above) if above >= k else (bar, middle, passing)
    kept = u64(0)
    for place in range(u64(count)):
        keys[kept] = (_LOW - u64(bits[place])) << u64(32) | u64(cells[place])
        kept += u64(bits[place] >= bar)
    sort_keys(keys, NOTHING, passing)
    for place in range(k):
        cells[place], bits[place] = keys[place] & _LOW, _LOW - (keys[place] >> u64(32))
    return k


@kernel
def pop_top_k(
    accumulator: Accumulator, reached: int, gate: np.ndarray, excluded: np.ndarray, k: int
) -> int:
    """Empty the sums, and `select` among them, each multiplied by its gate.

    `gate` is as long as the table that was spread is wide.
    """
    sums, cells, scores = accumulator.sums, accumulator.cells, accumulator.scores
    for cell in excluded:
        sums[cell] = 0
    if reached == _ALL:
        for cell in range(len(gate)):
            cells[cell], scores[cell], sums[cell] = cell, sums[cell] * gate[cell], 0
        return select(accumulator, len(gate), k)
    for place in range(u64(reached)):
        cell = cells[place]
        scores[place], sums[cell] = sums[cell] * gate[cell], 0
    return select(accumulator, reached, k)
