"""`Model.update` and `Model.with_items`: reading what is new, and telling it from what is held."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from quadwalk.data.attributes import overlaid
from quadwalk.data.dataset import Data
from quadwalk.data.descriptions import UNDESCRIBED, Descriptions
from quadwalk.data.vocabulary import Vocabulary
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.io.columns import NONE
from quadwalk.io.ids import read_id_column
from quadwalk.io.options import ReadOptions
from quadwalk.io.reading import read, read_descriptions, read_users
from quadwalk.io.table import Table, counted
from quadwalk.model.arguments import few, is_table
from quadwalk.model.changes import Changes, refitted, with_first_fingerprint
from quadwalk.model.reconciling import reconciled
from quadwalk.model.state import State
from quadwalk.progress import log

# These chose the rows of that day.
_ONE_OFF = {f"{table}{way}" for table in ("", "items_", "users_") for way in ("query", "sheet")}
_REMOVALS = ("forget", "retract", "delete_items", "merge")


def update(state: State, events: Any, items: Any, users: Any, **options: Any) -> State:
    """What reading and fitting the old and the new together would give, each event once."""
    for name in options:
        if name not in (known := [*_REMOVALS, *ReadOptions.model_fields]):
            raise unknown("option", name, ["events", "items", "users", *known])
    removals = {name: options.pop(name, None) for name in _REMOVALS}
    if scale := ReadOptions.check(options).rating_scale:
        stated = {**state.reading.get("options", {}), "rating_scale": list(scale)}
        state = replace(state, reading={**state.reading, "options": stated})
    state.require_events("be updated")

    stored, usual = state.to_data().events, usual_options(state.reading)
    state = replace(state, record=with_first_fingerprint(state.record, stored))
    described, people = None, state.user_table.select("user").clear()
    if events is not None:
        new = events if isinstance(events, Data) else read(events, usual=usual, **options)
        stored, record = reconciled(state, stored, new)
        state, people = replace(state, record=record), new.user_table
        described = _described_by(new, stored, state, is_explicit=isinstance(events, Data))
    if users is not None:
        people = overlaid(people, read_users(users, usual=usual, **options), "user")
    if items is not None:
        given = _read_items(state, items, usual, options)
        described = described.updated(given) if described else given

    changes = _removals(state, stored, people, **removals)
    # A forgotten user's attributes count again once they have come back.
    is_absent = state.record.erased_at(people["user"]).is_not_null()
    is_absent &= ~people["user"].is_in(stored["user"].implode())
    is_absent |= state.record.current_ids(people["user"]).is_in(list(changes.forget))
    return refitted(
        state, stored, replace(changes, items=described, users=people.filter(~is_absent))
    )


def with_items(state: State, items: Any) -> State:
    """`items` is whatever `read` takes, or `Descriptions`."""
    if not isinstance(items, Descriptions):
        items = read_changed_items(state, items)
    if deleted := sorted(state.record.deleted_items.intersection(items.table["item"])):
        log.warning(f"Left out, as they were deleted for good: {few(deleted)}")
    return state.with_items(items.without(deleted))


def read_changed_items(state: State, items: Any) -> Descriptions:
    """A column that the first file had no use for counts when it is given here."""
    usual = {n: v for n, v in usual_options(state.reading).items() if v not in (NONE, [NONE])}
    return _read_items(state, items, usual, {})


def _read_items(
    state: State, items: Any, usual: dict[str, Any], options: dict[str, Any]
) -> Descriptions:
    found = read_descriptions(items, usual=usual, **options)
    names, known = set(found.sources["value"]), set(state.category_sources["value"])
    # Alone in a table, yes-or-no columns such as "in stock" would be taken for its categories.
    if (
        known
        and names
        and names <= set(found.table.columns) - known
        and "categories" not in options
    ):
        return Descriptions.of(found.table.with_columns(pl.col("categories").list.head(0)))
    return found


def _described_by(new: Data, kept: pl.DataFrame, state: State, is_explicit: bool) -> Descriptions:
    """What came with new events. Without an items table, it only fills the model's blanks."""
    described, ids = new.descriptions, new.items["item"]
    if is_explicit or "item_columns" in new.reading:
        # Items that only these events name come in with them, if they do.
        is_bare = described.table.select(UNDESCRIBED).to_series()
        return described.without(ids.filter(is_bare & ids.is_in(new.events["item"].implode())))
    if "item_columns" in state.reading:
        return Descriptions.of()
    is_unused = described.table.select(UNDESCRIBED).to_series() | ~ids.is_in(kept["item"].implode())
    return described.without(ids.filter(is_unused)).in_blanks_of(state.descriptions)


