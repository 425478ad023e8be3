"""Through users: from an item to those who have it, and on to what else they have."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import along_table
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    ITEM_TABLE,
    Nomination,
    Route,
    share_out,
    steps_to,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

NEIGHBOURS = 200


class ThroughUsers(Route):
    """T(i,j) = sum_u d(i)^-0.7 d(u)^-0.7 (d(j) + 2)^-0.4"""

    name = "users"
    essential = by_item = True
    shapes: ClassVar = {"users": ITEM_TABLE}
    trust: ClassVar = {"even": 0.5, "liked": 1.0, "rare": 0.5, "lately": 0.5}

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        links, visits, degree = context.links, context.visits, context.catalogue.degree
        holders = inverse_power(links.lengths, 0.7).astype(np.float32)[visits.indices]
        table = product(
            visits.weighted(holders).scaled(inverse_power(degree, 0.7)),
            links,
            NEIGHBOURS,
            weights=inverse_power(degree + 2, 0.4),
            excluded=Sparse.identity(links.width),
        )
        return {"users": table}

    @property
    def signals(self) -> list[str]:
        return table_signals(self.traits.starts)

    def nominate(self, query: Query) -> Iterable[Nomination]:
        yield Nomination(query.start("lately"), self.tables["users"], 5)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        along_table(query.links, query.starts, self.tables["users"], pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        steps = steps_to(query, self.tables["users"], items)
        parts.by_item[:, query.entries] += share_out(credit, steps, query.starts)
