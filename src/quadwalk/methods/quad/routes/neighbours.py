"""Through similar users: only those whose whole history is closest get a say."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool, nearest_users
from quadwalk.kernels.product import build_rows, product
from quadwalk.kernels.selection import WHOLE, Accumulator
from quadwalk.kernels.signals import along_table
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route, table_signals
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

MOST_EVENTS, MOST_HOLDERS, NEAREST = 5_000_000, 300, 80
_FADING = 0.97  # for each step back in a similar user's history


class SimilarUsers(Route):
    name = "similar users"
    shapes: ClassVar = {
        "holders": Shape(Sparse, ("items", "sampled"), optional=True),
        "holdings": Shape(Sparse, ("sampled", "items"), optional=True),
    }
    trust: ClassVar = {"close": 0.5}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        # Where what comes next is wanted, similar sessions leave it nothing to add.
        return holdout == "random" or not context.traits.sequential

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        sample = context.sample(MOST_EVENTS)
        fading = _FADING**sample.values
        holdings = sample.weighted(fading).where(fading > 0.03)
        brevity = inverse_power(sample.lengths, 0.5)
        everyone = sample.weighted(1).transposed()
        holders = product(Sparse.identity(sample.width), everyone, MOST_HOLDERS, weights=brevity)
        rarity = inverse_power(context.catalogue.degree + 1, 0.5)
        return {"holders": holders.scaled(rarity), "holdings": holdings}

    @cached_property
    def _brevity(self) -> np.ndarray:
        return inverse_power(self.tables["holdings"].lengths, 0.5).astype(np.float32)

    @property
    def signals(self) -> list[str]:
        return table_signals(["close", "closest", "focused"])

    def _nearest(self, query: Query) -> Sparse:
        start, holders, holdings = (
            query.start("recent"),
            self.tables["holders"],
            self.tables["holdings"],
        )

        def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
            rows = Sparse(start.indptr[first : first + len(block.indptr)], *start[1:])
            marks = scratch("marks", holdings.width, np.bool_)
            nearest_users(rows, holders, holdings, NEAREST, marks, accumulator, block)

        if self.name not in query.found:
            query.found[self.name] = build_rows(fill, start.height, holders.width, NEAREST, 0)
        return query.found[self.name]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        near = self._nearest(query)
        yield Nomination(near._replace(values=near.values**2), self.tables["holdings"], 5, WHOLE)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        near = self._nearest(query)
        starts, squares = np.empty((len(near.values), 3), np.float32), near.values**2
        starts[:, 0], starts[:, 1] = near.values, near.values * squares
        starts[:, 2] = squares * self._brevity[near.indices]
        along_table(near, starts, self.tables["holdings"], pool, out, first)
