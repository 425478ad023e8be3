"""Predicting new items' latent factors from those of items with like content."""

import numpy as np

from quadwalk.kernels.bfloat import widened
from quadwalk.kernels.dense import times_dense
from quadwalk.kernels.lanes import aligned
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.content.neighbours import unit_vectors

_TERM_PRIOR = 0.15  # weight that draws the mean of a rare term to 0


def centred(factors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows at unit norm and less their mean, so that they tell of taste alone; the rest 0."""
    result = aligned(*factors.shape)
    if len(rows):
        units = unit_vectors(widened(factors[rows]))
        result[rows] = units - units.mean(axis=0)
    return result


def from_terms(new: Sparse, known: Sparse, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(n_new, rank): the sum over an item's terms of the mean factors of each term's items.

    `new` and `known` are items by terms, and `rows` are the known items' in `factors`.
    """
    shared = (new.column_counts() > 0) & (known.column_counts() > 0)
    numbers = (shared.cumsum() * shared).astype(np.uint32)
    postings = known.renumbered(numbers).transposed()
    sizes = postings.weighted(postings.values**2).row_sums() + _TERM_PRIOR
    postings = postings._replace(indices=rows[postings.indices]).scaled(1 / sizes)
    return unit_vectors(times_dense(new.renumbered(numbers), times_dense(postings, factors)))


def from_neighbours(weights: Sparse, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(n_rows, rank): the weighted sum of items' factors, where item i has row `rows[i]`."""
    return unit_vectors(times_dense(weights._replace(indices=rows[weights.indices]), factors))
