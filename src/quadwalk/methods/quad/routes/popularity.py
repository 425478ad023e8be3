"""Signals of the item alone: how popular it is, how well rated, how much in demand lately."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import (
    look_up,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Settings, Shape, Tables, single
from quadwalk.methods.quad.context import WINDOWS, FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
    add,
    trend,
)
from quadwalk.methods.quad.routes.pure_svd import squared_norms
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

# Each signal is a table of its own, and `explain` shows it under this name.
_SIGNALS = {
    "users": "popularity",
    "history length": "popularity",  # of its users, as a geometric mean
    # These three tell the blend how large this item's other signals tend to be.
    "outflow": "popularity",
    "inflow": "popularity",
    "factor norm": "popularity",
    "rating": "mean rating",
    **{f"{window} trend": "recency" for window in WINDOWS},
    "lateness": "recency",  # how late it comes in its users' histories
    "repeat rate": "popularity",
}
_TOP_ITEMS = 1000  # that can be nominated: enough to outlast a long history
_ALL_TIME_WEIGHT = 0.01  # in nominating; breaks ties among items with no recent events


class PopularityConstants(Settings):
    # Shares of the pool, against the other routes': the less a history says, the larger.
    basket_share: float = Field(default=5, gt=0)
    timed_share: float = Field(default=2, gt=0)
    share: float = Field(default=0.5, gt=0)


def _sums_over_users(context: FitContext) -> np.ndarray:
    """(3, n_items): over the histories that hold an item, sums of 1, log length and lateness."""
    links, lengths = context.links, context.steps.lengths
    sums = np.zeros((3, links.width))
    sums[0], sums[1] = links.column_counts(), links.scaled(np.log1p(lengths)).column_sums()
    if context.traits.timed:
        sums[2] = (
            sums[0] / 2
            - context.steps.with_positions().scaled(inverse_power(lengths)).column_sums()
        )
    return sums


class Popularity(Route):
    """Every signal is 0 for an untouched item, so that items can be added without a refit."""

    name = "popularity"
    essential = dense = True
    shapes: ClassVar = {
        "top": Shape(Sparse, (1, "items")),
        **dict.fromkeys(_SIGNALS, Shape(np.float32, ("items",), optional=True)),
    }
    needs = ("users/neighbours", "factors/factors", "factors/rows")
    constants_type = PopularityConstants
    priors: ClassVar = {"users": 0.2}

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        degree, neighbours = context.catalogue.degree, needed["users/neighbours"]
        users, lengths, lateness = context.summed(_sums_over_users)
        signals = {
            "users": degree,
            "history length": np.expm1(lengths / np.maximum(users, 1)),
            "outflow": neighbours.row_sums(),
            "inflow": neighbours.scaled(degree).column_sums() / (degree + 1),
            "factor norm": 0 * degree,
            "rating": context.catalogue.item_bias,
        }
        if "factors/factors" in needed:
            norms = squared_norms(needed["factors/factors"], needed["factors/rows"])
            signals["factor norm"] = norms / (degree + 1) ** 0.4
        demand = degree.astype(float)
        if context.traits.timed:
            for window, recent in context.recent_counts.items():
                signals[f"{window} trend"] = trend(recent, context.counts)
            signals["lateness"] = lateness / (degree + 3)
            signals["repeat rate"] = (context.counts - degree) / (degree + 1)
            demand = context.recent_counts["long"] * degree / np.maximum(context.counts, 1)
            demand += _ALL_TIME_WEIGHT * degree
        everything = single(np.arange(len(degree)), len(degree)).weighted(demand)
        top = product(Sparse.identity(1), everything, _TOP_ITEMS, mask=degree > 0)
        return {"top": top} | {name: values.astype(np.float32) for name, values in signals.items()}

    @cached_property
    def signals(self) -> list[str]:
        return [name for name in _SIGNALS if name in self.tables]

    @cached_property
    def _by_item(self) -> np.ndarray:
        """(n_items, n_signals)"""
        return np.column_stack([self.tables[name] for name in self.signals])

    def nominate(self, query: Query) -> Iterable[Nomination]:
        constants = self.constants
        share = constants.timed_share if self.traits.timed else constants.share
        share = constants.basket_share if self.traits.baskets else share
        yield Nomination.for_all(query.links.height, self.tables["top"], share, budget=0)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        look_up(self._by_item, pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        for name, part in zip(self.signals, credit, strict=True):
            add(parts.other, _SIGNALS[name], part)

    def check(self) -> None:
        if not self.signals:
            raise ValueError("popularity has no signals")
