"""The store in a SQLite file: the whole of it on one host, or a host's replica of PostgreSQL."""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from quadwalk.errors import QuadwalkError
from quadwalk.io.versions import refuse_newer
from quadwalk.service.store.database import FORMAT_VERSION, TABLES, Database, StoreError

_APPLICATION = int.from_bytes(b"qwlg")
_WRITE_WAIT_MS = 20_000  # for another process's write
_CHECKPOINT_WAIT_MS = 20  # for readers to finish; every writer waits meanwhile
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON")


class SqliteDatabase(Database):
    def __init__(self, path: Path | None) -> None:
        """Open a log, or create it. With no path, it is an empty one in memory."""
        try:
            self._db = sqlite3.connect(
                path or ":memory:",
                timeout=_WRITE_WAIT_MS / 1000,
                isolation_level=None,
                check_same_thread=False,
            )
            with ExitStack() as on_failure:
                on_failure.callback(self.close)
                self._prepare(path or Path())
                on_failure.pop_all()
        except (sqlite3.Error, StoreError) as error:
            raise QuadwalkError(f"{path}: the event log cannot be opened: {error}") from None

    def _prepare(self, path: Path) -> None:
        is_new = not self.value("SELECT count(*) FROM sqlite_master")
        if not is_new and self.value("PRAGMA application_id") != _APPLICATION:
            raise QuadwalkError(f"{path}: not a quadwalk event log")
        self.version: int = self.value("PRAGMA user_version")
        refuse_newer(path, self.version, FORMAT_VERSION)
        for pragma in _PRAGMAS:
            self.query(f"PRAGMA {pragma}")
        if is_new:
            with self.transaction():
                self.create_tables(secrets.token_hex(16))

    def create_tables(self, name: str, tables: str = TABLES) -> None:
        super().create_tables(name, f"{tables}; CREATE TABLE host (name TEXT PRIMARY KEY, value)")
        self.query(f"PRAGMA application_id = {_APPLICATION}")
        self.query(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.version = FORMAT_VERSION

    def query(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise _store_error(error) from None

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._db.executemany(sql, rows)
        except sqlite3.Error as error:
            raise _store_error(error) from None

    def transaction(self) -> AbstractContextManager[None]:
        return self._within("BEGIN IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[None]:
        return self._within("BEGIN")

    @contextmanager
    def _within(self, begin: str) -> Iterator[None]:
        self.query(begin)
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._db.in_transaction:
                self.query("ROLLBACK")

    def refit_lock(self) -> AbstractContextManager[bool]:
        return nullcontext(True)  # the lock on the service's folder keeps out a second host

    def close(self) -> None:
        self._db.close()

    def checkpoint(self) -> bool:
        """Try to empty the write-ahead file. Until then, erased rows remain on disk."""
        self.query(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")  # 1 if a reader is in the way
        finally:
            self.query(f"PRAGMA busy_timeout = {_WRITE_WAIT_MS}")

    def host_value(self, name: str) -> Any:
        """A note that concerns this host alone, and is not replicated."""
        return json.loads(self.value("SELECT value FROM host WHERE name = ?", name) or "null")

    def set_host_value(self, name: str, value: Any) -> None:
        self.query("INSERT OR REPLACE INTO host VALUES (?, ?)", name, json.dumps(value))


def _store_error(error: sqlite3.Error) -> StoreError:
    return StoreError(str(error), getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL)
