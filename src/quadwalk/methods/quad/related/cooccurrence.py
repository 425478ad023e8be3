"""Neighbours by co-occurrence beyond chance, so that best sellers are near only what they suit."""

import numpy as np

from quadwalk.kernels.cooccurrence import Chance, RowSample, excess_cooccurrence
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.sampling import hash_fraction

_SHORT_ROW = 20  # rows up to this length are always read, as they cost little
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
    rows_read: int,
) -> Sparse:
    """`excess_cooccurrence` at a bounded cost: an item reads about `rows_read` of its long rows.

    More steady the neighbours of best sellers, and cost time.
    """
    lengths = np.maximum(rows.lengths, 1)
    # Rows are sampled by their contents, as their numbers differ between the shards of a cluster.
    firsts = np.append(rows.indices[rows.indptr[:-1][rows.lengths > 0]], 0)
    keys = firsts[np.cumsum(rows.lengths > 0) - 1] + (lengths << 32)
    sample = RowSample(
        hash_fraction(keys), _SHORT_ROW / lengths, rows_read / (occurrences.lengths + 1)
    )
    return excess_cooccurrence(rows, occurrences, weights, chance, scale, sample, k)
