"""Events and items in canonical form: what reading gives and fitting takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

# What an event may carry besides its user and item. A column that no event has is left out.
DETAILS: dict[str, pl.DataType] = {
    "rating": pl.Float32(),  # null: an unrated interaction
    "time": pl.Float64(),  # seconds since 1970, or any number that orders events; null: oldest
    "quantity": pl.Float32(),  # units or plays, never null; negative for a refund
    "type": pl.Enum(["purchase", "cart", "view"]),  # never null
}
ITEM_SCHEMA = pl.Schema({"item": pl.String, "title": pl.String, "categories": pl.List(pl.String)})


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
        described = ITEM_SCHEMA.to_frame() if items is None else items
        users = events["user"].unique().sort()
        ids = pl.concat([events["item"].unique(), described["item"]]).unique().sort()
        catalogue = (
            ids.to_frame()
            .join(described, on="item", how="left", maintain_order="left")
            .with_columns(pl.col("categories").fill_null([]).list.unique().list.sort())
        )
        codes = events.with_columns(
            pl.col("user").cast(pl.Enum(users)).to_physical().cast(pl.UInt32),
            pl.col("item").cast(pl.Enum(ids)).to_physical().cast(pl.UInt32),
        )
        return cls(users, catalogue, codes, reading or {})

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
