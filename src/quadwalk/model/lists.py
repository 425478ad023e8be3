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
    method: Recommender[Any], histories: Histories, k: int, mask: np.ndarray, calibration: float
) -> Lists:
    catalogue = method.catalogue
    excluded = catalogue.excluded(histories)
    calibrating = calibration > 0 and catalogue.categories.width > 0
    depth = min(k + _CALIBRATION_SPARES, catalogue.size) if calibrating else k
    ranked = method.rank(histories, depth, Criteria(mask, excluded))
    if len(ranked.indices) == depth * ranked.height:
        lists = Lists(ranked, np.zeros(len(ranked.indices), np.bool_))
    else:
        lists = topped_up(catalogue, ranked, depth, mask, excluded, is_personal(method, histories))
    if not calibrating:
        return lists
    mixes = catalogue.mix(histories.links)
    chosen = calibrate(lists.entries, mixes, catalogue.category_shares, k, calibration)
    return Lists(lists.entries.where(chosen), lists.fallback[chosen])


def is_personal(method: Recommender[Any], histories: Histories) -> np.ndarray:
    return (histories.links.lengths > 0) & method.personal


def fallback_scores(catalogue: Catalogue, items: np.ndarray, personal: np.ndarray) -> np.ndarray:
    """The share of users who have the item, less 1 in a personal list so that it sorts last."""
    return catalogue.popularity[items] - personal


def topped_up(
    catalogue: Catalogue,
    ranked: Sparse,
    k: int,
    mask: np.ndarray,
    excluded: Sparse,
    personal: np.ndarray,
) -> Lists:
    """Fill rows shorter than `k` with the most popular eligible items."""
    order = catalogue.by_popularity
    extra = top_up(ranked, order if mask.all() else order[mask[order]], excluded, k)
    scores = fallback_scores(catalogue, extra.indices, personal.repeat(extra.lengths))
    entries = ranked.plus(extra.weighted(scores))
    return Lists(entries, entries.places >= ranked.lengths.repeat(entries.lengths))
