"""Through categories: from a history to its profile, and on to items, even untouched ones."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import (
    look_up,
    through_categories,
)
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import WINDOWS, FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
    TableConstants,
    add,
    trend,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import unit_rows

_NEIGHBOUR_CATEGORIES = 12  # kept for each item: accuracy against size and time
_OWN_WEIGHT = 0.15  # of an item's own categories among its neighbours'
_SIZE_DISCOUNT = 0.25  # the power of size that keeps broad categories out of those kept
# Signals of the categories alone. Each is a table, averaged over a candidate's categories.
_DEMAND = ["market share", "size", *(f"{window} trend" for window in WINDOWS)]


class CategoriesConstants(TableConstants):
    # A user's leading categories nominate their leading members. More of either cost time.
    profile_size: int = Field(default=20, ge=1)
    members: int = Field(default=100, ge=1)
    popularity_power: float = 0.2  # in ordering members: more favours best sellers
    # Shares of the pool, against the other routes': for any members, and for untouched ones.
    share: float = Field(default=1.5, gt=0)
    untouched_share: float = Field(default=0.5, gt=0)


class ThroughCategories(Route):
    """The cosine between items, over categories weighted by their inverse frequency.

    It is taken twice: over an item's own categories, and over those of its neighbours.
    """

    name = "categories"
    dense = True
    shapes: ClassVar = {
        "idf": Shape(np.float32, ("categories",)),
        "of neighbours": Shape(Sparse, ("items", "categories")),
        **dict.fromkeys(_DEMAND, Shape(np.float32, ("categories",), optional=True)),
    }
    needs = ("time/around", "users/neighbours")
    constants_type = CategoriesConstants
    priors: ClassVar = {"even": 0.3, "liked": 0.5, "recent": 0.3, "rare": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.catalogue.categories.width > 0

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        categories = context.catalogue.categories
        members = categories.column_counts() + 1
        idf = np.log1p(categories.height / members).astype(np.float32)
        own = unit_rows(categories.weighted(idf[categories.indices]))
        of_neighbours = product(
            needed["time/around" if "time/around" in needed else "users/neighbours"].shares(),
            own,
            _NEIGHBOUR_CATEGORIES,
            plus=(Sparse.identity(own.height).weighted(_OWN_WEIGHT), own),
            weights=members**-_SIZE_DISCOUNT,
        )
        of_neighbours = of_neighbours.where(context.catalogue.degree[of_neighbours.rows] > 0)

        def totals(by_item: np.ndarray) -> np.ndarray:
            return categories.scaled(by_item).column_sums()

        counts = totals(context.counts)
        demand = {
            "market share": 1 / (totals(context.catalogue.degree) + 1),  # times the item's degree
            "size": np.log1p(counts),
        }
        for window, recent in context.recent_counts.items():
            demand[f"{window} trend"] = trend(totals(recent), counts)
        tables = {name: values.astype(np.float32) for name, values in demand.items()}
        return tables | {"idf": idf, "of neighbours": unit_rows(of_neighbours)}

    @cached_property
    def _demand(self) -> dict[str, np.ndarray]:
        shares = self.catalogue.category_shares
        means = {
            name: shares.weighted(shares.values * self.tables[name][shares.indices]).row_sums()
            for name in _DEMAND
            if name in self.tables
        }
        means["market share"] *= self.catalogue.degree
        return means

    @cached_property
    def _demand_by_item(self) -> np.ndarray:
        return np.column_stack(list(self._demand.values())).astype(np.float32)

    @cached_property
    def vectors(self) -> Sparse:
        """(n_items, n_categories), with rows of unit norm."""
        categories = self.catalogue.categories
        return unit_rows(categories.weighted(self.tables["idf"][categories.indices]))

    @cached_property
    def _weighted(self) -> Sparse:
        degree = self.catalogue.degree + 1
        return self.vectors.scaled((degree / degree.max()) ** self.constants.popularity_power)

    @cached_property
    def members(self) -> Sparse:
        """(n_categories, n_items), weighted toward popular items."""
        return self._weighted.transposed()

    @cached_property
    def _top_members(self) -> Sparse:
        return product(Sparse.identity(self.members.height), self.members, self.constants.members)

    def with_new(self, new: np.ndarray) -> Self:
        return replace(self, new=new)

    @cached_property
    def _top_new(self) -> Sparse:
        items = np.flatnonzero(self.new).astype(np.uint32)
        members = self.vectors.take(items).transposed()
        top = product(Sparse.identity(members.height), members, self.constants.members)
        return top._replace(indices=items[top.indices], width=len(self.new))

    @property
    def signals(self) -> list[str]:
        own = [*self.starts, "covered", "strongest"]
        return [*own, *(f"neighbours {signal}" for signal in own), *self._demand]

    @property
    def content_signals(self) -> list[str]:
        return [*self.starts, "covered", "strongest", *_DEMAND[1:]]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        profile = product(query.start("recent"), self.vectors, self.constants.profile_size)
        constants, new = self.constants, self._top_new
        yield Nomination(profile, self._top_members, constants.share, constants.budget)
        if len(new.indices):
            yield Nomination(profile, new, constants.untouched_share, constants.budget, True)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        links, starts, each = query.links, query.starts, len(query.names) + 2
        through_categories(links, starts, self.vectors, pool, out, first)
        through_categories(links, starts, self.tables["of neighbours"], pool, out, first + each)
        look_up(self._demand_by_item, pool, out, first + 2 * each)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        """Credit an item's own categories by their weight in the user's profile."""
        profile = self.vectors.take(query.links.indices).scaled(query.start("lately").values)
        own = self.vectors.take(items)
        shares = own.weighted(own.values * profile.column_sums()[own.indices] + 1e-9).shares()
        credit = credit.sum(axis=0)
        for name, item, share in zip(own.indices.tolist(), own.rows, shares.values, strict=True):
            parts.by_category.setdefault(name, np.zeros(len(items)))[item] += share * credit[item]
        add(parts.other, "long walks", credit * (own.lengths == 0))
