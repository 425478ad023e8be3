"""Deciding when the served model changes. The work is done in a process of its own."""

import multiprocessing
import os
import signal
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Literal

from quadwalk.errors import QuadwalkError
from quadwalk.progress import log
from quadwalk.service.folder import Folder, signature
from quadwalk.service.store.sqlite import EventLog

if TYPE_CHECKING:
    from quadwalk.service.metrics import RefitMetrics

Job = Literal["start", "reload", "refit"]

_POLL = 0.25  # seconds


class RefitScheduler:
    def __init__(self, folder: Folder, every: float, metrics: "RefitMetrics") -> None:
        """`every` is the seconds between refits, or 0 for none but those requested."""
        self._folder, self._every, self._metrics = folder, every, metrics
        self._log = EventLog(folder.log)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._refused: str | None = None  # the signature of a file that could not be taken up
        self._last_seen: str | None = None
        self._last_tried = 0.0
        self._error: str | None = None

    def __enter__(self) -> None:
        """Have a model ready for the workers: the user's file, or else the one served last."""
        error = self._run("start")
        if error and not self._folder.copy(self._log.state().generation).exists():
            raise QuadwalkError(error)
        self._record("start", error)
        self._show(refitting=False)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._log.close()

    def _watch(self) -> None:
        while not self._stopping.wait(_POLL):
            with suppress(sqlite3.Error):  # as on a full disk, which the workers report
                self._look()

    def _look(self) -> None:
        state, seen = self._log.state(), signature(self._folder.model)
        if self._refused and seen == state.source:
            self._refused = self._error = None  # the sound file has been moved back
        if state.refitting or state.error != self._error:
            self._show(refitting=False)  # the disk was full when the last job ended
        settled, self._last_seen = seen == self._last_seen, seen
        overdue = 0 < self._every < time.time() - max(state.swapped, self._last_tried)
        due = state.refit_wanted or (overdue and state.head > state.position)
        replaced = seen != state.source and (due or seen != self._refused)
        if replaced and not settled:
            return  # it may still be being copied
        if state.refit_wanted:
            self._log.set(refit_wanted=0, refitting=1)
        if replaced:
            self._show(refitting=True)
            self._record("reload", self._run("reload"))
        if due:
            self._show(refitting=True)
            self._record("refit", self._run("refit"))
            self._last_tried = time.time()
        if replaced or due:
            self._show(refitting=False)

    def _show(self, refitting: bool) -> None:
        self._metrics.show(refitting, failing=self._error is not None)
        with suppress(sqlite3.Error):
            self._log.set(refitting=refitting, error=self._error)

    def _run(self, job: Job) -> str | None:
        """Do a job, and return what went wrong."""
        before = signature(self._folder.model)
        spawn = multiprocessing.get_context("spawn")
        answers, answer = spawn.Pipe(duplex=False)
        process = spawn.Process(target=_work, args=(job, self._folder, answer))
        process.start()
        answer.close()
        note, error = None, None
        try:
            while not (answers.poll(_POLL) or self._stopping.is_set()):
                pass
            if answers.poll():
                note, error = answers.recv()
        except EOFError:
            process.join()
            error = f"its process ended with code {process.exitcode}; is memory short?"
        finally:
            process.terminate()
            process.join()
            answers.close()
        if note:
            log.info(note)
        if job != "refit":
            self._refused = before if error else None
        with suppress(OSError):  # some systems keep a file until the workers let go of it
            self._folder.drop_copies_except(self._log.state().generation)
        return error

    def _record(self, job: Job, error: str | None) -> None:
        if self._stopping.is_set():
            return
        kind = "refit" if job == "refit" else "reload"
        if error:
            self._error = f"The {kind} failed, so the previous model stays in service: {error}"
            log.error(self._error)
        elif not self._refused:  # or else the user's file is still unusable
            self._error = None
        if error or job != "start":
            self._metrics.count(kind, "failed" if error else "done")


def leave_with_parent() -> None:
    """End this process when the one that started it ends, however abruptly."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _work(job: Job, folder: Folder, answer: Connection) -> None:
    leave_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinding removes half-written files
    if job != "start" and hasattr(os, "nice"):
        os.nice(10)  # lists come first
    log.disabled = True
    note, error = None, None
    try:
        from quadwalk.service.refit import refit, reload

        note = refit(folder) if job == "refit" else reload(folder, warm=job == "reload")
    except (QuadwalkError, OSError, sqlite3.Error) as cause:
        error = str(cause)
    except Exception as cause:
        error = repr(cause)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    answer.send((note, error))
