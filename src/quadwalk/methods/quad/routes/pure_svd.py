"""Long walks in closed form: a truncated SVD of the interactions, damped by degree."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from quadwalk.kernels.bfloat import EITHER_WIDTH, halved, widened
from quadwalk.kernels.dense import principal_axes, random_axes
from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.signals import (
    along_factors,
)
from quadwalk.kernels.threads import spans
from quadwalk.methods.base import Parts, Settings, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Route,
    add,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

# Each bounds time and memory, at some cost in accuracy on larger data.
_MAX_ITEMS, _MAX_EVENTS, _MAX_FACTORS = 65_536, 5_000_000, 256
_POWERS = 2  # in each sweep; at 3, float32 loses the lesser factors of dense data
_SWEEPS, _WARM_SWEEPS = 3, 1  # of subspace iteration, from random vectors and from a warm start


class PureSvdConstants(Settings):
    damping: float = Field(
        default=0.35, ge=0, le=1
    )  # the power of degree: more favours niche tastes
    bands: tuple[PositiveInt, PositiveInt] = (16, 4)  # the first bands end at rank / these


class PureSvd(Route):
    name = "factors"
    shapes: ClassVar = {
        "factors": Shape(EITHER_WIDTH, ("rows", "rank")),
        "rows": Shape(np.uint32, ("items",)),
    }
    reuses = ("factors", "rows")
    constants_type = PureSvdConstants

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        # They model a user's lasting taste, which adds nothing to guessing what comes next.
        return holdout == "random" and cls.rank_for(context) > 0

    @staticmethod
    def rank_for(context: FitContext) -> int:
        """About a sixteenth of the smaller side, in whole lanes."""
        nodes = min(context.catalogue.users, int(np.count_nonzero(context.catalogue.degree)))
        return min(_MAX_FACTORS, (nodes + 128) // 256 * LANES)

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        rows, sample = context.rows_for_popular(_MAX_ITEMS), context.sample(_MAX_EVENTS)
        damping = PureSvdConstants().damping
        by_item = inverse_power(context.catalogue.degree + 1, damping).astype(np.float32)
        damped = sample.weighted(by_item[sample.indices])
        damped = damped.scaled(inverse_power(sample.lengths, damping)).renumbered(rows)
        if "earlier/rows" in needed:
            moved = np.zeros(damped.width, np.uint32)
            moved[rows] = needed["earlier/rows"] * (rows > 0)
            guess, sweeps = widened(needed["earlier/factors"].take(moved, axis=0)), _WARM_SWEEPS
        else:
            guess, sweeps = random_axes(damped.width, max(cls.rank_for(context), LANES)), _SWEEPS
        factors = principal_axes(damped, guess, sweeps, _POWERS)
        return {"factors": halved(factors), "rows": rows}

    @cached_property
    def _bands(self) -> np.ndarray:
        rank = self.tables["factors"].shape[1]
        return np.array([0, *(rank // part for part in self.constants.bands), rank])

    @cached_property
    def _scales(self) -> np.ndarray:
        """(n_items, 2): what multiplies an item's factors to undo the damping, and to unit norm."""
        undamping = (self.catalogue.degree + 1) ** self.constants.damping
        norms = squared_norms(self.tables["factors"], self.tables["rows"])
        to_unit = np.minimum(inverse_power(norms, 0.5), 1e6)
        return np.column_stack([undamping, to_unit]).astype(np.float32)

    @property
    def signals(self) -> list[str]:
        return [
            f"{band} {kind}" for kind in ("dot", "cosine") for band in ("broad", "middle", "fine")
        ]

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        factors, rows, links = self.tables["factors"], self.tables["rows"], query.links
        starts = self._scales.take(links.indices, axis=0)
        starts[:, 0] = query.start().values / starts[:, 0]
        starts[:, 1] *= query.start("liked").values
        along_factors(links, starts, factors, rows, self._scales, self._bands, pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        add(parts.other, "long walks", credit.sum(axis=0))

    def check(self) -> None:
        height, rank = self.tables["factors"].shape
        if self.tables["rows"].max() >= height or rank % LANES:
            raise ValueError("factors are out of shape")


def squared_norms(factors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(n_items,)"""
    blocks = (widened(factors[slice(*span)]) for span in spans(len(factors), 512))
    return np.concatenate([np.vecdot(block, block) for block in blocks])[rows]
