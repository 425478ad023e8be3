"""A worker's view of the present: the served models, and what the log has added to them."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

from quadwalk.errors import QuadwalkError
from quadwalk.model import Model, load
from quadwalk.progress import log
from quadwalk.service.attribution import ListRecorder
from quadwalk.service.config import ServiceConfig
from quadwalk.service.served import NOBODY, ServedModel, warm_up
from quadwalk.service.store import CHALLENGER, CHAMPION, Store, StoreError
from quadwalk.service.store.database import ModelVersion, Trial
from quadwalk.service.store.reader import LogReader
from quadwalk.service.store.results import add_lists
from quadwalk.service.store.sqlite import SqliteDatabase
from quadwalk.service.store.writer import LogWriter
from quadwalk.service.trial import assigned_role

T = TypeVar("T")

_POLL = 0.1  # seconds between looks for a new model
_RETRY = 5  # seconds before a model that failed to load is tried again
_SAVE_EVERY = 0.5  # seconds of list counts that a killed worker can lose
_CHECKPOINT_TRIES = 20  # one each _POLL


class ReadOnlyError(Exception):
    """The request needs a store, and the service has none."""


class UserContext(NamedTuple):
    """The model that answers a request, and the request's user in the terms that it takes."""

    model: Model
    user: str  # a placeholder if the request names nobody, or the stored history is out of date
    history: list[dict[str, Any]] | None  # events to add to the stored history
    attributes: dict[str, Any] | None  # the user's, if posted since the last refit
    role: str  # of the model
    trial_user: bytes | None  # the digest of the user's id, if they take part in a trial
    recorder: ListRecorder

    @property
    def is_known(self) -> bool:
        return bool(self.history or self.attributes) or self.model.has_user(self.user)


class ModelRegistry:
    """For the event loop's thread only. Writes, which wait for a disk, have their own."""

    def __init__(self, config: ServiceConfig) -> None:
        self._config = config
        self._store = None if config.read_only else Store(config.folder, config.store)
        self._store_thread = ThreadPoolExecutor(1)
        self._store_error: str | None = None
        self._trial: Trial | None = None
        self.local = SqliteDatabase(None if config.read_only else config.folder.log)
        if config.read_only:
            self.local.set_state(models={CHAMPION: ModelVersion("", 1, 0, time.time())})
        self.log = LogReader(self.local)
        self.recorder = ListRecorder(self.log.name)
        self.served: dict[str, ServedModel] = {}  # by role
        self.warm = asyncio.Event()

    async def close(self) -> None:
        await self.save_lists()
        self._store_thread.shutdown()
        if self._store:
            self._store.close()
        self.local.close()

    @property
    def champion(self) -> ServedModel:
        return self.served[CHAMPION]

    @property
    def versions(self) -> dict[str, ModelVersion]:
        return {role: served.version for role, served in self.served.items()}

    async def follow(self) -> None:
        """Load each new model, and change to it between two requests once it is warm."""
        last_error = None
        while True:
            try:
                await self._load_new_models()
                last_error = None
            except Exception as error:
                if str(error) != last_error:
                    log.error(f"A worker could not load the model: {error}")
                last_error = str(error)
            await asyncio.sleep(_RETRY if last_error else _POLL)

    async def _load_new_models(self) -> None:
        state, config = self.local.state(), self._config
        if state.running_trial != self._trial:
            self._trial = state.running_trial
            self.served.pop(CHALLENGER, None)
        for role, version in state.models.items():
            path = config.model if config.read_only else config.folder.copy(version.digest)
            # Another host's model may not have been fetched yet.
            if self.versions.get(role) != version and path and path.exists():
                model = await asyncio.to_thread(lambda p: warm_up(load(p)), path)
                self.served[role] = ServedModel(model, version, self.log)
        if CHAMPION in self.served:
            self.warm.set()

    def model(self) -> Model:
        """The champion, with the items and stock of this moment."""
        return self.champion.current(self.log.status(b"", 0))

    def context(self, user: str | None = None, posted: list[Any] | None = None) -> UserContext:
        """The user's model and logged history, followed by any events posted with the request."""
        owner, role, trial_user = self.log.digest(user or NOBODY), CHAMPION, None
        if user and self._trial and CHALLENGER in self.served:
            role, trial_user = assigned_role(self._trial, owner), owner
        served = self.served[role]
        status = self.log.status(owner, served.version.position)
        stored, events, attributes = served.user(user or NOBODY, status)
        history = events + posted if posted else events
        model = served.current(status)
        return UserContext(
            model, stored, history or None, attributes, role, trial_user, self.recorder
        )

    def erased_among(self, users: Iterable[str]) -> list[str]:
        """The users who have been erased or merged since the champion was fitted."""
        removed = self.log.removals(self.champion.version.position, self.local.state().head)
        owners = {removal.owner for removal in removed}
        return [user for user in users if self.log.digest(user) in owners] if owners else []

    async def off_loop(self, read: Callable[[LogReader], T]) -> T:
        """Make a long read of the log, while lists go on."""

        def run() -> T:
            path = None if self._config.read_only else self._config.folder.log
            with closing(SqliteDatabase(path)) as db:
                return read(LogReader(db))

        return await asyncio.to_thread(run)

    async def on_store(self, use: Callable[[Store], T]) -> T:
        if self._store is None:
            raise ReadOnlyError
        loop = asyncio.get_running_loop()
        try:
            result = await loop.run_in_executor(self._store_thread, use, self._store)
        except StoreError as error:
            if str(error) != self._store_error:  # once, however many requests meet it
                log.error(f"The event log cannot be written: {error}")
            self._store_error = str(error)
            raise
        self._store_error = None
        return result

    async def write(self, change: Callable[[LogWriter], T]) -> T:
        """Make a change to the log, which is durable when this returns."""
        return await self.on_store(lambda store: store.write(change))

    async def checkpoint(self) -> bool:
        """Get erased rows off this host's disk. If a reader prevents it, the scheduler will."""
        for _ in range(_CHECKPOINT_TRIES):
            with suppress(StoreError):
                if await self.on_store(lambda store: store.local.checkpoint()):
                    return True
            await asyncio.sleep(_POLL)
        return False

    async def keep_saving_lists(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_EVERY)
            await self.save_lists()

    async def save_lists(self) -> None:
        counts, users = self.recorder.take()
        if counts and self._store:
            try:
                await self.on_store(lambda store: add_lists(store.writer, counts, users.values()))
            except QuadwalkError:
                self.recorder.put_back(counts, users)
