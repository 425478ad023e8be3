"""Reading events and items, from wherever they are, into canonical form."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from quadwalk.data import Data
from quadwalk.data.descriptions import Descriptions
from quadwalk.errors import QuadwalkError
from quadwalk.io.columns import without_absent
from quadwalk.io.events import EventTable, is_blank, read_event_table
from quadwalk.io.ids import read_id_column
from quadwalk.io.items import items_among_events, read_item_table, with_order_prices
from quadwalk.io.options import ReadKeywords, ReadOptions, mention
from quadwalk.io.roles import event_columns
from quadwalk.io.sources import open_table
from quadwalk.io.sources.folders import tables_in
from quadwalk.io.summary import report_events, report_items, report_users
from quadwalk.io.table import Table, listing
from quadwalk.io.users import read_user_table, with_user_header
from quadwalk.progress import log

Usual = Mapping[str, Any] | None


def read(
    events: Any,
    items: Any = None,
    users: Any = None,
    *,
    usual: Usual = None,
    **options: Unpack[ReadKeywords],
) -> Data:
    """Read events and, optionally, what is known of the items and of the users.

    Each is a path, a database URL, a Polars, pandas or Arrow table, or a SciPy sparse matrix;
    `events` may also be a folder that holds them all. `ReadOptions` describes the `options`.
    `usual` are the options of an earlier reading, whose column names apply where they fit.
    """
    settings = ReadOptions.check({**(usual or {}), **options})
    beside = tables_in(events)
    source = beside["events"]
    if items is None:
        items = source if settings.items_query or settings.items_sheet else beside.get("items")
    if users is None and (settings.users_query or settings.users_sheet):
        users = source
    table, fitted = _open(source, "events", options, usual)
    inferred = table.inferred
    if items is None:
        found = _some_events(table, fitted)
        described = with_order_prices(
            items_among_events(table, found, fitted), table, found, fitted
        )
        facts = report_events(table, found, described.columns if described else {})
    else:
        listed, for_items = _open(items, "items", options, usual)
        found = _some_events(table, fitted, listed.frame.columns)
        own = read_item_table(_with_rows(listed), for_items, found)
        # An update's orders do not replace the prices of an earlier items file.
        described = own if usual else with_order_prices(own, table, found, fitted)
        prices = {"price": described.columns.get("price")} if described else {}
        facts = report_events(table, found, prices) | report_items(listed, own)
        _check_match(listed, "item", own.described.table["item"], own.columns["item"], found)
        inferred |= listed.inferred
    people = None
    try:
        if users is not None or "users" in beside:
            table, fitted = _open(
                beside["users"] if users is None else users, "users", options, usual
            )
            attributes, column = read_user_table(_with_rows(table), fitted, found)
            facts |= report_users(table, attributes, column)
            _check_match(table, "user", attributes["user"], column, found)
            people, inferred = attributes, inferred | table.inferred
    except QuadwalkError as error:
        if users is not None:
            raise
        log.warning("Left out the users' file of the folder: %s", error)  # nobody asked for it
    reading = {"options": inferred | settings.model_dump(mode="json", exclude_none=True), **facts}
    catalogue = described.described if described else None
    del table  # its cells take more memory than all that was read from them
    return Data.from_ids(found.ids, found.details, catalogue, reading, people)


def _some_events(
    table: Table, options: ReadOptions, item_columns: Iterable[str] = ()
) -> EventTable:
    found = read_event_table(table, options, item_columns=list(item_columns))
    if not found.kept.any():
        reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in found.skipped.items())
        raise table.error(f"no events: skipped all rows ({reasons})" if reasons else "no events")
    return found


def _with_rows(table: Table) -> Table:
    if is_blank(table.frame).all():
        raise table.error("has a header but no rows")
    return table


def read_events(source: Any, *, usual: Usual = None, **options: Any) -> pl.DataFrame:
    """Events with their ids as text: user, item and any DETAILS. There may be none."""
    table, settings = _open(tables_in(source)["events"], "events", options, usual)
    events = read_event_table(table, settings)
    if isinstance(source, str | os.PathLike) or events.skipped:
        report_events(table, events)
    return events.to_frame()


def read_items(source: Any, *, usual: Usual = None, **options: Any) -> pl.DataFrame:
    """A row for each item: ITEM_SCHEMA, then its attributes."""
    return read_descriptions(source, usual=usual, **options).finished


def read_descriptions(source: Any, *, usual: Usual = None, **options: Any) -> Descriptions:
    """The same with each category's source column, and with nulls where nothing was said."""
    table, settings = _open(source, "items", options, usual)
    items = read_item_table(table, settings)
    if isinstance(source, str | os.PathLike) or items.skipped:
        report_items(table, items)
    return items.described


def read_users(source: Any, *, usual: Usual = None, **options: Any) -> pl.DataFrame:
    """A row for each user: user, then their attributes."""
    table, settings = _open(source, "users", options, usual)
    users, column = read_user_table(table, settings)
    if isinstance(source, str | os.PathLike):
        report_users(table, users, column)
    return users


def read_history(table: Any) -> pl.DataFrame:
    """One visitor's events, which need no user column: item and any DETAILS."""
    return read_event_table(*_open(table, "history", {}, None), ["item"]).to_frame()


def read_pairs(source: Any, *, usual: Usual = None, anonymous: bool = False) -> pl.DataFrame:
    """The user and item of every row that is not blank, in order.

    If `anonymous`, a row may have no user, and the table no column of users.
    """
    names = {role: usual[role] for role in ("user", "item") if usual and role in usual}
    table, settings = _open(source, "pairs", {}, names)
    roles = ["item"] if anonymous and table.frame.width == 1 else ["user", "item"]
    pairs = {"user": pl.Series(dtype=pl.String).clear(len(table.frame))}
    for role, name in event_columns(table, settings, roles).items():
        column = table.column(name)
        pairs[role] = ids = read_id_column(column).text()
        if ids.has_nulls() and not (anonymous and role == "user"):
            wanted = ~is_blank(table.frame) if table.is_text else True
            column.refuse(ids.is_null() & wanted, f"is no {role} id")
    return pl.DataFrame(pairs).drop_nulls("item")


def _open(
    source: Any, expected: str, options: Mapping[str, Any], usual: Usual
) -> tuple[Table, ReadOptions]:
    """The table, and the options that apply to it."""
    settings = ReadOptions.check({**(usual or {}), **options})
    table = open_table(source, settings.for_table(expected), expected)
    table = with_user_header(table) if expected == "users" else table
    table = replace(table, has_options=expected in ("events", "items", "users"))
    return table, without_absent(table, settings, set(usual or ()) - set(options))


def _check_match(
    table: Table, role: str, listed: pl.Series, column: str, events: EventTable
) -> None:
    touched = events.ids[role].distinct
    missing = touched.filter(~touched.is_in(listed.implode()))
    if len(missing) == len(touched) > 0:
        one = "an item" if role == "item" else "a user"
        raise table.error(
            f"no id in column {column!r} ({listing(listed.head(3).to_list())}) is "
            f"{one} of the events ({listing(touched.head(3).to_list())}); "
            f"if the ids are in another column, name it with {mention(role + 's_id')}"
        )
    if len(missing):
        say = log.warning if len(missing) * 2 > len(touched) else log.info
        examples = listing(missing.sort().head(3).to_list())
        counts = f"{len(missing):,} of the events' {len(touched):,} {role}s"
        say("  %s are not in %s, such as %s", counts, table.name, examples)
