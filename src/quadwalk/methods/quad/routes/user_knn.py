"""Through similar users: user-based nearest neighbours over whole histories."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool, nearest_users
from quadwalk.kernels.product import build_rows, product
from quadwalk.kernels.selection import Accumulator
from quadwalk.kernels.signals import (
    along_table,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import scratch
from quadwalk.methods.base import Settings, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

_MAX_EVENTS = 5_000_000  # of stored users: accuracy against the model's size
_MAX_ITEM_USERS = 200  # kept for each item, shortest histories first: recall against time
_DECAY, _MIN_WEIGHT = 0.97, 0.03  # for each step back in a neighbour's history, and where it ends


class UserKnnConstants(Settings):
    neighbours: int = Field(default=80, ge=1, le=1000)  # more smooth the scores, and cost time
    share: float = Field(default=5, gt=0)  # of the pool, against the other routes' shares


class UserKnn(Route):
    name = "similar users"
    shapes: ClassVar = {
        "item_users": Shape(Sparse, ("items", "users")),
        "user_items": Shape(Sparse, ("users", "items")),
    }
    constants_type = UserKnnConstants
    priors: ClassVar = {"close": 0.5}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        # Where what comes next is wanted, the routes through time leave it nothing to add.
        return holdout == "random"

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        sample = context.sample(_MAX_EVENTS)
        decay = _DECAY**sample.values
        item_users = product(
            Sparse.identity(sample.width),
            sample.weighted(1).transposed(),
            _MAX_ITEM_USERS,
            weights=inverse_power(sample.lengths, 0.5),
        )
        return {
            "item_users": item_users.scaled(inverse_power(context.catalogue.degree + 1, 0.5)),
            "user_items": sample.weighted(decay).where(decay > _MIN_WEIGHT),
        }

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        return inverse_power(self.tables["user_items"].lengths, 0.5).astype(np.float32)

    @property
    def signals(self) -> list[str]:
        """By similarity, by its cube, and by its square over the neighbour's norm."""
        return table_signals(["close", "closest", "focused"])

    def _nearest(self, query: Query) -> Sparse:
        """(n_users, n_stored_users): similarities relative to the best."""
        if self.name in query.cache:
            return query.cache[self.name]
        start, k = query.start("recent"), self.constants.neighbours
        item_users, user_items = self.tables["item_users"], self.tables["user_items"]

        def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
            rows = Sparse(start.indptr[first : first + len(block.indptr)], *start[1:])
            marks = scratch("marks", user_items.width, np.bool_)
            nearest_users(rows, item_users, user_items, k, marks, accumulator, block)

        near = query.cache[self.name] = build_rows(fill, start.height, item_users.width, k, 0)
        return near

    def nominate(self, query: Query) -> Iterable[Nomination]:
        near, share = self._nearest(query), self.constants.share
        yield Nomination(near.weighted(near.values * near.values), self.tables["user_items"], share)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        near = self._nearest(query)
        starts, squares = np.empty((len(near.values), 3), np.float32), near.values**2
        starts[:, 0], starts[:, 1] = near.values, near.values * squares
        starts[:, 2] = squares * self._inverse_norms[near.indices]
        along_table(near, starts, self.tables["user_items"], pool, out, first)
