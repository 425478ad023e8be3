"""Users' attributes, from a table with a row for each."""

from dataclasses import replace

import polars as pl

from quadwalk.data.schema import USER_COLUMNS
from quadwalk.io import contents
from quadwalk.io.attributes import one_row_each, read_attributes
from quadwalk.io.columns import id_column
from quadwalk.io.events import EventTable
from quadwalk.io.ids import read_id_column
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Table

# MovieLens's u.user and users.dat have no header, and differ in where the gender is.
_MOVIELENS = [
    ["user", "age", "gender", "occupation", "zip"],
    ["user", "gender", "age", "occupation", "zip"],
]


def with_user_header(table: Table) -> Table:
    """The table with names for its columns, if it is one of MovieLens's."""
    columns = table.frame.columns
    for names in _MOVIELENS if not table.has_header and len(columns) == 5 else ():
        if contents.sample(table.column(columns[names.index("gender")])).is_in(["M", "F"]).all():
            renamed = table.frame.rename(dict(zip(columns, names, strict=True)))
            return replace(table, frame=renamed, has_header=True)
    return table


def read_user_table(
    table: Table, options: ReadOptions, events: EventTable | None = None
) -> tuple[pl.DataFrame, str]:
    """user and the attributes, and the column that held the ids."""
    user = id_column(table, options, "user", *(events.id_column("user") if events else ()))
    others = [name for name in table.frame.columns if name != user]
    ids = read_id_column(table.column(user)).text().alias("user")
    users = pl.DataFrame([ids, *read_attributes(table, others, options, USER_COLUMNS)])
    return one_row_each(users, "user"), user
