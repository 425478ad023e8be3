"""What `info` tells of the blend, from held-out users that it was not trained on."""

from typing import Any, NamedTuple

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.kernels.lists import top_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.signals import SignalExtractor

_K = 10  # the length of the lists that are scored
_POOLS_FOR_SHARES = 100  # more would steady the routes' shares, and slow the fit


class ValidationBatch(NamedTuple):
    """Some users' candidates. One whose pool holds no hit scores 0, and is only in `popular`."""

    signals: np.ndarray  # (n_users, n_signals, n_candidates), squashed
    sizes: np.ndarray  # (n_users,): candidates
    hits: np.ndarray  # (n_users, n_candidates) bool
    targets: np.ndarray  # (n_users,): held-out items
    popular: np.ndarray  # the NDCG of popular items, for each user with a held-out item


def popular_ndcg(catalogue: Catalogue, excluded: Sparse, targets: Sparse) -> np.ndarray:
    nothing = Sparse.empty(targets.height, targets.width)
    lists = top_up(nothing, catalogue.by_popularity, excluded, _K)
    hits = np.zeros((targets.height, _K), np.bool_)
    hits[lists.rows, lists.places] = targets.contains(lists.rows, lists.indices)
    return _ndcg(hits, targets.lengths)[targets.lengths > 0]


def _ndcg(hits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gains = 1 / np.log2(np.arange(_K) + 2)
    return hits @ gains / gains.cumsum()[np.minimum(targets, _K) - 1]


def validation_scores(blend: Blend, batches: list[ValidationBatch]) -> dict[str, Any]:
    if not (users := sum(len(batch.popular) for batch in batches)):
        return {}
    ours = 0.0
    for signals, sizes, hits, targets, _ in batches:
        best = np.argsort(-blend.logits(signals, sizes), axis=1)[:, :_K]
        ours += _ndcg(np.take_along_axis(hits, best, axis=1), targets).sum()
    return {
        "lists scored": users,
        f"ndcg@{_K} of quad": float(ours / users),
        f"ndcg@{_K} of popular": float(sum(batch.popular.sum() for batch in batches) / users),
    }


def route_shares(
    extractor: SignalExtractor, blend: Blend, batches: list[ValidationBatch]
) -> dict[str, float]:
    """Each route's share of what sets a user's candidates apart."""
    rows = {name: own for name, own in extractor.rows.items() if own.stop > own.start}
    weights = np.array([extractor.priors[own].sum() for own in rows.values()], float)
    pools = [
        signals[:, :size]
        for batch in batches
        for signals, size in zip(batch.signals, batch.sizes, strict=True)
        if size > 1
    ][:_POOLS_FOR_SHARES]
    if pools:
        parts = np.hstack(
            [blend.attribute(pool, pool.mean(axis=1, keepdims=True)) for pool in pools]
        )
        weights = np.array([np.abs(parts[own].sum(axis=0)).mean() for own in rows.values()])
    return dict(zip(rows, (weights / (weights.sum() or 1)).round(3).tolist(), strict=True))
