"""A model's stored data with events and items added and users taken out."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from quadwalk.data.dataset import Data, stacked
from quadwalk.io import read, read_items
from quadwalk.model.names import few
from quadwalk.model.state import State
from quadwalk.progress import log

_ONE_OFF = {"query", "items_query", "sheet", "items_sheet"}  # they chose the rows of that day


def updated_data(
    state: State, events: Any, items: Any, forget: list[str], options: dict[str, Any]
) -> Data:
    """What reading the old and the new together would give, less the users in `forget`.

    One thing is known here that one table could not say: new ratings with no time are the latest.
    """
    state.require_events("be updated")
    table, described = state.to_data().events, state.item_table
    usual = usual_options(state.reading)
    if events is not None:
        new = events if isinstance(events, Data) else read(events, usual=usual, **options)
        table = _joined(table, new.events)
        if isinstance(events, Data) or "item_columns" in new.reading:
            described = _merged(new.items, described)
        elif "item_columns" not in state.reading:  # the events describe their own items
            described = _merged(described, new.items)
    if forget:
        table, described = _without(forget, table, described)
    if items is not None:
        described = _merged(read_items(items, usual=usual, **options), described)
    return Data.from_tables(table, described, state.reading)


def usual_options(reading: Mapping[str, Any]) -> dict[str, Any]:
    """How the first files were read. Columns go by the names found then, not by their numbers."""
    options = {n: value for n, value in reading.get("options", {}).items() if n not in _ONE_OFF}
    # A day's file is too short to tell ratings from quantities as the first one could.
    columns = dict(reading.get("columns", {}))
    if columns.pop("clock", None):  # naming the date's column would lose the time of day
        del columns["time"]
    for role, found in reading.get("item_columns", {}).items():
        if found and (option := "items_id" if role == "item" else role) in options:
            columns[option] = found
    return options | columns


def _joined(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    if "rating" in old.columns and "rating" in new.columns:
        # No time says that these ratings are the latest, so those they replace are cleared.
        rated = new.filter(pl.col("rating").is_not_null())
        undated = rated.filter(pl.col("time").is_null()) if "time" in new.columns else rated
        if len(undated):
            pair = pl.struct("user", "item")
            replaced = pair.is_in(undated.select(pair).to_series().implode())
            old = old.with_columns(pl.when(~replaced).then("rating"))
    if "time" in old.columns and "time" not in new.columns:
        log.warning("The new events have no times, so they count as older than the stored ones")
    return stacked([old, new])


def _merged(preferred: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The items of both tables; `other` supplies the titles and categories that are missing."""
    categories = pl.col("categories")
    return preferred.join(other, on="item", how="full", coalesce=True).select(
        "item",
        pl.coalesce("title", "title_right"),
        pl.when(categories.list.len() > 0).then(categories).otherwise("categories_right"),
    )


def _without(
    users: list[str], events: pl.DataFrame, items: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    leaving = events["user"].is_in(users)
    gone = events.filter(leaving)
    if strangers := sorted(set(users) - set(gone["user"])):
        log.warning(f"Nothing to forget, as the model has no events of: {few(strangers)}")
    # An item known only from their events would be a trace of them.
    undescribed = pl.col("title").is_null() & (pl.col("categories").list.len().fill_null(0) == 0)
    theirs = pl.col("item").is_in(gone["item"].implode())
    return events.filter(~leaving), items.filter(~(undescribed & theirs))
