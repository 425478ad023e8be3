"""The store in PostgreSQL, shared by several hosts. No message repeats the URL."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

from quadwalk.errors import needs_extra
from quadwalk.io.sources.database import postgres_url
from quadwalk.io.versions import refuse_newer
from quadwalk.service.store.database import FORMAT_VERSION, TABLES, Database, StoreError

with needs_extra("postgres"):
    import psycopg

_DIALECT = {
    "?": "%s",
    "x'7b'": r"'\x7b'::bytea",
    "zeroblob(length(body))": "''::bytea",
    "BLOB": "BYTEA",
    "INTEGER": "BIGINT",
    "REAL": "DOUBLE PRECISION",
}
_SHARED_TABLES = f"""
CREATE TABLE model_parts (digest TEXT, number INTEGER, data BLOB, PRIMARY KEY (digest, number));
ALTER TABLE model_parts ALTER data SET STORAGE EXTERNAL;
CREATE TABLE format AS SELECT {FORMAT_VERSION} AS version
"""
# Each side notices within about 10 s that the other has vanished, and its locks are then freed.
_CLIENT_DEFAULTS = {
    "connect_timeout": 3,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
    "application_name": "quadwalk",
}
_SESSION = """
SET search_path = quadwalk; SET synchronous_commit = on; SET lock_timeout = '20s';
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '15s';
SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_user_timeout = 10000
"""
_RECONNECT_PAUSE = 0.25  # seconds in which writes fail at once, rather than queue for a timeout
_SETUP_LOCK, _REFIT_LOCK = (int.from_bytes(name) for name in (b"qw-setup", b"qw-refit"))


class PostgresDatabase(Database):
    """Connects when first used, and again after losing its connection."""

    def __init__(self, url: str) -> None:
        given = psycopg.conninfo.conninfo_to_dict(postgres_url(url.partition("://")[2]))
        self._parameters: dict[str, Any] = _CLIENT_DEFAULTS | given
        self._db: psycopg.Connection | None = None
        self._in_transaction = False
        self._failure: tuple[float, str] | None = None  # of the last attempt to connect

    def _connection(self) -> psycopg.Connection:
        # Within a transaction, a new connection would commit the remaining statements alone.
        if self._db is None or (self._db.closed and not self._in_transaction):
            if self._failure and monotonic() < self._failure[0] + _RECONNECT_PAUSE:
                raise StoreError(self._failure[1])
            try:
                connection = psycopg.connect(**self._parameters, autocommit=True)
                connection.execute(_SESSION)
            except psycopg.Error as error:
                self._failure = monotonic(), str(_store_error(error))
                raise
            self._db = connection
        return self._db

    def query(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        try:
            cursor = self._connection().execute(_translated(sql), values, binary=True)
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            raise _store_error(error) from None

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._connection().cursor().executemany(_translated(sql), rows)
        except psycopg.Error as error:
            raise _store_error(error) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._within("BEGIN"):
            self.query("SELECT 1 FROM state FOR UPDATE")
            yield

    def snapshot(self) -> AbstractContextManager[None]:
        return self._within("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def unordered_transaction(self) -> AbstractContextManager[None]:
        """A transaction that takes no position, and so does not hold up other writers."""
        return self._within("BEGIN")

    @contextmanager
    def setup(self) -> Iterator[bool]:
        """A transaction that hosts take turns at. Yields whether the tables exist."""
        with self._within("BEGIN"):
            self.query("SET LOCAL lock_timeout = 0")  # another host may be moving a log in
            self.query("SELECT 1 FROM pg_advisory_xact_lock(?)", _SETUP_LOCK)
            exists = self.query(
                "SELECT 1 FROM pg_tables WHERE schemaname = 'quadwalk' AND tablename = 'format'"
            )
            if exists:
                refuse_newer(Path("PostgreSQL"), self.value("SELECT * FROM format"), FORMAT_VERSION)
            yield bool(exists)

    def create_tables(self, name: str, tables: str = TABLES) -> None:
        # CREATE SCHEMA IF NOT EXISTS needs a right that the schema's owner may lack.
        if not self.query("SELECT 1 FROM pg_namespace WHERE nspname = 'quadwalk'"):
            self.query("CREATE SCHEMA quadwalk")
        super().create_tables(name, f"{tables}; {_SHARED_TABLES}")

    @contextmanager
    def _within(self, begin: str) -> Iterator[None]:
        try:
            self.query(begin)
        except StoreError:  # the server may have restarted since this connection was last used
            self.query(begin)
        self._in_transaction = True
        try:
            yield
            self.query("COMMIT")
        except BaseException:
            with suppress(StoreError):
                self.query("ROLLBACK")
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def refit_lock(self) -> Iterator[bool]:
        held = self.value("SELECT pg_try_advisory_lock(?)", _REFIT_LOCK)
        try:
            yield held
        finally:
            if held:
                self.close()  # which frees the lock

    def close(self) -> None:
        if self._db is not None:
            self._db.close()


def _translated(sql: str) -> str:
    for sqlite, postgres in _DIALECT.items():
        sql = sql.replace(sqlite, postgres)
    return sql


def _store_error(error: psycopg.Error) -> StoreError:
    cause = str(error).partition("\n")[0]  # later lines may quote a row
    return StoreError(f"PostgreSQL: {cause}", isinstance(error, psycopg.errors.DiskFull))
