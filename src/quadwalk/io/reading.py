"""Reading events and items, from wherever they are, into canonical form."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from quadwalk.data import Data
from quadwalk.data.descriptions import Descriptions
from quadwalk.io.columns import event_columns, without_absent
from quadwalk.io.events import Events, is_blank, read_event_table
from quadwalk.io.ids import as_id, read_id_column
from quadwalk.io.items import id_column, items_among_events, read_item_table
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.sources import open_table
from quadwalk.io.sources.folders import files_in
from quadwalk.io.summary import report_events, report_items, report_users
from quadwalk.io.table import Table, listing
from quadwalk.io.users import read_user_table
from quadwalk.progress import log

Usual = Mapping[str, Any] | None


def read(
    events: Any, items: Any = None, users: Any = None, *, usual: Usual = None, **options: Any
) -> Data:
    """Read events and, optionally, what is known of the items and of the users.

    Each is a path, a database URL, a Polars, pandas or Arrow table, or a SciPy sparse matrix;
    `events` may also be a folder that holds both. `options` are the fields of `ReadOptions`.
    `usual` are the options of an earlier reading, whose column names apply where they fit.
    """
    settings = ReadOptions.check({**(usual or {}), **options})
    events, beside = files_in(events)
    if items is None:
        items = events if settings.items_query or settings.items_sheet else beside
    table, fitted = _open(events, "events", options, usual)
    found = read_event_table(table, fitted)
    if not found.kept.any():
        reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in found.skipped.items())
        raise table.fault(f"no events: skipped all rows ({reasons})" if reasons else "no events")
    settled = table.settled
    if items is None:
        described = items_among_events(table, found, fitted)
        facts = report_events(table, found, described)
    else:
        facts = report_events(table, found)
        table, fitted = _open(items, "items", options, usual)
        described = read_item_table(table, fitted, found.columns["item"])
        facts |= report_items(table, described)
        _check_match(
            table, "item", described.described.table["item"], described.columns["item"], found
        )
    settled, people = settled | table.settled, None
    if users is None and (settings.users_query or settings.users_sheet):
        users = events
    if users is not None:
        table, fitted = _open(users, "users", options, usual)
        people, column = read_user_table(table, fitted, found.columns.get("user"))
        facts |= report_users(table, people, column)
        _check_match(table, "user", people["user"], column, found)
    reading = {"options": settled | settings.model_dump(exclude_none=True), **facts}
    catalogue = described.described if described else None
    return Data.from_ids(found.ids, found.details, catalogue, reading, people)


def read_events(source: Any, *, usual: Usual = None, **options: Any) -> pl.DataFrame:
    """Events with their ids as text: user, item and any DETAILS. There may be none."""
    table, settings = _open(files_in(source)[0], "events", options, usual)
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


def read_pairs(source: Any, *, usual: Usual = None) -> pl.DataFrame:
    """The user and item of every row that is not blank, in order."""
    names = {role: usual[role] for role in ("user", "item") if usual and role in usual}
    table, settings = _open(source, "pairs", {}, names)
    pairs = []
    for role, name in event_columns(table, settings, ["user", "item"]).items():
        column = table.column(name)
        ids = read_id_column(column).text()
        if ids.has_nulls():
            wanted = ~is_blank(table.frame) if table.is_text else True
            column.refuse(ids.is_null() & wanted, f"is no {role} id")
        pairs.append(ids.alias(role))
    return pl.DataFrame(pairs).drop_nulls()


def read_ids(source: Any) -> list[str]:
    """The distinct item ids of a file with one a line, of a table, or of any collection."""
    is_table = isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")
    if isinstance(source, Iterable) and not is_table:
        values = source.to_pylist() if hasattr(source, "to_pylist") else source
        return list(dict.fromkeys(map(as_id, values)))
    table, settings = _open(source, "ids", {}, None)
    if table.is_text and not table.has_header and len(table.frame) == 1:  # all on one line
        table = replace(table, frame=table.frame.transpose(), place=lambda _: "line 1")
    ids = read_id_column(table.column(id_column(table, settings))).text()
    return ids.drop_nulls().unique(maintain_order=True).to_list()


def _open(
    source: Any, holding: str, options: dict[str, Any], usual: Usual
) -> tuple[Table, ReadOptions]:
    """The table, and the options that apply to it."""
    settings = ReadOptions.check({**(usual or {}), **options})
    table = open_table(source, settings.for_table(holding), holding)
    table = replace(table, has_options=holding in ("events", "items", "users"))
    return table, without_absent(table, settings, set(usual or ()) - set(options))


def _check_match(table: Table, role: str, listed: pl.Series, column: str, events: Events) -> None:
    touched = events.ids[role].distinct
    missing = touched.filter(~touched.is_in(listed.implode()))
    if len(missing) == len(touched) > 0:
        one = "an item" if role == "item" else "a user"
        raise table.fault(
            f"no id in column {column!r} ({listing(listed.head(3).to_list())}) is "
            f"{one} of the events ({listing(touched.head(3).to_list())}); "
            f"if the ids are in another column, name it with {mention(role + 's_id')}"
        )
    if len(missing):
        say = log.warning if len(missing) * 2 > len(touched) else log.info
        examples = listing(missing.sort().head(3).to_list())
        counts = f"{len(missing):,} of the events' {len(touched):,} {role}s"
        say("  %s are not in %s, such as %s", counts, table.name, examples)
