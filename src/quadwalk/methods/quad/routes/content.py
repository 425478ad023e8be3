"""What the routes through text and through embeddings share: vectors, and their neighbours."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.profiles import profile_dots
from quadwalk.kernels.signals import along_table, look_up
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts
from quadwalk.methods.content.neighbours import cosines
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

_OF_ITEM = ["neighbours' users", "neighbours' weight"]
_MIN_START = 1e-3  # so that the old end of a history can still earn credit


class ContentConstants(TableConstants):
    share: float = Field(default=1.5, gt=0)  # of the pool, against the other routes' shares
    power: float = Field(default=2, gt=0)  # of a cosine: more trusts only the nearest neighbours
    prior: float = Field(default=0.1, gt=0)  # weight that draws a mean over few neighbours to 0


class ContentRoute(Route, ABC):
    """Its table "neighbours" holds cosines between the rows of its table "vectors".

    Beside the walk along that table, a candidate gets "profile", its cosine to the history's
    summed vectors, and "borrowed", the mean score of its neighbours by the walk through users.
    That lends their events to an item with few of its own, or none.
    """

    static = True
    needs = ("users/neighbours",)
    constants_type = ContentConstants
    priors: ClassVar = {"even": 0.1, "largest": 0.1, "borrowed": 0.2}

    @abstractmethod
    def measure_profile(self, start: Sparse, pool: Pool, out: np.ndarray, signal: int) -> None:
        """Set `out[user, signal]` to each candidate's vector dotted with `start @ vectors`."""

    @cached_property
    def _means(self) -> tuple[Sparse, np.ndarray]:
        return mean_weights(self.tables["neighbours"], self.catalogue.degree > 0, self.constants)

    @cached_property
    def _by_item(self) -> np.ndarray:
        """(n_items, len(_OF_ITEM))"""
        (weights, totals), users = self._means, np.log1p(self.catalogue.degree, dtype=np.float32)
        means = weights.weighted(weights.values * users[weights.indices]).row_sums()
        return np.column_stack([np.expm1(means), totals]).astype(np.float32)

    @property
    def signals(self) -> list[str]:
        return [*table_signals(self.starts), "profile", "borrowed", *_OF_ITEM]

    @property
    def content_signals(self) -> list[str]:
        return self.signals

    def nominate(self, query: Query) -> Iterable[Nomination]:
        table, constants = self.tables["neighbours"], self.constants
        yield Nomination(query.start("recent"), table, constants.share, constants.budget)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        along_table(query.links, query.starts, self.tables["neighbours"], pool, out, first)
        row, through_users = first + len(query.names) + 2, self.needed["users/neighbours"]
        self.measure_profile(query.start("lately"), pool, out, row)
        profile_dots(query.start("recent"), through_users, self._means[0], pool, out, row + 1)
        look_up(self._by_item, pool, out, row + 2)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        along, of_history, of_item = np.split(credit, [len(query.names) + 2, -len(_OF_ITEM)])
        values = similarities(query, self.tables["neighbours"], items)
        parts.by_item[:, query.entries] += split_credit(along, values, query.starts)
        credit_likeness(query, [self.tables["vectors"]], items, of_history.sum(axis=0), parts)
        add(parts.other, "popularity", of_item.sum(axis=0))


def mean_weights(
    neighbours: Sparse, touched: np.ndarray, constants: ContentConstants
) -> tuple[Sparse, np.ndarray]:
    """The weights of a mean over each row's `touched` neighbours, and their sums before scaling."""
    weights = neighbours.weighted(neighbours.values**constants.power * touched[neighbours.indices])
    totals = weights.row_sums()
    return weights.scaled(1 / (totals + constants.prior)), totals


def credit_likeness(
    query: Query,
    vectors: list[Sparse | np.ndarray],
    items: np.ndarray,
    credit: np.ndarray,
    parts: Parts,
) -> None:
    """Split each item's credit among the history's, by the squares of their cosines to it."""
    start = query.start("lately")
    shares = sum(cosines(each, items, start.indices).clip(0) ** 2 for each in vectors)
    shares = shares * (start.values.astype(float) + _MIN_START)
    by_item = shares * (credit / (shares.sum(axis=1) + 1e-30))[:, None]
    parts.by_item[:, query.entries] += by_item
    add(parts.other, "long walks", credit * ~shares.any(axis=1))
