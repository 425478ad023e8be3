"""Working out what a model's events become once the log is applied, with each event once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from quadwalk.data.dataset import stacked
from quadwalk.data.identity import match_events
from quadwalk.data.schema import EVENT_SCHEMA
from quadwalk.model.state import State
from quadwalk.service.store.reader import Entry, Kind, LogReader, Removal

NO_EVENTS = EVENT_SCHEMA.to_frame()


class Reconciled(NamedTuple):
    kept: pl.DataFrame  # of the stored events
    dropped: pl.DataFrame  # the others
    added: pl.DataFrame


def event_table(entries: Iterable[Entry], kind: Kind = "event") -> pl.DataFrame:
    """The entries of one kind, with every column of the schema."""
    lines = b"\n".join(entry.body for entry in entries if entry.kind == kind)
    return _complete(pl.read_ndjson(lines, schema=EVENT_SCHEMA)) if lines else NO_EVENTS


def reconcile(
    stored: pl.DataFrame,
    *,
    included: pl.DataFrame = NO_EVENTS,
    removals: Mapping[str, Sequence[Removal]] | None = None,
    retracted: pl.DataFrame = NO_EVENTS,
    pending: pl.DataFrame = NO_EVENTS,
    unposted: pl.DataFrame | None = None,
) -> Reconciled:
    """Match logged events to stored ones one to one, in the order of the arguments.

    `included` are the logged events that the model took in before. They claim their rows first, so
    that a real repeat among the `pending` is not taken for them. A stored row with no time can be
    a pending event only if it is new, that is, not among `unposted`; None says that none is new.
    """
    stored = _complete(stored)
    unclaimed = _Unclaimed(stored)
    unclaimed.claim(included, undated=True)

    removed, moved = _apply_removals(unclaimed.rows, removals or {})
    unclaimed.discard(removed)
    # An export may bring again the events that a merge has already moved.
    remaining = _Unclaimed(stored)
    remaining.discard(removed)
    moved = remaining.claim(moved, undated=True).unmatched
    unclaimed.add(moved)

    taken_back = unclaimed.claim(retracted).rows
    if unposted is not None:
        unclaimed.claim(unposted.filter(pl.col("time").is_null()))
    new = unclaimed.claim(pending, undated=unposted is not None).unmatched

    rows = pl.concat([stored, moved]).with_row_index("row")
    is_dropped, is_stored = pl.col("row").is_in(removed + taken_back), pl.col("row") < len(stored)
    kept, dropped, arrived = (
        rows.filter(chosen).drop("row")
        for chosen in (is_stored & ~is_dropped, is_stored & is_dropped, ~is_stored & ~is_dropped)
    )
    return Reconciled(kept, dropped, pl.concat([arrived, new]))


def without(events: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The events that remain when each of `others` has claimed its own."""
    unclaimed = _Unclaimed(_complete(events))
    unclaimed.claim(others, undated=True)
    return unclaimed.rows.drop("row")


def unlogged_events(state: State, log: LogReader, user: str) -> list[dict[str, Any]]:
    """The user's events that the model has from a file, and the log has not."""
    entries = log.entries_of([user])
    logged = pl.concat([event_table(entries), event_table(entries, "retraction")])
    return without(state.events_of([user]), logged).to_dicts()


class _Claims(NamedTuple):
    rows: list[int]  # that were claimed
    unmatched: pl.DataFrame  # the events that found none


class _Unclaimed:
    """Numbered events, each of which can be claimed once."""

    def __init__(self, events: pl.DataFrame) -> None:
        self.rows, self._count = events.with_row_index("row"), len(events)

    def add(self, events: pl.DataFrame) -> None:
        self.rows = pl.concat([self.rows, events.with_row_index("row", self._count)])
        self._count += len(events)

    def discard(self, rows: list[int]) -> None:
        self.rows = self.rows.filter(~pl.col("row").is_in(rows))

    def claim(self, events: pl.DataFrame, undated: bool = False) -> _Claims:
        """With `undated`, an event with a time may claim a row with none."""
        claimed, unmatched = [], [NO_EVENTS]
        for (has_time,), part in events.group_by(pl.col("time").is_not_null().alias("has_time")):
            matches = match_events(self.rows, part, undated=undated or not has_time)
            claimed += (rows := self.rows["row"].gather(matches.drop_nulls()).to_list())
            self.discard(rows)
            unmatched.append(part.filter(matches.is_null()))
        return _Claims(claimed, pl.concat(unmatched))


def _apply_removals(
    rows: pl.DataFrame, removals: Mapping[str, Sequence[Removal]]
) -> tuple[list[int], pl.DataFrame]:
    """The rows that leave their users, and those among them that end up with another user."""
    removed, moved = [], defaultdict(list)
    affected = rows.filter(pl.col("user").is_in(list(removals)))
    for row, user, time in affected.select("row", "user", "time").iter_rows():
        position = 0
        while removal := _next_removal(removals.get(user, ()), position, time):
            user, position = removal.into, removal.position
        if position:
            removed.append(row)
        if position and user:
            moved["row"].append(row)
            moved["user"].append(user)
    targets = pl.DataFrame(dict(moved) or None, {"row": pl.UInt32, "user": pl.String})
    return removed, affected.drop("user").join(targets, on="row").select(EVENT_SCHEMA.names())


def _next_removal(removals: Sequence[Removal], after: int, time: float | None) -> Removal | None:
    later = (removal for removal in removals if removal.position > after)
    return next((removal for removal in later if time is None or time <= removal.time), None)


def _complete(events: pl.DataFrame) -> pl.DataFrame:
    return stacked([NO_EVENTS, events])
