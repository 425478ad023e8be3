"""Descriptions of items, from an items table or from the columns of an orders export."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from quadwalk.data.descriptions import DEFAULT_COLUMN, Descriptions
from quadwalk.data.schema import ITEM_COLUMNS
from quadwalk.io.attributes import one_row_each, read_attributes
from quadwalk.io.categories import is_flag, read_categories
from quadwalk.io.columns import all_named, named, not_found, the_one
from quadwalk.io.events import Events, is_blank
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import ITEM_NAMES, NAMES, candidates, key
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Column, Table

# MovieLens 100k's u.item has no header, and ends in one flag for each genre.
_MOVIELENS_100K = (
    "item|title|released|on video|url|unknown|Action|Adventure|Animation|Children's|Comedy|Crime|"
    "Documentary|Drama|Fantasy|Film-Noir|Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


@dataclass(frozen=True)
class Items:
    described: Descriptions
    columns: dict[str, Any]  # the column, or columns, that played each role
    skipped: int = 0  # rows with no id
    attributes: list[str] = field(default_factory=list)  # the columns that played no role


def read_item_table(table: Table, options: ReadOptions, events_column: str | None = None) -> Items:
    if not table.has_header and not (options.items_id or options.title or options.categories):
        table = _name_by_place(table)
    item = id_column(table, options, events_column)
    free = [name for name in table.frame.columns if name != item]
    categories = _category_columns(table, options, free, ITEM_NAMES)
    if not categories and options.categories is None:
        flags = [name for name in free if is_flag(table.column(name))]
        categories = flags if len(flags) > 1 else []  # a lone flag is a state, such as "in stock"
    if categories and table.frame.schema.get("categories") == pl.List:  # as in `model.items`
        categories = list(dict.fromkeys([*categories, "categories"]))
    if options.title is None:
        titles = candidates([name for name in free if name not in categories], NAMES["title"])
        title = the_one(table, titles, "title")
    else:
        title = named(table, options.title, "title")
    ids = read_id_column(table.column(item)).text()
    skipped = int((ids.is_null() & ~is_blank(table.frame)).sum()) if ids.has_nulls() else 0
    columns = {"item": item, "title": title, "categories": categories}
    kept = [name for name in free if name != title and not (name == "categories" in categories)]
    if options.description is None:
        tiers = NAMES.get("description", [frozenset(["description"])])
        description = next(iter(candidates(kept, tiers)), None)
    else:
        description = named(table, options.description, "description")
    kept = [name for name in kept if name != description]
    attributes = read_attributes(table, kept, options, ITEM_COLUMNS)
    if description:
        columns["description"] = description
        attributes.insert(0, _text_of(table.column(description)).alias("description"))
    described = _describe(table, options, ids, title, categories, attributes=attributes)
    return Items(described, columns, skipped, [name for name in kept if name not in categories])


def _text_of(column: Column) -> pl.Series:
    """A description may come as a list of paragraphs."""
    if column.cells.dtype == pl.List:
        column = replace(column, cells=column.cells.cast(pl.List(pl.String)).list.join(" "))
    return column.labels()


def items_among_events(table: Table, events: Events, options: ReadOptions) -> Items | None:
    """What the events' own columns say about their items, if anything."""
    free = [name for name in table.frame.columns if name not in events.columns.values()]
    categories = _category_columns(table, options, free, NAMES)
    if options.title is None:  # a bare "name" could be the customer's or the order's
        titles = candidates([name for name in free if key(name) != "name"], NAMES["title"])[:1]
    else:
        titles = [title] if (title := named(table, options.title, "title")) else []
    if not titles and not categories:
        return None
    ids = events.ids["item"]
    # An export repeats an item's description on each of its orders.
    rows = table.frame.select(list(dict.fromkeys(titles + categories))).filter(events.kept)
    rows = rows.with_columns(ids.codes.alias(code := events.columns["item"]))
    rows = rows.group_by(pl.all()).len(count := f"{code} rows")

    def is_about_item(name: str) -> bool:  # unlike the title of a review, or a user's own tags
        pairs = rows.select(code, name).drop_nulls().unique()
        return len(pairs) <= 1.5 * pairs[code].n_unique()

    title = next((name for name in titles if options.title or is_about_item(name)), None)
    categories = [name for name in categories if options.categories or is_about_item(name)]
    items = ids.labels.gather(rows[code])
    described = _describe(
        replace(table, frame=rows), options, items, title, categories, rows[count]
    )
    return Items(described, {"title": title, "categories": categories})


