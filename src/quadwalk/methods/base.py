"""What a method is: settings, a way to build tables from the graph, and ways to use them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, ValidationError

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.audience import Audience
from quadwalk.methods.criteria import Criteria as Criteria
from quadwalk.methods.criteria import single as single
from quadwalk.methods.relations import Relation, strongest, values_at
from quadwalk.methods.trends import Trends, fit_trends

# What fitting leaves and the model file stores: each a NumPy array or a Sparse.
Tables = dict[str, Any]


class Shape(NamedTuple):
    """What a table must look like; checked on load, as kernels check nothing.

    A dimension is a number or a name. "items" and "categories" are the catalogue's, and such
    a dimension is padded with zeros when items are added. Any other name must stand for the
    same size wherever it is used.
    """

    kind: type | tuple[type, ...]  # Sparse, or the array's NumPy type, or those that it may have
    dimensions: tuple[int | str, ...]
    optional: bool = False

    def within(self, owner: str) -> "Shape":
        """With names of dimensions that no other owner's tables share."""
        dimensions = tuple(
            size if isinstance(size, int) or size in ("items", "categories") else f"{owner}/{size}"
            for size in self.dimensions
        )
        return self._replace(dimensions=dimensions)


TREND_SHAPES = {
    "trends/first seen": Shape(np.float64, ("items",), optional=True),
    "trends/rise": Shape(np.float32, ("items",), optional=True),
    "trends/clock": Shape(np.float64, (2,), optional=True),  # now, and a half-life of activity
}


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
            first = error.errors()[0]
            raise QuadwalkError(
                f"setting {first['loc'][0]}={first['input']}: {first['msg'].lower()}"
            ) from None


@dataclass(frozen=True)
class Parts:
    """Some items' scores for one user, in parts that sum to them. Each array has a row an item."""

    by_item: np.ndarray  # a column for each item of the history
    by_category: dict[int, np.ndarray] = field(default_factory=dict)
    other: dict[str, np.ndarray] = field(default_factory=dict)
    by_attribute: dict[str, np.ndarray] = field(default_factory=dict)  # the user's, as "age: 25"
    related: np.ndarray | None = None  # like `by_item`: which could be given as a reason; None: all


class Remarks(NamedTuple):
    """What else shaped a list, in words."""

    on_items: dict[int, str]
    on_categories: dict[int, str]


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
        return cls.shapes | TREND_SHAPES

    @classmethod
    def fit(cls, graph: Graph, settings: S) -> Self:
        return cls(settings, graph.catalogue, cls.build(graph, settings) | fit_trends(graph))

    @classmethod
    def build(cls, graph: Graph, settings: S) -> Tables:
        return {}

    @classmethod
    def refit(cls, graph: Graph, previous: Self) -> Self:
        """What `fit` gives with the settings of `previous`, whose costly work may be reused."""
        return cls.fit(graph, previous.settings)

    def with_items(self, changed: np.ndarray) -> Self:
        """Bring the tables, already padded, up to date with these new or changed items."""
        return self

    def user_features(self, attributes: pl.DataFrame) -> Sparse:
        """Users' attributes in the form that `Criteria` takes. A row that says nothing is empty."""
        return Sparse.empty(len(attributes), 0)

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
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

    @cached_property
    def neighbours(self) -> Sparse:
        """(n_items, n_items): each item's nearest others, by the users whom they share."""
        return Sparse.empty(self.catalogue.size, self.catalogue.size)

    def similar(self, items: np.ndarray, k: int, criteria: Criteria) -> Sparse:
        """One row of up to `k` eligible alternatives to `items`, best first."""
        return criteria.without(items).best(self.neighbours.take(items), k)

    def explain_similar(self, items: np.ndarray, found: np.ndarray) -> list[Relation]:
        """Why each of `found` is in the list of `similar`."""
        return strongest({"users": values_at(self.neighbours.take(items), found)}, items)

    def together(
        self, items: np.ndarray, k: int, criteria: Criteria, history: Histories | None = None
    ) -> Sparse:
        """One row of up to `k` eligible items that go with `items`, perhaps for one customer."""
        return self.similar(items, k, criteria)

    def explain_together(self, items: np.ndarray, found: np.ndarray) -> list[Relation]:
        """Why each of `found` is in the list of `together`."""
        return self.explain_similar(items, found)

    def trending(self, k: int, criteria: Criteria) -> Sparse:
        """One row of up to `k` eligible items: the rising ones, then the popular ones."""
        return self._trends.top_k(k, criteria)

    def is_rising(self, items: np.ndarray) -> np.ndarray:
        return self._trends.rise[items] > 0

    @property
    def first_seen(self) -> np.ndarray:
        """(n_items,): the time of each item's first event, or NaN."""
        return self._trends.first_seen

    @cached_property
    def _trends(self) -> Trends:
        return Trends(self.catalogue, self.tables, self.popularity)

    def audience(self, items: np.ndarray, histories: Histories) -> np.ndarray:
        """(n_users,): how likely each user is to take one of `items`, on one scale for all."""
        return self._audience(items).scores(histories)

    def explain_audience(self, items: np.ndarray, histories: Histories) -> np.ndarray:
        """(n_users,): the item of each history that counted most, or -1 if only activity did."""
        return self._audience(items).sources(histories)

    def _audience(self, items: np.ndarray) -> Audience:
        return Audience.of(items, self.similar, self._trends)

    @property
    def has_quotas(self) -> bool:
        """Whether a short list may differ from the start of a longer one."""
        return False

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
