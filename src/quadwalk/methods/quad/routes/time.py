"""Through time: from an item to what people had next, and to what they had around then."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sequences import nearby_in_time
from quadwalk.kernels.signals import (
    along_table,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
    TableConstants,
    add,
    similarities,
    split_credit,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.quad.truncation import neighbours_kept
from quadwalk.methods.walk import ITEM_TABLE, inverse_power

_SAME_STEP = 0.7  # the weight of an item in the same basket; an adjacent step has its decay
_SOURCE_DISCOUNT = 0.4  # the power of degree that keeps popular sources from ruling a history


class _Window(NamedTuple):
    radius: int  # steps; a wider window costs time in proportion
    decay: float  # for each step: the lower, the more only the very next item counts
    symmetric: bool  # whether earlier items count too
    discount: float  # the power of degree that holds back popular targets
    neighbours: int  # kept for each item: accuracy against size and time

    @property
    def weights(self) -> np.ndarray:
        gaps = np.arange(-self.radius, self.radius + 1)
        weights = self.decay ** np.abs(gaps) * (self.symmetric | (gaps > 0))
        weights[self.radius] = _SAME_STEP
        return weights.astype(np.float32)


_WINDOWS = {"next": _Window(12, 0.4, False, 0.45, 100), "around": _Window(30, 0.9, True, 0.5, 200)}


class TimeConstants(TableConstants):
    # Shares of the pool for `next` and `around`. Order says less where items come in baskets.
    shares: tuple[PositiveFloat, PositiveFloat] = (5, 4)
    basket_shares: tuple[PositiveFloat, PositiveFloat] = (1, 2)
    hop_sources: int = Field(
        default=30, ge=1, le=32
    )  # candidates that take a second hop; more cost time


class ThroughTime(Route):
    name = "time"
    by_item = True
    shapes: ClassVar = dict.fromkeys(_WINDOWS, ITEM_TABLE)
    constants_type = TimeConstants
    priors: ClassVar = {"next recent": 0.5, "around recent": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.traits.timed

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        degree = context.catalogue.degree

        def table(window: _Window) -> Sparse:
            scale = inverse_power(degree + 2, window.discount).astype(np.float32)
            near = nearby_in_time(
                context.steps,
                context.occurrences,
                window.weights,
                scale,
                neighbours_kept(degree, window.neighbours),
            )
            return near.scaled(inverse_power(degree, _SOURCE_DISCOUNT))

        return {name: table(window) for name, window in _WINDOWS.items()}

    @property
    def signals(self) -> list[str]:
        names = [f"{table} {signal}" for table in _WINDOWS for signal in table_signals(self.starts)]
        return names + [f"hop {signal}" for signal in table_signals(["recent"])]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        constants = self.constants
        shares = constants.basket_shares if self.traits.baskets else constants.shares
        for name, share in zip(("next", "around"), shares, strict=True):
            yield Nomination(query.start("recent"), self.tables[name], share, constants.budget)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        each, around = len(query.names) + 2, self.tables["around"]
        for number, name in enumerate(_WINDOWS):
            along_table(
                query.links, query.starts, self.tables[name], pool, out, first + number * each
            )
        if self.name not in query.cache:  # a further pool hops from the first one's candidates
            count = min(self.constants.hop_sources, pool.items.shape[1])
            sources = pool.items[:, :count].flatten()
            mass = out[:, first + query.names.index("recent"), :count].flatten()
            indptr = np.arange(0, len(sources) + 1, count)
            query.cache[self.name] = Sparse(indptr, sources, mass, around.width)
        hop = query.cache[self.name]
        along_table(hop, hop.values.reshape(-1, 1), around, pool, out, first + 2 * each)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        each = len(query.names) + 2
        for number, name in enumerate(_WINDOWS):
            own = credit[number * each : (number + 1) * each]
            values = similarities(query, self.tables[name], items)
            parts.by_item[:, query.entries] += split_credit(own, values, query.starts)
        add(parts.other, "long walks", credit[2 * each :].sum(axis=0))
