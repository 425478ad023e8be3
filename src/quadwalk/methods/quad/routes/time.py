"""Through time: from an item to what people had next, and to what they had around then."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sequences import nearby_in_time
from quadwalk.kernels.signals import along_table
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    ITEM_TABLE,
    Nomination,
    Route,
    add,
    share_out,
    steps_to,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

_HOPPERS = 30  # the candidates from which the walk takes one more hop


class ThroughTime(Route):
    name = "time"
    by_item = True
    shapes: ClassVar = {"next": ITEM_TABLE, "around": ITEM_TABLE}
    trust: ClassVar = {"next recent": 0.5, "around recent": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.traits.timed

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        degree = context.catalogue.degree

        def table(weights: np.ndarray, discount: float, neighbours: int) -> Sparse:
            weights[len(weights) // 2] = 0.7  # the same basket
            gate = inverse_power(degree + 2, discount).astype(np.float32)
            near = nearby_in_time(
                context.steps, context.visits, weights.astype(np.float32), gate, neighbours
            )
            return near.scaled(inverse_power(degree, 0.4))

        close, wide = np.arange(-12, 13), np.arange(-30, 31)
        return {
            "next": table(np.where(close > 0, 0.4**close, 0), 0.45, 100),
            "around": table(0.9 ** np.abs(wide), 0.5, 200),
        }

    @property
    def signals(self) -> list[str]:
        each = table_signals(self.traits.starts)
        names = [f"{table} {signal}" for table in self.shapes for signal in each]
        return names + table_signals(["hop"])

    def nominate(self, query: Query) -> Iterable[Nomination]:
        recent, baskets = query.start("recent"), self.traits.baskets
        yield Nomination(recent, self.tables["next"], 1 if baskets else 5)
        yield Nomination(recent, self.tables["around"], 2 if baskets else 4)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        each, around = len(query.names) + 2, self.tables["around"]
        along_table(query.links, query.starts, self.tables["next"], pool, out, first)
        along_table(query.links, query.starts, around, pool, out, first + each)
        leaders = pool.items[:, :_HOPPERS].flatten()
        mass = out[:, first + query.names.index("recent"), :_HOPPERS].flatten()
        hoppers = Sparse(np.arange(0, len(leaders) + 1, _HOPPERS), leaders, mass, around.width)
        along_table(hoppers, mass.reshape(-1, 1), around, pool, out, first + 2 * each)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        each = len(query.names) + 2
        for first, name in zip((0, each), self.shapes, strict=True):
            own = credit[first : first + each]
            steps = steps_to(query, self.tables[name], items)
            parts.by_item[:, query.entries] += share_out(own, steps, query.starts)
        add(parts.other, "long walks", credit[2 * each :].sum(axis=0))
