"""What is known of items, with the column that each category came from.

A category is a value of a source column, so brand Apple is not category Apple. Its public name
is the value, or "brand: Apple" where two columns share that value.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import polars as pl

from quadwalk.data.attributes import overlaid
from quadwalk.data.schema import ITEM_SCHEMA

DEFAULT_COLUMN = "categories"  # the source of a category that names no other
SOURCE_SCHEMA = pl.Schema({"category": pl.String(), "column": pl.String(), "value": pl.String()})
# Distinct and ascending; `list.sort` would take twenty times as long.
_DISTINCT = pl.col("categories").list.eval(pl.element().drop_nulls().unique().sort())
TIDY_CATEGORIES = _DISTINCT.fill_null([])
UNDESCRIBED = pl.all_horizontal(pl.exclude("item").is_null())
_STEM = 5  # letters that "genre" and "Genres" share
_SOURCE = ["column", "value"]


def category_sources(items: pl.DataFrame, known: pl.DataFrame | None = None) -> pl.DataFrame:
    """The items' categories in SOURCE_SCHEMA, ascending; `known` gives their columns."""
    names = items["categories"].explode().drop_nulls().unique().sort().to_frame("category")
    known = SOURCE_SCHEMA.to_frame() if known is None else known
    return names.join(known, on="category", how="left", maintain_order="left").with_columns(
        pl.col("column").fill_null(DEFAULT_COLUMN), pl.coalesce("value", "category")
    )


@dataclass(frozen=True)
class Descriptions:
    table: pl.DataFrame  # ITEM_SCHEMA, then attributes; null where nothing was said
    sources: pl.DataFrame  # SOURCE_SCHEMA, for every category of `table`

    @classmethod
    def of(cls, items: pl.DataFrame | None = None, sources: pl.DataFrame | None = None) -> Self:
        """From a finished table, in which an empty list of categories says nothing."""
        table = ITEM_SCHEMA.to_frame() if items is None else items
        said = pl.when(pl.col("categories").list.len() > 0).then("categories")
        return cls(table.with_columns(said), category_sources(table, sources))

    @classmethod
    def from_pairs(cls, items: pl.DataFrame, pairs: pl.DataFrame) -> Self:
        """`pairs` has item, column and value. A null value says that the item has no category."""
        sources = _named(pairs.select(_SOURCE).drop_nulls().unique().sort("value", "column"))
        lists = _lists(pairs, sources)
        table = items.join(lists, on="item", how="left", maintain_order="left")
        return cls(table.select(*ITEM_SCHEMA, pl.exclude(*ITEM_SCHEMA)), sources)

    @property
    def finished(self) -> pl.DataFrame:
        """The table as users see it."""
        return self.table.with_columns(TIDY_CATEGORIES)

    def without(self, items: Collection[str] | pl.Series) -> Self:
        table = self.table.filter(
            ~pl.col("item").is_in(pl.Series(list(items), dtype=pl.String).implode())
        )
        return type(self)(table, category_sources(table, self.sources))

    def in_blanks_of(self, other: "Descriptions") -> Self:
        """Only the values that `other` lacks."""
        held = self.table.select("item").join(
            other.table, on="item", how="left", maintain_order="left"
        )
        shared = [name for name in self.table.columns[1:] if name in held]
        table = self.table.with_columns(pl.when(held[n].is_null()).then(n).alias(n) for n in shared)
        return type(self)(table, category_sources(table, self.sources))

    def updated(self, new: "Descriptions", strict: bool = False) -> Self:
        """With what `new` says. Known items and categories keep their places.

        A named source column replaces the item's categories from that column alone. A list
        under "categories" replaces them all.
        """
        given = _matched(new.sources, self.sources)
        fresh = given.select(_SOURCE).sort("value", "column")
        sources = _named(
            pl.concat([self.sources.select(_SOURCE), fresh]).unique(maintain_order=True)
        )
        table, names = self.table, sources["category"].head(len(self.sources))
        if not names.equals(self.sources["category"]):
            renamed = pl.element().replace(self.sources["category"], names)
            table = table.with_columns(pl.col("categories").list.eval(renamed.sort()))

        said = _pairs(new.table).join(given, on="category", how="left")
        partial = said.filter(pl.col("is_partial").fill_null(False).all().over("item"))
        kept = (
            _pairs(table.join(partial, on="item", how="semi"))
            .join(sources, on="category")
            .join(partial, on=["item", "column"], how="anti")
        )
        pairs = pl.concat([part.select("item", *_SOURCE) for part in (said, kept)])
        lists = _lists(pairs, sources)
        changes = new.table.drop("categories").join(lists, on="item", how="left")
        return type(self)(overlaid(table, changes, "item", strict), sources)


def _pairs(items: pl.DataFrame) -> pl.DataFrame:
    """item, category: a row for each, and a null for an empty list."""
    lists = items.select("item", category="categories").drop_nulls()
    return lists.explode("category", empty_as_null=True)


def _lists(pairs: pl.DataFrame, sources: pl.DataFrame) -> pl.DataFrame:
    """item, categories: the public names of each item's (column, value) pairs."""
    named = pairs.join(sources, on=_SOURCE, how="left")
    return named.group_by("item").agg(categories="category").with_columns(_DISTINCT)


def _named(sources: pl.DataFrame) -> pl.DataFrame:
    """Distinct (column, value) rows with their public names."""
    qualified = pl.format("{}: {}", "column", "value")
    shared = pl.col("value").is_duplicated()
    shared |= pl.col("value").is_in(qualified.filter(shared).implode())
    name = pl.when(shared).then(qualified).otherwise("value")
    return sources.select(name.alias("category"), *_SOURCE)


def _matched(given: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """`given` with the known categories that its own stand for, and whether it names a column.

    A later table may call its column otherwise, or list public names under "categories".
    """
    present, columns = set(given["column"]), set(known["column"])
    by_name = {name: (column, value) for name, column, value in known.iter_rows()}
    exact = set(by_name.values())

    def stands_for(column: str) -> str:
        """The known column that is named alike, or that holds half of this one's values."""
        absent = sorted(columns - present)
        if column in columns or not absent:
            return column
        values = given.filter(column=column)["value"]
        votes = Counter(by_name[value][0] for value in values if value in by_name)
        for other in absent:
            is_alike = other[:_STEM].casefold() == column[:_STEM].casefold()
            is_only = column == DEFAULT_COLUMN and len(columns) == 1
            if (
                is_alike
                or is_only
                or (column != DEFAULT_COLUMN and 2 * votes[other] >= len(values))
            ):
                return other
        return column

    renamed = {column: stands_for(column) for column in present}

    def match(column: str, value: str) -> tuple[str, str]:
        other, is_list, column = by_name.get(value), column == DEFAULT_COLUMN, renamed[column]
        # A number carries its column's name only in a table with several columns of categories.
        for spelling in (value, f"{column} {value}", value.removeprefix(f"{column} ")):
            if (column, spelling) in exact and (spelling == value or value[-1].isdigit()):
                return column, spelling
        if other and other[0] not in present and (is_list or other[0] == DEFAULT_COLUMN):
            return other
        return column, value

    rows = [
        (name, *match(column, value), column != DEFAULT_COLUMN)
        for name, column, value in given.iter_rows()
    ]
    return pl.DataFrame(rows, {**SOURCE_SCHEMA, "is_partial": pl.Boolean}, orient="row")
