"""What a model lacks of the log. Only the entries that can bear on that are read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

from quadwalk.data.attributes import overlaid
from quadwalk.data.descriptions import Descriptions
from quadwalk.data.schema import EVENT_DEFAULTS
from quadwalk.model.changes import Changes
from quadwalk.model.state import State
from quadwalk.service.attributes import attribute_table, item_descriptions
from quadwalk.service.reconcile import NO_EVENTS, Reconciled, event_table, reconcile, without
from quadwalk.service.store.reader import Entry, LogReader, Removal


class Replaced(NamedTuple):
    """The model that a file takes over from, if there is one, and its position."""

    state: State | None
    position: int


def lacking(
    state: State, log: LogReader, included: int, head: int, replaced: Replaced | None = None
) -> tuple[Changes, dict[str, int]]:
    """The changes up to `head` for a model at position `included`, and their counts by name.

    A file from outside, which has `replaced` another, may hold anything again that was removed.
    """
    tables, posted_users, retractions = [NO_EVENTS], [], []
    for block in log.entries(included, head):
        tables.append(event_table(block))
        posted_users += [entry for entry in block if entry.kind == "attributes"]
        retractions += [entry for entry in block if entry.kind == "retraction"]
    if replaced:
        retractions += log.retractions(included)
    removals = _removals_by_user(state, log, log.removals(0 if replaced else included, head))
    deleted = [item for item in log.deleted_items() if item not in state.record.deleted_items]

    pending = pl.concat(tables)
    retracted = event_table(retractions, "retraction")
    outcome = _reconciled(state, log, included, pending, retracted, removals, replaced)
    forget = _unrecorded_erasures(state, removals)
    # A file's own description of an item or user stands against posts that are older than the file.
    recent = included or (replaced.position if replaced else 0)
    items = _changed_items(state, log, included, recent)
    users = _changed_users(state, posted_users, recent, forget)

    rewritten = {*outcome.dropped["user"], *forget}
    kept = outcome.kept.filter(pl.col("user").is_in(list(rewritten), nulls_equal=True))
    changes = Changes(
        events=_without_defaults(pl.concat([kept, outcome.added])),
        replace_users=rewritten,
        items=items,
        users=users,
        forget=forget,
        delete_items=deleted,
    )
    counts = {
        "events added": len(outcome.added),
        "events removed": len(outcome.dropped),
        "items": 0 if items is None else len(items.table),
        "users' attributes": 0 if users is None else len(users),
        "users forgotten": len(forget),
        "items deleted": len(deleted),
    }
    return changes, {name: count for name, count in counts.items() if count}


def _reconciled(
    state: State,
    log: LogReader,
    included: int,
    pending: pl.DataFrame,
    retracted: pl.DataFrame,
    removals: dict[str, list[Removal]],
    replaced: Replaced | None,
) -> Reconciled:
    def as_stored(events: pl.DataFrame) -> pl.DataFrame:
        """After any merges, retractions and deletions that were made in the model itself."""
        events = events.filter(~state.record.is_withdrawn(events))
        return events.with_columns(user=state.record.current_ids(events["user"]))

    targets = {removal.into for of_user in removals.values() for removal in of_user if removal.into}
    changed = {*retracted["user"], *removals, *targets}
    pending, retracted = as_stored(pending), as_stored(retracted)
    stored = state.events_of(list({*changed, *retracted["user"], *pending["user"].unique()}))
    # Earlier entries matter only where a pending event is on an item that its user had before.
    repeats = pending.join(stored, on=["user", "item"], how="semi", nulls_equal=True)["user"]
    has_undated = "time" not in stored or stored["time"].has_nulls()
    earlier = log.entries_of({*changed, *repeats}) if included or has_undated else []

    unposted = None
    if replaced and has_undated:
        unposted = NO_EVENTS
        if replaced.state:
            posted = event_table(entry for entry in earlier if entry.position <= replaced.position)
            unposted = without(replaced.state.events_of(list(set(repeats))), posted)
    return reconcile(
        stored,
        included=as_stored(event_table(entry for entry in earlier if entry.position <= included)),
        removals=removals,
        retracted=retracted,
        pending=pending,
        unposted=unposted,
    )


def _removals_by_user(
    state: State, log: LogReader, removals: list[Removal]
) -> dict[str, list[Removal]]:
    """For the model's users, and the users whom they were merged into."""
    by_owner = defaultdict(list)
    for removal in removals:
        by_owner[removal.owner].append(removal)
    targets = [removal.into for removal in removals if removal.into]
    users = [*state.users.ids, *targets] if removals else []
    return {user: by_owner[owner] for user in users if (owner := log.digest(user)) in by_owner}


def _unrecorded_erasures(state: State, removals: dict[str, list[Removal]]) -> dict[str, float]:
    times = {
        user: max(erasures)
        for user, of_user in removals.items()
        if user in state.users and (erasures := [r.time for r in of_user if not r.into])
    }
    recorded = state.record.erased_at(pl.Series(list(times), dtype=pl.String)).fill_null(0)
    return {
        user: at for (user, at), known in zip(times.items(), recorded, strict=True) if at > known
    }


def _changed_items(state: State, log: LogReader, included: int, recent: int) -> Descriptions | None:
    changes = [change for change in log.items(included) if not change.deleted]
    if not changes:
        return None
    old = item_descriptions([c.record for c in changes if c.position <= recent], state)
    new = item_descriptions([c.record for c in changes if c.position > recent], state)
    held = state.descriptions
    posted = old.in_blanks_of(held).updated(new) if len(old.table) else new
    posted = posted.without(state.record.deleted_items)
    return None if held.updated(posted).finished.equals(held.finished) else posted


def _changed_users(
    state: State, entries: list[Entry], recent: int, forgotten: Iterable[str]
) -> pl.DataFrame | None:
    if not entries:
        return None
    held = state.user_table.filter(~pl.col("user").is_in(list(forgotten)))
    posted = held.select("user").filter(pl.col("user").is_in([e.record["user"] for e in entries]))
    described = held.join(posted, on="user").rows_by_key("user", named=True, unique=True)
    records: dict[str, dict[str, Any]] = defaultdict(dict)
    for entry in entries:
        record = entry.record
        known = described.get(record["user"], {}) if entry.position <= recent else {}
        records[record["user"]] |= {n: v for n, v in record.items() if known.get(n) is None}
    table = attribute_table(list(records.values()), held.schema)
    return None if overlaid(held, table, "user").equals(held) else table


def _without_defaults(events: pl.DataFrame) -> pl.DataFrame | None:
    """A column that says nothing would otherwise be stored for every event."""
    plain = [
        name
        for name in events.columns[2:]
        if events[name].eq_missing(EVENT_DEFAULTS.get(name)).all()
    ]
    return events.drop(plain) if len(events) else None
