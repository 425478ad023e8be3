"""What `info` tells of the blend, from held-out users that it did not learn from."""

from typing import Any, NamedTuple

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.kernels.lists import top_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.context import among
from quadwalk.methods.quad.survey import Survey

_LIST_LENGTH = 10
_ENOUGH_POOLS = 100  # to tell the routes' shares


class Exam(NamedTuple):
    """Some users' candidates. One whose pool holds no hit scores 0, and is only in `popular`."""

    signals: np.ndarray  # users by signals by places
    sizes: np.ndarray  # how many places each user has
    hits: np.ndarray  # users by places
    wanted: np.ndarray  # how many items each user had held out
    popular: np.ndarray  # the NDCG of popular items, for everyone who had any held out


def popular_scores(catalogue: Catalogue, excluded: Sparse, truth: Sparse) -> np.ndarray:
    nothing = Sparse.empty(truth.height, truth.width)
    lists = top_up(nothing, catalogue.by_popularity, excluded, _LIST_LENGTH)
    hits = np.zeros((truth.height, _LIST_LENGTH), np.bool_)
    hits[lists.rows, lists.places] = among(lists.rows, lists.indices, truth)
    return _ndcg(hits, truth.lengths)[truth.lengths > 0]


def results(survey: Survey, blend: Blend, exams: list[Exam]) -> tuple[dict[str, Any], ...]:
    """Each route's share, and the NDCG of the blend and of popularity. Uses up the exams."""
    for exam in exams:
        blend.squash(exam.signals)
    return _route_shares(survey, blend, exams), _scores(blend, exams)


def _ndcg(hits: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    gains = 1 / np.log2(np.arange(_LIST_LENGTH) + 2)
    return hits @ gains / gains.cumsum()[np.minimum(wanted, _LIST_LENGTH) - 1]


def _scores(blend: Blend, exams: list[Exam]) -> dict[str, Any]:
    if not (users := sum(len(exam.popular) for exam in exams)):
        return {}
    ours = 0.0
    for signals, sizes, hits, wanted, _ in exams:
        best = np.argsort(-blend.chances(signals, sizes), axis=1)[:, :_LIST_LENGTH]
        ours += _ndcg(np.take_along_axis(hits, best, axis=1), wanted).sum()
    return {
        "lists scored": users,
        f"ndcg@{_LIST_LENGTH} of quad": float(ours / users),
        f"ndcg@{_LIST_LENGTH} of popular": float(sum(exam.popular.sum() for exam in exams) / users),
    }


def _route_shares(survey: Survey, blend: Blend, exams: list[Exam]) -> dict[str, float]:
    """Of what sets a user's candidates apart."""
    weights = np.array([survey.trust[rows].sum() for rows in survey.rows.values()], float)
    pools = [
        signals[:, :size]
        for exam in exams
        for signals, size in zip(exam.signals, exam.sizes, strict=True)
        if size > 1
    ][:_ENOUGH_POOLS]
    if pools:
        parts = np.hstack(
            [blend.attribute(pool, pool.mean(axis=1, keepdims=True)) for pool in pools]
        )
        weights = np.array(
            [np.abs(parts[rows].sum(axis=0)).mean() for rows in survey.rows.values()]
        )
    return dict(zip(survey.names, (weights / (weights.sum() or 1)).round(3).tolist(), strict=True))
