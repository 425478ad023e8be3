"""Variants of a product, which exports describe only on the product's own row."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from quadwalk.io.ids import read_id_column
from quadwalk.io.names import GROUP, ITEM_NAMES, PARENT, among
from quadwalk.io.table import Table


def with_inherited(table: Table, shared: Collection[str]) -> Table:
    """The table with a variant's blank cells taken from its product.

    That holds for the `shared` columns, and for any that no variant fills in.
    """
    parents = _parent_rows(table)
    if parents is None or not parents.count():
        return table
    columns = []
    for cells in table.frame:
        values = table.column(cells.name).labels() if cells.dtype == pl.String else cells
        is_inherited = cells.name in shared or not values.filter(parents.is_not_null()).count()
        is_id = among([cells.name], *ITEM_NAMES["item"][:3])
        if is_inherited and not is_id:
            columns.append(values.zip_with(values.is_not_null(), values.gather(parents)))
    return replace(table, frame=table.frame.with_columns(columns))


def _parent_rows(table: Table) -> pl.Series | None:
    """The row of each variant's product, and null for the other rows."""
    names = table.frame.columns
    rows = pl.int_range(len(table.frame), dtype=pl.UInt32, eager=True)

    def ids(name: str) -> pl.Series:
        return read_id_column(table.column(name)).text()

    def first_rows(wanted: pl.Series, present: pl.Series) -> pl.Series:
        first = present.is_first_distinct() & present.is_not_null()
        return wanted.replace_strict(present.filter(first), rows.filter(first), default=None)

    if groups := among(names, GROUP):  # Shopify: the first row with the same handle
        found = first_rows(ids(groups[0]), ids(groups[0]))
    elif links := among(names, PARENT):  # WooCommerce: the parent's SKU, or "id:" and its number
        wanted, found = ids(links[0]).str.strip_prefix("id:"), rows.clear(len(rows))
        for name in among(names, *ITEM_NAMES["item"][:2]):
            found = found.fill_null(first_rows(wanted, ids(name)))
    else:
        return None
    return found.set((found == rows).fill_null(False), None)
