"""The command that serves a model over HTTP."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from quadwalk.cli.options import ModelPath
from quadwalk.errors import QuadwalkError

_MOST_WORKERS = 8  # by default: each holds a few hundred megabytes of libraries


def serve(
    model: ModelPath,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs QUADWALK_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[
        int | None, Option(min=1, help="Processes that answer. By default one a core, up to 8.")
    ] = None,
    refit_every: Annotated[
        float,
        Option(min=0, metavar="MINUTES", help="Fold in posted events this often; 0 on request."),
    ] = 60,
) -> None:
    """Serve live recommendations over HTTP, and a page that shows why.

    Posted events are kept in the folder MODEL.live, and refits rewrite MODEL.

    Examples:
      quadwalk serve shop.qw
      QUADWALK_API_KEY=... quadwalk serve shop.qw --host 0.0.0.0 --port 8080
    """
    from quadwalk.kernels.threads import thread_count
    from quadwalk.service import server

    server.serve(model, host, port, workers or min(thread_count(), _MOST_WORKERS), refit_every)


def forget_posted(model: Path, users: Iterable[str]) -> None:
    """Erase users from the model's event log, if it has one, lest a replay bring them back."""
    import sqlite3

    from quadwalk.io import as_id
    from quadwalk.service.folder import Folder
    from quadwalk.service.store.sqlite import EventLog

    if users and (path := Folder(model).log).exists():
        try:
            with closing(EventLog(path)) as log:
                for user in users:
                    log.forget(as_id(user))
        except sqlite3.Error as error:
            raise QuadwalkError(f"{path}: the event log cannot be written: {error}") from None
