"""A route is one way from a history to an item. It nominates candidates and measures them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from quadwalk.data.catalogue import Catalogue
from quadwalk.kernels.lists import contributions
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.selection import FULL_DEPTH
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Settings, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.starts import Query, start_names
from quadwalk.methods.quad.traits import Traits

_TREND_PRIOR = 2  # events added to both sides of a trend, so that rare items show none


class Nomination(NamedTuple):
    """The best items of `start @ table` get this weight's share of the pool."""

    start: Sparse  # (n_users, n_sources)
    table: Sparse  # (n_sources, n_items), each row best first
    weight: float
    budget: float = FULL_DEPTH  # how many entries of the table to read for a user
    only_new: bool = False  # whether `table` leads to new items alone

    @staticmethod
    def of(rows: Sparse, weight: float) -> "Nomination":
        """The best items in each user's own row, where an item may come many times."""
        return Nomination(Sparse.identity(rows.height), rows, weight)

    @staticmethod
    def for_all(users: int, row: Sparse, weight: float, budget: float = FULL_DEPTH) -> "Nomination":
        """The best items of one row, for every user."""
        return Nomination(_everyone(users), row, weight, budget)


@lru_cache(maxsize=8)
def _everyone(users: int) -> Sparse:
    return Sparse.ones(np.arange(users + 1), np.zeros(users, np.uint32), 1)


class TableConstants(Settings):
    """For a route that nominates from a table of neighbours."""

    budget: float = Field(default=5000, ge=0)  # entries read to nominate: recall against time


@dataclass(frozen=True)
class Route:
    name: ClassVar[str]
    shapes: ClassVar[dict[str, Shape]] = {}  # of the tables that `build` returns
    needs: ClassVar[tuple[str, ...]] = ()  # earlier routes' tables, as "route/table"
    # Its own tables from nearly the same data that `build` can start from, as "earlier/table".
    reuses: ClassVar[tuple[str, ...]] = ()
    constants_type: ClassVar[type[Settings]] = Settings  # what scoring uses; stored with the model
    priors: ClassVar[dict[str, float]] = {}  # weights of signals, for data too small to learn from
    # A dense route scores nearly every item, so explanations credit only its margin over a
    # typical candidate.
    dense: ClassVar[bool] = False
    essential: ClassVar[bool] = False  # whether `without` may not leave it out
    learned: ClassVar[bool] = True  # if not, it has no signals and is built only after training
    by_item: ClassVar[bool] = False  # whether `FitContext.by_item` may build it
    static: ClassVar[bool] = False  # whether `build` reads no events, so that once a fit will do

    catalogue: Catalogue
    traits: Traits
    tables: Tables  # its own
    needed: Tables  # those of `needs` whose routes are in the model
    constants: Any  # a `constants_type`
    new: np.ndarray  # (n_items,) bool: the items with no events, or in training the simulated ones

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        """Whether the route is worth its cost on data of this shape."""
        return True

    @classmethod
    def constants_for(cls, context: FitContext) -> Settings:
        """The defaults, and what else the route must remember of the data."""
        return cls.constants_type()

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        """This route's tables."""
        return {}

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether calling it would do anything. A list spends much of its time in calls."""
        return getattr(cls, method) is not getattr(Route, method)

    def with_new(self, new: np.ndarray) -> Self:
        """The route when these items pass for new in training; the same if it never reads `new`."""
        return self

    def with_items(self, changed: np.ndarray) -> Tables:
        """Those of its tables that new or changed items alter. All are padded already."""
        return {}

    @property
    def signals(self) -> list[str]:
        """The names of what `measure` writes, in its order."""
        return []

    @property
    def content_signals(self) -> list[str]:
        """Those of `signals` that need no events of the candidate. The rest are 0 for a new one."""
        return []

    @property
    def starts(self) -> list[str]:
        return start_names(self.traits)

    def nominate(self, query: Query) -> Iterable[Nomination]:
        return ()

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        """Write the signals to `out[user, first:, candidate]`."""
        return

    def adjust(self, query: Query, pool: Pool) -> np.ndarray | None:
        """(n_users, n_candidates) to add to the blend's logits: what a hold-out cannot teach."""
        return None

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        """Add `credit` to `parts`, under whatever earned it.

        It has a column for each item, and a row for each signal, then one for any adjustment.
        """
        add(parts.other, self.name, credit.sum(axis=0))

    def check(self) -> None:
        """Raise ValueError if loaded tables point outside one another."""
        return


def add(groups: dict[Any, np.ndarray], name: Any, part: np.ndarray) -> None:
    groups[name] = groups.get(name, 0) + part


def table_signals(starts: list[str]) -> list[str]:
    """The names of what `along_table` writes."""
    return [*starts, "largest", "squares"]


def trend(recent: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The log ratio of recent counts to those that the all-time shares would give."""
    expected = counts * recent.sum() / max(counts.sum(), 1)
    return np.log((recent + _TREND_PRIOR) / (expected + _TREND_PRIOR))


def similarities(query: Query, table: Sparse, items: np.ndarray) -> np.ndarray:
    """(n_items, n_entries): the table's values from a single history's entries to `items`."""
    return contributions(query.links.weighted(1), table, items)


def split_credit(credit: np.ndarray, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Split the credit of `table_signals` among a history's entries: (n_items, n_entries).

    The first signals are `values @ starts`, and split exactly. The others go by size of value.
    """
    count = starts.shape[1]
    sums = starts.T.astype(float) @ values.T
    usable = np.abs(sums) > 1e-4 * (starts.T @ np.abs(values.T))
    slopes = np.divide(credit[:count], sums, out=np.zeros(sums.shape), where=usable)
    exact = values * (slopes.T @ starts.T)
    sizes = np.abs(values) * starts[:, 0] + 1e-30
    rest = credit.sum(axis=0) - exact.sum(axis=1)
    return exact + sizes * (rest / sizes.sum(axis=1))[:, None]
