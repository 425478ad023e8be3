"""The stages before the blend: from histories to candidates and their signals."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.candidates import generate_candidates
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.layout import QuadLayout
from quadwalk.methods.quad.routes import ROUTES, Route
from quadwalk.methods.quad.signals import SignalExtractor
from quadwalk.methods.quad.starts import Query, prepare
from quadwalk.progress import track


@dataclass(frozen=True)
class Pipeline:
    catalogue: Catalogue
    layout: QuadLayout
    tables: Tables  # each as "route/table"

    @staticmethod
    def build(context: FitContext, names: list[str], base: "Pipeline | None" = None) -> "Pipeline":
        """The routes `names`, of which those in `base` are kept as they are."""
        tables, warm_start = dict(base.tables if base else {}), context.warm_start
        missing = [name for name in names if not (base and name in base.layout.routes)]
        for name in track(missing, "Building routes", len(missing)):
            route = ROUTES[name]
            context.warm_start = _tables_of(name, warm_start)
            build = partial(route.build, needed=_needed_by(name, tables))
            built = context.by_item(build) if route.by_item else build(context)
            tables |= {f"{name}/{key}": table for key, table in built.items()}
        return Pipeline(context.catalogue, QuadLayout.of(context.traits, names), tables)

    def with_repeats(self, repeats: bool) -> "Pipeline":
        """The same tables, for lists in which a user's own items compete, or do not."""
        if repeats == self.catalogue.repeats:
            return self
        return replace(self, catalogue=replace(self.catalogue, repeats=repeats))

    @cached_property
    def routes(self) -> dict[str, Route]:
        return {
            name: ROUTES[name](
                self.catalogue,
                self.layout.traits,
                _tables_of(name, self.tables),
                _needed_by(name, self.tables),
                ROUTES[name].constants_type.parse(constants),
            )
            for name, constants in self.layout.routes.items()
        }

    @cached_property
    def signals(self) -> SignalExtractor:
        return SignalExtractor(self.routes)

    def prepare(
        self, histories: Histories, excluded: Sparse, viewing: tuple[int, ...] = ()
    ) -> Query:
        layout = self.layout
        return prepare(histories, excluded, viewing, self.catalogue, layout.traits, layout.starts)

    def candidates(self, query: Query) -> Pool:
        pool = self.layout.pool
        size = pool.basket_size if self.layout.traits.baskets else pool.size
        return generate_candidates(self.routes.values(), query, size)


def _needed_by(route: str, tables: Tables) -> Tables:
    return {name: tables[name] for name in ROUTES[route].needs if name in tables}


def _tables_of(route: str, tables: Tables) -> Tables:
    prefix = f"{route}/"
    return {name.removeprefix(prefix): t for name, t in tables.items() if name.startswith(prefix)}
