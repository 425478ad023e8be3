"""From a table as it was found to events: ids, details, and a count of the rows left out."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from quadwalk.data.dataset import Ids
from quadwalk.data.schema import DETAILS, EVENT_COLUMNS
from quadwalk.io.event_types import are_ratings, read_event_types
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import STATUS, key
from quadwalk.io.numbers import NO, read_quantities, read_ratings
from quadwalk.io.options import ReadOptions
from quadwalk.io.orders import across_order, complete_users, read_baskets
from quadwalk.io.roles import OPTIONAL_ROLES, event_columns
from quadwalk.io.table import Column, Table
from quadwalk.io.times import read_times


@dataclass(frozen=True)
class EventTable:
    ids: dict[str, Ids]  # item, user unless they are one visitor's, and any of basket and id
    details: list[pl.Series]  # any of DETAILS
    columns: dict[str, str]  # the column that played each role
    kept: pl.Series  # which of the table's rows these are
    skipped: dict[str, int]  # how many others, by reason

    def id_column(self, role: str) -> tuple[str | None, pl.Series]:
        """The name of the users' or the items' column, and its distinct ids."""
        return self.columns.get(role), self.ids[role].distinct

    def to_frame(self) -> pl.DataFrame:
        texts = [ids.text().alias(role) for role, ids in self.ids.items()]
        table = pl.DataFrame(texts + self.details)
        return table.select(name for name in EVENT_COLUMNS if name in table)


def read_event_table(
    table: Table,
    options: ReadOptions,
    roles: Collection[str] = ("user", "item"),
    item_columns: Collection[str] = (),
) -> EventTable:
    """`roles` are the ids that every event needs; `item_columns` are those of any items table."""
    columns = event_columns(table, options, roles, OPTIONAL_ROLES, item_columns)
    ids = _read_ids(table, columns, options, with_users="user" in roles)
    rows = _Rows(table.frame.height)
    _skip_rows_without_ids(table, columns, ids, rows)
    cells = {role: table.column(name) for role, name in columns.items() if role not in ids}
    if "basket" in ids:
        has_status = key(columns.get("type", "")) in STATUS
        for role in {"time", "clock", "cancelled", *["type"] * has_status} & set(cells):
            cells[role] = across_order(cells[role], ids.get("user"), ids["basket"])
    details = _read_details(cells, rows, options)
    if rows.skipped:
        ids = {role: found.filter(rows.kept) for role, found in ids.items()}
        details = {name: values.filter(rows.kept) for name, values in details.items()}
    present = [
        details[name].cast(dtype).alias(name)
        for name, dtype in DETAILS.items()
        if name in details and details[name].count()
    ]
    ids = {role: found for role, found in ids.items() if role in roles or found.codes.count()}
    return EventTable(ids, present, columns, rows.kept, rows.skipped)


def is_blank(frame: pl.DataFrame) -> pl.Series:
    """Which rows have nothing in any cell."""
    text = pl.col(pl.String)
    empty = (text.str.strip_chars() == "").fill_null(True)
    return frame.select(pl.all_horizontal(empty, pl.exclude(pl.String).is_null())).to_series()


class _Rows:
    """Which rows are kept, and why the others are not."""

    def __init__(self, count: int) -> None:
        self.kept = pl.repeat(True, count, eager=True)
        self.skipped: dict[str, int] = {}

    def skip(self, rows: pl.Series, reason: str) -> None:
        rows = rows.fill_null(False) & self.kept
        if rows.any():
            self.skipped[reason] = int(rows.sum())
            self.kept &= ~rows


def _read_ids(
    table: Table, columns: dict[str, str], options: ReadOptions, with_users: bool
) -> dict[str, Ids]:
    roles: list[str] = [role for role in ("user", "item", "id") if role in columns]
    ids = {role: read_id_column(table.column(columns[role])) for role in roles}
    if "basket" in columns:
        ids["basket"] = read_baskets(table, columns, ids.get("user"))
    if "user" in ids:
        ids["user"] = complete_users(table, columns, ids["user"], ids.get("basket"), options)
    elif with_users:  # every basket is a guest's
        ids = {"user": Ids.of(pl.Series(dtype=pl.String).clear(table.frame.height))} | ids
    return ids


def _skip_rows_without_ids(
    table: Table, columns: dict[str, str], ids: dict[str, Ids], rows: _Rows
) -> None:
    no_item = ids["item"].codes.is_null()
    if no_item.any():
        blank = is_blank(table.frame.filter(no_item))
        rows.skip(no_item.clone().scatter(no_item.arg_true(), blank), "with nothing in any cell")
    if "user" in ids:
        no_user = ids["user"].codes.is_null()
        if "basket" in ids:  # with one, it is a guest's event
            no_user &= ids["basket"].codes.is_null()
        rows.skip(no_user, "with no user")
    rows.skip(no_item, "with no item")
    # Where files were joined end to end, the header comes again.
    keys = [role for role in ("user", "item", "basket") if role in columns][:2]
    is_repeated = all((ids[role].labels == columns[role]).any() for role in keys)
    if table.is_text and table.has_header and len(keys) == 2 and is_repeated:
        first, second = (table.frame[columns[role]] == columns[role] for role in keys)
        rows.skip(first & second, "repeating the header")


def _read_details(
    cells: dict[str, Column], rows: _Rows, options: ReadOptions
) -> dict[str, pl.Series]:
    details = {}
    if "quantity" in cells:
        quantities = read_quantities(cells["quantity"].only(rows.kept), options)
        if quantities.count():
            details["quantity"] = quantities.fill_null(1.0)
            rows.skip(quantities == 0, "with a quantity of zero")
    if "type" in cells:
        types = read_event_types(cells["type"].only(rows.kept), options)
        rows.skip(types == "skip", f"for the value of {cells['type'].cells.name!r}")
        if (refunds := types == "refund").any():
            units = details.get("quantity", pl.repeat(1.0, len(types), eager=True))
            details["quantity"] = (-units.abs()).zip_with(refunds, units)
        if types.is_in(["cart", "view"]).any():
            details["type"] = types.cast(DETAILS["type"], strict=False).fill_null("purchase")
    if "cancelled" in cells:
        marks = cells["cancelled"].text().str.to_lowercase()
        rows.skip(~marks.is_in(NO), f"for the value of {cells['cancelled'].cells.name!r}")
    if "rating" in cells:
        details["rating"] = read_ratings(cells["rating"].only(rows.kept), options)
    elif "value" in cells and "type" in cells:  # on other rows it is a price or a share watched
        is_rating = are_ratings(cells["type"]).fill_null(False)
        details["rating"] = read_ratings(cells["value"].only(rows.kept & is_rating), options)
    if "time" in cells:
        clock = cells["clock"].only(rows.kept) if "clock" in cells else None
        details["time"] = read_times(cells["time"].only(rows.kept), options, clock)
    return details
