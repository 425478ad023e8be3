"""Descriptions of items, from an items table or from the columns of an orders export."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from quadwalk.data.descriptions import Descriptions
from quadwalk.data.schema import ITEM_COLUMNS
from quadwalk.io import contents
from quadwalk.io.attributes import one_row_each, read_attributes, read_prices, read_text
from quadwalk.io.categories import category_columns, category_pairs, flag_columns
from quadwalk.io.columns import id_column, named, not_found, the_one
from quadwalk.io.events import EventTable, is_blank
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import ITEM_NAMES, NAMES, PRICE, REVIEW_TEXT, among, candidates, key
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Table
from quadwalk.io.variants import with_inherited

# MovieLens 100k's u.item has no header, and ends in one flag for each genre.
_MOVIELENS_100K = (
    "item|title|released|on video|url|unknown|Action|Adventure|Animation|Children's|Comedy|Crime|"
    "Documentary|Drama|Fantasy|Film-Noir|Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)
_LONGEST_TITLE = 150  # characters; a column of longer descriptions does not stand in for titles
_VALUES_PER_ITEM = 1.5  # among orders; a column with more describes the event, not the item


@dataclass(frozen=True)
class ItemTable:
    described: Descriptions
    columns: dict[str, Any]  # the column, or columns, that played each role
    skipped: int = 0  # rows with no id
    attributes: list[str] = field(default_factory=list)  # the columns that played no role


def read_item_table(
    table: Table, options: ReadOptions, events: EventTable | None = None
) -> ItemTable:
    if not table.has_header and not (options.items_id or options.title or options.categories):
        table = _name_by_place(table)
    item = id_column(table, options, "item", *(events.id_column("item") if events else ()))
    free = [name for name in table.frame.columns if name != item]
    categories = category_columns(table, options, free, ITEM_NAMES)
    if not categories and options.categories is None:
        categories = flag_columns(table, free)
    if categories and table.frame.schema.get("categories") == pl.List:  # as in `model.items`
        categories = list(dict.fromkeys([*categories, "categories"]))
    title, description = _text_columns(table, options, [n for n in free if n not in categories])
    table = with_inherited(table, [*categories, *filter(None, (title, description))])

    ids = read_id_column(table.column(item)).text()
    skipped = int((ids.is_null() & ~is_blank(table.frame)).sum()) if ids.has_nulls() else 0
    columns = {"item": item, "title": title, "categories": categories}
    used = {title, description, *{"categories"}.intersection(categories)}
    kept = [name for name in free if name not in used]
    attributes = read_attributes(table, kept, options, ITEM_COLUMNS)
    if description:
        columns["description"] = description
        attributes.insert(0, read_text(table.column(description)).alias("description"))
    described = _describe(table, options, ids, title, categories, attributes=attributes)
    return ItemTable(described, columns, skipped, [name for name in kept if name not in categories])


def _text_columns(
    table: Table, options: ReadOptions, free: list[str]
) -> tuple[str | None, str | None]:
    """The columns of titles and of descriptions."""
    description = options.description and named(table, options.description, "description")
    if options.title is None:
        short = [name for name in free if name != description and _could_be_title(table, name)]
        title = the_one(table, candidates(short, NAMES["title"]), "title")
    else:
        title = named(table, options.title, "title")
    if options.description is None:
        found = among((name for name in free if name != title), *NAMES["description"])
        filled = [name for name in found if not contents.is_empty(table.column(name))]
        description = next(iter(filled or found), None)
    if title and key(title) not in NAMES["title"][-1]:
        table.inferred["description"] = "description"  # in later tables, it replaces no title
    return title, description


def _could_be_title(table: Table, name: str) -> bool:
    if key(name) not in NAMES["title"][-1]:
        return True
    lengths = contents.sample(table.column(name)).str.len_chars()
    return (lengths.quantile(0.5) or 0) <= _LONGEST_TITLE


def items_among_events(table: Table, events: EventTable, options: ReadOptions) -> ItemTable | None:
    """What the events' own columns say about their items, if anything."""
    free = [name for name in table.frame.columns if name not in events.columns.values()]
    if "basket" in events.columns:  # these would be the order's
        free = [name for name in free if key(name) != "tags"]
    categories = category_columns(table, options, free, NAMES)
    # A bare "name" could be the customer's or the order's, and a review has a title of its own.
    misleading = {"name", *["title", "headline"] * bool(among(free, REVIEW_TEXT))}
    titles = candidates([name for name in free if key(name) not in misleading], NAMES["title"])
    if options.title is not None:
        titles = list(filter(None, [named(table, options.title, "title")]))
    texts = [name for name in among(free, NAMES["description"][0]) if name not in titles[:1]]
    if options.description is not None:
        texts = list(filter(None, [named(table, options.description, "description")]))
    wanted = list(dict.fromkeys([*titles[:1], *texts[:1], *categories]))
    if not wanted:
        return None
    # An export repeats an item's description on each of its orders.
    ids = events.ids["item"]
    rows = table.frame.select(table.frame[name] for name in wanted).filter(events.kept)
    rows = rows.with_columns(ids.codes.alias(code := events.columns["item"]))
    rows = rows.group_by(pl.all()).len(count := f"{code} rows")

    def about_items(names: list[str], given: object) -> list[str]:  # unlike a user's own tags
        pairs = {name: rows.select(rows[code], rows[name]).drop_nulls().unique() for name in names}
        limits = {name: _VALUES_PER_ITEM * pairs[name][code].n_unique() for name in names}
        return [name for name in names if given or len(pairs[name]) <= limits[name]]

    title = next(iter(about_items(titles[:1], options.title)), None)
    categories = about_items(categories, options.categories)
    columns = {"title": title, "categories": categories}
    distinct, attributes = replace(table, frame=rows), []
    for name in about_items(texts[:1], options.description):
        columns["description"] = name
        attributes.append(read_text(distinct.column(name)).alias("description"))
    items = ids.labels.gather(rows[code])
    described = _describe(distinct, options, items, title, categories, rows[count], attributes)
    return ItemTable(described, columns)


