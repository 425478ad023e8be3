"""Neighbours by co-occurrence beyond chance, so that best sellers are near only what they suit."""

import numpy as np

from quadwalk.kernels.cooccurrence import RowSample, excess_cooccurrence
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.sampling import hash_fraction

# An item reads about this many of its long rows, and all rows up to this length. Larger values
# steady the neighbours of best sellers, and cost time.
_ROWS_READ, _SHORT_ROW = 1000, 20
# Added to the total count. Among a handful of events any pair is expected, yet is all there is.
_TOTAL_PRIOR = 100


def nearest_beyond_chance(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    totals: np.ndarray,
    counts: np.ndarray,
    scale: np.ndarray,
    k: int,
    *,
    lift: float = 1,
    discount: float = 0,
) -> Sparse:
    """Each item's `k` best neighbours by (shared rows - lift * expected - discount) * scale.

    A row is a user or a basket, counted by its entry in `weights`. Chance fills rows with items
    in proportion to `totals`. `counts` says how many rows hold each item.
    """
    lengths = np.maximum(rows.lengths, 1)
    # Rows are sampled by their contents, as their numbers differ between the shards of a cluster.
    firsts = np.append(rows.indices[rows.indptr[:-1][rows.lengths > 0]], 0)
    keys = firsts[np.cumsum(rows.lengths > 0) - 1] + (lengths << 32)
    sample = RowSample(hash_fraction(keys), _SHORT_ROW / lengths, _ROWS_READ / (counts + 1))
    shares = lift * totals / (totals.sum() + _TOTAL_PRIOR)
    return excess_cooccurrence(rows, occurrences, weights, shares, scale, sample, discount, k)
