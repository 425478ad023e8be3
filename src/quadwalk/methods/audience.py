"""Who is likely to take an item: those who are active lately, and whose taste is near it.

    score(u) = sum of (recency(i) + floor) * (affinity(i) + base), over the items i that u has

Nothing is divided by a user's own total, so scores compare across users.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.criteria import Criteria, relative
from quadwalk.methods.trends import Trends

_DEPTH = 200  # similar items for each asked one; more reach users with rarer tastes
_MIN_RECENCY = 1.5  # added to each: the higher, the more a lapsed customer counts
_BASE_AFFINITY = 0.003  # of any item: the higher, the more an audience is just the busiest users


@dataclass(frozen=True)
class Audience:
    affinity: np.ndarray  # (n_items,) from 0 to 1: how much having each speaks for the asked items
    trends: Trends

    @staticmethod
    def of(
        items: np.ndarray, similar: Callable[[np.ndarray, int, Criteria], Sparse], trends: Trends
    ) -> "Audience":
        n_items = trends.catalogue.size
        anything, depth = Criteria.allowing_all(n_items), min(_DEPTH * len(items), n_items)
        affinity = relative(similar(items, depth, anything)).column_sums().astype(np.float32)
        affinity[items] = 1
        return Audience(affinity, trends)

    def scores(self, histories: Histories) -> np.ndarray:
        """(n_users,)"""
        return self._terms(histories, _BASE_AFFINITY).row_sums().astype(np.float32)

    def sources(self, histories: Histories) -> np.ndarray:
        """(n_users,): the item that adds most to each score by its affinity, or -1 if none does."""
        terms = self._terms(histories, 0)
        terms = terms.where(terms.values > 0)
        order, found = np.lexsort((-terms.values, terms.rows)), terms.lengths > 0
        sources = np.full(histories.height, -1)
        sources[found] = terms.indices[order[terms.indptr[:-1][found]]]
        return sources

    def _terms(self, histories: Histories, base: float) -> Sparse:
        links, scale = histories.links, self.trends.catalogue.scale
        terms = self.trends.recency(histories.time) + _MIN_RECENCY
        terms *= self.affinity[links.indices] + base
        if scale:
            terms[histories.rating <= scale.dislike] = 0
        return links._replace(values=terms)
