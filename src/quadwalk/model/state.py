"""Everything that a model holds, and so everything that its file holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.attributes import overlaid
from quadwalk.data.catalogue import item_attributes, number_categories
from quadwalk.data.descriptions import Descriptions, category_sources
from quadwalk.data.interactions import Events
from quadwalk.data.record import UpdateRecord
from quadwalk.data.vocabulary import UNKNOWN, Vocabulary
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.io.modelfile import MappedFileCheck
from quadwalk.kernels.sparse import Sparse, gather_rows
from quadwalk.methods.base import Recommender
from quadwalk.model.fees import are_fees
from quadwalk.model.forks import refuse_forked_child


@dataclass(frozen=True)
class State:
    recommender: Recommender[Any]
    users: Vocabulary
    item_table: pl.DataFrame  # item, title, categories, then attributes
    category_sources: pl.DataFrame  # category, column, value; a row's place is its number
    events: Events  # a row for each user, then each guest basket; none if fitted on Spark
    reading: Mapping[str, Any]
    event_ids: np.ndarray  # (n_events,) uint32 codes, or empty; scoring never reads them
    labels: Mapping[str, pl.Series]  # the text of basket and id codes, as in `Data`
    user_attributes: pl.DataFrame  # a row for each user, or no columns
    record: UpdateRecord = field(default_factory=UpdateRecord)
    tags: Mapping[str, Any] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()  # items kept out of every list; not saved
    file_check: MappedFileCheck | None = None  # of the file that the arrays are mapped from

    @staticmethod
    def of(
        recommender: Recommender[Any], data: Data, events: Events, event_ids: np.ndarray
    ) -> "State":
        """A method with the data that it was fitted on."""
        return State(
            recommender=recommender,
            users=Vocabulary(data.users.rename("user")),
            item_table=data.items,
            category_sources=category_sources(data.items, data.category_sources),
            events=events,
            reading=data.reading,
            event_ids=event_ids,
            labels=data.labels,
            user_attributes=data.user_attributes,
        )

    @cached_property
    def categories(self) -> Vocabulary:
        return Vocabulary(self.category_sources["category"])

    @cached_property
    def _categories_by_value(self) -> dict[str, list[int]]:
        numbers = self.category_sources.with_row_index().group_by("value").agg("index")
        return dict(numbers.iter_rows())

    @cached_property
    def items(self) -> Vocabulary:
        return Vocabulary(self.item_table["item"])

    @cached_property
    def titles(self) -> pl.Series | None:
        titles = self.item_table["title"]
        return None if titles.null_count() == len(titles) else titles

    @cached_property
    def members(self) -> Sparse:
        """Categories by items."""
        return self.recommender.catalogue.categories.transposed()

    @cached_property
    def everything(self) -> np.ndarray:
        """The item mask before any filter: every item that is neither hidden nor a fee."""
        return (~self.items.ids.is_in(self.hidden.union(self.fees))).to_numpy(writable=True)

    @cached_property
    def fees(self) -> list[str]:
        """Only orders have them: among films, "Postage" would be a title."""
        if "basket" not in self.reading.get("columns", {}):
            return []
        return self.items.ids.filter(are_fees(self.item_table["title"])).to_list()

    @cached_property
    def sources(self) -> pl.Series:
        return pl.Series("source", [self.recommender.name, "popular"])

    @cached_property
    def latest(self) -> float:
        """A time that no stored event is after."""
        now = self.recommender.catalogue.now
        return float(self.events.time[:1].max(initial=0)) if now is None else now

    @cached_property
    def captions(self) -> list[str]:
        """What to call each item in a sentence."""
        return self.item_table.select(pl.coalesce("title", "item")).to_series().to_list()

    def label(self, items: np.ndarray) -> list[pl.Series]:
        """The ids of numbered items, and their titles if there are any."""
        places = pl.Series(items)
        return [ids[places] for ids in (self.items.ids, self.titles) if ids is not None]

    def find_categories(self, name: str) -> list[int]:
        """The numbers of the category with this public name, or of all with this plain value."""
        if name in self.categories:
            return [self.categories.numbers[name]]
        if name not in self._categories_by_value:
            raise unknown("category", name, self.categories.numbers)
        return self._categories_by_value[name]

    @property
    def has_events(self) -> bool:
        """False for a model that was fitted on Spark."""
        return self.events.height > 0

    def require_events(self, purpose: str) -> None:
        if not self.has_events:
            raise QuadwalkError(
                f"this model stores no events, as it was fitted on Spark, so it cannot {purpose}; "
                "give it histories instead"
            )

    def check_usable(self) -> None:
        refuse_forked_child()
        if self.file_check:
            self.file_check.check()

    @property
    def descriptions(self) -> Descriptions:
        return Descriptions.of(self.item_table, self.category_sources)

    @property
    def user_table(self) -> pl.DataFrame:
        """user, then any attributes"""
        return self.users.ids.to_frame().hstack(self.user_attributes.get_columns())

    @property
    def rating_scale(self) -> tuple[float, float] | None:
        """The lowest and highest rating: as stated, or else as found."""
        scale = (
            self.reading.get("options", {}).get("rating_scale") or self.recommender.catalogue.scale
        )
        return (scale[0], scale[1]) if scale else None

    def events_of(self, users: Collection[str | None]) -> pl.DataFrame:
        """These users' stored events, with text ids. None stands for all guests."""
        rows = np.unique(self.users.find([user for user in users if user is not None]))
        guests = np.arange(len(self.users), self.events.height if None in users else 0)
        rows = np.concatenate([rows[rows != UNKNOWN], guests])
        return self._events_at(gather_rows(self.events.indptr, rows)[1])

    def events_with_ids(self, ids: Collection[str]) -> pl.DataFrame:
        known = self.labels.get("id", self.users.ids.clear())
        codes = known.is_in(list(ids)).arg_true().to_numpy()
        return self._events_at(np.flatnonzero(np.isin(self.event_ids, codes)))

    def _events_at(self, places: np.ndarray) -> pl.DataFrame:
        """The stored events at these ascending places."""
        columns = [c[places] if len(c) else c for c in (*self.events[1:], self.event_ids)]
        events = Events(np.searchsorted(places, self.events.indptr), *columns[:-1])
        codes = events.to_table(len(self.users), columns[-1])
        labels = {name: self.labels[name] for name in self.labels if name in codes}
        return Data(self.users.ids, self.item_table, codes, labels=labels).events

    def to_data(self) -> Data:
        return Data(
            users=self.users.ids,
            items=self.item_table,
            codes=self.events.to_table(len(self.users), self.event_ids),
            reading=self.reading,
            labels=dict(self.labels),
            user_attributes=self.user_attributes,
            category_sources=self.category_sources,
        )

    def without_users(self) -> "State":
        """Only what scoring a given history needs."""
        return replace(
            self,
            users=Vocabulary(self.users.ids.clear()),
            events=self.events.between(0, 0),
            event_ids=self.event_ids[:0],
            labels={},
            record=UpdateRecord(),
            user_attributes=self.user_attributes.clear(),
        )

    def with_hidden(self, ids: list[str]) -> "State":
        changed = replace(self, hidden=frozenset(ids))
        # Stock changes often, and what else was worked out still holds.
        vars(changed).update({**vars(self), "items": self.items, "hidden": changed.hidden})
        vars(changed).pop("everything", None)
        return changed

    def with_items(self, new: Descriptions) -> "State":
        """Change known items and add new ones, as untouched, without refitting anything."""
        numbers = self.items.find(new.table["item"].to_list())
        if not new.table["categories"].count() and UNKNOWN not in numbers:
            return self._with_attributes(new.table.drop("categories"), numbers)
        described = Descriptions(self.item_table, self.category_sources).updated(new, strict=True)
        table = described.table.with_columns(pl.col("categories").fill_null([]))
        names, categories = number_categories(table, described.sources["category"])
        method, sizes = self.recommender, {"items": len(table), "categories": len(names)}
        catalogue = replace(
            method.catalogue,
            degree=_padded(method.catalogue.degree, [len(table)]),
            item_bias=_padded(method.catalogue.item_bias, [len(table)]),
            categories=categories,
            attributes=item_attributes(table),
            category_columns=tuple(described.sources["column"]),
        )
        shapes = method.shapes_for(method.layout)
        tables = {
            name: _padded(held, [sizes.get(str(size), 0) for size in shapes[name].dimensions])
            for name, held in method.tables.items()
        }
        changed = (
            table["item"].is_in(new.table["item"].implode()).arg_true().to_numpy(writable=True)
        )
        grown = replace(method, catalogue=catalogue, tables=tables).with_items(changed)
        return replace(
            self, recommender=grown, item_table=table, category_sources=described.sources
        )

    def _with_attributes(self, given: pl.DataFrame, numbers: np.ndarray) -> "State":
        """Prices and stock change often, and leave the ids and the categories as they are."""
        table, method = overlaid(self.item_table, given, "item", strict=True), self.recommender
        method = replace(
            method, catalogue=replace(method.catalogue, attributes=item_attributes(table))
        )
        method = method.with_items(np.sort(numbers).astype(np.uint32))
        changed = replace(self, recommender=method, item_table=table)
        kept = {"items", "categories", "members"}
        if table["title"].equals(self.item_table["title"]):  # which say what is a fee
            kept |= {"fees", "everything"}
        vars(changed).update({name: vars(self)[name] for name in kept & vars(self).keys()})
        return changed


def _padded(table: Any, least: list[int]) -> Any:
    """`table` with zeros added until each dimension is at least as given."""
    if isinstance(table, Sparse):
        indptr = np.pad(table.indptr, (0, max(least[0] - table.height, 0)), "edge")
        return table._replace(indptr=indptr, width=max(least[1], table.width))
    extra = [(0, max(wanted - size, 0)) for wanted, size in zip(least, table.shape, strict=True)]
    return np.pad(table, extra) if np.any(extra) else table
