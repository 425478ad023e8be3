"""Through categories: from a history to its profile, and on to items, even untouched ones."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import through_categories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.ground import Ground
from quadwalk.methods.quad.routes.base import Credit, Nomination, Route, share_out
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import inverse_power

_LEADING_CATEGORIES, _LEADING_MEMBERS = 20, 100


class ThroughCategories(Route):
    """The cosine between items, over categories weighted by their rarity."""

    name = "categories"
    shapes: ClassVar = {"rarity": Shape(np.float32, ("categories",), optional=True)}
    trust: ClassVar = {"even": 0.3, "liked": 0.5, "recent": 0.3, "rare": 0.3}

    @classmethod
    def suits(cls, ground: Ground, holdout: str) -> bool:
        return ground.catalogue.categories.width > 0

    @classmethod
    def build(cls, ground: Ground, tables: Tables) -> Tables:
        members = ground.catalogue.categories.column_counts()
        return {"rarity": np.log1p(ground.catalogue.size / (members + 1)).astype(np.float32)}

    @cached_property
    def vectors(self) -> Sparse:
        """Items by categories, each row of length 1."""
        categories = self.catalogue.categories
        rarity = self.tables["rarity"][categories.indices]
        lengths = inverse_power(categories.weighted(rarity**2).row_sums(), 0.5)
        return categories.weighted(rarity).scaled(lengths)

    @cached_property
    def members(self) -> Sparse:
        """Categories by items, leaning toward popular ones."""
        degree = self.catalogue.degree + 1
        return self.vectors.scaled((degree / degree.max()) ** 0.2).transposed()

    @cached_property
    def _leaders(self) -> list[tuple[Sparse, float]]:
        """Each category's first members, and its first untouched ones if the catalogue has any."""
        each, untouched = Sparse.identity(self.members.height), self.catalogue.degree == 0
        leaders = [(product(each, self.members, _LEADING_MEMBERS), 1.5)]
        newcomers = product(each, self.members, _LEADING_MEMBERS, gate=untouched)
        return leaders + [(newcomers, 0.5)] * bool(len(newcomers.indices))

    @property
    def signals(self) -> list[str]:
        return [*self.traits.starts, "covered", "strongest"]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        profile = product(query.start("recent"), self.vectors, _LEADING_CATEGORIES)
        return [Nomination(profile, table, weight) for table, weight in self._leaders]

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        through_categories(query.links, query.starts, self.vectors, pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: Credit, parts: Parts) -> None:
        names, steps = self.categories_of(items)
        own = self.vectors.take(query.links.indices)
        profiles = [own.scaled(start).column_sums()[names] for start in query.starts.T]
        if len(names):
            shares = share_out(credit, steps, np.column_stack(profiles))
            parts.by_category.update(zip(names.tolist(), shares.T, strict=True))

    def categories_of(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The categories that `items` have, and the items' vectors over those."""
        chosen = self.vectors.take(items)
        names, columns = np.unique(chosen.indices, return_inverse=True)
        vectors = np.zeros((len(items), len(names)))
        vectors[chosen.rows, columns] = chosen.values
        return names, vectors
