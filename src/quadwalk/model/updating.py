"""A model's stored data with events and items added and users taken out."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from quadwalk.data import Data
from quadwalk.io import read, read_items
from quadwalk.model.names import few
from quadwalk.model.state import State
from quadwalk.progress import log

_PLAIN = {"quantity": 1, "type": "purchase"}
_ONE_OFF = {"query", "items_query", "sheet", "items_sheet"}  # they chose the rows of that day


def updated_data(
    state: State, events: Any, items: Any, forget: list[str], options: dict[str, Any]
) -> Data:
    """What reading the old and the new together would give, less the users in `forget`."""
    state.require_events("be updated")
    table, described = state.to_data().events, state.item_table
    stored = state.reading.get("options", {})
    if events is not None:
        new = events if isinstance(events, Data) else read(events, **_usual(stored) | options)
        table = pl.concat([table, new.events], how="diagonal")
        table = table.with_columns(
            pl.col(name).fill_null(plain) for name, plain in _PLAIN.items() if name in table.columns
        )
        described = _merged(described, new.items)
    if forget:
        table, described = _without(forget, table, described)
    if items is not None:
        described = _merged(read_items(items, **_usual(stored) | options), described)
    return Data.from_tables(table, described, state.reading)


def _usual(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name not in _ONE_OFF}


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
