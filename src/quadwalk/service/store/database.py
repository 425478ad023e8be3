"""The store's tables, and the interface that SQLite and PostgreSQL implement to hold them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from quadwalk.errors import QuadwalkError

FORMAT_VERSION = 2

# docs/deploying.md describes these. A `body` is JSON, and every other BLOB is a digest.
# Personal data lies only in the bodies of `entries` and `removals`. Their rows are appended and
# then only overwritten with zeros: SQLite leaves stale copies of rows that it moves.
TABLES = """
CREATE TABLE state (
    name TEXT NOT NULL, head INTEGER DEFAULT 0, items_at INTEGER DEFAULT 0,
    removed_at INTEGER DEFAULT 0, pruned INTEGER DEFAULT 0, stock_changes INTEGER DEFAULT 0,
    refits_wanted INTEGER DEFAULT 0, refits_done INTEGER DEFAULT 0, refitting INTEGER DEFAULT 0,
    error TEXT, models TEXT DEFAULT '{}', trial TEXT DEFAULT 'null'
);
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, kind TEXT NOT NULL, owner BLOB NOT NULL, arrived REAL NOT NULL,
    id BLOB, replaces INTEGER, body BLOB NOT NULL
);
CREATE INDEX entries_by_owner ON entries (owner, position);
CREATE INDEX entries_by_id ON entries (id) WHERE id IS NOT NULL;
CREATE INDEX retractions ON entries (position) WHERE kind = 'retraction';
CREATE TABLE removals (
    position INTEGER PRIMARY KEY, owner BLOB NOT NULL, time REAL NOT NULL, target BLOB,
    body BLOB NOT NULL
);
CREATE INDEX removals_by_owner ON removals (owner, position);
CREATE INDEX removals_by_target ON removals (target) WHERE target IS NOT NULL;
CREATE TABLE items (
    item BLOB PRIMARY KEY, position INTEGER NOT NULL, deleted INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX items_by_position ON items (position);
CREATE TABLE stock (
    item BLOB PRIMARY KEY, revision INTEGER NOT NULL, hidden INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX stock_by_revision ON stock (revision);
CREATE TABLE seen_files (digest TEXT PRIMARY KEY);
CREATE TABLE results (
    day INTEGER, model TEXT, place TEXT, measure TEXT, total INTEGER NOT NULL,
    PRIMARY KEY (day, model, place, measure)
);
CREATE TABLE credits (
    day INTEGER, list BLOB, measure TEXT, item BLOB, PRIMARY KEY (day, list, measure, item)
);
CREATE TABLE trial_users (
    owner BLOB PRIMARY KEY, model TEXT NOT NULL, clicks INTEGER DEFAULT 0,
    purchases INTEGER DEFAULT 0
)
"""
# The condition that a row's body has not been erased.
INTACT = "substr(body, 1, 1) = x'7b'"

CHAMPION, CHALLENGER = "champion", "challenger"  # the roles of served models

_IN_LIST = 5000  # values in one IN (...); SQLite allows 32,766


class StoreError(QuadwalkError):
    """The database is down, locked or full. The same request may succeed later."""

    def __init__(self, message: str, is_full: bool = False) -> None:
        super().__init__(message)
        self.is_full = is_full


class ModelVersion(NamedTuple):
    digest: str  # of its file
    generation: int  # counts the models served in its role
    position: int  # how much of the log it includes
    swapped: float  # when it was published


class Trial(NamedTuple):
    file: str  # the name of the challenger's file
    share: float  # of users, who meet the challenger
    seed: int  # of their assignment
    started: float
    ended: float | None = None


class LogState(NamedTuple):
    name: str  # random: tells this log's positions from another's, and keys the digests
    head: int  # the position of the latest change
    items_at: int  # of the latest change to an item
    removed_at: int  # of the latest erasure or merge
    pruned: int  # up to which entries have been pruned
    stock_changes: int
    refits_wanted: int
    refits_done: int
    refitting: int
    error: str | None  # why the last refit failed
    models: dict[str, ModelVersion]  # by role
    trial: Trial | None  # the latest

    @property
    def running_trial(self) -> Trial | None:
        return self.trial if self.trial and not self.trial.ended else None


class Database(ABC):
    """One connection, for one thread at a time. Queries are in SQLite's dialect."""

    @abstractmethod
    def query(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """Run a statement and return its rows, if any."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Writers take turns, so positions become visible in order. Commits are durable."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Reads within it see the database at one moment."""

    @abstractmethod
    def refit_lock(self) -> AbstractContextManager[bool]:
        """Try to become the one host that changes the served models. Yields whether it did."""

    @abstractmethod
    def close(self) -> None: ...

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def query_in(self, sql: str, values: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        """The rows of a query whose `IN (?)` stands for any number of values."""
        distinct = list(set(values))
        for start in range(0, len(distinct), _IN_LIST):
            part = distinct[start : start + _IN_LIST]
            yield from self.query(sql.replace("?", ", ".join("?" * len(part))), *part)

    def insert(self, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "") -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self.execute_many(f"INSERT INTO {table} VALUES ({marks}) {on_conflict}", rows)

    def create_tables(self, name: str, tables: str = TABLES) -> None:
        for statement in tables.split(";"):
            self.query(statement)
        self.query("INSERT INTO state (name) VALUES (?)", name)

    def state(self) -> LogState:
        state = LogState(*self.query("SELECT * FROM state")[0])
        models, trial = json.loads(str(state.models)), json.loads(str(state.trial))
        return state._replace(
            models={role: ModelVersion(*version) for role, version in models.items()},
            trial=trial and Trial(*trial),
        )

    def set_state(self, **values: Any) -> None:
        values |= {name: json.dumps(values[name]) for name in ("models", "trial") if name in values}
        self.query(f"UPDATE state SET {', '.join(f'{n} = ?' for n in values)}", *values.values())


def _upsert(*columns: str) -> str:
    return f"ON CONFLICT (item) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in columns)}"


UPSERTS = {
    "items": _upsert("position", "deleted", "body"),
    "stock": _upsert("revision", "hidden", "body"),
}
