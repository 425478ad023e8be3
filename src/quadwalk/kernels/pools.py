"""Candidate pools, and the stored users nearest to a history."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import (
    FULL_DEPTH,
    ZERO,
    Accumulator,
    accumulate,
    accumulator_for,
    pop,
    select,
)
from quadwalk.kernels.sparse import Sparse

SHORT = 1 << 40  # what `top_k_of_pool` counts for a row left short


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


def nominate(
    nominations: Iterable[tuple[Sparse, Sparse, np.ndarray, int, float]],
    excluded: Sparse,
    pool: Pool,
) -> None:
    """For each (start, table, scale, size, budget), grow each row of the pool to `size` with the
    best new items of `start @ table * scale`.

    Only the start of each source's row is read: `budget` extra entries in all, shared by weight.
    """
    shared = tuple(excluded), tuple(accumulator_for(excluded.width)), tuple(pool)
    for start, table, scale, size, budget in nominations:
        _nominate(tuple(start), tuple(table), scale, size, float(budget), shared)


@kernel
def _nominate(
    start: Any, table: Any, scale: np.ndarray, size: int, budget: float, shared: Any
) -> None:
    (indptr, indices, values, _), (items, sizes) = start, shared[2]
    excluded, accumulator = Sparse(*shared[0]), Accumulator(*shared[1])
    for user in range(len(sizes)):
        first, stop, held = indptr[user], indptr[user + 1], sizes[user]
        left_out = excluded.indices[excluded.indptr[user] : excluded.indptr[user + 1]]
        sources, weights = indices[first:stop], values[first:stop]
        mass = 0.0
        for weight in weights:
            mass += weight
        depth = (budget + size + len(left_out)) / mass
        steps = accumulate(sources, weights, Sparse(*table), depth, accumulator, ZERO)
        for position in range(held):
            accumulator.sums[items[user, position]] = 0
        kept = select(accumulator, pop(accumulator, steps, scale, left_out), size - held)
        for position in range(kept):
            items[user, held + position] = accumulator.columns[position]
        sizes[user] = held + kept


def top_k_of_pool(
    pool: Pool, scores: np.ndarray, mask: np.ndarray, weights: np.ndarray | None, k: int
) -> tuple[Sparse, np.ndarray]:
    """Each row's best `k` candidates of the boolean `mask`, by score times the item's weight.

    Also how many candidates of each row would beat the last of those `k` at the largest weight,
    or SHORT.
    """
    ahead, width = np.empty(len(scores), np.int64), len(mask)
    scale = accumulator_for(width).ones if weights is None else weights
    largest = 1.0 if weights is None else weights.max().item()

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        _top_k_of_pool(*pool, scores, mask, scale, largest, k, first, accumulator, block, ahead)

    return build_rows(fill, len(scores), width, min(k, scores.shape[1]), 0), ahead


@kernel
def _top_k_of_pool(
    items: np.ndarray,
    sizes: np.ndarray,
    scores: np.ndarray,
    mask: np.ndarray,
    scale: np.ndarray,
    largest: float,
    k: int,
    first: int,
    accumulator: Accumulator,
    out: Sparse,
    ahead: np.ndarray,
) -> None:
    columns, weighted = accumulator.columns, accumulator.scores
    for user in range(first, first + len(out.indptr) - 1):
        own = scores[user, : sizes[user]]
        for position in range(len(own)):
            item = columns[position] = items[user, position]
            weighted[position] = own[position] * scale[item] * np.float32(mask[item])
        kept = select(accumulator, len(own), k)
        append_row(accumulator, kept, out, user - first)
        last, beating = weighted[max(kept - 1, 0)], 0
        for score in own:
            beating += score * np.float32(largest) > last
        ahead[user] = beating if kept == k else SHORT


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
        found = select(
            accumulator, pop(accumulator, reached, accumulator.ones[: item_users.width], own[:0]), k
        )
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
