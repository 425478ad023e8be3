"""The SQLite log of what was posted. Every change takes the next position, and is synced."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from quadwalk.errors import QuadwalkError
from quadwalk.io.versions import refuse_newer

FORMAT_VERSION = 1
DETAILS = ("item", "rating", "time", "quantity", "type")

_APPLICATION = int.from_bytes(b"qwlg")
_PATIENCE = 20  # seconds to wait for another process's write
_BLOCK = 100_000
_TICK = 1e-6  # between the times given to one request's events, so that they keep their order
_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE state (
    name TEXT NOT NULL, head INTEGER DEFAULT 0, items_at INTEGER DEFAULT 0,
    stock_changes INTEGER DEFAULT 0, generation INTEGER DEFAULT 0, position INTEGER DEFAULT 0,
    source TEXT, swapped REAL DEFAULT 0, refit_wanted INTEGER DEFAULT 0,
    refitting INTEGER DEFAULT 0, error TEXT
);
CREATE TABLE events (
    position INTEGER PRIMARY KEY, user TEXT NOT NULL, item TEXT NOT NULL, rating REAL,
    time REAL NOT NULL, quantity REAL, type TEXT
);
CREATE INDEX events_by_user ON events (user, position);
CREATE TABLE event_ids (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE items (item TEXT PRIMARY KEY, title TEXT, categories TEXT, position INTEGER NOT NULL);
CREATE TABLE hidden (item TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE forgotten (digest BLOB PRIMARY KEY, position INTEGER, time REAL) WITHOUT ROWID;
INSERT INTO state (name) VALUES ('{{name}}');
COMMIT;
"""


class LogState(NamedTuple):
    name: str  # random: tells this log's positions from another's, and keys the digests
    head: int  # the position of the latest change
    items_at: int  # and of the latest added item
    stock_changes: int
    generation: int  # counts the models served
    position: int  # how much of the log the served model includes
    source: str | None  # the signature of the user's model file when last read or written
    swapped: float
    refit_wanted: int
    refitting: int
    error: str | None


class UserLogStatus(NamedTuple):
    items_at: int
    stock_changes: int
    has_events: bool  # the user has, past the given position
    is_forgotten: bool  # and was, past it


