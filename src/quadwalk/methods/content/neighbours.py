"""Each item's nearest items by cosine, in time that grows with the catalogue and not its square."""

import numpy as np

from quadwalk.kernels.product import paired_dots, product
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans

NEIGHBOURS = 50  # kept for each item: accuracy against the model's size and a list's time
_POSTINGS = 128  # items searched for each term, those it weighs most in: recall against time
_SHORTLIST = 2 * NEIGHBOURS  # candidates whose exact cosine is taken
_BLOCK_ITEMS = 2048


def nearest_by_terms(vectors: Sparse, items: np.ndarray) -> Sparse:
    """(len(items), n_items), best first, for sparse `vectors` of unit norm."""
    postings = product(Sparse.identity(vectors.width), vectors.transposed(), _POSTINGS)

    def search(span: tuple[int, int]) -> Sparse:
        block = items[slice(*span)]
        own = vectors.take(block)
        itself = Sparse.ones(np.arange(len(block) + 1), block, vectors.height)
        found = product(own, postings, _SHORTLIST, excluded=itself)
        return best_first(found.weighted(paired_dots(own, vectors, found)), NEIGHBOURS)

    return Sparse.stack(in_parallel(search, spans(len(items), _BLOCK_ITEMS)))


def best_first(table: Sparse, k: int) -> Sparse:
    return product(Sparse.identity(table.height), table, k)
