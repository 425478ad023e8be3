"""Starting and stopping the service's processes."""

import gc
import logging
import os
import shutil
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.io.atomic import sync
from quadwalk.io.modelfile import FORMAT_VERSION, read_arrays
from quadwalk.progress import log
from quadwalk.service import limits
from quadwalk.service.config import ServiceConfig
from quadwalk.service.folder import Folder
from quadwalk.service.jobs import leave_with_parent
from quadwalk.service.scheduler import RefitScheduler
from quadwalk.service.store import Store, prepare_store

with needs_extra("serve"):
    from filelock import FileLock, Timeout
    from uvicorn import Config
    from uvicorn.supervisors import Multiprocess

    from quadwalk.service.auth import ApiKeys, keys_for
    from quadwalk.service.protocol import BoundedProtocol

# A worker answers one request at a time, so these libraries' own threads would only contend.
_THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
_TEMPORARY = "quadwalk-serve-"
_held_locks: list[FileLock] = []  # a lock is released when it is collected


def serve(model: Path | None, host: str, port: int, **settings: Any) -> None:
    """Serve until interrupted. The settings are those of `ServiceConfig`."""
    keys = keys_for(host)
    for path in (None if settings["store"] else model, settings["challenger"]):
        if path and not path.is_file():
            raise QuadwalkError(f"{path}: there is no such model file")
    with ExitStack() as stack:
        listener = stack.enter_context(_listener(host, port))
        if model and not settings["read_only"]:
            folder = Folder.beside(model)
        else:
            folder = stack.enter_context(_temporary_folder())
        config = ServiceConfig(folder, model and model.absolute(), **settings)
        stack.enter_context(_claimed(folder))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder.run)  # read when it is imported
        with needs_extra("serve"):
            import_module("fastapi_swagger")
            from quadwalk.service.metrics import RefitMetrics
        if config.read_only and config.model:
            config = replace(config, model=_in_current_format(config.model, folder))
        else:
            prepare_store(folder, config.store)
            _set_trial(config)
            stack.enter_context(RefitScheduler(config, RefitMetrics()))
        _supervise(config, keys, listener, host)


@contextmanager
def _temporary_folder() -> Iterator[Folder]:
    """Those of killed services are removed first, as no erasure would ever reach them."""
    for log_file in Path(gettempdir()).glob(f"{_TEMPORARY}*/log.sqlite"):
        with suppress(Timeout, OSError), FileLock(Folder(log_file.parent).lock, blocking=False):
            shutil.rmtree(log_file.parent)
    with TemporaryDirectory(prefix=_TEMPORARY) as path:
        yield Folder(Path(path))


def _in_current_format(path: Path, folder: Folder) -> Path:
    """Converting an old model refits it, which each worker would otherwise do."""
    if read_arrays(path)[2].version == FORMAT_VERSION:
        return path
    from quadwalk.model import load

    load(path).save(converted := folder.copy("converted"))
    return converted


def _set_trial(config: ServiceConfig) -> None:
    """A host that says nothing of a trial follows the other hosts, if there can be any."""
    if config.share is not None or not config.store:
        with closing(Store(config.folder, config.store)) as store:
            file = config.challenger.name if config.challenger and config.share else None
            store.set_trial(file, config.share or 0)


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        before = list(self.processes)
        super().keep_subprocess_alive()
        for worker in set(before) - set(self.processes):
            log.error(f"A worker ended with code {worker.exitcode}; starting another")


def _supervise(config: ServiceConfig, keys: ApiKeys, listener: socket.socket, host: str) -> None:
    server = Config(
        partial(_worker, config, keys),
        factory=True,
        workers=config.workers,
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
    supervisor = _Supervisor(server, [listener])
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    log.info(f"Starting {config.workers} worker{'s' * (config.workers > 1)} at {url}")
    announce = partial(_announce, config, url, supervisor.should_exit)
    threading.Thread(target=announce, daemon=True).start()
    supervisor.run()
    failed = any(worker.exitcode and worker.exitcode > 0 for worker in supervisor.processes)
    if failed and not config.folder.warm_workers():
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
        raise QuadwalkError(
            f"{folder.path.with_suffix('')} is being served already; "
            "a further service needs a path of its own and a shared --store"
        ) from None
    except OSError as error:
        raise QuadwalkError(
            f"cannot keep the event log in {folder.path}: {error.strerror}; "
            "put the model in a folder that can be written, or give --read-only"
        ) from None
    with held:
        shutil.rmtree(folder.run, ignore_errors=True)
        folder.run.mkdir()
        folder.models.mkdir(exist_ok=True)
        try:
            yield
        finally:
            if is_new and not any(folder.models.iterdir()):
                shutil.rmtree(folder.path, ignore_errors=True)  # nothing was ever served


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise QuadwalkError(f"cannot listen on {host} port {port}: {reason}") from None


def _announce(config: ServiceConfig, url: str, stopping: threading.Event) -> None:
    while not stopping.wait(0.1):
        if config.folder.warm_workers() >= config.workers:
            log.info(f"Ready. The explorer is at {url}/ and the API at {url}/docs")
            return


def _worker(config: ServiceConfig, keys: ApiKeys) -> Any:
    leave_with_parent()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    log.setLevel(logging.ERROR)  # the model's notes on unknown ids belong in the responses
    from quadwalk.service.app import create_app

    app = create_app(config, keys, _worker_number(config.folder))
    gc.freeze()  # or each full collection would hold requests up while it reads every module
    return app


def _worker_number(folder: Folder) -> int:
    """The lowest free number. A replacement reuses its files, and so starts on a full disk."""
    for number in count():
        lock = FileLock(folder.run / f"worker-{number}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            _held_locks.append(lock)
            break
    return number
