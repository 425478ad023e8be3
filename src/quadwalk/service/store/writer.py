"""Changing the event log. Each change takes the next positions, and is durable once it returns."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from quadwalk.service.store.database import INTACT, UPSERTS
from quadwalk.service.store.erasing import erase_cancelled, erase_pruned
from quadwalk.service.store.reader import Entry, Kind, LogReader
from quadwalk.service.store.results import Credit, add_credits

Record = Mapping[str, Any]

_TICK = 1e-6  # seconds between the times given to one request's events, to keep their order
_BATCH = 5000  # entries retracted or pruned in one transaction, which other writers wait for


def encode(record: Record) -> bytes:
    given = {name: value for name, value in record.items() if value is not None}
    return json.dumps(given, ensure_ascii=False, separators=(",", ":")).encode()


class LogWriter(LogReader):
    def add_events(
        self, events: Sequence[Record], credits: Mapping[int, Credit] | None = None
    ) -> Counter[str]:
        """Count the events by outcome. `credits` has the list that each cites, by its index."""
        owners = [self.digest(event.get("user")) for event in events]
        ids = [self.digest(event["id"]) if event.get("id") else None for event in events]
        outcomes: Counter[str] = Counter()
        with self.db.transaction():
            now, rows, earned = time.time(), [], []
            # The id of a retracted event is free again, so that it can be corrected.
            logged = {d for d, kind in self._latest_kinds(ids).items() if kind == "event"}
            erased = self.erasure_times(owners)
            deleted = self._deleted_among(event["item"] for event in events)
            for index, (event, owner, digest) in enumerate(zip(events, owners, ids, strict=True)):
                when = event.get("time")
                if digest in logged:
                    outcomes["duplicates"] += 1
                elif owner in erased and when is not None and when < int(erased[owner]):
                    outcomes["forgotten"] += 1
                elif event["item"] in deleted:
                    outcomes["deleted"] += 1
                else:
                    outcomes["accepted"] += 1
                    logged.update(filter(None, [digest]))
                    dated = {**event, "time": now + index * _TICK} if when is None else event
                    rows.append(self._row("event", dated, now))
                    if credits and index in credits:
                        earned.append(credits[index])
            self._append(rows)
            outcomes["credited"] = add_credits(self, earned)
        return +outcomes

    def add_users(self, users: Iterable[Record]) -> None:
        with self.db.transaction():
            self._append([self._row("attributes", user, time.time()) for user in users])

    def add_items(self, items: Sequence[Record]) -> set[str]:
        """An attribute that is left out stays as it was. Returns the items that stay deleted."""
        keys = {item["item"]: self.digest(item["item"]) for item in items}
        with self.db.transaction():
            deleted, position = self._deleted_among(keys), self.db.state().head + 1
            stored = self.db.query_in(
                "SELECT item, body FROM items WHERE item IN (?)", keys.values()
            )
            records = {key: json.loads(body) for key, body in stored}
            for item in items:
                records.setdefault(keys[item["item"]], {}).update(json.loads(encode(item)))
            rows = [
                (k, position, 0, encode(r)) for k, r in records.items() if r["item"] not in deleted
            ]
            self.db.insert("items", rows, UPSERTS["items"])
            self.db.set_state(head=position, items_at=position)
        return deleted

    def delete_item(self, item: str) -> None:
        with self.db.transaction():
            position = self.db.state().head + 1
            row = (self.digest(item), position, 1, encode({"item": item}))
            self.db.insert("items", [row], UPSERTS["items"])
            self.db.set_state(head=position, items_at=position)

    def change_stock(self, hide: Iterable[str], show: Iterable[str]) -> None:
        """This takes no position, as it calls for no refit."""
        hidden = dict.fromkeys(hide, 1) | dict.fromkeys(show, 0)
        with self.db.transaction():
            revision = self.db.state().stock_changes + 1
            rows = [(self.digest(i), revision, h, encode({"item": i})) for i, h in hidden.items()]
            self.db.insert("stock", rows, UPSERTS["stock"])
            self.db.set_state(stock_changes=revision)

    def forget(self, user: str, latest: float = 0) -> bool:
        """Erase a user, whose stored events go up to `latest`. Returns whether the log had any."""
        with self.db.transaction():
            entries = self.entries_of([user])
            self._remove(user, _end_of(entries, latest))
        return bool(entries)

    def forget_until(self, user: str, moment: float) -> None:
        """Repeat an erasure that was made in a model. What the user has done since stays."""
        with self.db.transaction():
            entries = self.entries_of([user])
            self._remove(user, moment)
            later = [e for e in entries if min(e.arrived, e.record.get("time", e.arrived)) > moment]
            self._append([self._row(e.kind, e.record, e.arrived) for e in later])

    def merge(self, user: str, into: str, stored: Sequence[Record], position: int) -> int:
        """Move a user's events to another, and return how many there were.

        `stored` are those that a model at `position` holds from outside the log.
        """
        with self.db.transaction():
            entries = [entry for entry in self.entries_of([user]) if entry.kind != "attributes"]
            if not self.status(self.digest(user), position).is_removed:
                # An arrival of 0 keeps these out of any retraction by span.
                entries += [Entry(0, "event", 0, encode(event)) for event in stored]
            self._remove(user, _end_of(entries), into)
            self._append([self._row(e.kind, e.record | {"user": into}, e.arrived) for e in entries])
        return sum(entry.kind == "event" for entry in entries)

    def retract_ids(self, ids: Iterable[str], stored: Sequence[Record] = ()) -> set[str]:
        """Retract events by id, and return the ids found. `stored` are a model's with these ids."""
        with self.db.transaction():
            query = "SELECT id, position FROM entries WHERE id IN (?)"
            logged = list(self.db.query_in(query, map(self.digest, ids)))
            found = self._retract(position for _, position in logged)
            kinds = self._latest_kinds(self.digest(event["id"]) for event in stored)
            others = [e for e in stored if kinds.get(self.digest(e["id"])) != "retraction"]
            self._append([self._row("retraction", event, time.time()) for event in others])
        return {event["id"] for event in (*found, *others) if "id" in event}

    def arrivals(self, since: float, until: float) -> list[list[int]]:
        """The positions of the events that arrived in a span, in batches for `retract`."""
        query = f"SELECT position FROM entries WHERE kind = 'event' AND {INTACT} AND arrived > 0"
        rows = self.db.query(f"{query} AND arrived >= ? AND arrived < ?", since, until)
        return [[row[0] for row in rows[at : at + _BATCH]] for at in range(0, len(rows), _BATCH)]

    def retract(self, positions: Iterable[int]) -> int:
        with self.db.transaction():
            return len(self._retract(positions))

    def request_refit(self) -> None:
        with self.db.transaction():
            self.db.query("UPDATE state SET refits_wanted = refits_wanted + 1")

    def prune(self, before: float) -> None:
        """Drop the entries that arrived before a time and that every served model includes."""
        state = self.db.state()
        query = "SELECT min(position) - 1 FROM entries WHERE position > ? AND arrived >= ?"
        ends = [row[0] for row in self.db.query(query, state.pruned, before) if row[0] is not None]
        end = min(*ends, *(model.position for model in state.models.values()), state.head)
        for start in range(state.pruned, end, _BATCH):
            with self.db.transaction():
                erase_pruned(self.db, start, until := min(start + _BATCH, end))
                self.db.set_state(pruned=until)

    def _row(
        self, kind: Kind, record: Record, arrived: float, replaces: int | None = None
    ) -> tuple[Any, ...]:
        has_id = kind != "attributes" and record.get("id")
        digest = self.digest(record["id"]) if has_id else None
        return kind, self.digest(record.get("user")), arrived, digest, replaces, encode(record)

    def _append(self, rows: Sequence[tuple[Any, ...]]) -> None:
        head = self.db.value("SELECT head FROM state")
        self.db.insert("entries", [(head + n, *row) for n, row in enumerate(rows, 1)])
        self.db.set_state(head=head + len(rows))

    def _remove(self, user: str, until: float, into: str | None = None) -> None:
        head = self.db.state().head
        target, body = (self.digest(into), encode({"user": into})) if into else (None, b"\0")
        self.db.insert("removals", [(head + 1, self.digest(user), until, target, body)])
        self.db.set_state(head=head + 1, removed_at=head + 1)
        erase_cancelled(self.db, head)

    def _retract(self, positions: Iterable[int]) -> list[Record]:
        """Replace events by retractions, which tell any model that holds them what to drop."""
        query = f"SELECT position, body FROM entries WHERE kind = 'event' AND {INTACT}"
        rows = self.db.query_in(f"{query} AND position IN (?)", positions)
        events, head = {at: json.loads(body) for at, body in rows}, self.db.state().head
        self._append([self._row("retraction", e, time.time(), at) for at, e in events.items()])
        erase_cancelled(self.db, head)
        return list(events.values())

    def _latest_kinds(self, ids: Iterable[bytes | None]) -> dict[bytes, Kind]:
        """The kind of the latest entry with each of these digests of event ids."""
        query = "SELECT id, kind FROM entries WHERE id IN (?) ORDER BY position"
        return dict(self.db.query_in(query, filter(None, ids)))

    def _deleted_among(self, items: Iterable[str]) -> set[str]:
        query = "SELECT body FROM items WHERE deleted = 1 AND item IN (?)"
        rows = self.db.query_in(query, map(self.digest, set(items)))
        return {json.loads(body)["item"] for (body,) in rows}


def _end_of(entries: Iterable[Entry], latest: float = 0) -> float:
    """Now, or the time of a user's last event if the shop's clock is ahead of ours."""
    times = (entry.record.get("time", 0) for entry in entries if entry.kind != "attributes")
    return max(time.time(), latest, *times)
