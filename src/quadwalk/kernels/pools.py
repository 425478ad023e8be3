"""Choosing each user's candidates, and the stored users most like them."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.product import append_row
from quadwalk.kernels.selection import NOTHING, WHOLE, Accumulator, pop_top_k, select, spread
from quadwalk.kernels.sparse import Sparse


class Pool(NamedTuple):
    items: np.ndarray  # users by places, in whole lanes; a row's first `sizes` places are taken
    sizes: np.ndarray

    @staticmethod
    def empty(users: int, places: int) -> "Pool":
        return Pool(np.zeros((users, places), np.uint32), np.zeros(users, np.int64))

    @property
    def taken(self) -> np.ndarray:
        return np.arange(self.items.shape[1]) < self.sizes[:, None]


@kernel
def nominate(
    start: Sparse,
    table: Sparse,
    excluded: Sparse,
    size: int,
    steps: float,
    accumulator: Accumulator,
    pool: Pool,
) -> None:
    """Grow each row of the pool to `size` with the best new items of `start @ table`.

    The sources share, by weight, `steps` more entries of the table than a lone one would need.
    """
    items, sizes = pool
    sums, cells = accumulator.sums, accumulator.cells
    for user in range(len(sizes)):
        first, stop, held = start.indptr[user], start.indptr[user + 1], sizes[user]
        shut = excluded.indices[excluded.indptr[user] : excluded.indptr[user + 1]]
        sources, weights = start.indices[first:stop], start.values[first:stop]
        mass = 0.0
        for weight in weights:
            mass += weight
        reached = spread(
            sources, weights, table, (steps + size + len(shut)) / mass, accumulator, NOTHING
        )
        for place in range(held):
            sums[items[user, place]] = 0
        kept = pop_top_k(accumulator, reached, accumulator.ones[: table.width], shut, size - held)
        for place in range(kept):
            items[user, held + place] = cells[place]
        sizes[user] = held + kept


@kernel
def best_of_pool(
    pool: Pool, scores: np.ndarray, gate: np.ndarray, k: int, accumulator: Accumulator, out: Sparse
) -> None:
    """Write each row's best `k` candidates that the gate lets through."""
    items, sizes = pool
    cells, kept_scores = accumulator.cells, accumulator.scores
    for user in range(len(sizes)):
        for place in range(sizes[user]):
            item = cells[place] = items[user, place]
            kept_scores[place] = scores[user, place] if gate[item] > 0 else 0
        append_row(accumulator, select(accumulator, sizes[user], k), out, user)


@kernel
def nearest_users(
    start: Sparse,
    holders: Sparse,
    holdings: Sparse,
    k: int,
    marks: np.ndarray,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    """Write the best `k` users of `start @ holders`, with closeness relative to the best one's.

    Users who hold nothing new are passed over, or a stored user would meet themselves.
    """
    cells, scores, (indptr, items, _, _) = accumulator.cells, accumulator.scores, holdings
    for user in range(len(start.indptr) - 1):
        first, stop = start.indptr[user], start.indptr[user + 1]
        own = start.indices[first:stop]
        reached = spread(own, start.values[first:stop], holders, WHOLE, accumulator, NOTHING)
        found = pop_top_k(accumulator, reached, accumulator.ones[: holders.width], own[:0], k)
        for item in own:
            marks[item] = True
        kept, best = NOTHING, np.float32(0)
        for place in range(found):
            for entry in range(indptr[cells[place]], indptr[cells[place] + 1]):
                if not marks[items[entry]]:
                    best = max(best, scores[place])
                    cells[kept], scores[kept] = cells[place], scores[place] / best
                    kept += 1
                    break
        for item in own:
            marks[item] = False
        append_row(accumulator, kept, out, user)
