"""Long walks in closed form: each popular item regressed on the others (EASE, Steck 2019)."""

from typing import ClassVar

import numpy as np

from quadwalk.kernels.dense import gram, invert
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.signals import along_dense
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import FitContext, renumbered
from quadwalk.methods.quad.routes.base import Route, share_out, table_signals
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

MOST_ITEMS, MOST_EVENTS = 3071, 10_000_000
_CHEAP_ITEMS = 1023
_LONG_HISTORY = 24  # shorter ones hold too little overlap for a regression to take out


class Ridge(Route):
    name = "ridge"
    shapes: ClassVar = {
        "ridge": Shape(np.float32, ("ridge", "ridge"), optional=True),
        "ridge_rows": Shape(np.uint32, ("items",), optional=True),
    }
    trust: ClassVar = {"even": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        degree = context.catalogue.degree[context.rows_for_popular(MOST_ITEMS) > 0]
        return (
            len(degree) <= _CHEAP_ITEMS or degree.sum() >= _LONG_HISTORY * context.catalogue.users
        )

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        # Factors speak for the less popular items at a fraction of the cost.
        rows = context.rows_for_popular(_CHEAP_ITEMS if "factors" in tables else MOST_ITEMS)
        sample = context.sample(MOST_EVENTS)
        usual = len(sample.indices) / max(sample.height, 1)
        damped = sample.weighted(1).scaled(inverse_power(sample.lengths / usual, 0.2))
        table = gram(renumbered(damped, rows))
        np.fill_diagonal(table, 2 * table.diagonal() + 3 * usual + 1)
        invert(table)
        table /= -table.diagonal()
        np.fill_diagonal(table, 0)
        return {"ridge": table, "ridge_rows": rows}

    @property
    def signals(self) -> list[str]:
        return table_signals(self.traits.starts)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        table, rows = self.tables["ridge"], self.tables["ridge_rows"]
        along_dense(query.links, query.starts, table, rows, pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        rows = self.tables["ridge_rows"]
        steps = self.tables["ridge"][rows[query.links.indices], rows[items, None]]
        parts.by_item[:, query.entries] += share_out(credit, steps, query.starts)

    def check(self) -> None:
        if self.tables["ridge_rows"].max() >= len(self.tables["ridge"]):
            raise ValueError("ridge_rows is out of range")
