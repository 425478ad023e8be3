"""Events and items in canonical form: what reading gives and fitting takes."""

from collections.abc import Iterable, Mapping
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
PLAIN = {"quantity": 1, "type": "purchase"}  # what an event has if it does not say
ITEM_SCHEMA = pl.Schema(
    {"item": pl.String(), "title": pl.String(), "categories": pl.List(pl.String)}
)
# Distinct and ascending; `list.sort` would take twenty times as long.
TIDY_CATEGORIES = pl.col("categories").fill_null([]).list.eval(pl.element().unique().sort())


def stacked(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Tables of events as one, with the details that any of them has."""
    events = pl.concat(tables, how="diagonal")
    return events.with_columns(
        pl.col(name).fill_null(plain) for name, plain in PLAIN.items() if name in events.columns
    )


def converted(column: pl.Series, conversion: pl.Expr) -> pl.Series:
    """The result of an expression on `pl.first()`. Unlike a Series' methods, it uses all cores."""
    return column.to_frame().lazy().select(conversion).collect(engine="streaming").to_series()


@dataclass(frozen=True)
class Ids:
    """A column of ids as a code for each row and an id for each code, so text is handled once."""

    labels: pl.Series  # distinct text; null for a code that no row has
    codes: pl.Series  # UInt32 places in `labels`; null where a row has no id

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        if column.dtype.is_integer() and column.is_between(0, 2 * len(column)).all():
            codes = column.cast(pl.UInt32)  # small numbers are codes already
            return cls(_used(codes).cast(pl.String), codes)
        private = pl.Categorical(pl.Categories.random())
        coded = converted(column, pl.first().cast(pl.String).cast(private))
        return cls(private.categories.to_series(), coded.to_physical())._pruned()

    @property
    def distinct(self) -> pl.Series:
        return self.labels.drop_nulls()

    def text(self) -> pl.Series:
        return self.labels.gather(self.codes)

    def filter(self, keep: pl.Series) -> Self:
        return replace(self, codes=self.codes.filter(keep))._pruned()

    def renamed(self, labels: pl.Series) -> Self:
        """With a new label for each old one. Two may become the same, or none."""
        merged = self.of(labels)
        return replace(merged, codes=merged.codes.gather(self.codes))

    def places_in(self, ids: pl.Series) -> pl.Series:
        """Each row's place among distinct ids that include these."""
        return self.labels.cast(pl.Enum(ids)).to_physical().cast(pl.UInt32).gather(self.codes)

    def _pruned(self) -> Self:
        return replace(self, labels=self.labels.gather(_used(self.codes)))


def _used(codes: pl.Series) -> pl.Series:
    """The numbers up to the largest code, null where no row has it."""
    counts = pl.Series(np.bincount(codes.drop_nulls().to_numpy()))
    return pl.int_range(len(counts), eager=True).set(counts == 0, None)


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
        users = user.distinct.sort().alias("user")
        ids = pl.concat([item.distinct.alias("item"), described["item"]]).unique().sort()
        catalogue = (
            ids.to_frame()
            .join(described, on="item", how="left", maintain_order="left")
            .with_columns(TIDY_CATEGORIES)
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
