"""Deciding when a served model changes, and keeping this host up to date with the store."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from quadwalk.errors import QuadwalkError
from quadwalk.progress import log
from quadwalk.service.config import ServiceConfig
from quadwalk.service.folder import file_digest, signature
from quadwalk.service.jobs import Job, run_job
from quadwalk.service.sources import can_serve, needs_reload, needs_write_back
from quadwalk.service.store import CHAMPION, Store, StoreError
from quadwalk.service.store.database import LogState

if TYPE_CHECKING:
    from quadwalk.service.metrics import RefitMetrics

_POLL = 0.2  # seconds; also about how long a change takes to reach the other hosts
_RETRY = 3  # seconds before a job that the store cut short is run again


class RefitScheduler:
    """Within its `with` block, two threads run: one follows the store, and one starts jobs."""

    def __init__(self, config: ServiceConfig, metrics: "RefitMetrics") -> None:
        self._config, self._metrics = config, metrics
        self._store = Store(config.folder, config.store)
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._follow),
            threading.Thread(target=self._repeat, args=(self._step, "Refits are held up")),
        ]
        self._last_seen: dict[str, str] = {}  # by role: the signature of the user's file
        self._failed: dict[str, tuple[str, str]] = {}  # by role: a file's signature, and the error
        self._unwritten: dict[str, tuple[str, str]] = {}  # by role: a model's digest, and the error
        self._last_refit = 0.0

    def __enter__(self) -> None:
        """Have models ready for the workers: the user's files, or else those served last."""
        self._drop_damaged_copies()
        waiting = False
        while not self._start():
            if not waiting:
                log.info("Waiting for another host to put a model in the store")
            waiting = True
            time.sleep(_POLL)
            self._store.pull()
        for thread in self._threads:
            thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._store.close()

    def _start(self) -> bool:
        store = self._store
        try:
            self._step(starting=True)
        except StoreError:
            if not self._has_copy(CHAMPION):
                raise
        for role, (_, error) in self._failed.items():
            if not can_serve(store, role):
                raise QuadwalkError(error)
        return self._has_copy(CHAMPION)

    def _repeat(self, step: Callable[[], None], trouble: str) -> None:
        """No error ends the thread, and one that persists is logged once."""
        last = None
        while not self._stopping.wait(_POLL):
            try:
                step()
                last = None
            except Exception as error:
                if str(error) != last and not self._stopping.is_set():
                    log.error(f"{trouble}: {error}")
                last = str(error)

    def _follow(self) -> None:
        with closing(Store(self._config.folder, self._config.store)) as store:
            checkpointed = 0

            def step() -> None:
                nonlocal checkpointed
                removed_at = store.local.state().removed_at
                if removed_at != checkpointed and store.local.checkpoint():
                    checkpointed = removed_at
                store.pull()

            self._repeat(step, "The store cannot be followed")

    def _step(self, starting: bool = False) -> None:
        store = self._store
        self._fetch_models()
        state = store.local.state()
        due = not starting and self._is_due(state)
        replaced = self._replaced_files(state, starting or due)
        if not starting and any(not settled for settled in replaced.values()):
            return  # a file may still be being copied
        if replaced or due or state.refitting:  # the last is left set by a host that died
            with store.primary.refit_lock() as held:
                if held:
                    self._change_models(list(replaced), starting)
        if not starting:
            self._write_files()
        self._show_errors()

    def _is_due(self, state: LogState) -> bool:
        now, every = time.time(), self._config.refit_seconds
        return state.refits_wanted > state.refits_done or any(
            0 < every < now - max(model.swapped, self._last_refit) and state.head > model.position
            for model in state.models.values()
        )

    def _replaced_files(self, state: LogState, retry: bool) -> dict[str, bool]:
        """The roles whose file is to be loaded, each with whether it has stopped changing."""
        replaced, files = {}, self._config.files(state)
        for role, path in files.items():
            seen = signature(path)
            settled, self._last_seen[role] = seen == self._last_seen.get(role), seen
            if not needs_reload(self._store, role, path):
                self._failed.pop(role, None)  # the sound file may have been moved back
            elif retry or role not in self._failed or self._failed[role][0] != seen:
                replaced[role] = settled
        self._failed = {role: failure for role, failure in self._failed.items() if role in files}
        return replaced

    def _change_models(self, replaced: list[str], starting: bool) -> None:
        """With the refit lock held. If this is cut short, any host can take the work over."""
        store = self._store
        store.set_state(refitting=1)
        self._fetch_models()
        state = store.local.state()
        for role in replaced:
            self._failed.pop(role, None)
            if error := self._run("start" if starting else "reload", role):
                self._failed[role] = self._last_seen[role], error
        if not starting and self._is_due(state):
            errors = [self._run("refit", role) for role in state.models]
            self._last_refit = time.time()
            error = next((_explained("refit", error) for error in errors if error), None)
            store.set_state(refits_done=state.refits_wanted, error=error)
        elif replaced and not self._failed and not starting:
            store.set_state(error=None)
        self._show_errors()
        store.set_state(refitting=0)

    def _write_files(self) -> None:
        state = self._store.local.state()
        for role, path in self._config.files(state).items():
            if not needs_write_back(self._store, role, path):
                self._unwritten.pop(role, None)
                continue
            digest, failure = state.models[role].digest, self._unwritten.get(role)
            if not (failure and failure[0] == digest) and (error := self._run("write", role)):
                self._unwritten[role] = digest, error

    def _run(self, job: Job, role: str) -> str | None:
        """Do a job, and return what went wrong."""
        self._metrics.running.set(job != "write")
        outcome = run_job(job, self._config, role, self._stopping)
        self._metrics.running.set(False)
        self._drop_old_copies()
        if outcome.is_transient:
            self._stopping.wait(_RETRY)
            raise StoreError(str(outcome.error))
        if outcome.note:
            log.info(outcome.note)
        kind = "refit" if job == "refit" else "reload"
        if outcome.error and job == "write":
            log.error(outcome.error)
        elif outcome.error and can_serve(self._store, role):
            log.error(_explained(kind, outcome.error))
        if job in ("refit", "reload") or (job == "start" and outcome.error):
            self._metrics.count(kind, "failed" if outcome.error else "done")
        return outcome.error

    def _show_errors(self) -> None:
        """A failed refit is every host's concern, and a bad file this host's alone."""
        local = self._store.local
        errors = [_explained("reload", error) for _, error in self._failed.values()]
        error = next(iter(errors + [error for _, error in self._unwritten.values()]), None)
        self._metrics.failing.set(bool(error or local.state().error))
        if error != local.host_value("error"):
            local.set_host_value("error", error)

    def _copies(self) -> dict[str, Path]:
        versions = self._store.local.state().models.items()
        return {role: self._config.folder.copy(version.digest) for role, version in versions}

    def _has_copy(self, role: str) -> bool:
        return role in (copies := self._copies()) and copies[role].exists()

    def _fetch_models(self) -> None:
        for version in self._store.local.state().models.values():
            if version.digest and not self._config.folder.copy(version.digest).exists():
                self._store.download(version.digest)
        self._drop_old_copies()

    def _drop_old_copies(self) -> None:
        versions = self._store.local.state().models.values()
        self._config.folder.drop_copies_except(version.digest for version in versions)

    def _drop_damaged_copies(self) -> None:
        for path in self._copies().values():
            if path.exists() and file_digest(path) != path.stem:
                path.unlink()


def _explained(kind: str, error: str) -> str:
    return f"The {kind} failed, so the previous model stays in service: {error}"
