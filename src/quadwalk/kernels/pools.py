"""Candidate pools, and the stored users nearest to a history."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.product import append_row
from quadwalk.kernels.selection import FULL_DEPTH, ZERO, Accumulator, accumulate, pop_top_k, select
from quadwalk.kernels.sparse import Sparse


class Pool(NamedTuple):
    items: np.ndarray  # (n_users, n_candidates), n_candidates in whole lanes
    sizes: np.ndarray  # (n_users,): how many of a row's first positions are filled

    @staticmethod
    def empty(users: int, positions: int) -> "Pool":
        return Pool(np.zeros((users, positions), np.uint32), np.zeros(users, np.int64))

    @staticmethod
    def of(items: np.ndarray) -> "Pool":
        """One user's pool."""
        pool = Pool.empty(1, len(items) + -len(items) % LANES)
        pool.items[0, : len(items)], pool.sizes[0] = items, len(items)
        return pool

    @property
    def filled(self) -> np.ndarray:
        return np.arange(self.items.shape[1]) < self.sizes[:, None]


@kernel
def nominate(
    start: Sparse,
    table: Sparse,
    excluded: Sparse,
    scale: np.ndarray,
    size: int,
    budget: float,
    accumulator: Accumulator,
    pool: Pool,
) -> None:
    """Grow each row of the pool to `size` with the best new items of `start @ table * scale`.

    Only the start of each source's row is read: `budget` extra entries in all, shared by weight.
    """
    items, sizes = pool
    sums, columns = accumulator.sums, accumulator.columns
    for user in range(len(sizes)):
        first, stop, held = start.indptr[user], start.indptr[user + 1], sizes[user]
        left_out = excluded.indices[excluded.indptr[user] : excluded.indptr[user + 1]]
        sources, weights = start.indices[first:stop], start.values[first:stop]
        mass = 0.0
        for weight in weights:
            mass += weight
        reached = accumulate(
            sources, weights, table, (budget + size + len(left_out)) / mass, accumulator, ZERO
        )
        for position in range(held):
            sums[items[user, position]] = 0
        kept = pop_top_k(accumulator, reached, scale, left_out, size - held)
        for position in range(kept):
            items[user, held + position] = columns[position]
        sizes[user] = held + kept


@kernel
def top_k_of_pool(
    pool: Pool, scores: np.ndarray, mask: np.ndarray, k: int, accumulator: Accumulator, out: Sparse
) -> None:
    """Write each row's best `k` candidates among the items of the boolean `mask`."""
    items, sizes = pool
    columns, kept_scores = accumulator.columns, accumulator.scores
    for user in range(len(sizes)):
        for position in range(sizes[user]):
            item = columns[position] = items[user, position]
            kept_scores[position] = scores[user, position] if mask[item] else 0
        append_row(accumulator, select(accumulator, sizes[user], k), out, user)


@kernel
def nearest_users(
    start: Sparse,
    item_users: Sparse,
    user_items: Sparse,
    k: int,
    marks: np.ndarray,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    """Write the best `k` users of `start @ item_users`, with similarity relative to the best one's.

    Users with no new item are skipped, or a stored user would be their own neighbour.
    """
    columns, scores, (indptr, items, _, _) = accumulator.columns, accumulator.scores, user_items
    for user in range(len(start.indptr) - 1):
        first, stop = start.indptr[user], start.indptr[user + 1]
        own = start.indices[first:stop]
        reached = accumulate(
            own, start.values[first:stop], item_users, FULL_DEPTH, accumulator, ZERO
        )
        found = pop_top_k(accumulator, reached, accumulator.ones[: item_users.width], own[:0], k)
        for item in own:
            marks[item] = True
        kept, best = ZERO, np.float32(0)
        for position in range(found):
            for entry in range(indptr[columns[position]], indptr[columns[position] + 1]):
                if not marks[items[entry]]:
                    best = max(best, scores[position])
                    columns[kept], scores[kept] = columns[position], scores[position] / best
                    kept += 1
                    break
        for item in own:
            marks[item] = False
        append_row(accumulator, kept, out, user)
