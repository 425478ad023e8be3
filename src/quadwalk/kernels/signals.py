"""Signals of candidates. Each kernel adds to `out[user, first + signal]`, which starts at 0.

`out` is (n_users, n_signals, n_candidates). `starts` is (n_entries of `links`, n_starts): each
column weights the histories in one way. A user with no candidates is skipped.
"""

import numpy as np

from quadwalk.kernels.compiler import kernel, prefetch
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse, prefetch_row
from quadwalk.kernels.threads import scratch
from quadwalk.kernels.tiles import add_product

u64 = np.uint64
_SOURCES = 24  # taken at a time, so that what they send stays in the L1 cache


@kernel
def _reduce_sources(sent: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Reduce and clear `sent` (n_sources, n_candidates): a sum per start, max, signed squares."""
    count, nothing = starts.shape[1], splat(0)
    add_product(starts[:, :count].T, sent, out)  # as a slice, it has the type of every other use
    for position in range(0, out.shape[1], LANES):
        largest, squares = load(out, (count, position)), load(out, (count + 1, position))
        for source in range(u64(len(starts))):
            step = load(sent, (source, position))
            largest = max(largest, step)
            squares += starts[source, 0] * step * max(step, nothing - step)
            store(sent, (source, position), nothing)
        store(out, (count, position), largest)
        store(out, (count + 1, position), squares)


def along_table(
    links: Sparse, starts: np.ndarray, table: Sparse, pool: Pool, out: np.ndarray, first: int
) -> None:
    """Each start times a sparse table, then the largest single step and the sum of squares."""
    _along_table(links, starts, table, pool, scratch("slots", table.width, np.uint32), out, first)


@kernel
def _along_table(
    links: Sparse,
    starts: np.ndarray,
    table: Sparse,
    pool: Pool,
    slots: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    (indptr, indices, values, _), (items, sizes) = table, pool
    positions, sources, last = items.shape[1], links.indices, len(links.indices) - 1
    # Slots count back from a spare column that takes the rest, so the inner loop has no branch.
    sent = np.zeros((_SOURCES, positions + LANES), np.float32)
    for user in range(len(sizes)):
        for position in range(sizes[user]):
            slots[items[user, position]] = positions - position
        end = links.indptr[user + 1] * (sizes[user] > 0)
        for start in range(links.indptr[user], end, _SOURCES):
            stop = min(start + _SOURCES, end)
            for entry in range(start, stop):
                source, ahead = sources[entry], sources[min(entry + 2, last)]
                prefetch_row(indices, values, indptr[ahead], indptr[ahead + 1])
                for step in range(u64(indptr[source]), u64(indptr[source + 1])):
                    sent[u64(entry - start), u64(positions) - slots[indices[step]]] = values[step]
            _reduce_sources(sent, starts[start:stop], out[user, first:])
        for position in range(sizes[user]):
            slots[items[user, position]] = 0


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
    (items, sizes), sources, last = pool, links.indices, len(links.indices) - 1
    columns = np.empty(items.shape[1], np.uint32)
    sent = np.zeros((_SOURCES, len(columns)), np.float32)
    wanted = np.zeros(len(table) // LANES + 1, np.bool_)
    firsts = np.empty(len(wanted), np.int64)
    for user in range(len(items)):
        for position in range(len(columns)):
            columns[position] = rows[items[user, position]]
            wanted[columns[position] // LANES] = True
        lines = 0  # cache lines of a row that hold those columns
        for line in range(len(wanted)):
            firsts[lines], lines, wanted[line] = line * LANES, lines + wanted[line], False
        end = links.indptr[user + 1] * (sizes[user] > 0)
        for start in range(links.indptr[user], end, _SOURCES):
            stop = min(start + _SOURCES, end)
            for entry in range(start, stop):
                row, ahead = rows[sources[entry]], len(table) * rows[sources[min(entry + 2, last)]]
                for line in range(lines):
                    prefetch(table, ahead + firsts[line])
                for position in range(len(columns) * (row > 0)):
                    sent[u64(entry - start), position] = table[row, columns[position]]
            _reduce_sources(sent, starts[start:stop], out[user, first:])


@kernel
def along_factors(
    links: Sparse,
    starts: np.ndarray,
    factors: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    bands: np.ndarray,
    pool: Pool,
    out: np.ndarray,
    first: int,
) -> None:
    """Two starts' summed factors dotted with each candidate's, up to the end of each band.

    For each of the two, `lengths` multiplies the candidate's factors. The rank is whole lanes.
    """
    (items, sizes), rank, count = pool, factors.shape[1], len(bands) - 1
    user_factors, banded = np.empty((2, rank), np.float32), np.zeros((count, 2, rank), np.float32)
    for user in range(len(items)):
        for factor in range(rank):
            user_factors[0, factor] = user_factors[1, factor] = 0
        for entry in range(links.indptr[user], links.indptr[user + 1] * (sizes[user] > 0)):
            row, weight, other_weight = (
                rows[links.indices[entry]],
                starts[entry, 0],
                starts[entry, 1],
            )
            ahead = rank * rows[links.indices[min(entry + 4, len(links.indices) - 1)]]
            for factor in range(0, rank, LANES):
                prefetch(factors, ahead + factor)
                lanes = load(factors, (row, factor))
                store(user_factors, (0, factor), load(user_factors, (0, factor)) + weight * lanes)
                store(
                    user_factors,
                    (1, factor),
                    load(user_factors, (1, factor)) + other_weight * lanes,
                )
        for band in range(count):
            for factor in range(u64(bands[band]), u64(bands[band + 1])):
                banded[band, 0, factor], banded[band, 1, factor] = (
                    user_factors[0, factor],
                    user_factors[1, factor],
                )
        for position in range(sizes[user]):
            item, one, other = items[user, position], splat(0), splat(0)
            row, ahead = rows[item], rank * rows[items[user, min(position + 4, sizes[user] - 1)]]
            for band in range(count):
                for factor in range(bands[band] & -LANES, bands[band + 1], LANES):
                    prefetch(factors, ahead + factor)
                    lanes = load(factors, (row, factor))
                    one += load(banded, (band, 0, factor)) * lanes
                    other += load(banded, (band, 1, factor)) * lanes
                out[user, u64(first + band), position] = total(one) * lengths[item, 0]
                out[user, u64(first + count + band), position] = total(other) * lengths[item, 1]


def through_categories(
    links: Sparse, starts: np.ndarray, categories: Sparse, pool: Pool, out: np.ndarray, first: int
) -> None:
    """Each start's category profile dotted with a candidate's categories, then how much of those
    the history covers, then its strongest single one."""
    assert starts.shape[1] + 2 <= LANES, "each signal takes a lane"
    profile = scratch("profile", categories.width * LANES, np.float32).reshape(-1, LANES)
    _through_categories(links, starts, categories, pool, profile, out, first)


@kernel
def _through_categories(
    links: Sparse,
    starts: np.ndarray,
    categories: Sparse,
    pool: Pool,
    profile: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    (indptr, names, weights, _), (items, sizes) = categories, pool
    count, sources = starts.shape[1], links.indices
    padded, sums = np.zeros(LANES, np.float32), np.empty(LANES, np.float32)
    for user in range(len(sizes)):
        history = range(links.indptr[user], links.indptr[user + 1] * (sizes[user] > 0))
        for entry in history:
            for start in range(count):
                padded[start] = starts[entry, start]
            lanes = load(padded, (0,))
            for link in range(u64(indptr[sources[entry]]), u64(indptr[sources[entry] + 1])):
                cell = names[link], 0
                store(profile, cell, load(profile, cell) + weights[link] * lanes)
        for position in range(sizes[user]):
            item, ahead = items[user, position], items[user, min(position + 4, sizes[user] - 1)]
            prefetch_row(names, weights, indptr[ahead], indptr[ahead + 1])
            lanes, covered, strongest = splat(0), np.float32(0), np.float32(0)
            for link in range(u64(indptr[item]), u64(indptr[item + 1])):
                name, weight = names[link], weights[link]
                even = profile[name, 0] * weight
                lanes += weight * load(profile, (name, 0))
                covered += np.float32(even > 0) * weight * weight
                strongest = max(strongest, even)
            store(sums, (0,), lanes)
            sums[count], sums[count + 1] = covered, strongest
            for signal in range(u64(count + 2)):
                out[user, u64(first) + signal, position] = sums[signal]
        for entry in history:
            for link in range(u64(indptr[sources[entry]]), u64(indptr[sources[entry] + 1])):
                store(profile, (names[link], 0), splat(0))


def match_entries(
    links: Sparse, starts: np.ndarray, pool: Pool, out: np.ndarray, first: int
) -> None:
    """For each start, the total weight of the entries that are the candidate itself."""
    _match_entries(links, starts, pool, scratch("slots", links.width, np.uint32), out, first)


def in_rows(pool: Pool, rows: Sparse) -> np.ndarray:
    """(n_users, n_candidates) bool: whether the candidate is in its user's row."""
    found = np.zeros((rows.height, 1, pool.items.shape[1]), np.float32)
    match_entries(rows, np.ones((len(rows.indices), 1), np.float32), pool, found, 0)
    return found[:, 0] > 0


@kernel
def _match_entries(
    links: Sparse, starts: np.ndarray, pool: Pool, slots: np.ndarray, out: np.ndarray, first: int
) -> None:
    (items, sizes), matches = pool, np.empty(len(links.indices), np.uint64)
    for user in range(len(sizes)):
        for position in range(sizes[user]):
            slots[items[user, position]] = position + 1
        # Listing the matches first spares a branch that would be mispredicted often.
        found, end = u64(0), links.indptr[user + 1] * (sizes[user] > 0)
        for entry in range(u64(links.indptr[user]), u64(end)):
            matches[found] = entry
            found += u64(slots[links.indices[entry]] > 0)
        for start in range(u64(starts.shape[1])):
            for entry in matches[:found]:
                slot = u64(slots[links.indices[entry]] - 1)
                out[user, u64(first) + start, slot] += starts[entry, start]
        for position in range(sizes[user]):
            slots[items[user, position]] = 0


@kernel
def look_up(by_item: np.ndarray, pool: Pool, out: np.ndarray, first: int) -> None:
    """Signals that depend on the item alone: `by_item` is (n_items, n_signals)."""
    items, sizes = pool
    for user in range(len(sizes)):
        for signal in range(by_item.shape[1]):
            for position in range(u64(sizes[user])):
                out[user, u64(first + signal), position] = by_item[items[user, position], signal]