def with_order_prices(
    items: ItemTable | None, table: Table, events: EventTable, options: ReadOptions
) -> ItemTable | None:
    """The items with the median of their prices in the orders, unless they have a price."""
    free = [name for name in table.frame.columns if name not in events.columns.values()]
    name = next(iter(among(free, *PRICE)), None)
    if name is None or (items and among(items.described.table.columns, *PRICE)):
        return items
    prices, ids = read_prices(table.column(name), options), events.ids["item"]
    if prices is None:
        return items
    paid = pl.DataFrame({"code": ids.codes, "price": prices.filter(events.kept).cast(pl.Float64)})
    usual = pl.col("price").quantile(0.5, "lower")  # a price that someone paid
    medians = paid.filter(pl.col("price") > 0).group_by("code").agg(usual).sort("code")
    medians = medians.select("price", item=ids.labels.gather(medians["code"]))
    items = items or ItemTable(Descriptions.of(), {})
    priced = items.described.table.join(
        medians, on="item", how="full", coalesce=True, maintain_order="left_right"
    )
    described = replace(items.described, table=priced)
    return replace(items, described=described, columns=items.columns | {"price": name})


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


def _describe(
    table: Table,
    options: ReadOptions,
    ids: pl.Series,
    title: str | None,
    categories: list[str],
    counts: pl.Series | int = 1,
    attributes: Sequence[pl.Series] = (),
) -> Descriptions:
    """One row for each item: its commonest title, and the categories of all its rows.

    `counts` is how many of the source's rows each row stands for.
    """
    rows = ids.to_frame("item").with_columns(
        title=table.column(title).labels() if title else pl.lit(None, pl.String),
        count=counts,
    )
    titles = (
        rows.drop_nulls()
        .group_by("item", "title")
        .agg(pl.col("count").sum())
        .sort("count", "title", descending=[True, False])
        .unique("item", keep="first")
    )
    items = one_row_each(pl.DataFrame([ids.alias("item"), *attributes]), "item")
    items = items.join(titles.drop("count"), on="item", how="left", maintain_order="left")
    return Descriptions.from_pairs(items, category_pairs(table, options, ids, categories))
