"""From ranked rows to lists: topping up, quotas, calibration, and contributions to scores."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch

# Steck's smoothing: the share of the user's own mix that every list is credited with.
SMOOTHING = 0.01


def top_up(lists: Sparse, order: np.ndarray, excluded: Sparse, k: int) -> Sparse:
    """For each row short of `k`, the first items of `order` that are not listed or excluded."""
    room = int(np.minimum(k - lists.lengths, len(order)).sum())
    indptr, indices = np.zeros(lists.height + 1, np.int64), np.empty(room, np.uint32)
    marks = scratch("marks", lists.width, np.bool_)
    _top_up(lists.plus(excluded), k - lists.lengths, order, marks, indptr, indices)
    return Sparse.ones(indptr, indices[: indptr[-1]], lists.width)


@kernel
def _top_up(
    taken: Sparse,
    missing: np.ndarray,
    order: np.ndarray,
    marks: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
) -> None:
    count = 0
    for row in range(len(missing)):
        own = taken.indices[taken.indptr[row] : taken.indptr[row + 1]]
        for item in own:
            marks[item] = True
        for item in order:
            if count == indptr[row] + missing[row]:
                break
            if not marks[item]:
                indices[count] = item
                count += 1
        for item in own:
            marks[item] = False
        indptr[row + 1] = count


def fill_quotas(ranked: Sparse, quotas: Sparse, categories: Sparse, k: int) -> Sparse:
    """Each category in turn takes its quota of the best items; the best of the rest fill up."""
    chosen = np.zeros(len(ranked.indices), np.bool_)
    _fill_quotas(ranked, quotas, categories, k, chosen)
    return ranked.where(chosen)


@kernel
def _fill_quotas(
    ranked: Sparse, quotas: Sparse, categories: Sparse, k: int, chosen: np.ndarray
) -> None:
    items, (indptr, members, _, _) = ranked.indices, categories
    for row in range(len(ranked.indptr) - 1):
        entries, free = range(ranked.indptr[row], ranked.indptr[row + 1]), k
        for quota in range(quotas.indptr[row], quotas.indptr[row + 1]):
            category, left = quotas.indices[quota], quotas.values[quota]
            for entry in entries:
                if left == 0:
                    break
                for link in range(indptr[items[entry]], indptr[items[entry] + 1]):
                    if members[link] == category and not chosen[entry]:
                        chosen[entry] = True
                        left -= 1
                        free -= 1
        for entry in entries:
            if free > 0 and not chosen[entry]:
                chosen[entry] = True
                free -= 1


def calibrate(ranked: Sparse, mixes: Sparse, shares: Sparse, k: int, strength: float) -> np.ndarray:
    """Mark `k` of each row, trading score against KL divergence from the row's category mix.

    `shares` splits each item over its categories. Picks are greedy, and then each is
    reconsidered once the others are known.
    """
    chosen = np.zeros(len(ranked.indices), np.bool_)
    target, actual = (scratch(name, shares.width, np.float64) for name in ("target", "actual"))
    _calibrate(ranked, mixes, shares, k, strength, target, actual, np.empty(k, np.int64), chosen)
    return chosen


@kernel
def _calibrate(
    ranked: Sparse,
    mixes: Sparse,
    shares: Sparse,
    k: int,
    strength: float,
    target: np.ndarray,
    actual: np.ndarray,
    picks: np.ndarray,
    chosen: np.ndarray,
) -> None:
    items, scores = ranked.indices, ranked.values
    indptr, categories, parts, _ = shares
    for row in range(len(ranked.indptr) - 1):
        start, stop = ranked.indptr[row], ranked.indptr[row + 1]
        size = min(k, stop - start)
        mix = range(mixes.indptr[row], mixes.indptr[row + 1])
        for entry in mix:
            target[mixes.indices[entry]] = mixes.values[entry]
            actual[mixes.indices[entry]] = SMOOTHING * mixes.values[entry]
        best_total = 1e-30
        for entry in range(start, start + size):
            best_total += abs(scores[entry])
        item_share = (1 - SMOOTHING) / max(size, 1)

        for step in range(2 * size):
            if step >= size:
                released = picks[step - size]
                chosen[released] = False
                for link in range(indptr[items[released]], indptr[items[released] + 1]):
                    actual[categories[link]] -= item_share * parts[link]
            best, best_gain = -1, -np.inf
            for entry in range(start, stop):
                if chosen[entry]:
                    continue
                gain = (1 - strength) * scores[entry] / best_total
                for link in range(indptr[items[entry]], indptr[items[entry] + 1]):
                    category = categories[link]
                    if target[category] > 0:
                        growth = item_share * parts[link] / actual[category]
                        gain += strength * target[category] * np.log(1 + growth)
                if best < 0 or gain > best_gain:
                    best, best_gain = entry, gain
            picks[step % size] = best
            chosen[best] = True
            for link in range(indptr[items[best]], indptr[items[best] + 1]):
                actual[categories[link]] += item_share * parts[link]
        for entry in mix:
            target[mixes.indices[entry]] = 0


def contributions(start: Sparse, route: Sparse, items: np.ndarray) -> np.ndarray:
    """What each entry of the single row `start` sends along `route` to each of `items`.

    The result has a row for each of `items`, which must be distinct, and a column for each entry.
    """
    sent = np.zeros((len(items), len(start.indices)))
    slots = scratch("contribution slots", route.width, np.uint32)
    _contributions(start, route, items.astype(np.uint32), slots, sent)
    return sent


@kernel
def _contributions(
    start: Sparse, route: Sparse, items: np.ndarray, slots: np.ndarray, sent: np.ndarray
) -> None:
    indptr, indices, values, _ = route
    for row in range(len(items)):
        slots[items[row]] = row + 1
    for column in range(len(start.indices)):
        source, weight = start.indices[column], start.values[column]
        for entry in range(np.uint64(indptr[source]), np.uint64(indptr[source + 1])):
            if slots[indices[entry]]:
                sent[slots[indices[entry]] - 1, column] += weight * values[entry]
    for item in items:
        slots[item] = 0
