"""Starting and stopping the service's processes."""

import logging
import os
import shutil
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.io.atomic import sync
from quadwalk.progress import log
from quadwalk.service import limits
from quadwalk.service.folder import Folder
from quadwalk.service.scheduler import RefitScheduler, leave_with_parent

with needs_extra("serve"):
    from filelock import FileLock, Timeout
    from uvicorn import Config
    from uvicorn.supervisors import Multiprocess

    from quadwalk.service.auth import KEY_VARIABLE, is_loopback
    from quadwalk.service.protocol import BoundedProtocol

# A worker answers one request at a time, so these libraries' own threads would only contend.
_THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")


def serve(model: Path, host: str, port: int, workers: int, refit_minutes: float) -> None:
    """Serve until interrupted."""
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if not key and not is_loopback(host):
        raise QuadwalkError(
            f"serving on {host or 'every address'} lets other machines in, so it needs an API key: "
            f"set {KEY_VARIABLE} to a long random text"
        )
    if key and not (key.isascii() and key.isprintable()):
        raise QuadwalkError(f"{KEY_VARIABLE} must be printable ASCII, as it travels in a header")
    folder = Folder(model.absolute())
    if not model.is_file():
        raise QuadwalkError(f"{model}: there is no such model file")

    with _listener(host, port) as listener, _claimed(folder):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder.run)  # read when it is imported
        with needs_extra("serve"):
            import_module("fastapi_swagger")
            from quadwalk.service.metrics import RefitMetrics
        config = Config(
            partial(_worker, folder, key, workers),
            factory=True,
            workers=workers,
            lifespan="on",
            http=BoundedProtocol,
            ws="none",
            log_level="error",
            access_log=False,  # paths hold users' ids
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=limits.WAIT,
            # One worker may accept a whole pool of connections; renewing them spreads the load.
            limit_connection_max_age=limits.CONNECTION_AGE,
            timeout_graceful_shutdown=10,
            timeout_worker_healthcheck=60,
        )
        with RefitScheduler(folder, 60 * refit_minutes, RefitMetrics()):
            supervisor = Multiprocess(config, [listener])
            where = f"[{host}]" if ":" in host else host
            url = f"http://{where}:{listener.getsockname()[1]}"
            log.info(f"Starting {workers} worker{'s' * (workers > 1)} at {url}")
            wait = partial(_announce, folder, workers, url, supervisor.should_exit)
            threading.Thread(target=wait, daemon=True).start()
            supervisor.run()
    if not folder.warm_workers() and any(
        p.exitcode and p.exitcode > 0 for p in supervisor.processes
    ):
        raise QuadwalkError("the workers could not start")


@contextmanager
def _claimed(folder: Folder) -> Iterator[None]:
    """Make the service's folder, and keep a second service out of it."""
    is_new = not folder.path.exists()
    try:
        folder.path.mkdir(0o700, exist_ok=True)
        if is_new and os.name == "posix":  # SQLite syncs this folder, but not the one that holds it
            sync(folder.path.parent)
        held = FileLock(folder.lock).acquire(timeout=2)
    except Timeout:
        raise QuadwalkError(f"{folder.model} is being served already") from None
    except OSError as error:
        raise QuadwalkError(
            f"cannot keep the event log in {folder.path}: {error.strerror}; "
            "put the model in a folder that can be written"
        ) from None
    with held:
        shutil.rmtree(folder.run, ignore_errors=True)
        folder.run.mkdir()
        folder.copy(0).parent.mkdir(exist_ok=True)
        try:
            yield
        finally:
            if is_new and not any(folder.copy(0).parent.iterdir()):
                shutil.rmtree(folder.path, ignore_errors=True)  # it was no model: leave no litter


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise QuadwalkError(f"cannot listen on {host} port {port}: {reason}") from None


def _announce(folder: Folder, workers: int, url: str, stopping: threading.Event) -> None:
    while not stopping.wait(0.1):
        if folder.warm_workers() >= workers:
            log.info(f"Ready. The explorer is at {url}/ and the API at {url}/docs")
            return


def _worker(folder: Folder, key: str | None, workers: int) -> Any:
    leave_with_parent()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    log.setLevel(logging.ERROR)  # the model's notes on unknown ids belong in the responses
    from quadwalk.service.app import create_app

    return create_app(folder, key, workers)
