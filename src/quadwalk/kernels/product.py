"""Sparse rows times a sparse matrix, keeping the best of each row. Nearly all the work is this."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.selection import NOTHING, Tally, collect, select, spread, tally_for
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, scratch, spans
from quadwalk.progress import track

_BLOCK_ENTRIES = 1 << 22
_BLOCK_STEPS = 20_000_000


def product(
    left: Sparse,
    right: Sparse,
    k: int | None = None,
    *,
    gate: np.ndarray | None = None,
    banned: Sparse | None = None,
    label: str = "Walking",
) -> Sparse:
    """The `k` largest entries in each row of `left @ right`, best first, ties to the lower column.

    No value may be negative. `gate` multiplies each column before the choice, so that zero shuts
    it out. `banned` shuts out columns row by row.
    """
    width = right.width
    keep = width if k is None else min(k, width)
    scale = np.ones(width, np.float32) if gate is None else gate.astype(np.float32, copy=False)
    shut = Sparse.empty(left.height, width) if banned is None else banned

    def multiply(span: tuple[int, int]) -> Sparse:
        start, stop = span
        indptr = np.zeros(stop - start + 1, np.int64)
        room = (stop - start) * keep
        indices, values = scratch("indices", room, np.uint32), scratch("values", room, np.float32)
        block = Sparse(indptr, indices, values, width)
        _multiply(left, right, start, keep, scale, shut, tally_for(width), block)
        return Sparse(indptr, indices[: indptr[-1]].copy(), values[: indptr[-1]].copy(), width)

    steps_a_row = len(left.indices) * len(right.indices) / (left.height * right.height + 1)
    rows = min(512, _BLOCK_ENTRIES // (keep + 1), int(_BLOCK_STEPS / (steps_a_row + 1)))
    blocks = spans(left.height, max(rows, 1))
    return Sparse.stack(track(in_parallel(multiply, blocks), label, len(blocks)))


@kernel
def _multiply(
    left: Sparse,
    right: Sparse,
    first: int,
    k: int,
    gate: np.ndarray,
    banned: Sparse,
    tally: Tally,
    out: Sparse,
) -> None:
    cells, scores = tally.cells, tally.scores
    indptr, indices, values, _ = out
    for done in range(len(indptr) - 1):
        row = first + done
        start, stop = left.indptr[row], left.indptr[row + 1]
        reached = spread(left.indices[start:stop], left.values[start:stop], right, tally, NOTHING)
        shut = banned.indices[banned.indptr[row] : banned.indptr[row + 1]]
        kept = select(tally, collect(tally, reached, gate, shut), k)
        base = indptr[done]
        for place in range(kept):
            indices[base + place], values[base + place] = cells[place], scores[place]
        indptr[done + 1] = base + kept


def paired_dots(rows: Sparse, table: Sparse, pairs: Sparse) -> np.ndarray:
    """For each entry (r, c) of `pairs`, row r of `rows` dotted with row c of `table`."""
    dots = np.empty(len(pairs.indices), np.float32)
    _paired_dots(rows, table, pairs, scratch("sums", table.width, np.float32), dots)
    return dots


@kernel
def _paired_dots(
    rows: Sparse, table: Sparse, pairs: Sparse, dense: np.ndarray, dots: np.ndarray
) -> None:
    indptr, indices, values, _ = table
    for row in range(len(pairs.indptr) - 1):
        own = range(rows.indptr[row], rows.indptr[row + 1])
        for entry in own:
            dense[rows.indices[entry]] = rows.values[entry]
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            other, total = pairs.indices[pair], 0.0
            for entry in range(np.uint64(indptr[other]), np.uint64(indptr[other + 1])):
                total += values[entry] * dense[indices[entry]]
            dots[pair] = total
        for entry in own:
            dense[rows.indices[entry]] = 0
