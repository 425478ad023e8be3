"""The sparse matrix product, keeping the top k of each row."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from quadwalk.kernels.compiler import kernel, subkernel
from quadwalk.kernels.selection import (
    FULL_DEPTH,
    ZERO,
    Accumulator,
    accumulate,
    accumulator_for,
    pop,
    select,
)
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import in_parallel, scratch, spans
from quadwalk.progress import track

_BLOCK_ENTRIES = 1 << 22  # of output in a block: bounds a thread's memory
_BLOCK_STEPS = 20_000_000  # multiplications in a block: bounds the wait after Ctrl-C
_SHORT_ROW = 1024  # for rows up to this long, room for full ones is reserved
_ALIKE, _NOTHING = np.empty(0, np.int64), Sparse.empty(0, 0)


def product(
    left: Sparse,
    right: Sparse,
    k: int | np.ndarray | None = None,
    *,
    plus: tuple[Sparse, Sparse] | None = None,
    mask: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    excluded: Sparse | None = None,
) -> Sparse:
    """The `k` largest entries in each row of `left @ right`, ties to the lower column.

    `k` may differ by row. `plus` is a second product to add, as wide. No value may be negative.
    `weights` multiply the columns before the choice. Columns outside the boolean `mask` are left
    out, and so are each row's `excluded` ones.
    """
    height, width = len(left.indptr) - 1, right.width
    if isinstance(k, np.ndarray):
        keep, by_row = int(k.max(initial=0)), k
    else:
        keep, by_row = width if k is None else min(k, width), _ALIKE
    scale = accumulator_for(width).ones[:width] if weights is None else weights
    scale = (scale if mask is None else scale * mask).astype(np.float32, copy=False)
    # Numba takes plain tuples from Python several times as fast as named ones.
    terms = tuple(left), tuple(right), *map(tuple, plus or (_NOTHING, _NOTHING))
    left_out = tuple(excluded or _NOTHING)

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        _multiply(terms, first, keep, by_row, scale, left_out, accumulator, block)

    steps_a_row = len(left.indices) * len(right.indices) / (height * len(right.indptr) + 1)
    return build_rows(fill, height, width, keep, steps_a_row)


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
        indices, values = np.empty(room, np.uint32), np.empty(room, np.float32)
        fill(start, accumulator_for(width), Sparse(indptr, indices, values, width))
        if (used := indptr.item(-1)) < room:
            indices, values = indices[:used].copy(), values[:used].copy()
        return Sparse(indptr, indices, values, width)

    rows = max(min(512, _BLOCK_ENTRIES // (k + 1), int(_BLOCK_STEPS / (steps_a_row + 1))), 1)
    if height <= rows:
        return build((0, height))
    blocks = spans(height, rows)
    parts = track(in_parallel(build, blocks), "Walking the graph", len(blocks))
    return _gathered(parts, height * k, width) if k <= _SHORT_ROW else Sparse.stack(parts)


def _gathered(parts: Iterable[Sparse], room: int, width: int) -> Sparse:
    """`Sparse.stack` in half the memory, and copied while later parts are still being made."""
    indices, values, used, lengths = np.empty(room, np.uint32), np.empty(room, np.float32), 0, []
    for part in parts:
        entries = slice(used, used := used + len(part.indices))
        indices[entries], values[entries] = part.indices, part.values
        lengths.append(part.lengths)
    indices.resize(used, refcheck=False)
    values.resize(used, refcheck=False)
    return Sparse(offsets(np.concatenate(lengths)), indices, values, width)


@subkernel
def append_row(accumulator: Accumulator, kept: int, out: Sparse, row: int) -> None:
    """Write the accumulator's first `kept` columns as the next row of `out`."""
    columns, scores, (indptr, indices, values, _) = accumulator.columns, accumulator.scores, out
    base = indptr[row]
    for place in range(kept):
        indices[base + place], values[base + place] = columns[place], scores[place]
    indptr[row + 1] = base + kept


@kernel
def _multiply(
    terms: tuple[Any, ...],
    first: int,
    k: int,
    by_row: np.ndarray,
    scale: np.ndarray,
    excluded: tuple[Any, ...],
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    """`terms` are two pairs of tables to multiply. The second and `excluded` may have no rows."""
    for row in range(first, first + len(out.indptr) - 1):
        steps = ZERO
        for term in range(0, 4 if len(terms[2][0]) > 1 else 2, 2):
            indptr, sources, weights, _ = terms[term]
            own, table = slice(indptr[row], indptr[row + 1]), Sparse(*terms[term + 1])
            steps = accumulate(sources[own], weights[own], table, FULL_DEPTH, accumulator, steps)
        indptr, left_out, _, _ = excluded
        if len(left_out):
            left_out = left_out[indptr[row] : indptr[row + 1]]
        count = pop(accumulator, steps, scale, left_out)
        kept = select(accumulator, count, by_row[row] if len(by_row) else k)
        append_row(accumulator, kept, out, row - first)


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
