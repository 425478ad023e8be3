"""All the routes together: from histories to candidates and their signals."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.lanes import aligned
from quadwalk.kernels.pools import Pool, nominate
from quadwalk.kernels.selection import accumulator_for
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.weighing import CONTEXT
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes import ROUTES, Route
from quadwalk.methods.quad.starts import Query, Traits, prepare
from quadwalk.progress import track

_POOL_SIZE, _BASKET_POOL_SIZE = 192, 288  # a basket could hold many more things than one choice


@dataclass(frozen=True)
class Survey:
    catalogue: Catalogue
    traits: Traits
    names: list[str]
    tables: Tables

    @staticmethod
    def build(context: FitContext, names: list[str]) -> "Survey":
        tables: Tables = {}
        for name in track(names, "Building routes", len(names)):
            route = ROUTES[name]
            if route.by_item:
                tables |= context.by_item(partial(route.build, tables={}))
            else:
                tables |= route.build(context, tables)
        return Survey(context.catalogue, context.traits, names, tables)

    @cached_property
    def routes(self) -> dict[str, Route]:
        return {name: ROUTES[name](self.catalogue, self.traits, self.tables) for name in self.names}

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where each route's signals lie. The user's own context comes before them."""
        counts = [len(route.signals) for route in self.routes.values()]
        ends = list(accumulate(counts, initial=len(CONTEXT)))
        return dict(zip(self.names, map(slice, ends, ends[1:]), strict=True))

    @cached_property
    def trust(self) -> np.ndarray:
        """A fixed weight for every signal."""
        fixed = [
            route.trust.get(name, 0) for route in self.routes.values() for name in route.signals
        ]
        return np.array([0] * len(CONTEXT) + fixed, np.float32)

    def prepare(self, histories: Histories, excluded: Sparse) -> Query:
        return prepare(histories, excluded, self.catalogue, self.traits)

    def candidates(self, query: Query) -> Pool:
        """Each nomination takes its share of the pool, and any that those before it left."""
        places = _BASKET_POOL_SIZE if self.traits.baskets else _POOL_SIZE
        pool, accumulator = (
            Pool.empty(query.links.height, places),
            accumulator_for(self.catalogue.size),
        )
        nominations = [each for route in self.routes.values() for each in route.nominate(query)]
        shares = list(accumulate(each.weight for each in nominations))
        for (start, table, _, steps), share in zip(nominations, shares, strict=True):
            size = round(places * share / shares[-1])
            nominate(start, table, query.excluded, size, float(steps), accumulator, pool)
        pool.sizes[~query.leads] = 0
        return pool

    def measure(self, query: Query, pool: Pool) -> np.ndarray:
        """Users by signals by places."""
        signals = aligned(len(pool.sizes), len(self.trust), pool.items.shape[1])
        signals[:, : len(CONTEXT)] = query.context[:, :, None]
        for name, route in self.routes.items():
            route.measure(query, pool, signals, self.rows[name].start)
        return signals
