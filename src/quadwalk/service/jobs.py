"""Running a refit or a reload in a process of its own, which may fail without harm to lists."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import closing
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from quadwalk.errors import QuadwalkError
from quadwalk.progress import log
from quadwalk.service.config import ServiceConfig
from quadwalk.service.sources import write_back
from quadwalk.service.store import Store, StoreError

# A start is a reload that no worker waits for yet.
Job = Literal["start", "reload", "refit", "write"]

_POLL = 0.25  # seconds


class JobOutcome(NamedTuple):
    note: str | None = None
    error: str | None = None
    is_transient: bool = False  # the store failed, or the service is stopping


def run_job(job: Job, config: ServiceConfig, role: str, stopping: threading.Event) -> JobOutcome:
    spawn = multiprocessing.get_context("spawn")
    try:
        receiver, sender = spawn.Pipe(duplex=False)
        with receiver:
            with sender:
                process = spawn.Process(target=_work, args=(job, config, role, sender))
                process.start()
            try:
                while not receiver.poll(_POLL):
                    if stopping.is_set():
                        return JobOutcome(error="the service is stopping", is_transient=True)
                return receiver.recv()
            except EOFError:
                process.join()
                cause = f"its process ended with code {process.exitcode}; is memory short?"
                return JobOutcome(error=cause)
            finally:
                process.terminate()
                process.join()
    except OSError as error:
        return JobOutcome(error=f"its process could not be started: {error}")


def leave_with_parent() -> None:
    """End this process when the one that started it ends, however abruptly."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _work(job: Job, config: ServiceConfig, role: str, sender: Connection) -> None:
    leave_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinding removes half-written files
    if job != "start" and hasattr(os, "nice"):
        os.nice(10)  # lists come first
    log.disabled = True
    try:
        with closing(Store(config.folder, config.store)) as store:
            outcome = JobOutcome(perform(job, config, role, store))
    except (QuadwalkError, OSError) as error:
        outcome = JobOutcome(error=str(error), is_transient=isinstance(error, StoreError))
    except Exception as error:
        outcome = JobOutcome(error=repr(error))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sender.send(outcome)


def perform(job: Job, config: ServiceConfig, role: str, store: Store) -> str | None:
    """Do a job in this process, and return a note on what was done."""
    note, path = None, config.files(store.local.state()).get(role)
    if job != "write":
        from quadwalk.service.refit import refit, reload  # imports Numba

        store.pull()
        if job == "refit":
            note = refit(store, role, config.retention_seconds)
        elif path:
            note = reload(store, role, path, warm=job == "reload")
    if path:
        write_back(store, role, path)
    return note
