"""One served model, with what the log has added since it was fitted."""

import secrets
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from quadwalk.data.schema import LABELS
from quadwalk.errors import QuadwalkError
from quadwalk.model import Model
from quadwalk.service import limits
from quadwalk.service.attributes import attribute_table, item_descriptions
from quadwalk.service.reconcile import NO_EVENTS, event_table, reconcile
from quadwalk.service.search import SearchIndex
from quadwalk.service.store.database import ModelVersion
from quadwalk.service.store.reader import Entry, Kind, LogReader, UserLogStatus
from quadwalk.service.store.results import DAY

NOBODY = f"visitor-{secrets.token_hex(16)}"  # the user where no stored history may be used

_CACHED_USERS = 1024  # whose history had to be matched to the stored one, which takes milliseconds


class LiveUser(NamedTuple):
    stored_as: str  # their id in the model, or NOBODY
    events: list[dict[str, Any]]  # to add to that stored history
    attributes: dict[str, Any] | None


class ServedModel:
    def __init__(self, model: Model, version: ModelVersion, log: LogReader) -> None:
        self.model, self.version, self._log = model, version, log  # the model as loaded
        self.state = model._state
        self.deleted: set[str] = set()  # items
        self.search = SearchIndex(self.state)  # as of the latest call of `current`
        self._with_items = self._with_stock = model
        self._items_at: int | None = None
        self._stock_changes: int | None = None
        self._matched: dict[tuple[str, int, bool], LiveUser] = {}

    def current(self, status: UserLogStatus) -> Model:
        """The model with posted items, and without hidden and deleted ones."""
        if status.items_at != self._items_at:
            changes = self._log.items(self.version.position)
            self.deleted = {change.record["item"] for change in changes if change.deleted}
            self._with_items = self.model
            if posted := [change.record for change in changes if not change.deleted]:
                self._with_items = self.model.with_items(item_descriptions(posted, self.state))
            self.search = SearchIndex(self._with_items._state)
            self._items_at, self._stock_changes = status.items_at, None
        if status.stock_changes != self._stock_changes:
            hidden = [*self._log.hidden(), *self.deleted]
            self._with_stock = self._with_items.with_hidden(hidden) if hidden else self._with_items
            self._stock_changes = status.stock_changes
        return self._with_stock

    def user(self, user: str, status: UserLogStatus) -> LiveUser:
        stored_as = NOBODY if status.is_removed else user
        if status.latest is None:
            return LiveUser(stored_as, [], None)
        if known := self._matched.get(key := (user, status.latest, status.is_removed)):
            return known
        log, version = self._log, self.version
        entries = log.latest_entries(log.digest(user), version.position, limits.HISTORY)
        records: dict[Kind, list[dict[str, Any]]] = defaultdict(list)
        for entry in entries:
            records[entry.kind].append(entry.record)
        live = LiveUser(stored_as, records["event"], self._attributes(records["attributes"]))
        if stored_as not in self.state.users:
            return live
        if not (records["retraction"] or self._may_hold(user, records["event"])):
            return live
        live = LiveUser(*self._reconciled(user, self.stored_events(user), entries), live.attributes)
        if len(self._matched) >= _CACHED_USERS:
            self._matched.clear()
        return self._matched.setdefault(key, live)

    def stored_events(self, user: str) -> pl.DataFrame:
        """Without baskets and event ids, as decoding those takes time in the size of the model."""
        state = self.state
        if user not in state.users:
            return NO_EVENTS
        events = state.events.take(state.users.find([user]))
        table = events.to_table(1, state.event_ids[:0]).drop(LABELS, strict=False)
        return table.with_columns(user=pl.lit(user), item=state.items.ids.gather(table["item"]))

    def _may_hold(self, user: str, events: list[dict[str, Any]]) -> bool:
        """A quick test before matching: could an export have brought one of these events?"""
        stored = self.state.events.take(self.state.users.find([user]))
        if not len(stored.time):
            return False
        items = self.state.items.find([event["item"] for event in events])
        ends = (stored.item.searchsorted(items, side) for side in ("left", "right"))
        return any(
            start < stop and (abs(stored.time[start:stop] - event.get("time", 0)) < DAY).any()
            for event, start, stop in zip(events, *ends, strict=True)
        )

    def _attributes(self, records: list[dict[str, Any]]) -> dict[str, Any] | None:
        merged = {name: value for record in records for name, value in record.items()}
        merged.pop("user", None)
        if not merged:
            return None
        return attribute_table([merged], self.state.user_attributes.schema).row(0, named=True)

    def _reconciled(
        self, user: str, stored: pl.DataFrame, pending: list[Entry]
    ) -> tuple[str, list[dict[str, Any]]]:
        included = [e for e in self._log.entries_of([user]) if e.position <= self.version.position]
        outcome = reconcile(
            stored,
            included=event_table(included),
            retracted=event_table(pending, "retraction"),
            pending=event_table(pending),
        )
        is_rewritten = len(outcome.dropped) > 0
        events = pl.concat([outcome.kept, outcome.added]) if is_rewritten else outcome.added
        # In a history, as against a fit, an event with no time would be the newest.
        oldest = pl.min_horizontal(pl.col("time").min(), 0)
        records = events.with_columns(pl.col("time").fill_null(oldest)).to_dicts()
        return NOBODY if is_rewritten else user, records


def warm_up(model: Model) -> Model:
    """Make each kind of query once, so that no request waits for a kernel or an index."""
    item = model.items["item"][0]
    user = model.users[0] if len(model.users) else NOBODY
    categories = model.items["categories"].explode().drop_nulls()[:1].to_list()
    for history in (None, [{"item": item}]):
        model.recommend_for(history, user=user)
        model.recommend_for(history, user=user, calibration=0.5, reasons=True)
        model.recommend_for(history, user=user, categories=categories, only=[item])
        model.explain(user, item, history=history)
        with suppress(QuadwalkError):  # fitted without ratings
            model.predict([(user, item)], history=history)
    sample = NO_EVENTS.clear(1).with_columns(user=pl.lit(user), item=pl.lit(item), time=0.0)
    reconcile(sample, pending=sample)
    model.similar(item, reasons=True)
    model.together(item, user=user, reasons=True)
    model.trending(reasons=True, where="item <> ''", boost="1", at_most={"item": 1})
    model.profile(user, history=[item])
    model.history(user, history=[item])
    return model
