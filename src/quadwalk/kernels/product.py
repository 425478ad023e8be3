"""The sparse matrix product, keeping the top k of each row."""

from collections.abc import Callable

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.selection import (
    FULL_DEPTH,
    ZERO,
    Accumulator,
    accumulate,
    accumulator_for,
    pop_top_k,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, scratch, spans
from quadwalk.progress import track

_BLOCK_ENTRIES = 1 << 22  # of output in a block: bounds a thread's scratch memory
_BLOCK_STEPS = 20_000_000  # multiplications in a block: bounds the wait after Ctrl-C


def product(
    left: Sparse,
    right: Sparse,
    k: int | None = None,
    *,
    plus: tuple[Sparse, Sparse] | None = None,
    mask: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    excluded: Sparse | None = None,
) -> Sparse:
    """The `k` largest entries in each row of `left @ right`, ties to the lower column.

    `plus` is a second product to add, as wide. No value may be negative. `weights` multiply
    the columns before the choice. Columns outside the boolean `mask` are left out, and so are
    each row's `excluded` ones.
    """
    width = right.width
    keep = width if k is None else min(k, width)
    scale = accumulator_for(width).ones[:width] if weights is None else weights
    scale = (scale if mask is None else scale * mask).astype(np.float32, copy=False)
    nothing = Sparse.empty(left.height, width)
    extra, left_out = plus or (nothing, nothing), excluded or nothing

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        _multiply(left, right, *extra, first, keep, scale, left_out, accumulator, block)

    steps_a_row = len(left.indices) * len(right.indices) / (left.height * right.height + 1)
    return build_rows(fill, left.height, width, keep, steps_a_row)


def build_rows(
    fill: Callable[[int, Accumulator, Sparse], None],
    height: int,
    width: int,
    k: int,
    steps_a_row: float,
) -> Sparse:
    """A table with up to `k` entries a row. `fill` writes a block, given its first row's number."""

    def build(span: tuple[int, int]) -> Sparse:
        start, stop = span
        indptr, room = np.zeros(stop - start + 1, np.int64), (stop - start) * k
        indices, values = scratch("indices", room, np.uint32), scratch("values", room, np.float32)
        fill(start, accumulator_for(width), Sparse(indptr, indices, values, width))
        return Sparse(indptr, indices[: indptr[-1]].copy(), values[: indptr[-1]].copy(), width)

    rows = min(512, _BLOCK_ENTRIES // (k + 1), int(_BLOCK_STEPS / (steps_a_row + 1)))
    blocks = spans(height, max(rows, 1))
    if len(blocks) == 1:
        return build(blocks[0])
    return Sparse.stack(track(in_parallel(build, blocks), "Walking the graph", len(blocks)))


@kernel
def append_row(accumulator: Accumulator, kept: int, out: Sparse, row: int) -> None:
    """Write the accumulator's first `kept` columns as the next row of `out`."""
    columns, scores, (indptr, indices, values, _) = accumulator.columns, accumulator.scores, out
    base = indptr[row]
    for place in range(kept):
        indices[base + place], values[base + place] = columns[place], scores[place]
    indptr[row + 1] = base + kept


@kernel
def _multiply(
    left: Sparse,
    right: Sparse,
    more_left: Sparse,
    more_right: Sparse,
    first: int,
    k: int,
    scale: np.ndarray,
    excluded: Sparse,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    for row in range(first, first + len(out.indptr) - 1):
        reached = ZERO
        for (indptr, sources, weights, _), table in ((left, right), (more_left, more_right)):
            own = slice(indptr[row], indptr[row + 1])
            reached = accumulate(
                sources[own], weights[own], table, FULL_DEPTH, accumulator, reached
            )
        left_out = excluded.indices[excluded.indptr[row] : excluded.indptr[row + 1]]
        append_row(
            accumulator, pop_top_k(accumulator, reached, scale, left_out, k), out, row - first
        )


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
