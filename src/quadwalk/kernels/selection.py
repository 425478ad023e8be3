"""Adding up weights over cells, and picking the heaviest cells in order."""

import threading
from typing import Any, NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse, fetch

u32, u64 = np.uint32, np.uint64

# A positive float sorts as its bits do, and its top bits name a narrow band of values.
_BAND_SHIFT = u32(18)
_BANDS = 1 << 14
_LOW = u64(0xFFFFFFFF)
# Added to every weight, so that a cell once reached is never zero.
_TRACE = np.float32(1e-30)
_SMALLEST, _LARGEST = np.float32(1e-44), np.float32(3e38)
_SCOUTS = 8

_local = threading.local()
# Numba compiles a callee anew for a literal argument, but not for this zero.
NOTHING: Any = np.int64(0)


class Tally(NamedTuple):
    """One thread's work arrays for summing a row."""

    sums: np.ndarray  # one for each cell, zero between rows
    cells: np.ndarray  # the cells reached so far
    scores: np.ndarray  # their final sums
    bits: np.ndarray  # `scores`, read as integers
    keys: np.ndarray
    bands: np.ndarray  # zero between rows


def tally_for(width: int) -> Tally:
    """This thread's tally for rows of `width` cells. It may have room for more."""
    if not hasattr(_local, "tally") or len(_local.tally.sums) < width:
        scores = np.zeros(width + 1, np.float32)
        _local.tally = Tally(
            np.zeros(width, np.float32),
            np.zeros(width + 1, np.uint32),
            scores,
            scores.view(np.uint32),
            np.zeros(width + 1, np.uint64),
            np.zeros(_BANDS, np.uint32),
        )
    return _local.tally


@kernel
def spread(
    sources: np.ndarray, weights: np.ndarray, table: Sparse, tally: Tally, reached: int
) -> int:
    """Add the weighted rows `sources` of `table` to the tally; return the cells now reached."""
    indptr, indices, values, _ = table
    sums, cells = tally.sums, tally.cells
    count, room = u64(reached), u64(len(sums))
    for place in range(len(sources)):
        source, weight = sources[place], weights[place]
        if weight == 0:
            continue
        ahead = sources[min(place + 1, len(sources) - 1)]
        fetch(indices, values, indptr[ahead], indptr[ahead + 1])
        for entry in range(u64(indptr[source]), u64(indptr[source + 1])):
            cell = indices[entry]
            before = sums[cell]
            # Always write and sometimes advance: a branch here would be mispredicted often.
            cells[min(count, room)] = cell
            count += u64(before == 0)
            sums[cell] = before + (weight * values[entry] + _TRACE)
    return int(np.int64(min(count, room)))


@kernel
def sort_keys(keys: np.ndarray, start: int, stop: int) -> None:
    """Shell sort: quick on the short runs met here, and far quicker to compile than `sort`."""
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
def select(tally: Tally, count: int, k: int) -> int:
    """Move the best `k` of `count` scored cells to the front, in order, ties to the lower cell."""
    cells, bits, keys, bands = tally.cells, tally.bits, tally.keys, tally.bands
    k = min(k, count)
    if k == 0:
        return 0
    top, bottom = u32(0), u32(_BANDS)
    for place in range(u64(count)):
        band = u32(bits[place] >> _BAND_SHIFT)
        bands[band] += 1
        top, bottom = max(top, band), min(bottom, band)

    # Only the bands that hold the best k are laid out and sorted.
    lowest, total = np.int64(top) + 1, 0
    while total < k:
        lowest -= 1
        size = bands[lowest]
        bands[lowest] = total
        total += size
    threshold = u32(lowest << _BAND_SHIFT)
    for place in range(u64(count)):
        if bits[place] >= threshold:
            band = u32(bits[place] >> _BAND_SHIFT)
            keys[bands[band]] = (_LOW - u64(bits[place])) << u64(32) | u64(cells[place])
            bands[band] += 1
    start = NOTHING
    for upper in range(np.int64(top), lowest - 1, -1):
        stop = NOTHING + bands[upper]
        if stop - start > 1:
            sort_keys(keys, start, stop)
        start = stop
    for used in range(u64(bottom), u64(top) + u64(1)):
        bands[used] = 0

    for place in range(k):
        cells[place], bits[place] = keys[place] & _LOW, _LOW - (keys[place] >> u64(32))
    return k


@kernel
def harvest(tally: Tally, reached: int, gate: np.ndarray, banned: np.ndarray, k: int) -> int:
    """Empty the sums, and `select` among the positive ones, each multiplied by its gate."""
    sums, cells, scores = tally.sums, tally.cells, tally.scores
    for cell in banned:
        sums[cell] = 0
    # The k-th best of the first few cells is a bar that most of the others fail at a glance.
    start, stop = NOTHING, _SCOUTS * k if reached > 3 * _SCOUTS * k else reached
    kept, bar = NOTHING, _SMALLEST
    while start < reached:
        count = u64(kept)
        for place in range(u64(start), u64(stop)):
            cell = cells[place]
            score = sums[cell] * gate[cell]
            sums[cell] = 0
            cells[count], scores[count] = cell, min(score, _LARGEST)
            count += u64(score >= bar)
        kept = select(tally, NOTHING + np.int64(count), k)
        bar = scores[k - 1] if 0 < k == kept else bar
        start, stop = stop, reached
    return kept
