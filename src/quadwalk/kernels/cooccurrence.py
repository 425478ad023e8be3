"""How much more often two items share a row than chance would have it."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel, prefetch
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import FULL_DEPTH, ZERO, Accumulator, accumulate, pop, select
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch


class RowSample(NamedTuple):
    """An item reads a row if the row's fraction is below its own rate or the item's."""

    fractions: np.ndarray  # (n_rows,) in [0, 1)
    row_rates: np.ndarray  # (n_rows,)
    item_rates: np.ndarray  # (n_items,)


class Chance(NamedTuple):
    """What an item i shares with item j by chance, in rows of i's average weight w:

    e = max(shares(j) * other entries in i's rows, rates(j) * i's rows)
    e + deviations * sqrt(w * e)
    """

    shares: np.ndarray  # (n_items,) of all entries
    rates: np.ndarray  # (n_items,) of all rows; or empty, for 0
    deviations: float = 0.0
    recurring: bool = False  # whether a pair that shares only one row is chance too


def excess_cooccurrence(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    chance: Chance,
    scale: np.ndarray,
    sample: RowSample,
    k: np.ndarray,
) -> Sparse:
    """For each item i, the `k[i]` largest positive values of (shared rows - `chance`) * `scale`.

    Each row counts by its entry in `weights`, and also stands for those that `sample` leaves out.
    `rows` holds ones, and `occurrences` is its transpose, whose values are ignored.
    """
    weights, scale = weights.astype(np.float32), scale.astype(np.float32)
    shares, rates = chance.shares * scale, chance.rates * scale[: len(chance.rates)]
    chance, most = (
        chance._replace(shares=shares, rates=rates),
        int(occurrences.lengths.max(initial=0)),
    )

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        work = scratch("row weights", most, np.float32), scratch("marks", rows.width, np.bool_)
        _excess(
            rows, occurrences, weights, chance, scale, sample, k, first, work, accumulator, block
        )

    steps_a_row = np.square(rows.lengths).sum() / (rows.width + 1)
    return build_rows(fill, rows.width, rows.width, int(k.max()), steps_a_row)


@kernel
def _excess(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    chance: Chance,
    scale: np.ndarray,
    sample: RowSample,
    k: np.ndarray,
    first: int,
    work: tuple[np.ndarray, np.ndarray],
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    """The shares and rates of `chance` are multiplied by `scale` already."""
    (fractions, row_rates, item_rates), (own_weights, again) = sample, work
    shares, rates, deviations, recurring = chance
    columns, scores, ones = accumulator.columns, accumulator.scores, accumulator.ones[: rows.width]
    for item in range(first, first + len(out.indptr) - 1):
        own = occurrences.indices[occurrences.indptr[item] : occurrences.indptr[item + 1]]
        # Where pairs must recur, a first pass counts the rows.
        for counting in range(recurring, -1, -1):
            total, others = 0.0, 0.0
            for position in range(len(own)):
                row = own[position]
                soon = np.int64(own[min(position + 8, len(own) - 1)])
                prefetch(rows.indptr, soon)
                prefetch(row_rates, soon)
                prefetch(fractions, soon)
                prefetch(weights, soon)
                rate = min(max(row_rates[row], item_rates[item]), 1.0)
                weight = weights[row] / np.float32(rate) * np.float32(fractions[row] < rate)
                own_weights[position] = weight > 0 if counting else weight
                total += weight
                others += weight * (rows.indptr[row + 1] - rows.indptr[row] - 1)
            steps = accumulate(own, own_weights, rows, FULL_DEPTH, accumulator, ZERO)
            accumulator.sums[item] = 0
            count = pop(accumulator, steps, ones if counting else scale, own[:0])
            for position in range(count * counting):
                again[columns[position]] |= scores[position] > 1
        mean = np.float32(total / max(len(own), 1))
        for position in range(np.uint64(count)):
            other = columns[position]
            expected = np.float32(others) * shares[other]
            if len(rates):
                expected = max(expected, np.float32(total) * rates[other])
            if deviations:
                expected += np.float32(deviations) * np.sqrt(mean * expected * scale[other])
            scores[position] -= expected
        for position in range(count * recurring):
            scores[position] *= again[columns[position]]
            again[columns[position]] = False
        append_row(accumulator, select(accumulator, count, k[item]), out, item - first)
