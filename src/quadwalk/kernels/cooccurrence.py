"""How much more often two items share a row than chance would have it."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.product import append_row, build_rows
from quadwalk.kernels.selection import ZERO, Accumulator, pop_top_k
from quadwalk.kernels.sparse import Sparse

u64 = np.uint64


class RowSample(NamedTuple):
    """An item reads a row if the row's fraction is below its own rate or the item's."""

    fractions: np.ndarray  # (n_rows,) in [0, 1)
    row_rates: np.ndarray  # (n_rows,)
    item_rates: np.ndarray  # (n_items,)


def excess_cooccurrence(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    shares: np.ndarray,
    scale: np.ndarray,
    sample: RowSample,
    discount: float,
    k: int,
) -> Sparse:
    """For each item i, the `k` largest positive values of

        scale(j) sum_r weights(r) ([j in r] - (len(r) - 1) shares(j) - discount / n)

    over the n rows r that hold i. So each pair loses `discount` rows of average weight.
    `occurrences` is the transpose of `rows`; the values of both are ignored. Each row that is read
    stands for those that `sample` left out.
    """
    weights, shares, scale = (each.astype(np.float32) for each in (weights, shares, scale))

    def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
        tables = rows, occurrences, weights, shares, scale
        _excess(*tables, sample, float(discount), k, first, accumulator, block)

    steps_a_row = np.square(rows.lengths).sum() / (rows.width + 1)
    return build_rows(fill, rows.width, rows.width, k, steps_a_row)


@kernel
def _excess(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    shares: np.ndarray,
    scale: np.ndarray,
    sample: RowSample,
    discount: float,
    k: int,
    first: int,
    accumulator: Accumulator,
    out: Sparse,
) -> None:
    (indptr, items, _, _), (fractions, row_rates, item_rates) = rows, sample
    sums, columns, itself = accumulator.sums, accumulator.columns, np.empty(1, np.uint32)
    for item in range(first, first + len(out.indptr) - 1):
        own = occurrences.indices[occurrences.indptr[item] : occurrences.indptr[item + 1]]
        reached, total, others, itself[0] = ZERO, 0.0, 0.0, item
        for row in own:
            rate = min(max(row_rates[row], item_rates[item]), 1.0)
            weight = weights[row] / np.float32(rate)
            if fractions[row] >= rate or weight <= 0:
                continue
            total += weight
            others += weight * (indptr[row + 1] - indptr[row] - 1)
            for entry in range(u64(indptr[row]), u64(indptr[row + 1])):
                other = items[entry]
                columns[u64(reached)] = other
                reached += sums[other] == 0
                sums[other] += weight
        loss = discount * total / max(len(own), 1)
        for position in range(u64(reached)):
            sums[columns[position]] -= others * shares[columns[position]] + loss
        kept = pop_top_k(accumulator, reached, scale, itself, k)
        append_row(accumulator, kept, out, item - first)
