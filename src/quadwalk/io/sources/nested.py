"""Events with lists or objects in their cells, made into one plain row for each item."""

from dataclasses import replace
from typing import Any

import polars as pl
from pydantic_core import from_json

from quadwalk.io import contents
from quadwalk.io.lists import is_literal, read_lists
from quadwalk.io.names import ITEM_LISTS, NAMES, among, key
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Table

_COUNTED = "^([0-9]+) ?\N{MULTIPLICATION SIGN} ?"  # WooCommerce puts the quantity before an item


def flattened(table: Table, options: ReadOptions) -> Table:
    for name in among(table.frame.columns, NAMES["user"][0], NAMES["item"][0]):
        table = _with_id_of_object(table, name)
    names = table.frame.columns
    wanted = among(names, frozenset([key(options.item or "")]))
    singles = [name for name in among(names, *NAMES["item"][:2]) if key(name) not in ITEM_LISTS]
    for name in wanted or singles or among(names, ITEM_LISTS):
        if (lists := _lists(table, name)) is not None:
            return _exploded(table, lists.alias(name))
    return table


def _with_id_of_object(table: Table, name: str) -> Table:
    """A customer or a product that is given as an object is known by its field `id`."""
    cells, sample = table.frame[name], contents.sample(table.column(name))
    if isinstance(cells.dtype, pl.Struct) and "id" in cells.struct.fields:
        ids = cells.struct.field("id")
    elif len(sample) and sample.str.contains(r'^\{.*"id":').all():
        ids = cells.cast(pl.String).str.json_path_match("$.id")
    else:
        return table
    return replace(table, frame=table.frame.with_columns(ids.alias(name)))


def _lists(table: Table, name: str) -> pl.Series | None:
    column = table.column(name)
    sample = contents.sample(column)
    if len(sample) and sample.str.contains(r'^\[\s*(\{\s*"|\])').all():
        return _from_json(table, name)
    is_plural = key(name) in ITEM_LISTS or name.endswith("(s)")
    is_printed = is_literal(sample) and sample.str.starts_with("[").all()
    is_separated = is_plural and sample.str.contains(f"[|,;]|{_COUNTED}").any()
    if column.cells.dtype == pl.List or is_printed or is_separated:
        return read_lists(column, None, is_plural)[0]
    return None


def _from_json(table: Table, name: str) -> pl.Series:
    """Lists of objects, with every field as text."""
    text = table.column(name).text()
    try:
        lists: list[Any] = [from_json(cell) for cell in text.drop_nulls()]
        fields = {field: pl.String() for records in lists for record in records for field in record}
        return text.str.json_decode(pl.List(pl.Struct(fields) if fields else pl.String))
    except (ValueError, TypeError, pl.exceptions.PolarsError):
        raise table.error(f"column {name!r} is not all lists of JSON objects") from None


def _exploded(table: Table, lists: pl.Series) -> Table:
    """Elements with fields become columns. An outer column of the same name is the order's."""
    lines = lists.to_frame("element").with_row_index("row").explode("element", empty_as_null=True)
    rows, elements = lines["row"], lines["element"]
    name = lists.name if among([lists.name], *NAMES["item"]) else "item"
    if elements.dtype == pl.Struct:
        inner = elements.struct.unnest()
    elif elements.dtype == pl.String and elements.str.contains(_COUNTED).any():
        text = elements.str.strip_chars()
        inner = pl.DataFrame({name: text.str.replace(_COUNTED, "")})
        inner = inner.with_columns(quantity=text.str.extract(_COUNTED))
    else:
        inner = elements.to_frame(name)
    outer = table.frame.drop(lists.name)
    columns = {f"order {c.name}" if c.name in inner.columns else c.name: c[rows] for c in outer}
    frame = pl.DataFrame(columns | inner.to_dict())
    return replace(table, frame=frame, place=lambda row: table.place(rows[row]))
