"""A worker's view of the present: the served model, and what the log has added since."""

import asyncio
import secrets
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import polars as pl

from quadwalk.data.dataset import ITEM_SCHEMA
from quadwalk.errors import QuadwalkError
from quadwalk.model import Model, load
from quadwalk.progress import log
from quadwalk.service.folder import Folder
from quadwalk.service.limits import HISTORY
from quadwalk.service.store.sqlite import EventLog, LogState, UserLogStatus

T = TypeVar("T")

_POLL = 0.1  # seconds between looks for a new model
_NOBODY = f"visitor-{secrets.token_hex(16)}"  # stands in where no stored history may be used


class UserContext(NamedTuple):
    """The model that answers a request, and the request's user in the terms that it takes."""

    model: Model
    user: str  # a placeholder if the request names nobody, or the stored history is out of date
    history: list[dict[str, Any]] | None  # events to add to the stored history
    attributes: dict[str, Any] | None = None  # the user's, if posted since the last refit

    @property
    def is_known(self) -> bool:
        return bool(self.history) or self.model.has_user(self.user)


class ModelRegistry:
    """For the event loop's thread only. Writes, which wait for the disk, have their own."""

    def __init__(self, folder: Folder) -> None:
        self.log = EventLog(folder.log)
        self.warm = asyncio.Event()
        self.generation = 0
        self.position = 0
        self._folder = folder
        self._writes = EventLog(folder.log)
        self._writer = ThreadPoolExecutor(1)
        self._write_fault: str | None = None
        self._fitted: Model  # as loaded
        self._grown: Model  # with the items added since
        self._stocked: Model  # and without the hidden ones
        self._items_at: int | None = None
        self._stock_changes: int | None = None

    def close(self) -> None:
        self._writer.shutdown()
        self._writes.close()
        self.log.close()

    async def follow(self) -> None:
        """Load each new model, and change to it between two requests once it is warm."""
        refused = None
        while True:
            state = None
            try:
                state = self.log.state()
                if state.generation not in (self.generation, refused):
                    path = self._folder.copy(state.generation)
                    self._fitted = await asyncio.to_thread(lambda p: warm_up(load(p)), path)
                    self.generation, self.position = state.generation, state.position
                    self._items_at = None
                    self.warm.set()
            except Exception as error:
                refused = state and state.generation
                log.error(f"A worker could not load the model: {error}")
            await asyncio.sleep(_POLL)

    def model(self) -> Model:
        return self._model_at(self.log.state())

    def _model_at(self, state: LogState | UserLogStatus) -> Model:
        if state.items_at != self._items_at:
            added = logged_items(self.log, self.position).drop("position")
            added = added.with_columns(pl.col("categories").fill_null([]))
            self._grown = self._fitted.with_items(added) if len(added) else self._fitted
            self._items_at, self._stock_changes = state.items_at, None
        if state.stock_changes != self._stock_changes:
            hidden = self.log.hidden()
            self._stocked = self._grown.with_hidden(hidden) if hidden else self._grown
            self._stock_changes = state.stock_changes
        return self._stocked

    def context(self, user: str | None = None, posted: list[Any] | None = None) -> UserContext:
        """The user's logged events past the model's position, then any posted with the request."""
        user, history = user or _NOBODY, posted or []
        status = self.log.user_status(user, self.position)
        if status.has_events:
            history = self.log.events_of(user, self.position, HISTORY) + history
        stored = _NOBODY if status.is_forgotten else user
        return UserContext(self._model_at(status), stored, history or None)

    async def write(self, change: Callable[[EventLog], T]) -> T:
        """Make a change to the log, which is on disk when this returns."""
        loop = asyncio.get_running_loop()
        try:
            result = await loop.run_in_executor(self._writer, change, self._writes)
        except sqlite3.Error as error:
            if str(error) != self._write_fault:  # once, however many requests meet it
                log.error(f"The event log cannot be written: {error}")
            self._write_fault = str(error)
            raise
        self._write_fault = None
        return result


def logged_items(log: EventLog, after: int) -> pl.DataFrame:
    """Posted items and their positions; a title or categories never given are null."""
    return pl.DataFrame(log.items(after), {**ITEM_SCHEMA, "position": pl.Int64}, orient="row")


def warm_up(model: Model) -> Model:
    """Ask each kind of question once, so that no request waits for a kernel or an index."""
    item = model.items["item"][0]
    user = model.users[0] if len(model.users) else _NOBODY
    categories = model.items["categories"].explode().drop_nulls()[:1].to_list()
    for history in (None, [{"item": item}]):
        model.recommend_for(history, user=user)
        model.recommend_for(history, user=user, calibration=0.5, reasons=True)
        model.recommend_for(history, user=user, categories=categories, only=[item])
        model.explain(user, item, history=history)
        with suppress(QuadwalkError):  # fitted without ratings
            model.predict([(user, item)], history=history)
    model.similar(item)
    model.profile(user, history=[item])
    model.history(user, history=[item])
    return model
