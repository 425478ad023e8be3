"""How much more often two items share a row than chance would have it."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import Accumulator, select
from quadwalk.kernels.sparse import Sparse

u64 = np.uint64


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
    k: int,
) -> Sparse:
    """For each item, the `k` largest positive values of (shared rows - `chance`) * `scale`.

    Each row counts by its entry in `weights`, and also stands for those that `sample` leaves out.
    `occurrences` is the transpose of `rows`; the values of both are ignored.
    """
    weights, scale = weights.astype(np.float32), scale.astype(np.float32)

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        _excess(rows, occurrences, weights, chance, scale, sample, k, first, accumulator, block)

    steps_a_row = np.square(rows.lengths).sum() / (rows.width + 1)
    return build_rows(fill, rows.width, rows.width, k, steps_a_row)


@kernel
def _excess(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    chance: Chance,
    scale: np.ndarray,
    sample: RowSample,
    k: int,
    first: int,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    (indptr, items, _, _), (fractions, row_rates, item_rates) = rows, sample
    shares, rates, deviations, recurring = chance
    sums, columns, scores = accumulator.sums, accumulator.columns, accumulator.scores
    again = accumulator.keys  # by column: whether it came twice. Free until `select`
    for item in range(first, first + len(out.indptr) - 1):
        own = occurrences.indices[occurrences.indptr[item] : occurrences.indptr[item + 1]]
        reached, total, others = u64(0), 0.0, 0.0
        for row in own:
            rate = min(max(row_rates[row], item_rates[item]), 1.0)
            weight = weights[row] / np.float32(rate)
            if fractions[row] >= rate or weight <= 0:
                continue
            total += weight
            others += weight * (indptr[row + 1] - indptr[row] - 1)
            for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
                other = items[entry]
                columns[reached] = other
                reached += u64(sums[other] == 0)
                if recurring:
                    again[other] = sums[other] != 0
                sums[other] += weight
        mean, sums[item] = total / max(len(own), 1), 0
        for position in range(reached):
            other = columns[position]
            expected = others * shares[other]
            if len(rates):
                expected = max(expected, total * rates[other])
            if deviations:
                expected += deviations * np.sqrt(mean * expected)
            if recurring and not again[other]:
                expected = np.inf
            scores[position] = (sums[other] - expected) * scale[other]
            sums[other] = 0
        append_row(accumulator, select(accumulator, int(np.int64(reached)), k), out, item - first)
