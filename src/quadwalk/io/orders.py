"""Who an order belongs to, and what its first line says for the others."""

from dataclasses import replace

import polars as pl

from quadwalk.data.dataset import Ids
from quadwalk.io.columns import NONE
from quadwalk.io.contents import determines
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import EMAIL, among
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Column, Table
from quadwalk.progress import log

_GUEST_WORDS = ["guest", "anonymous", "unknown"]
_GUEST_NUMBERS = ["0", "-1"]


def read_baskets(table: Table, columns: dict[str, str], users: Ids | None) -> Ids:
    """Each row's basket. In a sheet, a line with no order, user or time continues the one above."""
    baskets = read_id_column(table.column(columns["basket"]))
    is_blank = baskets.codes.is_null()
    if not (table.is_text and users and is_blank.any()):
        return baskets
    is_first = users.codes.is_not_null()
    for role in ("time", "type"):
        if role in columns:
            is_first |= table.column(columns[role]).text().is_not_null()
    if (is_blank & is_first).any():  # blank means no basket, as for views among purchases
        return baskets
    return replace(baskets, codes=baskets.codes.forward_fill())


def complete_users(
    table: Table, columns: dict[str, str], users: Ids, baskets: Ids | None, options: ReadOptions
) -> Ids:
    """The users without the id that guests share, and with a visitor's id or the order's."""
    guests = _guest_ids(table, columns, users, options)
    if guests:
        users = users.renamed(users.labels.set(users.labels.is_in(guests).fill_null(False), None))
    if "visitor" in columns and users.codes.has_nulls():
        visitors = read_id_column(table.column(columns["visitor"]))
        users = Ids.of(users.text().fill_null(visitors.text()))
    if baskets and users.codes.has_nulls():
        user = pl.col("user")
        only_user = pl.when(user.min() == user.max(), pl.col("basket").is_not_null().any())
        rows = pl.DataFrame({"user": users.codes, "basket": baskets.codes})
        codes = rows.select(user.fill_null(only_user.then(user.min()).over("basket")))
        users = replace(users, codes=codes.to_series())
    return users


def _guest_ids(
    table: Table, columns: dict[str, str], users: Ids, options: ReadOptions
) -> list[str]:
    if options.guest is not None:
        return [] if options.guest == NONE else [options.guest]
    if not {"basket", "visitor"} & set(columns):
        return []
    labels = users.distinct
    guests = labels.filter(labels.str.to_lowercase().is_in(_GUEST_WORDS)).to_list()
    # Shops give guests the number 0, but so do data sets their first user.
    for number in labels.filter(labels.is_in(_GUEST_NUMBERS)) if table.is_text else ():
        theirs = replace(table, frame=table.frame.filter(users.text() == number))
        emails = among(table.frame.columns, EMAIL)
        is_shared = not all(determines(theirs, columns["user"], email) for email in emails)
        is_guest = is_shared or number != "0" or not labels.is_in(["1", "2"]).any()
        table.inferred["guest"] = number if is_guest else NONE
        guests += [number] * is_guest
    for guest in guests:
        log.info("Took user %r for guests; if not, give 'none' for %s", guest, mention("guest"))
    return guests


def across_order(column: Column, users: Ids | None, baskets: Ids) -> Column:
    """The column with each blank filled from another line of the same order."""
    cells = column.cells
    if not (cells.has_nulls() or (cells.dtype == pl.String and (cells == "").any())):
        return column
    rows = pl.DataFrame({"value": column.text() if cells.dtype == pl.String else cells})
    rows = rows.with_columns(basket=baskets.codes, user=users.codes if users else 0)
    first = pl.col("value").drop_nulls().first().over("user", "basket")
    filled = pl.col("value").fill_null(pl.when(pl.col("basket").is_not_null()).then(first))
    return replace(column, cells=rows.select(filled).to_series().alias(cells.name))
