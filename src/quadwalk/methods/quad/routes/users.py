"""Through users: from an item to those who have it, and on to what else they have."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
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
    similarities,
    split_credit,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.quad.truncation import neighbours_kept
from quadwalk.methods.walk import ITEM_TABLE, inverse_power

_NEIGHBOURS = 200  # kept for each item: accuracy against the model's size and a list's time
_ALPHA, _BETA = 0.7, 0.4  # as in RP3beta: the power of each hop, and the discount on popularity


class UsersConstants(TableConstants):
    share: float = Field(default=5, gt=0)  # of the pool, against the other routes' shares


class ThroughUsers(Route):
    """T(i,j) = sum_u (d(i) d(u))^-alpha (d(j) + 2)^-beta"""

    name = "users"
    essential = by_item = True
    shapes: ClassVar = {"neighbours": ITEM_TABLE}
    constants_type = UsersConstants
    priors: ClassVar = {"even": 0.5, "liked": 1.0, "rare": 0.5, "lately": 0.5}

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        links, occurrences, degree = context.links, context.occurrences, context.catalogue.degree
        by_user = inverse_power(links.lengths, _ALPHA).astype(np.float32)[occurrences.indices]
        table = product(
            occurrences.weighted(by_user).scaled(inverse_power(degree, _ALPHA)),
            links,
            neighbours_kept(degree, _NEIGHBOURS),
            weights=inverse_power(degree + 2, _BETA),
            excluded=Sparse.identity(links.width),
        )
        return {"neighbours": table}

    @property
    def signals(self) -> list[str]:
        return table_signals(self.starts)

    def nominate(self, query: Query) -> Iterable[Nomination]:
        table, constants = self.tables["neighbours"], self.constants
        yield Nomination(query.start("lately"), table, constants.share, constants.budget)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        along_table(query.links, query.starts, self.tables["neighbours"], pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        values = similarities(query, self.tables["neighbours"], items)
        parts.by_item[:, query.entries] += split_credit(credit, values, query.starts)
