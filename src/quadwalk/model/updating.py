"""A model's stored data with events, items and users added, and users taken out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from quadwalk.data.attributes import overlaid
from quadwalk.data.dataset import Data, stacked
from quadwalk.data.descriptions import Descriptions
from quadwalk.io.columns import NONE
from quadwalk.io.reading import read, read_descriptions, read_users
from quadwalk.model.arguments import few
from quadwalk.model.fitting import fitted_state
from quadwalk.model.state import State
from quadwalk.progress import log

# These chose the rows of that day.
_ONE_OFF = {f"{table}{way}" for table in ("", "items_", "users_") for way in ("query", "sheet")}


def update(
    state: State, events: Any, items: Any, users: Any, *, forget: Any = None, **options: Any
) -> State:
    """What reading and fitting the old and the new together would give, less forgotten users.

    One thing is known here that one table could not say: new ratings with no time are the latest.
    """
    state.require_events("be updated")
    stored, usual = state.to_data(), usual_options(state.reading)
    table, described, people = stored.events, stored.descriptions, stored.user_table
    if events is not None:
        new = events if isinstance(events, Data) else read(events, usual=usual, **options)
        table, people = _joined(table, new.events), overlaid(people, new.user_table, "user")
        if isinstance(events, Data) or "item_columns" in new.reading:
            described = described.updated(new.descriptions)
        elif "item_columns" not in state.reading:  # the events describe their own items
            described = new.descriptions.updated(described)
    if users is not None:
        people = overlaid(people, read_users(users, usual=usual, **options), "user")
    if forgotten := state.users.normalise(forget):
        table, described = _without(forgotten, table, described)
        people = people.filter(~pl.col("user").is_in(forgotten))
    if items is not None:
        described = described.updated(read_descriptions(items, usual=usual, **options))
    data, method = Data.from_tables(table, described, state.reading, people), state.recommender
    fresh = fitted_state(data, method.name, method.catalogue.repeats, method.settings.model_dump())
    return replace(fresh, tags=state.tags, hidden=state.hidden)


def with_items(state: State, items: Any) -> State:
    # A column that the first file had no use for counts when it is given here by itself.
    usual = {n: v for n, v in usual_options(state.reading).items() if v not in (NONE, [NONE])}
    return state.with_items(read_descriptions(items, usual=usual))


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
    if "users_id" in options:
        columns["users_id"] = reading.get("user_columns", {}).get("user", options["users_id"])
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


def _without(
    users: list[str], events: pl.DataFrame, items: Descriptions
) -> tuple[pl.DataFrame, Descriptions]:
    leaving = events["user"].is_in(users).fill_null(False)
    gone = events.filter(leaving)
    if unknown_ids := sorted(set(users) - set(gone["user"])):
        log.warning(f"Nothing to forget, as the model has no events of: {few(unknown_ids)}")
    # An item known only from their events would be a trace of them.
    undescribed = pl.all_horizontal(pl.exclude("item").is_null())
    theirs = pl.col("item").is_in(gone["item"].implode())
    return events.filter(~leaving), replace(
        items, table=items.table.filter(~(undescribed & theirs))
    )
