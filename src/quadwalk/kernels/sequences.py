"""Histories in order of time, and the walk along them."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import NOTHING, Accumulator, pop_top_k, sort_keys
from quadwalk.kernels.sparse import Sparse, fetch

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
        # An age sorts as its bits do, and the last few of them make room for the entry's place.
        for entry in range(start, stop):
            ages[entry] = latest - times[entry]
            keys[entry] = keys[entry] & ~low | u64(entry - start)
        sort_keys(keys, start, stop)
        step = 0
        for place in range(start, stop):
            order[place] = start + np.int64(keys[place] & low)
            step += place > start and times[order[place]] != times[order[place - 1]]
            steps[place] = step


def nearby_in_time(
    histories: Sparse, visits: Sparse, weights: np.ndarray, gate: np.ndarray, k: int
) -> Sparse:
    """For each item, the `k` items that histories hold closest to it.

    `histories` has rows newest first, valued by their steps. `visits` is its transpose, valued by
    the place in the row. The middle of `weights` is for the same step, its end for later ones.
    """

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        _nearby(histories, visits, weights, gate, k, first, accumulator, block)

    steps_a_row = len(weights) * len(visits.indices) / (visits.height + 1)
    return build_rows(fill, visits.height, visits.height, k, steps_a_row)


@kernel
def _nearby(
    histories: Sparse,
    visits: Sparse,
    weights: np.ndarray,
    gate: np.ndarray,
    k: int,
    first: int,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    indptr, items, steps, _ = histories
    sums, cells, reach, itself = (
        accumulator.sums,
        accumulator.cells,
        len(weights) // 2,
        np.empty(1, np.uint32),
    )
    for item in range(first, first + len(out.indptr) - 1):
        reached, itself[0] = NOTHING, item
        for visit in range(visits.indptr[item], visits.indptr[item + 1]):
            ahead = min(visit + 4, len(visits.indices) - 1)
            soon = indptr[visits.indices[ahead]] + int(visits.values[ahead])
            fetch(items, steps, soon - reach, soon + reach + 16)
            start, stop = indptr[visits.indices[visit]], indptr[visits.indices[visit] + 1]
            here = start + int(visits.values[visit])
            for near in range(u64(max(start, here - reach)), u64(min(stop, here + reach + 1))):
                other, weight = items[near], weights[u64(reach + int(steps[here] - steps[near]))]
                cells[u64(reached)] = other
                reached += (sums[other] == 0) & (weight > 0)
                sums[other] += weight
        kept = pop_top_k(accumulator, reached, gate, itself, k)
        append_row(accumulator, kept, out, item - first)


@kernel
def like_sessions(
    start: Sparse,
    visits: Sparse,
    histories: Sparse,
    closeness: np.ndarray,
    fading: np.ndarray,
    k: int,
    anchors: np.ndarray,
    accumulator: Accumulator,
    out: Sparse,
    weights: np.ndarray,
) -> None:
    """Find the `k` stretches of stored histories most like each start, and list what lies near.

    Only as many of the newest items count as `fading` has steps.
    A stretch is anchored at the newest item that it shares; other shared items count by
    `closeness` of their distance from it. `weights` gets a row for each entry of `out`:
    what came after the anchor, softly and sharply by likeness; the same for before; and both.
    """
    sums, cells, scores = accumulator.sums, accumulator.cells, accumulator.scores
    (visit_indptr, visitors, places, _), (indptr, items, steps, _) = visits, histories
    found_items, found_values, reach, count = out.indices, out.values, len(fading) - 1, 0
    for user in range(len(start.indptr) - 1):
        reached = NOTHING
        for link in range(
            start.indptr[user], min(start.indptr[user + 1], start.indptr[user] + reach)
        ):
            item, weight = start.indices[link], start.values[link]
            ahead = start.indices[min(link + 1, len(start.indices) - 1)]
            fetch(visitors, places, visit_indptr[ahead], visit_indptr[ahead + 1])
            for visit in range(
                u64(visit_indptr[item]), u64(visit_indptr[item + 1]) * u64(weight > 0)
            ):
                other, before = visitors[visit], sums[visitors[visit]]
                anchors[other] = anchors[other] if before > 0 else places[visit]
                cells[u64(reached)] = other
                reached += before == 0
                sums[other] = (
                    before + weight * closeness[np.uint32(abs(places[visit] - anchors[other]))]
                )
        found = pop_top_k(accumulator, reached, accumulator.ones, cells[:0], k)
        for rank in range(found):
            here = indptr[cells[rank]] + int(anchors[cells[rank]])
            fetch(items, steps, here - reach, here + reach + 16)
        for rank in range(found):
            # The best match may be the user's own stored history, so the next sets the scale.
            likeness, other = (
                min(scores[rank] / scores[min(1, found - 1)], np.float32(1)),
                cells[rank],
            )
            here = indptr[other] + int(anchors[other])
            for near in range(
                max(indptr[other], here - reach), min(indptr[other + 1], here + reach + 1)
            ):
                gap = int(steps[here] - steps[near])
                soft, later = likeness * fading[abs(gap)], np.float32(gap >= 0)
                sharp = soft * likeness * likeness
                found_items[count], found_values[count] = items[near], soft * (later + 0.3)
                weights[count, 0], weights[count, 1] = soft * later, sharp * later
                weights[count, 2], weights[count, 3] = soft * (1 - later), sharp * (1 - later)
                weights[count, 4] = likeness * likeness * fading[abs(gap) // 3]
                count += 1
        out.indptr[user + 1] = count