def _removals(
    state: State,
    events: pl.DataFrame,
    people: pl.DataFrame,
    forget: Any,
    retract: Any,
    delete_items: Any,
    merge: Any,
) -> Changes:
    """The removals with their ids as the model spells them. Says what was found."""
    if not isinstance(merge or {}, Mapping):
        raise QuadwalkError("merge takes a mapping from each former id to the user's own")
    if not any(given is not None for given in (forget, retract, delete_items, merge)):
        return Changes()
    users = pl.concat([state.users.ids, events["user"].unique(), people["user"]])
    items = pl.concat([state.items.ids, events["item"].unique()])
    ids = events["id"] if "id" in events else users.clear()

    leaving = state.record.current_ids(pl.Series(as_spelt(forget, users), dtype=pl.String))
    forgotten = _reported(leaving.to_list(), users, "user", "Forgot", "forget")
    retracted = _reported(as_spelt(retract, ids), ids, "event", "Retracted", "retract")
    deleted = _reported(as_spelt(delete_items, items), items, "item", "Deleted", "delete")
    former, current = (
        as_spelt(list(side), users) for side in (merge or {}, (merge or {}).values())
    )
    _reported(former, users, "user", "Merged", "merge")
    return Changes(
        forget=dict.fromkeys(forgotten, _now(state, events)),
        retract=retracted,
        delete_items=deleted,
        merge=dict(zip(former, current, strict=True)),
    )


def as_spelt(given: Any, known: pl.Series) -> list[str]:
    """Each id as it is, if it is known, or else as reading a file would clean it: 17,850."""
    if is_table(given):  # which of its columns is meant is too much to guess for a removal
        raise QuadwalkError("give the ids to remove as a list or as one column, not as a table")
    ids = pl.Series("id", Vocabulary(known.clear()).normalise(given), pl.String)
    cleaned = ids
    with suppress(QuadwalkError):
        cleaned = read_id_column(Table(ids.to_frame(), "ids", is_text=True).column("id")).text()
    return ids.zip_with(ids.is_in(known.implode()) | cleaned.is_null(), cleaned).to_list()


def _reported(ids: list[str], known: pl.Series, thing: str, done: str, verb: str) -> list[str]:
    found = set(known.filter(known.is_in(ids)))
    if found:
        log.info(f"{done} {counted(len(found), thing)}")
    if missing := sorted(set(ids) - found):
        log.warning(f"Nothing to {verb}, as the model has no such {thing}: {few(missing)}")
    return ids


def _now(state: State, events: pl.DataFrame) -> float:
    if state.reading.get("time_unit") == "counter" and "time" in events:
        return events.select(pl.col("time").max().fill_null(0)).item()
    return time.time()


def usual_options(reading: Mapping[str, Any]) -> dict[str, Any]:
    """How the first files were read. Columns go by the names found then, not by their numbers."""
    options = {n: value for n, value in reading.get("options", {}).items() if n not in _ONE_OFF}
    # A day's file is too short to tell ratings from quantities as the first one could.
    columns = dict(reading.get("columns", {}))
    for role, found in reading.get("item_columns", {}).items():
        if found and (option := "items_id" if role == "item" else role) in options:
            columns[option] = found
    if "users_id" in options:
        columns["users_id"] = reading.get("user_columns", {}).get("user", options["users_id"])
    if reading.get("time_unit") == "counter":  # or a day's counters could pass for dates
        options["time_unit"] = "counter"
    return options | columns
