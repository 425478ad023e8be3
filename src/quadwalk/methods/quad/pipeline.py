"""The stages before the blend: from histories to candidates and their signals."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.candidates import generate_candidates, new_candidates
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.layout import QuadLayout
from quadwalk.methods.quad.routes import ROUTES, Route, UserAttributes
from quadwalk.methods.quad.signals import SignalExtractor
from quadwalk.methods.quad.starts import Query, constants_for, prepare
from quadwalk.progress import track


@dataclass(frozen=True)
class Pipeline:
    catalogue: Catalogue
    layout: QuadLayout
    tables: Tables  # each as "route/table"
    simulated: np.ndarray | None = None  # (n_items,) bool: those that pass for new, in training

    @staticmethod
    def build(
        context: FitContext,
        names: list[str],
        base: "Pipeline | None" = None,
        warm_start: Tables | None = None,
    ) -> "Pipeline":
        """The routes `names`, of which those in `base` are kept as they are.

        `warm_start` holds tables from nearly the same data.
        """
        tables = dict(base.tables if base else {})
        constants = dict(base.layout.routes if base else {})
        missing = [name for name in names if name not in constants]
        for name in track(missing, "Building routes", len(missing)):
            route = ROUTES[name]
            constants[name] = route.constants_for(context).model_dump()
            build = partial(
                route.build, needed=_needed_by(name, tables) | _earlier(name, warm_start or {})
            )
            built = context.by_item(build) if route.by_item else build(context)
            tables |= {f"{name}/{key}": table for key, table in built.items()}
        routes, starts = {name: constants[name] for name in names}, constants_for(context.traits)
        layout = QuadLayout(traits=context.traits, starts=starts, routes=routes)
        return Pipeline(context.catalogue, layout, tables)

    @property
    def reusable(self) -> Tables:
        """The tables that a later build can start from."""
        names = (f"{route}/{name}" for route in self.layout.routes for name in ROUTES[route].reuses)
        return {name: self.tables[name] for name in names if name in self.tables}

    def with_items(self, changed: np.ndarray) -> Tables:
        """The tables that new or changed items alter."""
        return {
            f"{name}/{key}": table
            for name, route in self.routes.items()
            for key, table in route.with_items(changed).items()
        }

    def simulating(self, new: np.ndarray) -> "Pipeline":
        """The same, with the items of this mask passing for the only new ones."""
        changed = replace(self, simulated=new)
        vars(changed)["routes"] = {name: each.with_new(new) for name, each in self.routes.items()}
        return changed

    def with_repeats(self, repeats: bool) -> "Pipeline":
        """The same tables, for lists in which a user's own items compete, or do not."""
        if repeats == self.catalogue.repeats:
            return self
        return replace(self, catalogue=replace(self.catalogue, repeats=repeats))

    @cached_property
    def routes(self) -> dict[str, Route]:
        new = self.catalogue.degree == 0
        return {
            name: ROUTES[name](
                self.catalogue,
                self.layout.traits,
                _tables_of(name, self.tables),
                _needed_by(name, self.tables),
                ROUTES[name].constants_type.parse(constants),
                new,
            )
            for name, constants in self.layout.routes.items()
        }

    @cached_property
    def nominating(self) -> list[Route]:
        return [route for route in self.routes.values() if route.defines("nominate")]

    @cached_property
    def signals(self) -> SignalExtractor:
        return SignalExtractor(self.routes, self.simulated)

    def user_features(self, attributes: pl.DataFrame) -> Sparse:
        route = self.routes.get(UserAttributes.name)
        if isinstance(route, UserAttributes):
            return route.encode(attributes)
        return Sparse.empty(len(attributes), 0)

    def prepare(
        self,
        histories: Histories,
        excluded: Sparse,
        viewing: tuple[int, ...] = (),
        user_features: Sparse | None = None,
    ) -> Query:
        layout = self.layout
        features = user_features if UserAttributes.name in layout.routes else None
        return prepare(
            histories, excluded, viewing, features, self.catalogue, layout.traits, layout.starts
        )

    @cached_property
    def _ordinary(self) -> np.ndarray:
        """(n_items,) float32: 0 for an item that only a nomination of new items may bring."""
        if self.simulated is None:
            return np.ones(self.catalogue.size, np.float32)
        return ((self.catalogue.degree > 0) & ~self.simulated).astype(np.float32)

    def candidates(self, query: Query, only_new: bool = False) -> Pool:
        pool = self.layout.pool
        size = pool.basket_size if self.layout.traits.baskets else pool.size
        if only_new:
            return new_candidates(self.routes.values(), query, size)
        return generate_candidates(self.nominating, query, size, self._ordinary)


def _needed_by(route: str, tables: Tables) -> Tables:
    return {name: tables[name] for name in ROUTES[route].needs if name in tables}


def _earlier(route: str, warm_start: Tables) -> Tables:
    own = _tables_of(route, warm_start)
    return {f"earlier/{name}": own[name] for name in ROUTES[route].reuses if name in own}


def _tables_of(route: str, tables: Tables) -> Tables:
    prefix = f"{route}/"
    return {name.removeprefix(prefix): t for name, t in tables.items() if name.startswith(prefix)}
