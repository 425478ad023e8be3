"""Neighbours by co-occurrence beyond chance, so that best sellers are near only what they suit."""

import numpy as np

from quadwalk.kernels.cooccurrence import Chance, RowSample, excess_cooccurrence
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.sampling import hash_fraction

# An item reads about this many of its long rows, and all rows up to this length. Larger values
# steady the neighbours of best sellers, and cost time.
_ROWS_READ, _SHORT_ROW = 1000, 20
# Added to a total before taking shares. In a handful of events any pair is expected, yet such
# pairs are all there is to go by.
_TOTAL_PRIOR = 100


def shares_of(counts: np.ndarray, total: float) -> np.ndarray:
    return (counts / (total + _TOTAL_PRIOR)).astype(np.float32)


def nearest_beyond_chance(
    rows: Sparse,
    occurrences: Sparse,
    weights: np.ndarray,
    chance: Chance,
    scale: np.ndarray,
    k: np.ndarray,
) -> Sparse:
    """`excess_cooccurrence` at a bounded cost."""
    lengths = np.maximum(rows.lengths, 1)
    # Rows are sampled by their contents, as their numbers differ between the shards of a cluster.
    firsts = np.append(rows.indices[rows.indptr[:-1][rows.lengths > 0]], 0)
    keys = firsts[np.cumsum(rows.lengths > 0) - 1] + (lengths << 32)
    sample = RowSample(
        hash_fraction(keys), _SHORT_ROW / lengths, _ROWS_READ / (occurrences.lengths + 1)
    )
    return excess_cooccurrence(rows, occurrences, weights, chance, scale, sample, k)
