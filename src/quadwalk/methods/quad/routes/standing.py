"""An item's standing whoever asks: how popular, how well rated, how much in demand lately."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import look_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route, add, trend
from quadwalk.methods.quad.routes.factors import squared_lengths
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

_LASTING = ["popularity", "audience", "outflow", "inflow", "distinctness", "rating"]
_TIMED = ["of late", "this season", "lateness", "repeat rate"]
_LEADERS = 1000


def _over_holders(context: FitContext) -> np.ndarray:
    """For each item, sums over the histories that hold it: of 1, their size, and how late it is."""
    visits, lengths = context.visits, context.steps.lengths
    sums = np.zeros((3, visits.height))
    sums[0], sums[1] = visits.lengths, context.links.scaled(np.log1p(lengths)).column_sums()
    if context.traits.timed:
        sums[2] = sums[0] / 2 - context.steps.placed().scaled(inverse_power(lengths)).column_sums()
    return sums


class Standing(Route):
    """Every signal is 0 for an untouched item, so that items can be added without a refit."""

    name = "popularity"
    essential = everywhere = True
    shapes: ClassVar = {
        "standing": Shape(np.float32, ("items", "standing")),
        "leaders": Shape(Sparse, (1, "items")),
    }
    trust: ClassVar = {"popularity": 0.2}

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        catalogue, degree, route = context.catalogue, context.catalogue.degree, tables["users"]
        holders, sizes, lateness = context.summed(_over_holders)
        columns = {
            "popularity": degree,
            "audience": np.expm1(sizes / np.maximum(holders, 1)),
            # The next three tell the blend how large this item's other signals tend to be.
            "outflow": route.row_sums(),
            "inflow": route.scaled(degree).column_sums() / (degree + 1),
            "distinctness": 0 * degree,
            "rating": catalogue.item_bias,
        }
        if "factors" in tables:
            columns["distinctness"] = squared_lengths(tables) / (degree + 1) ** 0.4
        demand = degree.astype(float)
        if context.traits.timed:
            for name, window in zip(_TIMED, context.fresh.T, strict=False):
                columns[name] = trend(window, context.events)
            columns["lateness"] = lateness / (degree + 3)
            columns["repeat rate"] = (context.events - degree) / (degree + 1)
            demand = context.fresh[:, -1] * degree / np.maximum(context.events, 1) + 0.01 * degree
        everything = Sparse(
            np.array([0, len(degree)]),
            np.arange(len(degree), dtype=np.uint32),
            demand.astype(np.float32),
            len(degree),
        )
        return {
            "standing": np.column_stack(list(columns.values())).astype(np.float32),
            "leaders": product(Sparse.identity(1), everything, _LEADERS, weights=degree > 0),
        }

    @property
    def signals(self) -> list[str]:
        return _LASTING + _TIMED * self.traits.timed

    def nominate(self, query: Query) -> Iterable[Nomination]:
        users = query.links.height
        anyone = Sparse.ones(np.arange(users + 1), np.zeros(users, np.uint32), 1)
        weight = 5 if self.traits.baskets else 2 if self.traits.timed else 0.5
        yield Nomination(anyone, self.tables["leaders"], weight, 0)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        look_up(self.tables["standing"], pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        groups = ["popularity"] * 5 + ["mean rating"] + ["recency"] * 3 + ["popularity"]
        for group, part in zip(groups, credit, strict=False):
            add(parts.other, group, part)

    def check(self) -> None:
        if self.tables["standing"].shape[1] != len(self.signals):
            raise ValueError("standing is out of shape")
