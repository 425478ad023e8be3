"""Through categories: from a history to its profile, and on to items, even untouched ones."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import look_up, through_categories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route, add, trend
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

_LEADING_CATEGORIES, _LEADING_MEMBERS = 20, 100
_OWN_SHARE, _NARROW = 0.15, 0.05


class ThroughCategories(Route):
    """The cosine between items, over categories weighted by their rarity.

    It is taken twice: over an item's own categories, and over those of the company it keeps.
    """

    name = "categories"
    everywhere = True
    shapes: ClassVar = {
        "rarity": Shape(np.float32, ("categories",), optional=True),
        "demand": Shape(np.float32, ("categories", "demand"), optional=True),
        "company": Shape(Sparse, ("items", "categories"), optional=True),
    }
    trust: ClassVar = {"even": 0.3, "liked": 0.5, "recent": 0.3, "rare": 0.3}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return context.catalogue.categories.width > 0

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        categories = context.catalogue.categories
        members = categories.column_counts() + 1
        rarity = np.log1p(categories.height / members).astype(np.float32)
        own = _unit_rows(categories.weighted(rarity[categories.indices]))
        company = product(
            tables["around" if "around" in tables else "users"].shares(),
            own,
            _LEADING_CATEGORIES,
            plus=(Sparse.identity(own.height).weighted(_OWN_SHARE), own),
            weights=members**-0.25,
        )
        events = categories.scaled(context.events).column_sums()
        fresh = [categories.scaled(window).column_sums() for window in context.fresh.T]
        audience = categories.scaled(context.catalogue.degree).column_sums()
        demand = [
            1 / (audience + 1),
            np.log1p(events),
            *(trend(window, events) for window in fresh),
        ]
        return {
            "rarity": rarity,
            "demand": np.column_stack(demand).astype(np.float32),
            "company": _unit_rows(company),
        }

    @cached_property
    def _niches(self) -> np.ndarray:
        """For each item: its share of its categories' audience, their size, and their trends."""
        shares, demand = self.catalogue.category_shares, self.tables["demand"]
        means = [
            shares.weighted(shares.values * each[shares.indices]).row_sums() for each in demand.T
        ]
        means[0] *= self.catalogue.degree
        return np.column_stack(means).astype(np.float32)

    @cached_property
    def vectors(self) -> Sparse:
        """Items by their own categories."""
        categories = self.catalogue.categories
        return _unit_rows(categories.weighted(self.tables["rarity"][categories.indices]))

    @cached_property
    def _leaning(self) -> Sparse:
        degree = self.catalogue.degree + 1
        return self.vectors.scaled((degree / degree.max()) ** 0.2)

    @cached_property
    def members(self) -> Sparse:
        """Categories by items, leaning toward popular ones."""
        return self._leaning.transposed()

    def members_within(self, gate: np.ndarray) -> Sparse:
        """`members`, or only those that `gate` lets through if they are few."""
        through = gate > 0
        if np.count_nonzero(through) > _NARROW * len(gate):
            return self.members
        allowed = np.flatnonzero(through).astype(np.uint32)
        few = self._leaning.take(allowed).transposed()
        return few._replace(indices=allowed[few.indices], width=len(gate))

    @cached_property
    def _leaders(self) -> list[tuple[Sparse, float]]:
        """Each category's first members, and its first untouched ones if the catalogue has any."""
        each, untouched = Sparse.identity(self.members.height), self.catalogue.degree == 0
        leaders = [(product(each, self.members, _LEADING_MEMBERS), 1.5)]
        newcomers = product(each, self.members, _LEADING_MEMBERS, weights=untouched)
        return leaders + [(newcomers, 0.5)] * bool(len(newcomers.indices))

    @property
    def signals(self) -> list[str]:
        own = [*self.traits.starts, "covered", "strongest"]
        niche = [f"niche {column}" for column in range(self.tables["demand"].shape[1])]
        return own + [f"company {signal}" for signal in own] + niche

    def nominate(self, query: Query) -> Iterable[Nomination]:
        profile = product(query.start("recent"), self.vectors, _LEADING_CATEGORIES)
        return [Nomination(profile, table, weight) for table, weight in self._leaders]

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        links, starts, second = query.links, query.starts, first + len(query.names) + 2
        through_categories(links, starts, self.vectors, pool, out, first)
        through_categories(links, starts, self.tables["company"], pool, out, second)
        look_up(self._niches, pool, out, 2 * second - first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        """Credit an item's own categories by their weight in the user's profile."""
        profile = self.vectors.take(query.links.indices).scaled(query.start("lately").values)
        own = self.vectors.take(items)
        shares = own.weighted(own.values * profile.column_sums()[own.indices] + 1e-9).shares()
        credit = credit.sum(axis=0)
        for name, item, share in zip(own.indices.tolist(), own.rows, shares.values, strict=True):
            parts.by_category.setdefault(name, np.zeros(len(items)))[item] += share * credit[item]
        add(parts.other, "long walks", credit * (own.lengths == 0))


def _unit_rows(table: Sparse) -> Sparse:
    return table.scaled(inverse_power(table.weighted(table.values**2).row_sums(), 0.5))
