"""Users' attributes, from a table with a row for each."""

import polars as pl

from quadwalk.data.schema import USER_COLUMNS
from quadwalk.io.attributes import one_row_each, read_attributes
from quadwalk.io.columns import named, not_found, the_one
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import NAMES, candidates, key
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Table


def read_user_table(
    table: Table, options: ReadOptions, events_column: str | None = None
) -> tuple[pl.DataFrame, str]:
    """user and the attributes, and the column that held the ids."""
    user = _id_column(table, options, events_column)
    others = [name for name in table.frame.columns if name != user]
    ids = read_id_column(table.column(user)).text().alias("user")
    users = pl.DataFrame([ids, *read_attributes(table, others, options, USER_COLUMNS)])
    return one_row_each(users, "user"), user


def _id_column(table: Table, options: ReadOptions, events_column: str | None) -> str:
    """Above all, the column that is called as the events call theirs."""
    columns = table.frame.columns
    if options.users_id is not None:
        found = named(table, options.users_id, "users_id")
    elif not table.has_header:
        found = columns[0]
    else:
        alike = [name for name in columns if key(name) == key(events_column or options.user or "")]
        tiers = [NAMES["user"][0], frozenset(["id"]), *NAMES["user"][1:]]
        found = the_one(table, alike or candidates(columns, tiers), "users_id")
    if found is None:
        raise not_found(table, "users_id")
    return found
