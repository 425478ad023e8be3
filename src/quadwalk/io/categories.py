"""Categories, from cells with one value or several, and from columns of flags."""

import polars as pl

from quadwalk.data.descriptions import DEFAULT_COLUMN
from quadwalk.io import contents
from quadwalk.io.columns import all_named
from quadwalk.io.lists import read_lists
from quadwalk.io.names import CATEGORY_LISTS, ITEM_NAMES, STATE, Names, among, key
from quadwalk.io.numbers import NO, YES
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Column, Table

_NO_CATEGORY = "(no genres listed)"  # as MovieLens has it
# How WooCommerce and Magento keep a product, under the heading "type".
_TECHNICAL_TYPES = (
    r"(?i)^(simple|variable|variation|grouped|external|configurable|bundle|virtual|downloadable)"
    r"(,.*)?$"
)


def category_columns(
    table: Table, options: ReadOptions, free: list[str], names: dict[str, list[Names]]
) -> list[str]:
    """The columns that the options name, or else those of `free` with the usual names."""
    if options.categories is not None:
        return all_named(table, options.categories, "categories")

    def is_technical(name: str) -> bool:
        values = contents.sample(table.column(name))
        return (
            "type" in key(name) and len(values) > 0 and values.str.contains(_TECHNICAL_TYPES).all()
        )

    return [name for name in among(free, *names["categories"]) if not is_technical(name)]


def flag_columns(table: Table, free: list[str]) -> list[str]:
    """The columns of flags, if they look like categories: several in use, and most items in one."""
    flags = [name for name in free if key(name) not in STATE and _is_flag(table.column(name))]
    marks = pl.DataFrame([_is_yes(table.column(name)) for name in flags])
    if sum(column.any() for column in marks) < 2:
        return []
    return flags if marks.max_horizontal().sum() * 2 >= len(marks) else []


def category_pairs(
    table: Table, options: ReadOptions, ids: pl.Series, columns: list[str]
) -> pl.DataFrame:
    """item, column, value"""
    parts = [pl.DataFrame(schema=dict.fromkeys(("item", "column", "value"), pl.String))]
    for name in columns:
        column = table.column(name)
        found = _read_categories(column, options.category_separator, alone=len(columns) == 1)
        source = pl.lit(DEFAULT_COLUMN if _is_flag(column) else name)
        parts.append(found.select(item=ids.gather(found["row"]), column=source, value="category"))
    pairs = pl.concat(parts).drop_nulls("item")
    # As in `model.items`, "categories" may list again what the other columns hold.
    others = pairs.filter(pl.col("column") != DEFAULT_COLUMN)
    again = [others, others.with_columns(value=pl.format("{}: {}", "column", "value"))]
    listed = pairs.filter(column=DEFAULT_COLUMN).join(pl.concat(again), ["item", "value"], "anti")
    value = pl.col("value").str.strip_prefix(f"{DEFAULT_COLUMN}: ")
    return pl.concat([others, listed.with_columns(value)])


def _is_yes(column: Column) -> pl.Series:
    return column.text().str.to_lowercase().is_in(YES).fill_null(False)


def _is_flag(column: Column) -> bool:
    """Whether a column only says yes or no, so that its name is the category."""
    dtype = column.cells.dtype
    if key(column.cells.name) in ITEM_NAMES["categories"][0]:
        return False  # categories numbered 0 and 1
    if not (dtype in (pl.String, pl.Boolean) or dtype.is_numeric()):
        return False
    values = Column(column.cells.unique(), column.table).text().str.to_lowercase()
    return bool(values.count()) and values.is_in(YES + NO).all()


def _read_categories(column: Column, separator: str | None, alone: bool) -> pl.DataFrame:
    """A (row, category) pair for each value in the column, and a null for an empty list.

    Unless the column is `alone`, numbers get its name: brand 7 is not aisle 7.
    """
    name = column.cells.name
    if _is_flag(column):
        rows = _is_yes(column).arg_true()
        return rows.to_frame("row").with_columns(category=pl.lit(name))
    lists, separator = read_lists(column, separator, key(name) in CATEGORY_LISTS)
    if separator and alone:  # the few new items of a later update may not show it
        column.table.inferred["category_separator"] = separator
    pairs = lists.to_frame("category").with_row_index("row").explode("category")
    cleared = (lists.list.len() == 0).arg_true().to_frame("row")
    value = pl.lit(Column(pairs["category"].alias(name), column.table).labels())
    if column.table.is_text or getattr(column.cells.dtype, "inner", column.cells.dtype).is_float():
        value = value.str.replace(r"^([0-9]+)\.0$", "$1")
    if not alone:
        value = pl.when(value.str.contains(r"^[0-9]+$")).then(f"{name} " + value).otherwise(value)
    pairs = pairs.with_columns(category=value).filter(pl.col("category") != _NO_CATEGORY)
    return pl.concat([pairs, cleared], how="diagonal")
