"""Long walks in closed form: each popular item regressed on the others (EASE, Steck 2019)."""

from typing import ClassVar

import numpy as np

from quadwalk.kernels.bfloat import EITHER_WIDTH, halved, widened
from quadwalk.kernels.dense import gram, invert
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.signals import (
    along_dense,
)
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Route,
    split_credit,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

_MAX_ITEMS = 3071  # the table grows with the square of this, and its time with the cube
_CHEAP_ITEMS = 1023  # so many cost next to nothing
_MIN_USERS = 15  # for any further item: with fewer, there is little to regress
_MAX_EVENTS = 10_000_000  # to learn from: accuracy against time
_MIN_HISTORY = 24  # shorter ones overlap too little for a regression to beat a walk
_USER_DAMPING = 0.2  # the power of length that keeps long histories from ruling
_PENALTY = 3  # times the mean history, beside the item's own count: more is smoother


class Ease(Route):
    name = "ridge"
    shapes: ClassVar = {
        "weights": Shape(EITHER_WIDTH, ("rows", "rows")),
        "rows": Shape(np.uint32, ("items",)),
    }
    needs = ("factors/rows",)
    priors: ClassVar = {"even": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        catalogue = context.catalogue
        degree = catalogue.degree[context.rows_for_popular(_MAX_ITEMS) > 0]
        return len(degree) <= _CHEAP_ITEMS or degree.sum() >= _MIN_HISTORY * catalogue.users

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        known = np.count_nonzero(context.catalogue.degree >= _MIN_USERS)
        most = int(np.clip(known, _CHEAP_ITEMS, _MAX_ITEMS))
        # Factors cover the less popular items at a fraction of the cost.
        rows = context.rows_for_popular(_CHEAP_ITEMS if "factors/rows" in needed else most)
        sample = context.sample(_MAX_EVENTS)
        mean_length = len(sample.indices) / max(sample.height, 1)
        damping = inverse_power(sample.lengths / mean_length, _USER_DAMPING)
        table = gram(sample.weighted(1).scaled(damping).renumbered(rows))
        np.fill_diagonal(table, 2 * table.diagonal() + _PENALTY * mean_length + 1)
        invert(table)
        table /= -table.diagonal()
        np.fill_diagonal(table, 0)
        return {"weights": halved(table), "rows": rows}

    @property
    def signals(self) -> list[str]:
        return table_signals(self.starts)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        table, rows = self.tables["weights"], self.tables["rows"]
        along_dense(query.links, query.starts, table, rows, pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        rows = self.tables["rows"]
        values = widened(self.tables["weights"][rows[query.links.indices], rows[items, None]])
        parts.by_item[:, query.entries] += split_credit(credit, values, query.starts)

    def check(self) -> None:
        if self.tables["rows"].max() >= len(self.tables["weights"]):
            raise ValueError("ridge/rows is out of range")
