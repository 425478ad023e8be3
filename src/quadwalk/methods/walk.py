"""Methods that score by one step along a table: score(i) = sum_j start(j) route(j, i)."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.lists import contributions
from quadwalk.kernels.product import paired_dots
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria, Parts, Recommender, S, Shape

ITEM_TABLE = Shape(Sparse, ("items", "items"))


class Walk(Recommender[S]):
    shapes: ClassVar = {"neighbours": ITEM_TABLE}

    @cached_property
    def neighbours(self) -> Sparse:
        return self.tables["neighbours"]

    @cached_property
    def route(self) -> Sparse:
        return self.neighbours

    def start(self, histories: Histories) -> Sparse:
        return histories.links

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        return criteria.top_k(self.start(histories), self.route, k)

    def explain(self, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
        return Parts(contributions(self.start(history), self.route, items))

    def predict(self, histories: Histories, asked: Sparse) -> np.ndarray:
        """Eq. 5: mean(u) + sum_j sim(i,j) (r(u,j) - mean(u)) / sum_j sim(i,j)."""
        means, deviations = self.centre(histories)
        offsets = paired_dots(deviations, self.neighbours, asked)
        return means.repeat(asked.lengths) + offsets / self.similarity_sums[asked.indices]

    def centre(self, histories: Histories) -> tuple[np.ndarray, Sparse]:
        """Each user's mean rating (everyone's, if they gave none) and their ratings less it."""
        assert self.catalogue.scale is not None
        rated, means = histories.rated, histories.mean_ratings(self.catalogue.scale.mean)
        return means, rated.weighted(rated.values - means.repeat(rated.lengths))

    @cached_property
    def similarity_sums(self) -> np.ndarray:
        sums = self.neighbours.row_sums()
        return np.where(sums > 0, sums, 1)


def unit_rows(table: Sparse) -> Sparse:
    return table.scaled(inverse_power(table.weighted(table.values**2).row_sums(), 0.5))


def inverse_power(degree: np.ndarray, exponent: float = 1.0) -> np.ndarray:
    """degree ** -exponent, and zero for a node with no edges."""
    return np.power(degree, -float(exponent), out=np.zeros(len(degree)), where=degree > 0)
