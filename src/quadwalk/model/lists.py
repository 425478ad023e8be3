"""From histories to finished lists: the method's ranking, the fallback, then calibration."""

from typing import Any, NamedTuple

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.lists import calibrate, top_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria, Recommender

_CALIBRATION_SPARES = 100  # how far below the list calibration may look for a better mix


class Lists(NamedTuple):
    entries: Sparse  # items and scores, best first
    fallback: np.ndarray  # for each entry, whether popularity put it there


def make_lists(
    method: Recommender[Any], histories: Histories, k: int, criteria: Criteria, calibration: float
) -> Lists:
    catalogue = method.catalogue
    calibrating = calibration > 0 and catalogue.categories.width > 0
    depth = min(k + _CALIBRATION_SPARES, catalogue.size) if calibrating else k
    ranked = method.rank(histories, depth, criteria)
    if len(ranked.indices) == depth * ranked.height:
        lists = Lists(ranked, np.zeros(len(ranked.indices), np.bool_))
    else:
        lists = topped_up(method, ranked, depth, criteria, is_personal(method, histories))
    if not calibrating:
        return lists
    mixes = catalogue.mix(catalogue.tastes(histories))
    chosen = calibrate(lists.entries, mixes, catalogue.category_shares, k, calibration)
    return Lists(lists.entries.where(chosen), lists.fallback[chosen])


def is_personal(method: Recommender[Any], histories: Histories) -> np.ndarray:
    return (histories.links.lengths > 0) & method.personal


def fallback_scores(
    method: Recommender[Any] | Catalogue, items: np.ndarray, personal: np.ndarray
) -> np.ndarray:
    """The items' popularity, less 1 in a personal list so that they sort last."""
    return method.popularity[items] - personal


def topped_up(
    method: Recommender[Any], ranked: Sparse, k: int, criteria: Criteria, personal: np.ndarray
) -> Lists:
    """Fill rows shorter than `k` with the most popular eligible items."""
    order, mask = method.by_popularity, criteria.mask
    extra = top_up(ranked, order if mask.all() else order[mask[order]], criteria.excluded, k)
    scores = fallback_scores(method, extra.indices, personal.repeat(extra.lengths))
    entries = ranked.plus(extra.weighted(scores))
    return Lists(entries, entries.places >= ranked.lengths.repeat(entries.lengths))
