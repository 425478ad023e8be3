"""Everything that a model holds, and so everything that its file holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.catalogue import number_categories
from quadwalk.data.interactions import Events
from quadwalk.errors import QuadwalkError
from quadwalk.io.modelfile import MappedFileCheck
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Recommender
from quadwalk.model.names import Names


@dataclass(frozen=True)
class State:
    recommender: Recommender[Any]
    users: Names
    item_table: pl.DataFrame  # item, title, categories
    categories: Names
    events: Events  # a row for each user; none if the events were left on a cluster
    reading: Mapping[str, Any]
    tags: Mapping[str, Any] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()  # items kept out of every list; not saved
    seal: MappedFileCheck | None = None  # of the file that the arrays are mapped from

    @cached_property
    def items(self) -> Names:
        return Names(self.item_table["item"])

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
        """The item mask before any filter: every item that is not hidden."""
        return (~self.items.ids.is_in(self.hidden)).to_numpy(writable=True)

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

    def require_events(self, purpose: str) -> None:
        if not len(self.users):
            raise QuadwalkError(
                f"this model stores no events, as it was fitted on Spark, so it cannot {purpose}; "
                "give it histories instead"
            )

    def to_data(self) -> Data:
        return Data(self.users.ids, self.item_table, self.events.to_table(), self.reading)

    def with_hidden(self, ids: list[str]) -> "State":
        changed = replace(self, hidden=frozenset(ids))
        # Stock changes often, and what else was worked out still holds.
        vars(changed).update({**vars(self), "items": self.items, "hidden": changed.hidden})
        vars(changed).pop("everything", None)
        return changed

    def with_items(self, described: pl.DataFrame) -> "State":
        """Add the items that are new, as untouched ones, without refitting anything."""
        new = described.join(self.item_table, on="item", how="anti").sort("item")
        table = pl.concat([self.item_table, new], rechunk=True)
        names, categories = number_categories(table, self.categories.ids)
        method, sizes = self.recommender, {"items": len(table), "categories": len(names)}
        catalogue = replace(
            method.catalogue,
            degree=_padded(method.catalogue.degree, [len(table)]),
            item_bias=_padded(method.catalogue.item_bias, [len(table)]),
            categories=categories,
        )
        tables = {
            name: _padded(
                held, [sizes.get(str(size), 0) for size in method.shapes[name].dimensions]
            )
            for name, held in method.tables.items()
        }
        grown = replace(method, catalogue=catalogue, tables=tables)
        return replace(self, recommender=grown, item_table=table, categories=Names(names))


def _padded(table: Any, least: list[int]) -> Any:
    """`table` with zeros added until each dimension is at least as given."""
    if isinstance(table, Sparse):
        indptr = np.pad(table.indptr, (0, max(least[0] - table.height, 0)), "edge")
        return table._replace(indptr=indptr, width=max(least[1], table.width))
    extra = [(0, max(wanted - size, 0)) for wanted, size in zip(least, table.shape, strict=True)]
    return np.pad(table, extra) if np.any(extra) else table
