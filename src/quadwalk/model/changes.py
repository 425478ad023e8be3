"""Changes to the data that a model stores, applied with one fit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from quadwalk.data.attributes import overlaid
from quadwalk.data.dataset import Data, stacked
from quadwalk.data.descriptions import UNDESCRIBED, Descriptions
from quadwalk.data.identity import fingerprint, indistinct
from quadwalk.data.record import UpdateRecord
from quadwalk.data.schema import EVENT_DEFAULTS
from quadwalk.model.fitting import refitted_state
from quadwalk.model.state import State


@dataclass(frozen=True)
class Changes:
    """Ids are normalised and tables are canonical. Nothing here is read or matched."""

    events: pl.DataFrame | None = None  # added even if their users are forgotten
    replace_users: Collection[str | None] = ()  # their events give way to `events`; None: guests
    items: Descriptions | None = None
    users: pl.DataFrame | None = None  # user, then attributes; likewise kept if forgotten
    forget: Mapping[str, float] = field(default_factory=dict)  # each user's time of erasure
    retract: Collection[str] = ()  # event ids
    delete_items: Collection[str] = ()
    merge: Mapping[str, str] = field(default_factory=dict)  # each former id's user


def apply_posted(state: State, changes: Changes) -> State:
    """The model refitted with changes from the service's log."""
    state.require_events("be updated")
    stored = state.to_data().events
    record = with_first_fingerprint(state.record, stored)
    record = record.changed(has_posts=record.has_posts or changes.events is not None)
    return refitted(replace(state, record=record), stored, changes)


def with_first_fingerprint(record: UpdateRecord, stored: pl.DataFrame) -> UpdateRecord:
    """The first table is fingerprinted just before it changes, which spares every fit the work."""
    if record.fingerprints:
        return record
    return record.changed(fingerprints=frozenset([fingerprint(stored.filter(indistinct(stored)))]))


def refitted(state: State, stored: pl.DataFrame, changes: Changes) -> State:
    """The model that a fit gives on `stored`, in place of its own events, with these changes."""
    record = state.record.with_merges(changes.merge).with_retractions(changes.retract)
    record = record.changed(deleted_items=record.deleted_items.union(changes.delete_items))
    leaving = record.current_ids(pl.Series(list(changes.forget), dtype=pl.String))
    times = dict(zip(leaving, changes.forget.values(), strict=True))

    is_erased = record.current_ids(stored["user"]).is_in(list(times)).fill_null(False)
    is_replaced = stored["user"].is_in(
        pl.Series(list(changes.replace_users), dtype=pl.String).implode(), nulls_equal=True
    )
    erased, events = stored.filter(is_erased), stored.filter(~is_erased & ~is_replaced)
    people = _merged(state.user_table, record).filter(~pl.col("user").is_in(list(times)))
    described = _without_traces(state.descriptions, erased)
    # A former id that is erased now stands for nobody, so what is added under it stays there.
    record = record.with_erasures(times, erased)

    if changes.events is not None:
        events = stacked([events, changes.events])
    events = events.with_columns(user=record.current_ids(events["user"]))
    is_withdrawn = record.is_withdrawn(events)
    described = _without_traces(described, events.filter(is_withdrawn))
    if changes.users is not None:
        people = overlaid(people, _merged(changes.users, record), "user")
    if changes.items is not None:
        described = described.updated(changes.items)

    events = _without_unused_columns(events.filter(~is_withdrawn))
    data = Data.from_tables(
        events, described.without(record.deleted_items), state.reading, _with_attributes(people)
    )
    fresh = refitted_state(data, state.recommender)
    return replace(fresh, record=record, tags=state.tags, hidden=state.hidden)


def _merged(people: pl.DataFrame, record: UpdateRecord) -> pl.DataFrame:
    """A former id's attributes fill the blanks of the user it was merged into."""
    current = record.current_ids(people["user"])
    if not (is_former := current != people["user"]).any():
        return people
    former = people.with_columns(user=current).filter(is_former).unique("user", keep="first")
    return overlaid(former, people.filter(~is_former), "user")


def _with_attributes(people: pl.DataFrame) -> pl.DataFrame | None:
    """The others are users only for as long as they have events."""
    if people.width == 1:
        return None
    return people.filter(pl.any_horizontal(pl.exclude("user").is_not_null()))


def _without_traces(items: Descriptions, removed: pl.DataFrame) -> Descriptions:
    """An item known only from removed events would be a trace of them."""
    theirs = pl.col("item").is_in(removed["item"].implode())
    return replace(items, table=items.table.filter(~(UNDESCRIBED & theirs)))


def _without_unused_columns(events: pl.DataFrame) -> pl.DataFrame:
    optional = [name for name in events.columns if name not in ("user", "item", *EVENT_DEFAULTS)]
    return events.drop(name for name in optional if not events[name].count())