def id_column(table: Table, options: ReadOptions, events_column: str | None = None) -> str:
    """The column of item ids: above all, the one that is called as the events call theirs."""
    columns = table.frame.columns
    if options.items_id is not None:
        found = named(table, options.items_id, "items_id")
    elif not table.has_header or len(columns) == 1:
        found = columns[0]
    else:
        alike = [name for name in columns if key(name) == key(events_column or options.item or "")]
        found = the_one(table, alike or candidates(columns, ITEM_NAMES["item"]), "items_id")
    if found is None:
        raise not_found(table, "items_id")
    return found


def _name_by_place(table: Table) -> Table:
    frame = table.frame
    if frame.width == _MOVIELENS_100K.count("|") + 1:
        names = _MOVIELENS_100K.split("|")
    elif frame.width == 2:
        second = table.column(frame.columns[1])
        repeats = second.cells.drop_nulls().is_duplicated().sum() * 10 > len(frame)
        several = second.cells.dtype.is_nested() or second.text().str.contains(r"\|").any()
        names = ["item", "categories" if repeats or several else "title"]
    elif frame.width <= 3:
        names = ["item", "title", "categories"]
    else:
        raise not_found(table, "items_id")
    renamed = frame.rename(dict(zip(frame.columns, names, strict=False)))
    return replace(table, frame=renamed, has_header=True)


def _category_columns(
    table: Table, options: ReadOptions, free: list[str], names: dict[str, list[frozenset[str]]]
) -> list[str]:
    if options.categories is None:
        return [name for name in free if key(name) in names["categories"][0]]
    return all_named(table, options.categories, "categories")


def _describe(
    table: Table,
    options: ReadOptions,
    ids: pl.Series,
    title: str | None,
    categories: list[str],
    times: pl.Series | int = 1,
    attributes: Sequence[pl.Series] = (),
) -> Descriptions:
    """One row for each item: its commonest title, and the categories of all its rows.

    `times` is how many of the user's rows each row stands for.
    """
    rows = ids.to_frame("item").with_columns(
        title=table.column(title).labels() if title else pl.lit(None, pl.String),
        times=times,
    )
    titles = (
        rows.drop_nulls()
        .group_by("item", "title")
        .agg(pl.col("times").sum())
        .sort("times", "title", descending=[True, False])
        .unique("item", keep="first")
    )
    items = one_row_each(pl.DataFrame([ids.alias("item"), *attributes]), "item")
    items = items.join(titles.drop("times"), on="item", how="left", maintain_order="left")
    return Descriptions.from_pairs(items, _category_pairs(table, options, ids, categories))


def _category_pairs(
    table: Table, options: ReadOptions, ids: pl.Series, columns: list[str]
) -> pl.DataFrame:
    """item, column, value"""
    parts = [pl.DataFrame(schema=dict.fromkeys(("item", "column", "value"), pl.String))]
    for name in columns:
        column = table.column(name)
        found = read_categories(column, options.category_separator, alone=len(columns) == 1)
        source = pl.lit(DEFAULT_COLUMN if is_flag(column) else name)
        parts.append(found.select(item=ids.gather(found["row"]), column=source, value="category"))
    pairs = pl.concat(parts).drop_nulls("item")
    # As in `model.items`, "categories" may list again what the other columns hold.
    others = pairs.filter(pl.col("column") != DEFAULT_COLUMN)
    again = [others, others.with_columns(value=pl.format("{}: {}", "column", "value"))]
    listed = pairs.filter(column=DEFAULT_COLUMN).join(pl.concat(again), ["item", "value"], "anti")
    value = pl.col("value").str.strip_prefix(f"{DEFAULT_COLUMN}: ")
    return pl.concat([others, listed.with_columns(value)])
