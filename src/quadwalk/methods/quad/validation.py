"""What `info` tells of the blend, from held-out users that it was not trained on."""

from typing import Any, NamedTuple

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.kernels.lists import top_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.signals import SignalExtractor

_K = 10  # the length of the lists that are scored
_MIN_USERS = 50  # held out, before histories can be found to say nothing
# Standard errors by which the fixed blend must trail popular items, and the trained one lead them.
_Z_FIXED, _Z_TRAINED = 0.5, 1
_POOLS_FOR_SHARES = 100  # more would steady the routes' shares, and slow the fit


class ValidationBatch(NamedTuple):
    """Some users' candidates."""

    signals: np.ndarray  # (n_users with candidates, n_signals, n_candidates), squashed
    sizes: np.ndarray  # (n_users,): candidates; 0 if none of them is a hit
    hits: np.ndarray  # (n_users, n_candidates) bool
    targets: np.ndarray  # (n_users,): held-out items, at least 1
    popular: np.ndarray  # (n_users,): the NDCG of popular items

    def ndcg(self, blend: Blend) -> np.ndarray:
        measured, found = self.sizes > 0, np.zeros((len(self.sizes), _K), np.bool_)
        best = np.argsort(-blend.logits(self.signals, self.sizes[measured]), axis=1)[:, :_K]
        found[measured] = np.take_along_axis(self.hits[measured], best, axis=1)
        return _ndcg(found, self.targets)


def popular_ndcg(catalogue: Catalogue, excluded: Sparse, targets: Sparse) -> np.ndarray:
    nothing = Sparse.empty(targets.height, targets.width)
    lists = top_up(nothing, catalogue.by_popularity, excluded, _K)
    hits = np.zeros((targets.height, _K), np.bool_)
    hits[lists.rows, lists.positions] = targets.contains(lists.rows, lists.indices)
    return _ndcg(hits, targets.lengths)


def _ndcg(hits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gains = 1 / np.log2(np.arange(_K) + 2)
    return hits @ gains / gains.cumsum()[np.minimum(targets, _K) - 1]


def validation_scores(blend: Blend, batches: list[ValidationBatch]) -> dict[str, Any]:
    if not (users := sum(len(batch.popular) for batch in batches)):
        return {}
    return {
        "lists scored": users,
        f"ndcg@{_K} of quad": float(sum(batch.ndcg(blend).sum() for batch in batches) / users),
        f"ndcg@{_K} of popular": float(sum(batch.popular.sum() for batch in batches) / users),
    }


def beats_popular(blend: Blend, fixed_gains: np.ndarray, batches: list[ValidationBatch]) -> bool:
    """Whether histories may say anything, by the trained blend or by the fixed one.

    The fixed blend has learned nothing, so its gains in NDCG over popular items can be taken
    from far more users. With too few users to tell, the histories are trusted.
    """
    if len(fixed_gains) < _MIN_USERS or _z(fixed_gains) > -_Z_FIXED:
        return True
    return _z(np.concatenate([batch.ndcg(blend) - batch.popular for batch in batches])) > _Z_TRAINED


def _z(gains: np.ndarray) -> float:
    """The mean in standard errors."""
    return float(gains.sum() / (np.sqrt(np.square(gains).sum()) + 1e-9))


def route_shares(
    extractor: SignalExtractor, blend: Blend, batches: list[ValidationBatch]
) -> dict[str, float]:
    """Each route's share of what sets a user's candidates apart."""
    rows = {name: own for name, own in extractor.rows.items() if own.stop > own.start}
    weights = np.array([extractor.priors[own].sum() for own in rows.values()], float)
    pools = [
        signals[:, :size]
        for batch in batches
        for signals, size in zip(batch.signals, batch.sizes[batch.sizes > 0], strict=True)
        if size > 1
    ][:_POOLS_FOR_SHARES]
    if pools:
        parts = np.hstack(
            [blend.attribute(pool, pool.mean(axis=1, keepdims=True)) for pool in pools]
        )
        weights = np.array([np.abs(parts[own].sum(axis=0)).mean() for own in rows.values()])
    return dict(zip(rows, (weights / (weights.sum() or 1)).round(3).tolist(), strict=True))
