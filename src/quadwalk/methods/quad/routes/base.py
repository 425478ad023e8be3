"""A route is one way from a history to an item. It nominates candidates and measures them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.kernels.lists import contributions
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.selection import WHOLE
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Shape, Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.starts import Query, Traits

ITEM_TABLE = Shape(Sparse, ("items", "items"), optional=True)


class Nomination(NamedTuple):
    """The best items of `start @ table` get this weight's share of the pool."""

    start: Sparse
    table: Sparse
    weight: float
    steps: float = 5000  # to take in the table, whose rows come best first; or else WHOLE

    @staticmethod
    def of(rows: Sparse, weight: float) -> "Nomination":
        """The best items in each user's own row, where an item may come many times."""
        return Nomination(Sparse.identity(rows.height), rows, weight, WHOLE)


@dataclass(frozen=True)
class Route(ABC):
    name: ClassVar[str]
    shapes: ClassVar[dict[str, Shape]] = {}
    # Whether it has something to say of nearly every item, so that only a lead is a reason.
    everywhere: ClassVar[bool] = False
    # The fixed weights of some signals, for data too small to learn from.
    trust: ClassVar[dict[str, float]] = {}
    essential: ClassVar[bool] = False  # whether others rely on it, so that it is never left out
    by_item: ClassVar[bool] = False  # whether `FitContext.by_item` may build it, given no tables

    catalogue: Catalogue
    traits: Traits
    tables: Tables

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        """Whether the route is worth its cost on data of this shape."""
        return True

    @classmethod
    def build(cls, context: FitContext, tables: Tables) -> Tables:
        """This route's tables, given those of the routes before it."""
        return {}

    @property
    @abstractmethod
    def signals(self) -> list[str]: ...

    def nominate(self, query: Query) -> Iterable[Nomination]:
        return ()

    @abstractmethod
    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        """Write the signals to `out[user, first:, place]`."""

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        """Add `credit`, this route's signals by `items`, to `parts`, under whatever earned it."""
        parts.other[self.name] = credit.sum(axis=0)

    def check(self) -> None:
        """Raise ValueError if loaded tables point outside one another."""
        return


def add(groups: dict[Any, np.ndarray], name: Any, part: np.ndarray) -> None:
    groups[name] = groups.get(name, 0) + part


def table_signals(starts: list[str]) -> list[str]:
    return [*starts, "largest", "squares"]


def trend(fresh: np.ndarray, events: np.ndarray) -> np.ndarray:
    """How far each one's fresh events exceed its usual share of all, as a damped log ratio."""
    return np.log((fresh + 2) / (events * fresh.sum() / max(events.sum(), 1) + 2))


def steps_to(query: Query, table: Sparse, items: np.ndarray) -> np.ndarray:
    """The table's entries from a single history's links to `items`: items by links."""
    return contributions(query.links.weighted(1), table, items)


def share_out(credit: np.ndarray, steps: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Split credit among sources, as items by sources.

    The first signals are `steps @ starts`, and split exactly. The others go by size of step.
    """
    count = starts.shape[1]
    sums = starts.T.astype(float) @ steps.T
    usable = np.abs(sums) > 1e-4 * (starts.T @ np.abs(steps.T))
    slopes = np.divide(credit[:count], sums, out=np.zeros(sums.shape), where=usable)
    exact = steps * (slopes.T @ starts.T)
    sizes = np.abs(steps) * starts[:, 0] + 1e-30
    rest = credit.sum(axis=0) - exact.sum(axis=1)
    return exact + sizes * (rest / sizes.sum(axis=1))[:, None]
