"""Categories, from cells with one value or several, and from columns of flags."""

import polars as pl

from quadwalk.io.names import ITEM_NAMES, LISTS, key
from quadwalk.io.table import Column

_YES = ["1", "1.0", "true", "t", "yes", "y", "x", "是"]
_NO = ["0", "0.0", "false", "f", "no", "n", "否"]
_NO_CATEGORY = "(no genres listed)"  # as MovieLens has it
_LITERAL = r"^(\[.*\]|\{.*\})$"  # a list as JSON, Python or PostgreSQL prints it
_ELEMENT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s\[\]{}][^,\[\]{}]*"""


def is_flag(column: Column) -> bool:
    """Whether a column only says yes or no, so that its name is the category."""
    kind = column.cells.dtype
    if key(column.cells.name) in ITEM_NAMES["categories"][0]:
        return False  # categories numbered 0 and 1
    if not (kind in (pl.String, pl.Boolean) or kind.is_numeric()):
        return False
    values = Column(column.cells.unique(), column.table).text().str.to_lowercase()
    return bool(values.count()) and values.is_in(_YES + _NO).all()


def read_categories(column: Column, separator: str | None, alone: bool) -> pl.DataFrame:
    """A (row, category) pair for each value in the column, and a null for an empty list.

    Unless the column is `alone`, numbers get its name: brand 7 is not aisle 7.
    """
    name = column.cells.name
    if is_flag(column):
        rows = column.text().str.to_lowercase().is_in(_YES).arg_true()
        return rows.to_frame("row").with_columns(category=pl.lit(name))
    if column.cells.dtype in (pl.List, pl.Array):
        lists = column.cells if column.cells.dtype == pl.List else column.cells.arr.to_list()
    else:
        lists = _split(column, separator, alone)
    pairs = lists.to_frame("category").with_row_index("row").explode("category")
    cleared = (lists.list.len() == 0).arg_true().to_frame("row")
    value = pl.lit(Column(pairs["category"].alias(name), column.table).labels())
    if column.table.is_text or getattr(column.cells.dtype, "inner", column.cells.dtype).is_float():
        value = value.str.replace(r"^([0-9]+)\.0$", "$1")
    if not alone:
        value = pl.when(value.str.contains(r"^[0-9]+$")).then(f"{name} " + value).otherwise(value)
    pairs = pairs.with_columns(category=value).filter(pl.col("category") != _NO_CATEGORY)
    return pl.concat([pairs, cleared], how="diagonal")


def _split(column: Column, separator: str | None, alone: bool) -> pl.Series:
    """Each cell's values. A bar always separates them."""
    text = column.labels()
    if text.count() and text.str.contains(_LITERAL).all():
        element = pl.element().str.strip_chars().str.replace(r"""^["'](.*)["']$""", "$1")
        return text.str.extract_all(_ELEMENT).list.eval(element.str.replace_all(r"\\(.)", "$1"))
    separator = separator or _separator(text.drop_nulls().unique(), key(text.name) in LISTS)
    if separator and alone:  # the few new items of a later update may not tell
        column.table.settled["category_separator"] = separator
    return text.str.replace_all(separator or "|", "|", literal=True).str.split("|")


def _separator(cells: pl.Series, is_plural: bool) -> str | None:
    """A comma may be part of "Toys, Games & More": it separates what also stands alone."""
    if cells.str.contains("|", literal=True).any():
        return "|"
    cells = cells.filter(~cells.str.contains(r"&#?\w+;"))  # as in "Tea &amp; Coffee"
    for separator in (";", "\N{IDEOGRAPHIC COMMA}", "\N{FULLWIDTH COMMA}", ","):
        several = cells.filter(cells.str.contains(separator, literal=True))
        parts = several.str.split(separator).explode().str.strip_chars()
        if len(several) and (is_plural or parts.is_in(cells.implode()).sum() * 2 >= len(parts)):
            return separator
    return None
