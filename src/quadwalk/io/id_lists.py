"""Lists of item ids for rules: one for everyone, or one for each user."""

from dataclasses import replace
from typing import Any

import polars as pl

from quadwalk.io.columns import id_column, the_one
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import NAMES, candidates
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources import open_table


def read_id_lists(source: Any, user: str | None = None, item: str | None = None) -> pl.DataFrame:
    """`item`, and `user` if the table has such a column. The names are those of the events."""
    table = replace(open_table(source, ReadOptions(), "ids"), has_options=False)
    if table.is_text and not table.has_header and len(table.frame) == 1:  # all on one line
        table = replace(table, frame=table.frame.transpose(), place=lambda _: "line 1")
    if not table.has_header and any(cells.count() for cells in table.frame.get_columns()[1:]):
        raise table.error(
            "has several columns and no header, so the first could hold users or items; "
            "add a header such as user,item or item,title"
        )
    columns = {"item": id_column(table, ReadOptions(), "item", item)}
    others = [name for name in table.frame.columns if table.has_header and name != columns["item"]]
    found = [user] if user and user in others else candidates(others, NAMES["user"])
    if name := the_one(table, found, "user"):
        columns["user"] = name
    ids = {role: read_id_column(table.column(name)).text() for role, name in columns.items()}
    return pl.DataFrame(ids).drop_nulls().unique(maintain_order=True)
