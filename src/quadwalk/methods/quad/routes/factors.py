"""Long walks in closed form: a truncated SVD of the graph, damped by degree."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from quadwalk.kernels.dense import principal_axes, random_axes
from quadwalk.kernels.lanes import LANES, aligned
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.signals import along_factors
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import FitContext, renumbered
from quadwalk.methods.quad.routes.base import Route, add
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

MOST_ITEMS, MOST_EVENTS, MOST_FACTORS = 65_536, 5_000_000, 256
_DAMPING = 0.35
_SWEEPS, _WARM_SWEEPS = 3, 1


class Factors(Route):
    name = "factors"
    shapes: ClassVar = {
        "factors": Shape(np.float32, ("factored", "factors"), optional=True),
        "factor_rows": Shape(np.uint32, ("items",), optional=True),
    }

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        # They know a user's lasting taste, which adds nothing to guessing what comes next.
        return holdout == "random" and cls.rank_for(context) > 0

    @staticmethod
    def rank_for(context: FitContext) -> int:
        nodes = min(context.catalogue.users, int(np.count_nonzero(context.catalogue.degree)))
        return min(MOST_FACTORS, (nodes + 128) // 256 * 16)

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        rows, sample = context.rows_for_popular(MOST_ITEMS), context.sample(MOST_EVENTS)
        rarity = inverse_power(context.catalogue.degree + 1, _DAMPING).astype(np.float32)
        damped = sample.weighted(rarity[sample.indices]).scaled(
            inverse_power(sample.lengths, _DAMPING)
        )
        damped = renumbered(damped, rows)
        if earlier := context.earlier:
            moved = np.zeros(damped.width, np.uint32)
            moved[rows] = earlier["factor_rows"] * (rows > 0)
            guess, sweeps = aligned(len(moved), earlier["factors"].shape[1]), _WARM_SWEEPS
            earlier["factors"].take(moved, axis=0, out=guess, mode="clip")
        else:
            guess, sweeps = random_axes(damped.width, max(cls.rank_for(context), LANES)), _SWEEPS
        return {"factors": principal_axes(damped, guess, sweeps, trips=2), "factor_rows": rows}

    @cached_property
    def _bands(self) -> np.ndarray:
        rank = self.tables["factors"].shape[1]
        return np.array([0, rank // 16, rank // 4, rank])

    @cached_property
    def _lengths(self) -> np.ndarray:
        """What multiplies each item's factors: to undo the damping, and to make unit length."""
        undamping = (self.catalogue.degree + 1) ** _DAMPING
        to_unit = np.minimum(inverse_power(squared_lengths(self.tables), 0.5), 1e6)
        return np.column_stack([undamping, to_unit]).astype(np.float32)

    @property
    def signals(self) -> list[str]:
        return [
            f"{band} {kind}" for kind in ("mass", "angle") for band in ("broad", "middle", "fine")
        ]

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        factors, rows, links = self.tables["factors"], self.tables["factor_rows"], query.links
        starts = self._lengths.take(links.indices, axis=0)
        starts[:, 0] = query.start().values / starts[:, 0]
        starts[:, 1] *= query.start("liked").values
        along_factors(links, starts, factors, rows, self._lengths, self._bands, pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        add(parts.other, "long walks", credit.sum(axis=0))

    def check(self) -> None:
        height, rank = self.tables["factors"].shape
        if self.tables["factor_rows"].max() >= height or rank % LANES:
            raise ValueError("factors are out of shape")


def squared_lengths(tables: Tables) -> np.ndarray:
    """Of each item's factors."""
    factors = tables["factors"]
    return np.einsum("ij,ij->i", factors, factors)[tables["factor_rows"]]
