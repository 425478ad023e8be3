"""Events, items and users in canonical form: what reading gives and fitting takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from quadwalk.data.attributes import stored_form
from quadwalk.data.descriptions import (
    SOURCE_SCHEMA,
    TIDY_CATEGORIES,
    Descriptions,
    category_sources,
)
from quadwalk.data.ratings import without_strays
from quadwalk.data.schema import DETAILS, EVENT_DEFAULTS, ITEM_SCHEMA, LABELS
from quadwalk.errors import QuadwalkError
from quadwalk.progress import log


def stacked(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Tables of events as one, with the columns that any of them has."""
    events = pl.concat(tables, how="diagonal")
    return events.with_columns(
        pl.col(name).fill_null(default)
        for name, default in EVENT_DEFAULTS.items()
        if name in events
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

    def in_order(self) -> Self:
        """With a null as the first label, and then the ids ascending."""
        order = self.labels.arg_sort(nulls_last=True)[: self.labels.count()]
        places = np.zeros(len(self.labels), np.uint32)
        places[order.to_numpy()] = np.arange(1, len(order) + 1)
        labels = pl.concat([self.labels.clear(1), self.labels.gather(order)])
        return replace(self, labels=labels, codes=pl.Series(places).gather(self.codes))

    def _pruned(self) -> Self:
        return replace(self, labels=self.labels.gather(_used(self.codes)))


def _used(codes: pl.Series) -> pl.Series:
    """The numbers up to the largest code, null where no row has it."""
    counts = pl.Series(np.bincount(codes.drop_nulls().to_numpy()))
    return pl.int_range(len(counts), eager=True).set(counts == 0, None)


@dataclass(frozen=True, repr=False)
class Data:
    """Who touched what, with ids replaced by their place in ascending text order."""

    users: pl.Series  # those with events or attributes; guests are not among them
    items: pl.DataFrame  # ITEM_SCHEMA, then attributes; also the items that nobody has touched
    # user (null for a guest) and item as UInt32 places, then any DETAILS, then any LABELS as
    # UInt32 places in `labels`; in no particular order
    codes: pl.DataFrame
    reading: Mapping[str, Any] = field(default_factory=dict)  # how the files were read, as JSON
    labels: Mapping[str, pl.Series] = field(default_factory=dict)  # a null, then the ids ascending
    user_attributes: pl.DataFrame = field(default_factory=pl.DataFrame)  # a row a user, if any
    category_sources: pl.DataFrame = field(default_factory=SOURCE_SCHEMA.to_frame)

    @classmethod
    def from_tables(
        cls,
        events: pl.DataFrame,
        items: pl.DataFrame | Descriptions | None = None,
        reading: Mapping[str, Any] | None = None,
        users: pl.DataFrame | None = None,
    ) -> Self:
        """Number clean tables, whose columns are those of `data/schema.py`."""
        ids = {name: Ids.of(events[name]) for name in ("user", "item", *LABELS) if name in events}
        details = [_detail(events[name]) for name in DETAILS if name in events]
        if isinstance(items, pl.DataFrame):
            items = Descriptions.of(_with_stored_attributes(items, ITEM_SCHEMA))
        users = None if users is None else _with_stored_attributes(users, ["user"])
        return cls.from_ids(ids, details, items, reading, users)

    @classmethod
    def from_ids(
        cls,
        ids: Mapping[str, Ids],
        details: list[pl.Series],
        items: Descriptions | None = None,
        reading: Mapping[str, Any] | None = None,
        users: pl.DataFrame | None = None,
    ) -> Self:
        """The same, from the columns user, item and any LABELS as `Ids`."""
        items, reading = items or Descriptions.of(), reading or {}
        scale = reading.get("options", {}).get("rating_scale")
        details = [without_strays(d, scale) if d.name == "rating" else d for d in details]
        item_table = _for_all(ids["item"], items.table, "item").with_columns(TIDY_CATEGORIES)
        user_table = _for_all(ids["user"], users, "user")
        ordered = {n: ids[n].in_order() for n in LABELS if n in ids and ids[n].codes.count()}
        labels = {name: own.labels.alias(name) for name, own in ordered.items()}
        codes = pl.DataFrame(
            [
                ids["user"].places_in(user_table["user"]).alias("user"),
                ids["item"].places_in(item_table["item"]).alias("item"),
                *details,
                *(own.codes.alias(name) for name, own in ordered.items()),
            ]
        )
        if "id" in labels and len(labels["id"]) <= codes["id"].count():
            codes = without_repeats(codes)
        if codes["user"].has_nulls():
            owners = codes.select(pl.coalesce(n for n in ("user", "basket") if n in codes))
            if owners.to_series().has_nulls():
                raise QuadwalkError("every event needs a user or a basket")
        attributes = user_table.drop("user") if user_table.width > 1 else pl.DataFrame()
        sources = category_sources(item_table, items.sources)
        return cls(user_table["user"], item_table, codes, reading, labels, attributes, sources)

    def __repr__(self) -> str:
        counts = f"{len(self.codes):,} events, {len(self.users):,} users, {len(self.items):,} items"
        tables = {"events": self.codes, "items": self.items}
        if self.user_attributes.width:
            tables["users"] = self.user_table
        lines = [
            f"  {name}: {', '.join(table.columns[:12])}{', ...' * (table.width > 12)}"
            for name, table in tables.items()
        ]
        return "\n".join([f"quadwalk data: {counts}", *lines])

    @property
    def events(self) -> pl.DataFrame:
        """The events with their ids as text."""
        known = {"user": self.users, "item": self.items["item"], **self.labels}
        return self.codes.with_columns(
            ids.gather(self.codes[name]).alias(name)
            for name, ids in known.items()
            if name in self.codes
        )

    @property
    def descriptions(self) -> Descriptions:
        return Descriptions.of(self.items, self.category_sources)

    @property
    def user_table(self) -> pl.DataFrame:
        """user, then any attributes"""
        return self.users.to_frame("user").hstack(self.user_attributes.get_columns())

    def filter(self, keep: pl.Series | pl.Expr) -> Self:
        """The same users and items with only some of the events."""
        return replace(self, codes=self.codes.filter(keep))


def without_repeats(codes: pl.DataFrame) -> pl.DataFrame:
    """Rows that agree in everything, their id included, are one event."""
    distinct = codes.filter(pl.col("id").is_null() | pl.struct(pl.all()).is_first_distinct())
    if repeats := len(codes) - len(distinct):
        log.info(f"  {repeats:,} of the rows repeat an earlier one with its id, and count once")
    return distinct


def _detail(values: pl.Series) -> pl.Series:
    typed = values.cast(DETAILS[values.name], strict=False)
    if typed.count() < values.count():
        wrong = values.filter(typed.is_null()).drop_nulls()[0]
        raise QuadwalkError(f"{wrong!r} is no event's {values.name}")
    return typed.fill_null(EVENT_DEFAULTS[typed.name]) if typed.name in EVENT_DEFAULTS else typed


def _with_stored_attributes(table: pl.DataFrame, declared: Iterable[str]) -> pl.DataFrame:
    return table.select(*declared, *map(stored_form, table.drop(declared)))


def _for_all(ids: Ids, described: pl.DataFrame | None, key: str) -> pl.DataFrame:
    """A row for each id that has events or a description, ascending."""
    if described is None:
        return ids.distinct.sort().to_frame(key)
    keys = pl.concat([ids.distinct.alias(key), described[key]]).unique().sort()
    return keys.to_frame().join(described, on=key, how="left", maintain_order="left")
