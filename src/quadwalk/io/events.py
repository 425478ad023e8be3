"""From a table as it was found to events: ids, details, and a count of the rows left out."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from quadwalk.data.dataset import Ids
from quadwalk.data.schema import DETAILS, EVENT_COLUMNS, LABELS
from quadwalk.io.columns import event_columns
from quadwalk.io.ids import read_id_column
from quadwalk.io.kinds import read_kinds
from quadwalk.io.numbers import read_amounts, read_quantities
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Column, Table
from quadwalk.io.times import read_clocks, read_times


@dataclass(frozen=True)
class Events:
    ids: dict[str, Ids]  # item, user unless they are one visitor's, and any of LABELS
    details: list[pl.Series]  # any of DETAILS
    columns: dict[str, str]  # the column that played each role
    kept: pl.Series  # which of the table's rows these are
    skipped: dict[str, int]  # how many others, by reason

    def to_frame(self) -> pl.DataFrame:
        texts = [ids.text().alias(role) for role, ids in self.ids.items()]
        table = pl.DataFrame(texts + self.details)
        return table.select(name for name in EVENT_COLUMNS if name in table)


def read_event_table(
    table: Table, options: ReadOptions, roles: Collection[str] = ("user", "item")
) -> Events:
    columns = event_columns(table, options, roles, (*DETAILS, *LABELS))
    rows = _Rows(table.frame.height)
    wanted = [role for role in (*roles, *LABELS) if role in columns]
    ids = {role: read_id_column(table.column(columns[role])) for role in wanted}
    if "user" in roles and "user" not in ids:  # every basket is a guest's
        ids = {"user": Ids.of(pl.Series(dtype=pl.String).clear(table.frame.height))} | ids
    if any(ids[role].codes.has_nulls() for role in roles):
        suspects = ids["item"].codes.is_null()
        blank = is_blank(table.frame.filter(suspects))
        rows.skip(suspects.scatter(suspects.arg_true(), blank), "with nothing in any cell")
        for role in roles:
            missing = ids[role].codes.is_null()
            if role == "user" and "basket" in ids:  # a guest's event
                missing &= ids["basket"].codes.is_null()
            rows.skip(missing, f"with no {role}")
    if table.is_text and len(keys := wanted[:2]) > 1:  # as where files were joined end to end
        headings = [
            table.frame[columns[role]] == columns[role]
            for role in keys
            if table.has_header and (ids[role].labels == columns[role]).any()
        ]
        if len(headings) == len(keys):
            rows.skip(headings[0] & headings[1], "repeating the header")

    cells = {role: table.column(name) for role, name in columns.items() if role not in ids}
    details = _read_details(cells, rows, options)
    if rows.skipped:
        ids = {role: found.filter(rows.kept) for role, found in ids.items()}
        details = {name: values.filter(rows.kept) for name, values in details.items()}
    present = [
        details[name].cast(kind).alias(name)
        for name, kind in DETAILS.items()
        if name in details and details[name].count()
    ]
    ids = {role: found for role, found in ids.items() if role in roles or found.codes.count()}
    return Events(ids, present, columns, rows.kept, rows.skipped)


def is_blank(frame: pl.DataFrame) -> pl.Series:
    """Which rows have nothing in any cell."""
    text = pl.col(pl.String)
    empty = (text.str.strip_chars() == "").fill_null(True)
    return frame.select(pl.all_horizontal(empty, pl.exclude(pl.String).is_null())).to_series()


class _Rows:
    """The rows still in play, and why the others are not."""

    def __init__(self, count: int) -> None:
        self.kept = pl.repeat(True, count, eager=True)
        self.skipped: dict[str, int] = {}

    def skip(self, rows: pl.Series, reason: str) -> None:
        rows = rows.fill_null(False) & self.kept
        if rows.any():
            self.skipped[reason] = int(rows.sum())
            self.kept &= ~rows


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
        kinds = read_kinds(cells["type"].only(rows.kept), options)
        rows.skip(kinds == "skip", f"for the value of {cells['type'].cells.name!r}")
        if (refunds := kinds == "refund").any():
            units = details.get("quantity", pl.repeat(1.0, len(kinds), eager=True))
            details["quantity"] = (-units.abs()).zip_with(refunds, units)
        if kinds.is_in(["cart", "view"]).any():
            details["type"] = kinds.cast(DETAILS["type"], strict=False).fill_null("purchase")
    if "rating" in cells:
        ratings = read_amounts(cells["rating"].only(rows.kept), options)
        if options.unrated is not None:
            unrated = ratings.cast(pl.Float32) == pl.Series([options.unrated], dtype=pl.Float32)
            ratings = ratings.set(unrated.fill_null(False), None)
        details["rating"] = ratings
    if "time" in cells:
        details["time"] = read_times(cells["time"].only(rows.kept), options)
    if "clock" in cells:
        details["time"] += read_clocks(cells["clock"].only(rows.kept)).fill_null(0)
    return details
