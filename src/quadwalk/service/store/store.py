"""A host's connections to the store, and the models and trial that hosts agree on through it."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from quadwalk.errors import QuadwalkError
from quadwalk.io.atomic import replacing
from quadwalk.progress import log
from quadwalk.service.folder import Folder, file_digest
from quadwalk.service.store import replication
from quadwalk.service.store.database import (
    CHALLENGER,
    CHAMPION,
    FORMAT_VERSION,
    Database,
    ModelVersion,
    StoreError,
    Trial,
)
from quadwalk.service.store.migration import migrate
from quadwalk.service.store.reader import LogReader
from quadwalk.service.store.sqlite import SqliteDatabase
from quadwalk.service.store.writer import LogWriter

if TYPE_CHECKING:
    from quadwalk.service.store.postgres import PostgresDatabase

T = TypeVar("T")

_PART = 8 * 1024 * 1024  # bytes of a model in one row


class Store:
    """For one thread at a time. `prepare_store` must have run."""

    def __init__(self, folder: Folder, url: str | None = None) -> None:
        self.folder = folder
        self.local = SqliteDatabase(folder.log)
        self.shared = _postgres(url) if url else None
        self.primary: Database = self.shared or self.local
        self.reader = LogReader(self.local)
        self.writer = LogWriter(self.primary, self.reader.name)

    def close(self) -> None:
        self.primary.close()
        self.local.close()

    def pull(self) -> None:
        """Fetch what other hosts have written."""
        if self.shared:
            replication.pull(self.shared, self.local)

    def write(self, change: Callable[[LogWriter], T]) -> T:
        """Make a change, which this host's workers see at once."""
        result = change(self.writer)
        with suppress(StoreError):  # it is committed, and the scheduler's next pull will bring it
            self.pull()
        return result

    def set_state(self, **values: object) -> None:
        with self.primary.transaction():
            self.primary.set_state(**values)
        self.pull()

    def publish(self, role: str, digest: str, position: int, replaces: ModelVersion | None) -> None:
        """Make a model in the folder the served one, unless another host has changed that."""
        if self.shared:
            with self.shared.unordered_transaction():
                _upload(self.shared, self.folder.copy(digest), digest)
        with self.primary.transaction():
            state = self.primary.state()
            is_over = role == CHALLENGER and not state.running_trial
            is_dropped = self.shared and not self.is_shared(digest)
            if is_over or state.models.get(role) != replaces or is_dropped:
                raise StoreError("another host has changed the served models meanwhile")
            generation = replaces.generation + 1 if replaces else 1
            models = state.models | {role: ModelVersion(digest, generation, position, time.time())}
            # A log that was restored from a backup is behind the model.
            self.primary.set_state(models=models, head=max(state.head, position))
            self.remember_file(digest)
            self._drop_parts_except(models)
        self.pull()

    def is_shared(self, digest: str) -> bool:
        """Whether PostgreSQL holds this model."""
        query = "SELECT 1 FROM model_parts WHERE digest = ?"
        return bool(self.shared and self.shared.query(query, digest))

    def _drop_parts_except(self, models: dict[str, ModelVersion]) -> None:
        if self.shared:
            kept = [version.digest for version in models.values()]
            self.shared.query("DELETE FROM model_parts WHERE digest <> ALL(?)", kept)

    def download(self, digest: str) -> None:
        """Put a published model in the folder, if the store holds it.

        A log that was moved in from a backup names a model that only `MODEL` can supply.
        """
        if not self.shared or not self.is_shared(digest):
            return
        query = "SELECT data FROM model_parts WHERE digest = ? AND number = ?"
        with replacing(self.folder.copy(digest)) as draft:
            with draft.open("wb") as file:
                for number in count():
                    if (data := self.shared.value(query, digest, number)) is None:
                        break
                    file.write(data)
            if file_digest(draft) != digest:
                raise StoreError("the model was replaced in PostgreSQL while it was being fetched")

    def remember_file(self, digest: str) -> None:
        self.primary.insert("seen_files", [(digest,)], "ON CONFLICT DO NOTHING")

    def has_seen_file(self, digest: str) -> bool:
        return bool(self.primary.query("SELECT 1 FROM seen_files WHERE digest = ?", digest))

    def set_trial(self, file: str | None, share: float) -> None:
        """Go on with the running trial if it is this one, or else start it. No file ends it."""
        running = self.local.state().running_trial
        if (running and (running.file, running.share)) == (file and (file, share)):
            return  # which needs no database, so a host can restart while that is down
        with self.primary.transaction():
            state = self.primary.state()
            running = state.running_trial
            if file and not (running and (running.file, running.share) == (file, share)):
                trial = Trial(file, share, secrets.randbits(32), time.time())
                self.primary.query("DELETE FROM trial_users")
            elif running and not file:
                trial = running._replace(ended=time.time())
            else:
                return
            models = {role: v for role, v in state.models.items() if role != CHALLENGER}
            self.primary.set_state(trial=trial, models=models)
            self._drop_parts_except(models)
        self.pull()


def prepare_store(folder: Folder, url: str | None) -> None:
    """Create or migrate the local log, and make it a replica of PostgreSQL if there is a URL."""
    with closing(SqliteDatabase(folder.log)) as local:
        if local.version < FORMAT_VERSION:
            log.info(f"Converting {folder.log} to format {FORMAT_VERSION}")
            migrate(local)
        is_replica = local.host_value("replica")
        if url:
            with closing(_postgres(url)) as shared:
                try:
                    _attach(local, shared, folder)
                except StoreError as error:
                    if not is_replica or CHAMPION not in local.state().models:
                        raise
                    log.error(f"Starting from this host's copy of the log: {error}")
        elif is_replica:
            raise QuadwalkError(
                f"the event log in {folder.path} has moved to PostgreSQL: give --store, "
                "or move that folder away to start a new log"
            )


def _attach(local: SqliteDatabase, shared: "PostgresDatabase", folder: Folder) -> None:
    state = local.state()
    with shared.setup() as exists:
        if not exists:
            shared.create_tables(state.name)
            replication.copy_changes(local, shared)
            for table in replication.UNREPLICATED:
                shared.insert(table, local.query(f"SELECT * FROM {table}"))
            for version in state.models.values():
                if folder.copy(version.digest).exists():
                    _upload(shared, folder.copy(version.digest), version.digest)
            if state.head:
                log.info(f"Moving the event log to PostgreSQL, up to position {state.head:,}")
        elif (name := shared.state().name) != state.name:
            if state.head or state.stock_changes:
                raise QuadwalkError(
                    f"PostgreSQL holds another event log than {folder.path}: give an empty "
                    "database to move this one in, or move that folder away to join the other"
                )
            local.set_state(name=name, models={})
            local.query("DELETE FROM host")
        local.set_host_value("replica", True)
    for table in replication.UNREPLICATED:
        local.query(f"DELETE FROM {table}")
    replication.pull(shared, local)


def _upload(shared: Database, path: Path, digest: str) -> None:
    with path.open("rb") as file:
        for number, data in enumerate(iter(partial(file.read, _PART), b"")):
            shared.insert("model_parts", [(digest, number, data)], "ON CONFLICT DO NOTHING")


def _postgres(url: str) -> "PostgresDatabase":
    from quadwalk.service.store.postgres import PostgresDatabase  # needs the postgres extra

    return PostgresDatabase(url)
