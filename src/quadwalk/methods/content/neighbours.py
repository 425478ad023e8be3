"""Each item's nearest items by cosine, without comparing all pairs of a large catalogue."""

import numpy as np

from quadwalk.kernels.product import paired_dots, product
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.progress import track

# Neighbours kept for each item: more add only size and time. Far ones mean more in embeddings.
BY_TERMS, BY_VECTORS = 32, 64
_POSTINGS = 96  # items searched for each term, those it weighs most in: recall against time
_BLOCK_ITEMS = 2048
# Dense vectors are clustered, and an item is compared with the members of its nearest clusters.
_CLUSTER_SIZE, _PROBES = 512, 16  # their product sets recall against time
_KMEANS_STEPS, _KMEANS_SAMPLE = 4, 40  # the sample is in items a cluster
_BLOCK_CELLS = 1 << 22  # cosines held at a time


def nearest_by_terms(vectors: Sparse, items: np.ndarray) -> Sparse:
    """(len(items), n_items), best first, for sparse `vectors` of unit norm."""
    wanted = vectors.take(items).column_counts() > 0
    postings = best_first(vectors.where(wanted[vectors.indices]).transposed(), _POSTINGS)

    def search(span: tuple[int, int]) -> Sparse:
        block = items[slice(*span)]
        own = vectors.take(block)
        found = product(own, postings, BY_TERMS, excluded=_one_each(block, vectors.height))
        return best_first(found.weighted(paired_dots(own, vectors, found)), BY_TERMS)

    blocks = spans(len(items), _BLOCK_ITEMS)
    return Sparse.stack(track(in_parallel(search, blocks), "Comparing texts", len(blocks)))


def nearest_by_vectors(vectors: np.ndarray, items: np.ndarray) -> Sparse:
    """As `nearest_by_terms`, for dense `vectors`. A row of zeros has no neighbours."""
    found = np.zeros((len(items), BY_VECTORS), np.uint32)
    cosines = np.zeros((len(items), BY_VECTORS), np.float32)

    def search(job: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
        rows, members = job
        block = vectors[items[rows]] @ vectors[members].T
        block[items[rows, None] == members] = 0
        best = _largest(block, BY_VECTORS)
        return rows, members[best], np.take_along_axis(block, best, axis=1)

    jobs = [
        (rows[start:stop], members)
        for rows, members in _comparisons(vectors, items)
        for start, stop in spans(len(rows), _BLOCK_CELLS // (len(members) + 1) + 1)
    ]
    for rows, *new in track(in_parallel(search, jobs), "Comparing vectors", len(jobs)):
        both = np.hstack([found[rows], new[0]]), np.hstack([cosines[rows], new[1]])
        best = _largest(both[1], BY_VECTORS)
        found[rows], cosines[rows] = (np.take_along_axis(each, best, axis=1) for each in both)
    indptr = np.arange(len(items) + 1) * BY_VECTORS
    table = Sparse(indptr, found.ravel(), cosines.ravel(), len(vectors))
    return best_first(table.where(table.values > 0), BY_VECTORS)


def with_neighbours(table: Sparse, items: np.ndarray, rows: Sparse, k: int) -> Sparse:
    """`table` with new `rows` for `items`, which in turn enter their neighbours' rows."""
    is_changed = np.zeros(table.height, np.bool_)
    is_changed[items] = True
    table = table.where(~is_changed[table.indices])
    back = rows.where(~is_changed[rows.indices]).transposed()
    back = back._replace(indices=items[back.indices], width=table.width)
    others = np.flatnonzero(back.lengths)
    merged = best_first(table.take(others).plus(back.take(others)), k)
    return table.with_rows(np.append(items, others), Sparse.stack([rows, merged]))


def cosines(vectors: Sparse | np.ndarray, items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(len(items), len(others))"""
    if isinstance(vectors, np.ndarray):
        return vectors[items] @ vectors[others].T
    indptr = np.arange(len(items) + 1) * len(others)
    pairs = Sparse.ones(indptr, np.tile(others, len(items)), vectors.height)
    return paired_dots(vectors.take(items), vectors, pairs).reshape(len(items), len(others))


def best_first(table: Sparse, k: int) -> Sparse:
    return product(Sparse.identity(table.height), table, k)


def _one_each(columns: np.ndarray, width: int) -> Sparse:
    return Sparse.ones(np.arange(len(columns) + 1), columns.astype(np.uint32), width)


def _largest(values: np.ndarray, k: int) -> np.ndarray:
    """(n_rows, at most k): the columns of each row's largest values, in no order."""
    k = min(k, values.shape[1])
    return np.argpartition(values, -k, axis=1)[:, -k:]


def _comparisons(vectors: np.ndarray, items: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of positions in `items` and the items to compare those with."""
    known, budget = np.flatnonzero(vectors.any(axis=1)), _CLUSTER_SIZE * _PROBES
    if len(items) <= budget:  # comparing these with all costs no more than clustering would
        rows = np.arange(len(items))
        return [(rows, known[a:b]) for a, b in spans(len(known), budget) if a < b]
    if not len(known):
        return []
    centres = _centres(vectors, known)
    members = _nearest_centres(vectors, known, centres, 1)
    askers = _nearest_centres(vectors, items, centres, _PROBES)
    # Thousands of equal texts make one cluster, of which a part serves as well as the whole.
    pairs = zip(askers, members, strict=True)
    return [(rows, known[own[:budget]]) for rows, own in pairs if len(rows) and len(own)]


def _centres(vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n_clusters, n_dimensions), by spherical k-means on a sample."""
    count = len(known) // _CLUSTER_SIZE + 1
    sample = np.random.default_rng(0).permutation(known)[: count * _KMEANS_SAMPLE]
    centres = vectors[sample[:count]]
    for _ in range(_KMEANS_STEPS):
        clusters = _nearest_centres(vectors, sample, centres, 1)
        centres = unit_vectors(np.array([vectors[sample[own]].sum(axis=0) for own in clusters]))
    return centres


def _nearest_centres(
    vectors: np.ndarray, items: np.ndarray, centres: np.ndarray, k: int
) -> list[np.ndarray]:
    """For each centre, the positions of the `items` that have it among their `k` nearest."""

    def nearest(span: tuple[int, int]) -> np.ndarray:
        return _largest(vectors[items[slice(*span)]] @ centres.T, k).astype(np.uint32)

    chosen = np.concatenate(list(in_parallel(nearest, spans(len(items), _BLOCK_ITEMS))))
    indptr = np.arange(len(items) + 1) * chosen.shape[1]
    by_centre = Sparse.ones(indptr, chosen.ravel(), len(centres)).transposed()
    return np.split(by_centre.indices, by_centre.indptr[1:-1])


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """float32 rows of unit norm; rows of zeros stay."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(norms > 0, norms, 1)).astype(np.float32, copy=False)
