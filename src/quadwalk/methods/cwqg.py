"""The paper's method: a conditional walk on the quadripartite graph."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from quadwalk.data.interactions import Histories
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.kernels.lists import contributions, fill_quotas
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.methods.base import Criteria, Parts, Remarks, Settings, Tables
from quadwalk.methods.walk import ITEM_TABLE, Walk


class CwqgSettings(Settings):
    restarts: int = Field(600, ge=1, le=10**9, description="items that the walk visits")
    top_categories: int = Field(5, ge=0, le=10**9, description="categories that get a quota")
    blend: float = Field(0.5, ge=0, le=1, description="the share of rho in the similarity")
    neighbours: int = Field(100, ge=1, description="neighbours of the item being scored")
    order: Literal["walk", "rating"] = Field("walk", description="the order inside a category")


class Cwqg(Walk[CwqgSettings]):
    name = "cwqg"
    settings_type = CwqgSettings
    list_settings: ClassVar = {"restarts", "top_categories"}
    shapes: ClassVar = {"neighbours": ITEM_TABLE, "route": ITEM_TABLE}

    @classmethod
    def build(cls, graph: Graph, settings: CwqgSettings) -> Tables:
        if settings.order == "rating" and graph.catalogue.scale is None:
            raise QuadwalkError("order=rating needs ratings, and these events have none")
        neighbours = similarity(graph, settings.blend, settings.neighbours)
        return {"neighbours": neighbours, "route": neighbours.transposed()}

    @cached_property
    def route(self) -> Sparse:
        return self.tables["route"]

    @property
    def has_quotas(self) -> bool:
        return self.settings.top_categories > 0 and self.catalogue.categories.width > 0

    def start(self, histories: Histories) -> Sparse:
        return self.catalogue.weights(histories)

    def conditional_walk(self, histories: Histories) -> Sparse:
        """Eq. 1: the visited items in order of r(u,i) / d(i), ties to the larger degree."""
        weights = self.catalogue.weights(histories)
        degree = np.maximum(self.catalogue.degree[weights.indices], 1)
        order = np.lexsort((-degree, -weights.values / degree, weights.rows))
        walk = Sparse.ones(weights.indptr, weights.indices[order], weights.width)
        return walk.where(walk.positions < self.settings.restarts)

    def category_weights(self, histories: Histories) -> Sparse:
        """Eq. 2 and 3: W(g), the visited items in each category, heaviest first."""
        return product(self.conditional_walk(histories), self.catalogue.categories)

    def profile(self, histories: Histories) -> Sparse:
        return self.category_weights(histories).shares()

    def quotas(self, histories: Histories, k: int) -> Sparse:
        """Eq. 4: `k` places for the heaviest categories by weight, rounded by largest remainder."""
        weights = self.category_weights(histories)
        top = weights.where(weights.positions < self.settings.top_categories)
        rows = top.rows
        whole, remainder = np.divmod(k * top.values.astype(np.float64), top.row_sums()[rows])
        spare = k - np.bincount(rows, whole, top.height)
        whole[np.lexsort((-remainder, rows))] += top.positions < spare[rows]
        return top.weighted(whole)

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        if self.settings.order == "walk":
            ranked = super().rank(histories, self.catalogue.size, criteria)
        else:
            ranked = self.rank_by_rating(histories, criteria)
        return fill_quotas(ranked, self.quotas(histories, k), self.catalogue.categories, k)

    def rank_by_rating(self, histories: Histories, criteria: Criteria) -> Sparse:
        """Every eligible item in order of eq. 5."""
        scale, users = self.catalogue.scale, histories.height
        assert scale is not None
        items = np.flatnonzero(criteria.mask).astype(np.uint32)
        lengths = len(items) * (histories.links.lengths > 0)
        pairs = Sparse.ones(offsets(lengths), np.resize(items, lengths.sum()), self.catalogue.size)
        ratings = np.clip(self.predict(histories, pairs), scale.low, scale.high)
        shifted = pairs.weighted(ratings + scale.shift)
        ranked = criteria.top_k(Sparse.identity(users), shifted, self.catalogue.size)
        return ranked.weighted(ranked.values - scale.shift)

    def explain(self, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
        scale = self.catalogue.scale
        if self.settings.order == "walk" or scale is None:
            return super().explain(history, items, criteria)
        (mean,), _ = self.centre(history)
        deviations = history.links.weighted(np.nan_to_num(history.rating - mean))
        pulls = contributions(deviations, self.route, items) / self.similarity_sums[items, None]
        return Parts(pulls, other={"mean rating": np.full(len(items), mean)})

    def remarks(self, history: Histories, item: int, k: int) -> Remarks:
        own = self.catalogue.categories.take(np.array([item])).indices
        quotas = self.quotas(history, k)
        places = dict(zip(quotas.indices.tolist(), quotas.values.tolist(), strict=True))
        visited = self.conditional_walk(history).indices.tolist()
        return Remarks(
            {seen: f"step {step} of the walk" for step, seen in enumerate(visited, 1)},
            {name: f"quota: {places.get(name, 0):.0f} of {k} places" for name in own.tolist()},
        )


def similarity(graph: Graph, blend: float, neighbours: int) -> Sparse:
    """Eq. 6 to 8, cut to each item's nearest neighbours.

    sim(i,j) = sum_u r(u,i) r(u,j) (blend / (w(u) w(j)) + (1 - blend) / (d(u) d(j)))
    """
    ratings = graph.weights
    users, items = ratings.rows, ratings.indices
    rho = 1 / (ratings.row_sums()[users] * ratings.column_sums()[items])
    sigma = 1 / (ratings.lengths[users] * graph.catalogue.degree[items])
    onward = ratings.weighted(ratings.values * (blend * rho + (1 - blend) * sigma))
    return product(ratings.transposed(), onward, neighbours, excluded=Sparse.identity(graph.size))
