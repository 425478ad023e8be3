"""A method's ranking for a block of users, with popular items where it has too few."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.lists import top_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria, Recommender
from quadwalk.model.rules import Boost


class Lists(NamedTuple):
    entries: Sparse  # items and scores, best first
    fallback: np.ndarray  # for each entry, whether popularity put it there

    @staticmethod
    def stack(blocks: Iterable["Lists"]) -> "Lists":
        entries, fallback = zip(*blocks, strict=True)
        return Lists(Sparse.stack(entries), np.concatenate(fallback))

    def where(self, keep: np.ndarray) -> "Lists":
        return Lists(self.entries.where(keep), self.fallback[keep])

    def with_rows(self, numbers: np.ndarray, others: "Lists") -> "Lists":
        own, theirs = (each.entries.weighted(each.fallback) for each in (self, others))
        entries = self.entries.with_rows(numbers, others.entries)
        return Lists(entries, own.with_rows(numbers, theirs).values > 0)

    def best_first(self) -> "Lists":
        indptr, items, scores, width = self.entries
        order = np.lexsort([-scores, self.entries.rows])
        return Lists(Sparse(indptr, items[order], scores[order], width), self.fallback[order])

    def as_one_row(self) -> "Lists":
        return self._replace(entries=self.entries._replace(indptr=self.entries.indptr[[0, -1]]))


class Ranking(NamedTuple):
    """One place on a site, such as "for you" or "bought together", for a block of users."""

    method: Recommender[Any]
    rank: Callable[[Histories, int, Criteria], Sparse]
    histories: Histories
    criteria: Criteria
    boost: Boost | None
    # (n_users,) bool: whether the fallback must sort below the method. None: as `is_personal` says.
    personal: np.ndarray | None = None

    def row(self, user: int) -> "Ranking":
        if self.histories.height == 1:
            return self
        criteria = self.criteria.for_rows(np.array([user]))
        return self._replace(histories=self.histories.row(user), criteria=criteria)

    def masked(self, mask: np.ndarray) -> "Ranking":
        return self._replace(criteria=self.criteria._replace(mask=mask))

    def top(self, k: int) -> Lists:
        """Each user's best `k` eligible items, or all that there are."""
        ranked = self.rank(self.histories, k, self.criteria)
        if len(ranked.indices) == k * ranked.height:
            return Lists(ranked, np.zeros(len(ranked.indices), np.bool_))
        excluded, personal = self.criteria.excluded, self.personal
        if personal is None:
            personal = is_personal(self.method, self.histories, self.criteria)
        extra = top_up(ranked, self._most_popular(k + excluded.lengths.max()), excluded, k)
        scores = fallback_scores(
            self.method, extra.indices, personal.repeat(extra.lengths), self.boost
        )
        entries = ranked.plus(extra.weighted(scores))
        return Lists(entries, entries.positions >= ranked.lengths.repeat(entries.lengths))

    def _most_popular(self, count: int) -> np.ndarray:
        """At least `count` eligible items if there are so many, without a pass over all."""
        order, mask, depth = (self.boost or self.method).by_popularity, self.criteria.mask, count
        while len(found := order[:depth][mask[order[:depth]]]) < count and depth < len(order):
            depth *= 8
        return found


def is_personal(method: Recommender[Any], histories: Histories, criteria: Criteria) -> np.ndarray:
    """(n_users,) bool: whether the method has anything to go on."""
    known = histories.links.lengths > 0
    if criteria.user_features is not None:
        known |= criteria.user_features.lengths > 0
    return known & method.personal


def fallback_scores(
    method: Recommender[Any], items: np.ndarray, personal: np.ndarray, boost: Boost | None = None
) -> np.ndarray:
    """The items' popularity; in a personal list it is moved below 0, so that they sort last."""
    if boost is None:
        return method.popularity[items] - personal
    scores = method.popularity[items] * boost.weights[items]
    return np.where(personal, scores / np.float32(boost.ceiling) - 1, scores)
