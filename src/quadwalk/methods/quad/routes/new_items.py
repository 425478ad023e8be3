"""New items, which have no events: bringing them into the pool, and predicting their factors."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from quadwalk.kernels.dense import times_dense
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts
from quadwalk.methods.content.factors import centred, from_neighbours, from_terms
from quadwalk.methods.content.neighbours import best_first, unit_vectors
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route, add
from quadwalk.methods.quad.routes.content import (
    ContentConstants,
    credit_likeness,
    mean_weights,
)
from quadwalk.methods.quad.starts import Query

_SOURCES = "text", "embeddings"


class NewItemsConstants(ContentConstants):
    borrowers: int = Field(default=64, ge=1)  # new items kept for each old one: recall against time
    likely: int = Field(default=150, ge=1)  # items that stand for a user's taste: likewise


class _Factors(NamedTuple):
    known: np.ndarray  # as the table "factors/factors", but centred, and 0 for new items
    items: np.ndarray  # (n_new,), ascending
    predicted: np.ndarray  # (n_new, rank)


class NewItems(Route):
    """The signal "new" keeps the blend from taking a new item for an unpopular one."""

    name = "new items"
    needs = (
        "users/neighbours",
        "factors/factors",
        "factors/rows",
        *(f"{source}/{table}" for source in _SOURCES for table in ("neighbours", "vectors")),
    )
    constants_type = NewItemsConstants
    priors: ClassVar = {"factors": 0.2}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        catalogue = context.catalogue
        return catalogue.categories.width > 0 or any(
            column.count() for column in catalogue.attributes
        )

    def with_new(self, new: np.ndarray) -> Self:
        return replace(self, new=new)

    @cached_property
    def _items(self) -> np.ndarray:
        return np.flatnonzero(self.new).astype(np.uint32)

    @cached_property
    def _sources(self) -> list[str]:
        return [source for source in _SOURCES if f"{source}/neighbours" in self.needed]

    @cached_property
    def _means(self) -> dict[str, Sparse]:
        """By source, (n_new, n_items): the weights of a mean over neighbours with events."""
        touched = self.catalogue.degree > 0
        rows = {name: self.needed[f"{name}/neighbours"].take(self._items) for name in self._sources}
        return {name: mean_weights(own, touched, self.constants)[0] for name, own in rows.items()}

    @cached_property
    def _borrowers(self) -> list[Sparse]:
        """For each source, (n_items, n_items): the new items that borrow most from an item."""
        tables = [
            best_first(each.transposed(), self.constants.borrowers) for each in self._means.values()
        ]
        return [t._replace(indices=self._items[t.indices], width=len(self.new)) for t in tables]

    @cached_property
    def _factors(self) -> _Factors:
        rows, items = self.needed["factors/rows"], self._items
        known = np.flatnonzero((rows > 0) & ~self.new)
        factors = centred(self.needed["factors/factors"], rows[known])
        predicted = np.zeros((len(items), factors.shape[1]), np.float32)
        if terms := self.needed.get("text/vectors"):
            predicted += from_terms(terms.take(items), terms.take(known), rows[known], factors)
        if weights := self._means.get("embeddings"):
            predicted += from_neighbours(weights, rows, factors)
        return _Factors(factors, items, unit_vectors(predicted))

    @cached_property
    def signals(self) -> list[str]:
        return ["new", "factors"] if self._sources and "factors/rows" in self.needed else ["new"]

    @property
    def content_signals(self) -> list[str]:
        return self.signals

    def nominate(self, query: Query) -> Iterable[Nomination]:
        if not len(self._items) or not self._sources:
            return
        constants, through_users = self.constants, self.needed["users/neighbours"]
        likely = product(query.start("recent"), through_users, constants.likely)
        for table in self._borrowers:
            share = constants.share / len(self._sources)
            yield Nomination(likely, table, share, constants.budget, only_new=True)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        if not len(self._items):
            return
        out[:, first] = new = self.new[pool.items] & pool.filled
        if "factors" in self.signals and new.any():
            (factors, items, predicted), start = self._factors, query.start("rare", "liked")
            rows = self.needed["factors/rows"][start.indices]
            users = times_dense(start._replace(indices=rows), factors)[np.nonzero(new)[0]]
            out[:, first + 1][new] = np.vecdot(
                users, predicted[items.searchsorted(pool.items[new])]
            )

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        add(parts.other, "new item", credit[0])
        if "factors" in self.signals:
            vectors = [self.needed[f"{source}/vectors"] for source in self._sources]
            credit_likeness(query, vectors, items, credit[1], parts)
