"""Events and items in canonical form: what reading gives and fitting takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

# What an event may carry besides its user and item. A column that no event has is left out.
DETAILS: dict[str, pl.DataType] = {
    "rating": pl.Float32(),  # null: an unrated interaction
    "time": pl.Float64(),  # seconds since 1970, or any number that orders events; null: oldest
    "quantity": pl.Float32(),  # units or plays, never null; negative for a refund
    "type": pl.Enum(["purchase", "cart", "view"]),  # never null
}
ITEM_SCHEMA = pl.Schema(
    {"item": pl.String(), "title": pl.String(), "categories": pl.List(pl.String)}
)


@dataclass(frozen=True)
class Ids:
    """A column of ids as its distinct values and a code for each row, so text is handled once."""

    labels: pl.Series  # text; each is distinct, and is some row's id
    codes: pl.Series  # UInt32 places in `labels`; null where a row has no id

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        if numbered := cls._of_small_numbers(column):
            return numbered
        private = pl.Categorical(pl.Categories.random())
        coded = column.cast(pl.String).cast(private)
        return cls._compact(private.categories.to_series(), coded.to_physical())

    @classmethod
    def _of_small_numbers(cls, column: pl.Series) -> Self | None:
        """Most ids are small whole numbers, which index an array and need no hashing."""
        is_text = column.dtype == pl.String
        if column.is_empty() or not (is_text or column.dtype.is_integer()):
            return None
        if (
            column.head(100).cast(pl.UInt32, strict=False).null_count()
            > column.head(100).null_count()
        ):
            return None
        numbers = column.cast(pl.UInt32, strict=False)
        if numbers.null_count() > column.null_count():
            return None
        present = numbers.drop_nulls().to_numpy()
        if not len(present) or present.max() > 2 * len(present):
            return None
        counts = np.bincount(present)
        used = np.flatnonzero(counts)
        labels = pl.Series(used).cast(pl.String)
        # "007" and "+7" parse as 7 too, but are longer.
        if is_text and labels.str.len_bytes().to_numpy() @ counts[used] != _total_length(column):
            return None
        return cls(labels, pl.Series(np.cumsum(counts > 0, dtype=np.uint32) - 1).gather(numbers))

    @classmethod
    def _compact(cls, labels: pl.Series, codes: pl.Series) -> Self:
        """Without the labels that no row has."""
        used = np.zeros(len(labels), np.bool_)
        used[codes.drop_nulls().to_numpy()] = True
        if used.all():
            return cls(labels, codes)
        places = pl.Series(np.cumsum(used, dtype=np.uint32) - 1)
        return cls(labels.filter(used), places.gather(codes))

    def text(self) -> pl.Series:
        return self.labels.gather(self.codes)

    def filter(self, keep: pl.Series) -> Self:
        return self._compact(self.labels, self.codes.filter(keep))

    def renamed(self, labels: pl.Series) -> Self:
        """With a new label for each old one. Two may become the same, or none."""
        merged = self.of(labels)
        return type(self)(merged.labels, merged.codes.gather(self.codes))

    def places_in(self, ascending: pl.Series) -> pl.Series:
        """Each row's place among sorted ids that include these."""
        return self.labels.cast(pl.Enum(ascending)).to_physical().cast(pl.UInt32).gather(self.codes)


def _total_length(text: pl.Series) -> int:
    return int(text.str.len_bytes().drop_nulls().to_numpy().sum(dtype=np.int64))


@dataclass(frozen=True)
class Data:
    """Who touched what, with ids replaced by their place in ascending text order."""

    users: pl.Series
    items: pl.DataFrame  # ITEM_SCHEMA; every item of the events, and those nobody has touched
    codes: pl.DataFrame  # user and item as UInt32 places, then any DETAILS; in no particular order
    reading: Mapping[str, Any] = field(default_factory=dict)  # how the files were read, as JSON

    @classmethod
    def from_tables(
        cls,
        events: pl.DataFrame,
        items: pl.DataFrame | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Self:
        """Number clean tables: events with text ids and any DETAILS, items in ITEM_SCHEMA."""
        details = events.drop("user", "item").get_columns()
        return cls.from_ids(Ids.of(events["user"]), Ids.of(events["item"]), details, items, reading)

    @classmethod
    def from_ids(
        cls,
        user: Ids,
        item: Ids,
        details: list[pl.Series],
        items: pl.DataFrame | None = None,
        reading: Mapping[str, Any] | None = None,
    ) -> Self:
        """The same, from columns whose distinct ids are known already."""
        described = ITEM_SCHEMA.to_frame() if items is None else items
        users = user.labels.sort().alias("user")
        ids = pl.concat([item.labels.alias("item"), described["item"]]).unique().sort()
        catalogue = (
            ids.to_frame()
            .join(described, on="item", how="left", maintain_order="left")
            .with_columns(pl.col("categories").fill_null([]).list.unique().list.sort())
        )
        codes = [user.places_in(users).alias("user"), item.places_in(ids).alias("item"), *details]
        return cls(users, catalogue, pl.DataFrame(codes), reading or {})

    @property
    def events(self) -> pl.DataFrame:
        """The events with their ids as text."""
        return self.codes.with_columns(
            user=self.users.gather(self.codes["user"]),
            item=self.items["item"].gather(self.codes["item"]),
        )

    def filter(self, keep: pl.Series | pl.Expr) -> Self:
        """The same users and items with only some of the events."""
        return replace(self, codes=self.codes.filter(keep))
