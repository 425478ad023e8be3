"""Liking: from what a user would choose to what they would also rate highly.

A hold-out cannot teach this. Someone who hated two horror films is still more likely than most to
watch a third, so the blend would learn to offer it.
"""

import numpy as np
from pydantic import Field

from quadwalk.kernels.lists import contributions
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.signals import along_table
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Settings
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Route, add
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.ratings import RATING_SHAPES, predict_pools, user_factors

_LOGISTIC_SLOPE = 1.7  # at which the logistic curve is closest to the normal one


class LikingConstants(Settings):
    power: float = Field(default=0.7, ge=0)  # of the chance of a like: liking against choosing
    # How hard dislikes push their neighbours away. More is plainer to see, and costs accuracy.
    push: float = Field(default=15, ge=0)
    prior: float = Field(default=1, gt=0)  # similarity that a dislike must outweigh to matter
    short: float = Field(default=8, gt=0)  # items; a history of many more feels less of a push


class Liking(Route):
    """Multiplies by the chance of a high rating, and holds back the neighbours of dislikes."""

    name = "liking"
    learned = False
    needs = ("users/neighbours", *RATING_SHAPES)
    constants_type = LikingConstants

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.traits.dislike is not None

    def adjust(self, query: Query, pool: Pool) -> np.ndarray:
        scale = self.catalogue.scale
        assert scale is not None
        if self.name not in query.cache:
            query.cache[self.name] = user_factors(self.needed, self.catalogue, query.histories)
        ratings, deviation = predict_pools(self.needed, query.cache[self.name], pool.items)
        margins = (ratings - np.float32(scale.like)) * np.float32(_LOGISTIC_SLOPE / deviation)
        # Where few events are rated, ratings say less about what the user is after.
        power = np.float32(self.constants.power * self.traits.rated)
        terms = self._push(query, pool) - power * np.log1p(np.exp(np.minimum(-margins, 30)))
        return terms * (query.histories.links.lengths > 0)[:, None]  # attributes are no ratings

    def _weights(self, query: Query) -> tuple[Sparse, np.ndarray] | None:
        """Whole histories, and (n_entries, 2): each entry's weight as a dislike and as a taste."""
        links, table = query.histories.links, self.needed["users/neighbours"]
        disliked = query.histories.rating <= self.traits.dislike
        if not len(table.values) or not disliked.any():
            return None
        first = np.minimum(table.indptr[links.indices], len(table.values) - 1)
        weights = 1 / table.values[first]  # so that each item's nearest neighbour counts as 1
        return links, np.column_stack([weights**2 * disliked, weights * ~disliked])

    def _push(self, query: Query, pool: Pool) -> np.ndarray:
        """By the dislikes' share of a candidate's similarity to the history.

        The longer a history, the less one dislike says that the predicted rating does not.
        """
        if (weights := self._weights(query)) is None:
            return np.zeros(pool.items.shape, np.float32)
        sums = np.zeros((len(pool.sizes), 4, pool.items.shape[1]), np.float32)
        along_table(*weights, self.needed["users/neighbours"], pool, sums, 0)
        # Squares, as best sellers are a little similar to everything.
        shares = sums[:, 3] / (sums[:, 3] + sums[:, 1] + np.float32(self.constants.prior))
        strengths = self.constants.push / np.sqrt(query.links.lengths + self.constants.short)
        return -strengths.astype(np.float32)[:, None] * shares

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        (rest,), pool = credit, Pool.of(items)
        if (weights := self._weights(query)) is not None:
            links, table = (
                weights[0].weighted(weights[1][:, 0] ** 0.5),
                self.needed["users/neighbours"],
            )
            whole = self.adjust(query, pool)[0, : len(items)]
            pushed = rest * self._push(query, pool)[0, : len(items)] / np.minimum(whole, -1e-30)
            by_dislike = contributions(links, table, items) ** 2
            parts.by_item[:] += by_dislike * (pushed / (by_dislike.sum(axis=1) + 1e-30))[:, None]
            rest = rest - pushed
        add(parts.other, "predicted rating", rest)

    def check(self) -> None:
        rated = self.catalogue.scale is not None and self.traits.dislike is not None
        if not (rated and (self.needed["ratings/scale"][1:] > 0).all()):
            raise ValueError("liking has no scale of ratings")