class EventLog:
    """One connection, for one thread at a time."""

    def __init__(self, path: Path) -> None:
        try:
            self._db = sqlite3.connect(
                path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
            self._prepare(path)
            self.name = self.state().name
        except sqlite3.Error as error:
            raise QuadwalkError(f"{path}: the event log cannot be opened: {error}") from None

    def _prepare(self, path: Path) -> None:
        is_new = not self._one("SELECT count(*) FROM sqlite_master")
        if not is_new and self._one("PRAGMA application_id") != _APPLICATION:
            raise QuadwalkError(f"{path}: not a quadwalk event log")
        refuse_newer(path, self._one("PRAGMA user_version"), FORMAT_VERSION)
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
            self._db.execute(f"PRAGMA {pragma}")
        if is_new:
            self._db.executescript(_SCHEMA.format(name=secrets.token_hex(16)))

    def close(self) -> None:
        self._db.close()

    def _one(self, query: str, *values: Any) -> Any:
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    def _digest(self, text: str) -> bytes:
        """Ids that outlive a forgotten user are kept only in this form."""
        return hashlib.blake2b(text.encode(), digest_size=16, key=self.name.encode()).digest()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def state(self) -> LogState:
        return LogState(*self._db.execute("SELECT * FROM state").fetchall()[0])

    def set(self, **values: Any) -> None:
        self._db.execute(f"UPDATE state SET {', '.join(f'{n} = :{n}' for n in values)}", values)

    def add_events(self, events: Iterable[Mapping[str, Any]]) -> Counter[str]:
        """Count the events as accepted, duplicates, or dated before their user was forgotten."""
        outcomes: Counter[str] = Counter()
        with self.transaction():
            head, now = self.state().head, time.time()
            for place, event in enumerate(events):
                when = now + place * _TICK if event.get("time") is None else event["time"]
                outcome = self._judge(event, when)
                outcomes[outcome] += 1
                if outcome == "accepted":
                    head += 1
                    details = (when if name == "time" else event.get(name) for name in DETAILS)
                    row = (head, event["user"], *details)
                    self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self.set(head=head)
        return outcomes

    def _judge(self, event: Mapping[str, Any], when: float) -> str:
        if event.get("id") is not None:
            claim = "INSERT OR IGNORE INTO event_ids VALUES (?)"
            if not self._db.execute(claim, [self._digest(event["id"])]).rowcount:
                return "duplicates"
        left = self._one("SELECT time FROM forgotten WHERE digest = ?", self._digest(event["user"]))
        return "forgotten" if left is not None and when < int(left) else "accepted"

    def add_items(self, items: Iterable[Mapping[str, Any]]) -> None:
        """A title or categories left out stay as they were."""
        with self.transaction():
            position = self.state().head + 1
            for item in items:
                categories = item.get("categories")
                self._db.execute(
                    "INSERT INTO items VALUES (?, ?, ?, ?) ON CONFLICT (item) DO UPDATE SET "
                    "title = coalesce(excluded.title, title), position = excluded.position, "
                    "categories = coalesce(excluded.categories, categories)",
                    (
                        item["item"],
                        item.get("title"),
                        None if categories is None else json.dumps(categories),
                        position,
                    ),
                )
            self.set(head=position, items_at=position)

    def change_stock(self, hide: Iterable[str], show: Iterable[str]) -> None:
        with self.transaction():
            self._db.executemany("INSERT OR IGNORE INTO hidden VALUES (?)", zip(hide))
            self._db.executemany("DELETE FROM hidden WHERE item = ?", zip(show))
            self.set(stock_changes=self.state().stock_changes + 1)

    def forget(self, user: str) -> None:
        with self.transaction():
            position = self.state().head + 1
            self._db.execute("DELETE FROM events WHERE user = ?", [user])
            mark = (self._digest(user), position, time.time())
            self._db.execute("INSERT OR REPLACE INTO forgotten VALUES (?, ?, ?)", mark)
            self.set(head=position)
        self.scrub()

    def scrub(self) -> None:
        """Empty the write-ahead file, where deleted rows linger."""
        self._one("PRAGMA wal_checkpoint(TRUNCATE)")

    def events_of(self, user: str, after: int, most: int) -> list[dict[str, Any]]:
        """The user's latest events past a position, newest first."""
        rows = self._db.execute(
            "SELECT item, rating, time, quantity, type FROM events "
            "WHERE user = ? AND position > ? ORDER BY position DESC LIMIT ?",
            (user, after, most),
        )
        return [dict(zip(DETAILS, row, strict=True)) for row in rows]

    def events(self, after: int, until: int) -> Iterator[list[tuple[Any, ...]]]:
        """Blocks of (position, user, *DETAILS). Each is a short read, which holds up no erasure."""
        for start in range(after, until, _BLOCK):
            query = "SELECT * FROM events WHERE position > ? AND position <= ? ORDER BY position"
            yield self._db.execute(query, (start, min(start + _BLOCK, until))).fetchall()

    def items(self, after: int) -> list[tuple[str, str | None, list[str] | None, int]]:
        rows = self._db.execute("SELECT * FROM items WHERE position > ?", [after])
        return [(item, title, json.loads(kinds or "null"), at) for item, title, kinds, at in rows]

    def hidden(self) -> list[str]:
        return [item for (item,) in self._db.execute("SELECT item FROM hidden ORDER BY 1")]

    def users_like(self, text: str, after: int, most: int) -> list[str]:
        query = "SELECT DISTINCT user FROM events WHERE position > ? AND instr(user, ?) LIMIT ?"
        return [user for (user,) in self._db.execute(query, (after, text, most))]

    def user_status(self, user: str, after: int) -> UserLogStatus:
        """All that most requests need of the log, in one read."""
        query = (
            "SELECT items_at, stock_changes, "
            "EXISTS (SELECT 1 FROM events WHERE user = ? AND position > ?), "
            "EXISTS (SELECT 1 FROM forgotten WHERE digest = ? AND position > ?) FROM state"
        )
        values = (user, after, self._digest(user), after)
        return UserLogStatus(*self._db.execute(query, values).fetchall()[0])

    def forgotten_among(self, users: Iterable[str], after: int) -> list[str]:
        rows = self._db.execute("SELECT digest FROM forgotten WHERE position > ?", [after])
        digests = {digest for (digest,) in rows}
        return [user for user in users if self._digest(user) in digests] if digests else []
