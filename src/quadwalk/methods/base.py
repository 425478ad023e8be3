"""What a method is: settings, a way to build tables from the graph, and ways to use them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.graph import Graph
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse

# What fitting leaves and the model file stores: each a NumPy array or a Sparse.
Tables = dict[str, Any]


class Shape(NamedTuple):
    """What a table must look like; checked on load, as kernels check nothing.

    A dimension is a number or a name. "items" and "categories" are the catalogue's, and such
    a dimension is padded with zeros when items are added. Any other name must stand for the
    same size wherever it is used.
    """

    kind: type  # Sparse, or the array's NumPy type
    dimensions: tuple[int | str, ...]
    optional: bool = False

    def within(self, owner: str) -> "Shape":
        """With names of dimensions that no other owner's tables share."""
        dimensions = tuple(
            size if isinstance(size, int) or size in ("items", "categories") else f"{owner}/{size}"
            for size in self.dimensions
        )
        return self._replace(dimensions=dimensions)


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, validate_default=True
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        for name in given:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            raise QuadwalkError(
                f"setting {fault['loc'][0]}={fault['input']}: {fault['msg'].lower()}"
            ) from None


@dataclass(frozen=True)
class Parts:
    """Some items' scores for one user, in parts that sum to them. Each array has a row an item."""

    by_item: np.ndarray  # a column for each item of the history
    by_category: dict[int, np.ndarray] = field(default_factory=dict)
    other: dict[str, np.ndarray] = field(default_factory=dict)


class Remarks(NamedTuple):
    """What else shaped a list, in words."""

    on_items: dict[int, str]
    on_categories: dict[int, str]


class Criteria(NamedTuple):
    """What a request asks of the lists for a block of users."""

    mask: np.ndarray  # (n_items,) bool: whether the item may be listed
    excluded: Sparse  # (n_users, n_items): items kept out of that user's list alone
    weights: np.ndarray | None = None  # (n_items,) float32, above 0: they multiply the scores
    viewing: tuple[int, ...] = ()  # the items on the current page
    repeats: bool | None = None  # whether the user's own items compete; None: as at the fit

    def for_rows(self, rows: np.ndarray) -> "Criteria":
        return self._replace(excluded=self.excluded.take(rows))

    def top_k(self, start: Sparse, table: Sparse, k: int) -> Sparse:
        """The best `k` eligible items in each row of `start @ table`."""
        return product(
            start, table, k, mask=self.mask, weights=self.weights, excluded=self.excluded
        )


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Recommender(ABC, Generic[S]):
    """A fitted method. It sees numbers only; ids, rules and fallbacks are the model's."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    personal: ClassVar[bool] = True
    list_settings: ClassVar[set[str]] = set()  # those that change neither tables nor ratings
    shapes: ClassVar[dict[str, Shape]] = {}

    settings: S
    catalogue: Catalogue
    tables: Tables
    facts: dict[str, Any] = field(default_factory=dict)  # what fitting found out, as JSON
    layout: dict[str, Any] = field(default_factory=dict)  # how to read the tables, as JSON

    @classmethod
    def shapes_for(cls, layout: Mapping[str, Any]) -> dict[str, Shape]:
        """The tables of a model with this layout."""
        return cls.shapes

    @classmethod
    def fit(cls, graph: Graph, settings: S) -> Self:
        return cls(settings, graph.catalogue, cls.build(graph, settings))

    @classmethod
    def build(cls, graph: Graph, settings: S) -> Tables:
        return {}

    def retuned(self, changes: Mapping[str, Any]) -> Self:
        """The same tables under other values of `list_settings`."""
        before = self.settings.model_dump()
        settings = self.settings.parse(before | dict(changes))
        for name, value in settings.model_dump(exclude=self.list_settings).items():
            if value != before[name]:
                raise QuadwalkError(f"changing {name} of {self.name} needs a new fit")
        return self if settings == self.settings else replace(self, settings=settings)

    @abstractmethod
    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        """Up to `k` eligible items for each history, best first by weighted score."""

    @abstractmethod
    def predict(self, histories: Histories, asked: Sparse) -> np.ndarray:
        """A rating for each entry of `asked`, whose rows are the histories'. Needs rated data."""

    @abstractmethod
    def explain(self, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
        """The unweighted scores of `items` for one history; all zero for an item not reached."""

    @abstractmethod
    def similar(self, items: np.ndarray, k: int, criteria: Criteria) -> Sparse:
        """One row of up to `k` eligible items like all of `items`, best first."""

    @property
    def popularity(self) -> np.ndarray:
        """(n_items,) from 0 to 1: what orders the lists of users of whom nothing is known."""
        return self.catalogue.popularity

    @cached_property
    def by_popularity(self) -> np.ndarray:
        """Every item, in order of `popularity`."""
        return np.argsort(-self.popularity, kind="stable").astype(np.uint32)

    def profile(self, histories: Histories) -> Sparse:
        """Each history's category shares, largest first."""
        return self.catalogue.mix(histories.links)

    def remarks(self, history: Histories, item: int, k: int) -> Remarks:
        return Remarks({}, {})

    def check(self) -> None:
        """Raise ValueError if loaded tables disagree in a way that `shapes` cannot say."""
        return


def single(columns: np.ndarray, width: int) -> Sparse:
    """One row with a 1 in each of `columns`."""
    return Sparse.ones(np.array([0, len(columns)]), np.array(columns, np.uint32), width)
