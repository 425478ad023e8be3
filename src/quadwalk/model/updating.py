"""A model's stored data with events and items added and users taken out."""

from typing import Any

import polars as pl

from quadwalk.data import Data
from quadwalk.io import read_events, read_items
from quadwalk.model.names import few
from quadwalk.model.state import State
from quadwalk.progress import log

_PLAIN = {"quantity": 1, "type": "purchase"}


def updated_data(
    state: State, events: Any, items: Any, forget: list[str], options: dict[str, Any]
) -> Data:
    """What reading the old and the new together would give, less the users in `forget`."""
    state.require_events("be updated")
    table, described = state.to_data().events, state.item_table
    if events is not None:
        table = pl.concat([table, read_events(events, **options)], how="diagonal")
        table = table.with_columns(
            pl.col(name).fill_null(plain) for name, plain in _PLAIN.items() if name in table.columns
        )
    if forget:
        leaving = table["user"].is_in(forget)
        gone, table = table.filter(leaving), table.filter(~leaving)
        if strangers := sorted(set(forget) - set(gone["user"])):
            log.warning(f"Nothing to forget, as the model has no events of: {few(strangers)}")
        # An item known only from their events would be a trace of them.
        undescribed = pl.col("title").is_null() & (pl.col("categories").list.len() == 0)
        described = described.filter(~(undescribed & pl.col("item").is_in(gone["item"].implode())))
    if items is not None:
        described = pl.concat([described, read_items(items, **options)]).unique("item", keep="last")
    return Data.from_tables(table, described, state.reading)
