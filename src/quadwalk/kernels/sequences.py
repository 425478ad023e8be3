"""Histories in order of time, and co-occurrence within a window of them."""

import numpy as np

from quadwalk.kernels.compiler import kernel, on_stack, prefetch
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import ZERO, Accumulator, is_dense, pop, select, sort_keys
from quadwalk.kernels.sparse import Sparse, prefetch_row

u64 = np.uint64


def newest_first(indptr: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's entries from the latest back, and for each how many distinct times are later."""
    order, steps, ages = (
        np.empty(len(times), np.int64),
        np.empty(len(times), np.int64),
        times.copy(),
    )
    _newest_first(indptr, times, ages, ages.view(np.uint64), order, steps)
    return order, steps


@kernel
def _newest_first(
    indptr: np.ndarray,
    times: np.ndarray,
    ages: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    steps: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        start, stop, latest, low = indptr[row], indptr[row + 1], -1e300, u64(0)
        for entry in range(start, stop):
            latest = max(latest, times[entry])
        while low < u64(stop - start):
            low = low + low + u64(1)
        # An age sorts as its bits do, and the lowest bits are replaced by the entry's position.
        for entry in range(start, stop):
            ages[entry] = latest - times[entry]
            keys[entry] = keys[entry] & ~low | u64(entry - start)
        sort_keys(keys, start, stop)
        step = 0
        for position in range(start, stop):
            order[position] = start + np.int64(keys[position] & low)
            step += position > start and times[order[position]] != times[order[position - 1]]
            steps[position] = step


def basket_times(indptr: np.ndarray, baskets: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each entry's time, or if its basket is not 0, the latest time of that basket in its row."""
    if not len(baskets):
        return times
    out = np.empty(len(times))
    _basket_times(indptr, baskets, times, np.empty(int(baskets.max()) + 1), out)
    return out


@kernel
def _basket_times(
    indptr: np.ndarray, baskets: np.ndarray, times: np.ndarray, latest: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(indptr) - 1):
        entries = range(indptr[row], indptr[row + 1])
        for entry in entries:
            latest[baskets[entry]] = -np.inf
        for entry in entries:
            latest[baskets[entry]] = max(latest[baskets[entry]], times[entry])
        for entry in entries:
            out[entry] = latest[baskets[entry]] if baskets[entry] else times[entry]


def nearby_in_time(
    histories: Sparse, occurrences: Sparse, weights: np.ndarray, scale: np.ndarray, k: np.ndarray
) -> Sparse:
    """For each item i, the `k[i]` items that histories hold closest to it.

    `histories` has rows newest first, valued by their steps. `occurrences` is its transpose,
    valued by position in the row. The middle of `weights` is the same step, its end later ones.
    """

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        _nearby(histories, occurrences, weights, scale, k, first, accumulator, block)

    steps_a_row = len(weights) * len(occurrences.indices) / (occurrences.height + 1)
    return build_rows(fill, occurrences.height, occurrences.height, int(k.max()), steps_a_row)


@kernel
def _nearby(
    histories: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    scale: np.ndarray,
    k: np.ndarray,
    first: int,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    indptr, items, steps, _ = histories
    sums, columns = accumulator.sums, accumulator.columns
    radius, itself = len(weights) // 2, on_stack(1, np.uint32)
    (_, users, positions, _), last = occurrences, len(occurrences.indices) - 1
    for item in range(first, first + len(out.indptr) - 1):
        reached, itself[0] = ZERO, item
        for occurrence in range(occurrences.indptr[item], occurrences.indptr[item + 1]):
            prefetch(indptr, np.int64(users[min(occurrence + 16, last)]))
            ahead = min(occurrence + 8, last)
            soon = indptr[users[ahead]] + int(positions[ahead])
            prefetch_row(
                items,
                steps,
                max(soon - radius, indptr[users[ahead]]),
                min(soon + radius, indptr[users[ahead] + 1]) + 16,
            )
            start, stop = indptr[users[occurrence]], indptr[users[occurrence] + 1]
            here = start + int(positions[occurrence])
            start, stop, step = max(start, here - radius), min(stop, here + radius + 1), steps[here]
            for near in range(u64(start), u64(stop)):
                sums[items[near]] += weights[np.uint32(np.float32(radius) + step - steps[near])]
            if not is_dense(reached + stop - start, len(scale)):
                for near in range(u64(stop - start)):
                    columns[u64(reached) + near] = items[u64(start) + near]
            reached += stop - start
        kept = select(accumulator, pop(accumulator, reached, scale, itself), k[item])
        append_row(accumulator, kept, out, item - first)


@kernel
def similar_sessions(
    start: Sparse,
    occurrences: Sparse,
    histories: Sparse,
    closeness: np.ndarray,
    decay: np.ndarray,
    k: int,
    earlier_weight: float,
    anchors: np.ndarray,
    accumulator: Accumulator,
    out: Sparse,
    weights: np.ndarray,
) -> None:
    """Find the `k` windows of stored histories most like each start, and list their items.

    Only as many of the newest items count as `decay` has steps.
    A window is anchored at the newest item that it shares; other shared items count by
    `closeness` of their distance from it. `weights` gets a row for each entry of `out`:
    items after the anchor, by similarity and by its cube; the same for before; and all near it.
    """
    sums, columns, scores = accumulator.sums, accumulator.columns, accumulator.scores
    (occurrence_indptr, sessions, positions, _), (indptr, items, steps, _) = occurrences, histories
    ones = accumulator.ones[: occurrences.width]
    found_items, found_values, radius, count = out.indices, out.values, len(decay) - 1, 0
    for user in range(len(start.indptr) - 1):
        reached = ZERO
        for link in range(
            start.indptr[user], min(start.indptr[user + 1], start.indptr[user] + radius)
        ):
            item, weight = start.indices[link], start.values[link]
            ahead = start.indices[min(link + 1, len(start.indices) - 1)]
            prefetch_row(
                sessions, positions, occurrence_indptr[ahead], occurrence_indptr[ahead + 1]
            )
            for occurrence in range(
                u64(occurrence_indptr[item]), u64(occurrence_indptr[item + 1]) * u64(weight > 0)
            ):
                other, before = sessions[occurrence], sums[sessions[occurrence]]
                anchors[other] = anchors[other] if before > 0 else positions[occurrence]
                columns[u64(min(reached, len(ones)))] = other
                reached += 1
                sums[other] = (
                    before
                    + weight * closeness[np.uint32(abs(positions[occurrence] - anchors[other]))]
                )
        found = select(accumulator, pop(accumulator, reached, ones, columns[:0]), k)
        for rank in range(found):
            here = indptr[columns[rank]] + int(anchors[columns[rank]])
            prefetch_row(items, steps, here - radius, here + radius + 16)
        for rank in range(found):
            # The best match may be the user's own stored history, so the next sets the scale.
            similarity, other = (
                min(scores[rank] / scores[min(1, found - 1)], np.float32(1)),
                columns[rank],
            )
            here = indptr[other] + int(anchors[other])
            for near in range(
                max(indptr[other], here - radius), min(indptr[other + 1], here + radius + 1)
            ):
                gap = int(steps[here] - steps[near])
                soft, later = similarity * decay[abs(gap)], np.float32(gap >= 0)
                sharp = soft * similarity * similarity
                found_items[count], found_values[count] = (
                    items[near],
                    soft * (later + earlier_weight),
                )
                weights[count, 0], weights[count, 1] = soft * later, sharp * later
                weights[count, 2], weights[count, 3] = soft * (1 - later), sharp * (1 - later)
                weights[count, 4] = similarity * similarity * decay[abs(gap) // 3]
                count += 1
        out.indptr[user + 1] = count
