"""Signals of candidates. Each kernel adds to `out[user, first + signal]`, which starts at 0.

`out` is (n_users, n_signals, n_candidates). `starts` is (n_entries of `links`, n_starts): each
column weights the histories in one way. A user with no candidates is skipped.
"""

from typing import Any

import numpy as np

from quadwalk.kernels.bfloat import widen
from quadwalk.kernels.compiler import kernel, on_stack, prefetch, subkernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse, prefetch_row
from quadwalk.kernels.threads import scratch
from quadwalk.kernels.tiles import add_product

f32, u64 = np.float32, np.uint64
_LINE = 32  # bfloat16 values in a cache line
_SOURCES = 24  # taken at a time, so that what they send stays in the L1 cache


@subkernel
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
    slots, sent = scratch("slots", table.width, np.uint32), _sent(pool.items.shape[1])
    _along_table(links.indptr, links.indices, starts, tuple(table), *pool, slots, sent, out, first)


def _sent(candidates: int) -> np.ndarray:
    """(_SOURCES, the candidates and a spare lane) of zeros."""
    return scratch("sent", _SOURCES * (candidates + LANES), f32).reshape(_SOURCES, -1)


@kernel
def _along_table(
    histories: np.ndarray,
    sources: np.ndarray,
    starts: np.ndarray,
    table: Any,
    items: np.ndarray,
    sizes: np.ndarray,
    slots: np.ndarray,
    sent: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    (indptr, indices, values, _), positions, last = table, items.shape[1], len(sources) - 1
    # Slots count back from a spare column that takes the rest, so the inner loop has no branch.
    spare = u64(positions)
    for user in range(len(sizes)):
        for position in range(sizes[user]):
            slots[items[user, position]] = positions - position
        end = histories[user + 1] * (sizes[user] > 0)
        for start in range(histories[user], end, _SOURCES):
            stop = min(start + _SOURCES, end)
            for entry in range(start, stop):
                source, ahead = sources[entry], sources[min(entry + 2, last)]
                prefetch(indptr, np.int64(sources[min(entry + 6, last)]))
                prefetch_row(indices, values, indptr[ahead], indptr[ahead + 1])
                # Four at a time, as a processor may hold each load until earlier stores are placed.
                row, step, until = sent[entry - start], u64(indptr[source]), u64(indptr[source + 1])
                while step + u64(4) <= until:
                    a, b = slots[indices[step]], slots[indices[step + u64(1)]]
                    c, d = slots[indices[step + u64(2)]], slots[indices[step + u64(3)]]
                    row[spare - a], row[spare - b] = values[step], values[step + u64(1)]
                    row[spare - c], row[spare - d] = values[step + u64(2)], values[step + u64(3)]
                    step += u64(4)
                for rest in range(step, until):
                    row[spare - slots[indices[rest]]] = values[rest]
            _reduce_sources(sent, starts[start:stop], out[user, first:])
        for position in range(sizes[user]):
            slots[items[user, position]] = 0
    for source in range(_SOURCES):
        sent[source, positions] = 0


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
    lines = scratch("lines", len(table) // _LINE + 1, np.uint32)
    _along_dense(
        links,
        starts,
        table,
        rows,
        rows[pool.items],
        pool.sizes,
        lines,
        _sent(pool.items.shape[1]),
        out,
        first,
    )


@kernel
def _along_dense(
    links: Sparse,
    starts: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    candidates: np.ndarray,
    sizes: np.ndarray,
    lines: np.ndarray,
    sent: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    sources, last = links.indices, len(links.indices) - 1
    for user in range(len(sizes)):
        columns = candidates[user]
        # List where the cache lines start that hold those columns of a row.
        for line in range(len(lines)):
            lines[line] = 0
        for column in columns:
            lines[column // _LINE] = 1
        wanted = 0
        for line in range(len(lines)):
            is_wanted, lines[wanted] = lines[line], line * _LINE
            wanted += is_wanted
        end = links.indptr[user + 1] * (sizes[user] > 0)
        for start in range(links.indptr[user], end, _SOURCES):
            stop = min(start + _SOURCES, end)
            for entry in range(start, stop):
                row, ahead = rows[sources[entry]], len(table) * rows[sources[min(entry + 2, last)]]
                for line in lines[:wanted]:
                    prefetch(table, ahead + line)
                for position in range(u64(len(columns) * (row > 0))):
                    sent[u64(entry - start), position] = widen(table[row, columns[position]])
            _reduce_sources(sent, starts[start:stop], out[user, first:])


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
    shape = len(bands), 2, factors.shape[1]
    banded = scratch("banded", shape[0] * 2 * shape[2], f32).reshape(shape)
    _along_factors(links, starts, factors, rows, lengths, bands, pool, banded, out, first)


@kernel
def _along_factors(
    links: Sparse,
    starts: np.ndarray,
    factors: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    bands: np.ndarray,
    pool: Pool,
    banded: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    (items, sizes), rank, count = pool, factors.shape[1], len(bands) - 1
    sums = banded[count]  # the others hold its factors within one band each, and else 0
    for user in range(len(items)):
        for factor in range(u64(rank)):
            sums[0, factor] = sums[1, factor] = 0
        for entry in range(links.indptr[user], links.indptr[user + 1] * (sizes[user] > 0)):
            row, weight, other_weight = (
                rows[links.indices[entry]],
                starts[entry, 0],
                starts[entry, 1],
            )
            ahead = rank * rows[links.indices[min(entry + 4, len(links.indices) - 1)]]
            for factor in range(u64(0), u64(rank), u64(LANES)):
                prefetch(factors, ahead + np.int64(factor))
                lanes = load(factors, (row, factor))
                store(sums, (0, factor), load(sums, (0, factor)) + weight * lanes)
                store(sums, (1, factor), load(sums, (1, factor)) + other_weight * lanes)
        for band in range(count):
            for factor in range(rank):
                inside = f32(bands[band] <= factor < bands[band + 1])
                banded[band, 0, factor] = inside * sums[0, factor]
                banded[band, 1, factor] = inside * sums[1, factor]
        for position in range(sizes[user]):
            item, one, other = items[user, position], splat(0), splat(0)
            prefetch(rows, np.int64(items[user, min(position + 16, sizes[user] - 1)]))
            row, ahead = rows[item], rank * rows[items[user, min(position + 6, sizes[user] - 1)]]
            for factor in range(0, rank, _LINE):
                prefetch(factors, ahead + factor)
            for band in range(count):
                for factor in range(bands[band] & -LANES, bands[band + 1], LANES):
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
    profile = scratch("profile", categories.width * LANES, f32).reshape(-1, LANES)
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
    padded, sums = on_stack(LANES, f32), on_stack(LANES, f32)
    store(padded, (0,), splat(0))
    for user in range(len(sizes)):
        history = range(links.indptr[user], links.indptr[user + 1] * (sizes[user] > 0))
        for entry in history:
            for start in range(count):
                padded[start] = starts[entry, start]
            lanes, ahead = load(padded, (0,)), sources[min(entry + 4, len(sources) - 1)]
            prefetch(indptr, np.int64(sources[min(entry + 12, len(sources) - 1)]))
            prefetch_row(names, weights, indptr[ahead], indptr[ahead + 1])
            for link in range(u64(indptr[sources[entry]]), u64(indptr[sources[entry] + 1])):
                cell = names[link], 0
                store(profile, cell, load(profile, cell) + weights[link] * lanes)
        for position in range(sizes[user]):
            item, ahead = items[user, position], items[user, min(position + 4, sizes[user] - 1)]
            prefetch(indptr, np.int64(items[user, min(position + 12, sizes[user] - 1)]))
            prefetch_row(names, weights, indptr[ahead], indptr[ahead + 1])
            lanes, covered, strongest = splat(0), f32(0), f32(0)
            for link in range(u64(indptr[item]), u64(indptr[item + 1])):
                name, weight = names[link], weights[link]
                even = profile[name, 0] * weight
                lanes += weight * load(profile, (name, 0))
                covered += f32(even > 0) * weight * weight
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
    slots = scratch("slots", links.width, np.uint32)
    matches = scratch("matches", len(links.indices), np.uint64)
    _match_entries(links, starts, pool, slots, matches, out, first)


def in_rows(pool: Pool, rows: Sparse) -> np.ndarray:
    """(n_users, n_candidates) bool: whether the candidate is in its user's row."""
    found = np.zeros((rows.height, 1, pool.items.shape[1]), f32)
    match_entries(rows, np.ones((len(rows.indices), 1), f32), pool, found, 0)
    return found[:, 0] > 0


@kernel
def _match_entries(
    links: Sparse,
    starts: np.ndarray,
    pool: Pool,
    slots: np.ndarray,
    matches: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    items, sizes = pool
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
