"""Measuring candidates. Each kernel adds to `out[user, first + signal, place]`, which starts at 0.

`starts` has a row for each entry of `links` and a column for each way of weighting them.
"""

import numpy as np

from quadwalk.kernels.compiler import kernel, prefetch, vector_kernel
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse, fetch

u64 = np.uint64
MOST_STARTS = 5


@vector_kernel
def _absorb(
    sent: np.ndarray, starts: np.ndarray, entry: int, out: np.ndarray, user: int, first: int
) -> None:
    """Add what one source sends: by each start, then to the largest and to the sum of squares."""
    places, last = u64(out.shape[2]), u64(first + starts.shape[1])
    for start in range(u64(starts.shape[1])):
        weight, signal = starts[entry, start], u64(first) + start
        if weight != 0:
            for place in range(places):
                out[user, signal, place] += weight * sent[place]
    for place in range(places):
        out[user, last, place] = max(out[user, last, place], sent[place])
    weight, last = starts[entry, 0], last + u64(1)
    for place in range(places):
        out[user, last, place] += weight * sent[place] * abs(sent[place])


@kernel
def along_table(
    links: Sparse,
    starts: np.ndarray,
    table: Sparse,
    pool: Pool,
    slots: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    """Each start times a sparse table, then the largest single step and the sum of squares."""
    (indptr, indices, values, _), (items, sizes) = table, pool
    # Slot 0 takes whatever is not a candidate, which spares the inner loop a branch.
    landed = np.zeros(items.shape[1] + 1, np.float32)
    sent, last = landed[1:], len(links.indices) - 1
    for user in range(len(sizes)):
        for place in range(sizes[user]):
            slots[items[user, place]] = place + 1
        for entry in range(links.indptr[user], links.indptr[user + 1]):
            source, ahead = links.indices[entry], links.indices[min(entry + 2, last)]
            fetch(indices, values, indptr[ahead], indptr[ahead + 1])
            for place in range(len(sent)):
                sent[place] = 0
            for step in range(u64(indptr[source]), u64(indptr[source + 1])):
                landed[slots[indices[step]]] = values[step]
            _absorb(sent, starts, entry, out, user, first)
        for place in range(sizes[user]):
            slots[items[user, place]] = 0


@kernel
def along_dense(
    links: Sparse,
    starts: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    pool: Pool,
    out: np.ndarray,
    first: int,
) -> None:
    """As `along_table`, for a dense table where item i has row and column `rows[i]`, or 0."""
    items = pool.items
    sent, columns = np.zeros(items.shape[1], np.float32), np.empty(items.shape[1], np.uint32)
    for user in range(len(items)):
        for place in range(len(columns)):
            columns[place] = rows[items[user, place]]
        for entry in range(links.indptr[user], links.indptr[user + 1]):
            row = rows[links.indices[entry]]
            ahead = len(table) * rows[links.indices[min(entry + 1, len(links.indices) - 1)]]
            if row > 0:
                for place in range(len(columns)):
                    prefetch(table, ahead + columns[place])
                    sent[place] = table[row, columns[place]]
                _absorb(sent, starts, entry, out, user, first)


@vector_kernel
def along_factors(
    links: Sparse,
    starts: np.ndarray,
    factors: np.ndarray,
    rows: np.ndarray,
    bands: np.ndarray,
    pool: Pool,
    out: np.ndarray,
    first: int,
) -> None:
    """Two starts' summed factors dotted with each candidate's, up to the end of each band."""
    items, rank, count = pool.items, factors.shape[1], len(bands) - 1
    one, other = np.empty(rank, np.float32), np.empty(rank, np.float32)
    for user in range(len(items)):
        for factor in range(rank):
            one[factor], other[factor] = 0, 0
        for entry in range(links.indptr[user], links.indptr[user + 1]):
            row, weight, other_weight = (
                rows[links.indices[entry]],
                starts[entry, 0],
                starts[entry, 1],
            )
            for factor in range(rank):
                one[factor] += weight * factors[row, factor]
                other[factor] += other_weight * factors[row, factor]
        for place in range(items.shape[1]):
            row, total, other_total = rows[items[user, place]], np.float32(0), np.float32(0)
            ahead = rows[items[user, min(place + 2, items.shape[1] - 1)]]
            for factor in range(0, rank, 16):
                prefetch(factors, ahead * rank + factor)
            for band in range(count):
                for factor in range(u64(bands[band]), u64(bands[band + 1])):
                    total += one[factor] * factors[row, factor]
                    other_total += other[factor] * factors[row, factor]
                out[user, first + band, place] = total
                out[user, first + count + band, place] = other_total


@kernel
def through_categories(
    links: Sparse, starts: np.ndarray, categories: Sparse, pool: Pool, out: np.ndarray, first: int
) -> None:
    """Each start's category profile dotted with a candidate's categories, then how much of those
    the history covers, then its strongest single one."""
    (indptr, names, weights, width), (items, sizes) = categories, pool
    count = starts.shape[1]
    profile = np.zeros((width, MOST_STARTS), np.float32)
    for user in range(len(sizes)):
        history = range(links.indptr[user], links.indptr[user + 1])
        for entry in history:
            for link in range(
                u64(indptr[links.indices[entry]]), u64(indptr[links.indices[entry] + 1])
            ):
                name, weight = names[link], weights[link]
                for start in range(u64(count)):
                    profile[name, start] += starts[entry, start] * weight
        for place in range(sizes[user]):
            item, ahead = items[user, place], items[user, min(place + 4, sizes[user] - 1)]
            fetch(names, weights, indptr[ahead], indptr[ahead + 1])
            # Sums that are named one by one stay in registers.
            a = b = c = d = e = covered = strongest = np.float32(0)
            for link in range(u64(indptr[item]), u64(indptr[item + 1])):
                name, weight = names[link], weights[link]
                even = profile[name, 0] * weight
                a, b, c = a + even, b + profile[name, 1] * weight, c + profile[name, 2] * weight
                d, e = d + profile[name, 3] * weight, e + profile[name, 4] * weight
                covered += np.float32(even > 0) * weight * weight
                strongest = max(strongest, even)
            for start in range(count):
                out[user, first + start, place] = (a, b, c, d, e)[start]
            out[user, first + count, place] = covered
            out[user, first + count + 1, place] = strongest
        for entry in history:
            for link in range(
                u64(indptr[links.indices[entry]]), u64(indptr[links.indices[entry] + 1])
            ):
                for start in range(MOST_STARTS):
                    profile[names[link], start] = 0


@kernel
def on_themselves(
    links: Sparse, starts: np.ndarray, pool: Pool, slots: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Each start's weight on the candidate itself."""
    items, sizes = pool
    for user in range(len(sizes)):
        for place in range(sizes[user]):
            slots[items[user, place]] = place + 1
        for entry in range(links.indptr[user], links.indptr[user + 1]):
            slot = slots[links.indices[entry]]
            if slot > 0:
                for start in range(starts.shape[1]):
                    out[user, first + start, slot - 1] += starts[entry, start]
        for place in range(sizes[user]):
            slots[items[user, place]] = 0
