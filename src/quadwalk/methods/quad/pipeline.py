"""The stages before the blend: from histories to candidates and their signals."""

from dataclasses import dataclass
from functools import cached_property, partial

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.candidates import generate_candidates
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.layout import Layout
from quadwalk.methods.quad.routes import ROUTES, Route
from quadwalk.methods.quad.signals import SignalExtractor
from quadwalk.methods.quad.starts import Query, prepare
from quadwalk.progress import track


@dataclass(frozen=True)
class Pipeline:
    catalogue: Catalogue
    layout: Layout
    tables: Tables  # each as "route/table"

    @staticmethod
    def build(context: FitContext, names: list[str]) -> "Pipeline":
        tables: Tables = {}
        warm_start = context.warm_start
        for name in track(names, "Building routes", len(names)):
            route = ROUTES[name]
            needed = {table: tables[table] for table in route.needs if table in tables}
            context.warm_start = _tables_of(name, warm_start)
            build = partial(route.build, needed=needed)
            built = context.by_item(build) if route.by_item else build(context)
            tables |= {f"{name}/{key}": table for key, table in built.items()}
        return Pipeline(context.catalogue, Layout.of(context.traits, names), tables)

    @cached_property
    def routes(self) -> dict[str, Route]:
        return {
            name: ROUTES[name](
                self.catalogue,
                self.layout.traits,
                _tables_of(name, self.tables),
                ROUTES[name].constants_type.parse(constants),
            )
            for name, constants in self.layout.routes.items()
        }

    @cached_property
    def signals(self) -> SignalExtractor:
        return SignalExtractor(self.routes)

    def prepare(self, histories: Histories, excluded: Sparse) -> Query:
        return prepare(histories, excluded, self.catalogue, self.layout.traits, self.layout.starts)

    def candidates(self, query: Query) -> Pool:
        pool = self.layout.pool
        size = pool.basket_size if self.layout.traits.baskets else pool.size
        return generate_candidates(self.routes.values(), query, size)


def _tables_of(route: str, tables: Tables) -> Tables:
    prefix = f"{route}/"
    return {name.removeprefix(prefix): t for name, t in tables.items() if name.startswith(prefix)}
