"""The command that serves a model over HTTP."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quadwalk.errors import QuadwalkError

_MOST_WORKERS = 8  # by default: each holds a few hundred megabytes of libraries
_DEFAULT_SHARE = 0.1
_MODEL_HELP = "A model written by `quadwalk fit`. A further host of a --store needs none."


def serve(
    model: Annotated[Path | None, Argument(metavar="MODEL", help=_MODEL_HELP)] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs QUADWALK_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[
        int | None, Option(min=1, help="Processes that answer. By default one a core, up to 8.")
    ] = None,
    refit_every: Annotated[
        float,
        Option(min=0, metavar="MINUTES", help="Refit on posted events this often; 0 on request."),
    ] = 60,
    retention: Annotated[
        float | None,
        Option(min=0, metavar="DAYS", help="Prune older events from the log, once in the model."),
    ] = None,
    store: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="QUADWALK_STORE",
            help="Keep the log in this PostgreSQL database, which several hosts can share.",
        ),
    ] = None,
    challenger: Annotated[
        Path | None, Option(metavar="OTHER", help="Run a trial of this model against MODEL.")
    ] = None,
    share: Annotated[
        float | None,
        Option(help="The share of users who meet the challenger: 0.1 by default; 0 ends a trial."),
    ] = None,
    read_only: Annotated[
        bool, Option("--read-only", metavar="", help="Keep no log, and refuse every change.")
    ] = False,
) -> None:
    """Serve live recommendations over HTTP, and a page that shows why.

    Posted events are kept in the folder MODEL.live, and refits rewrite MODEL.

    Examples:
      quadwalk serve shop.qw
      QUADWALK_API_KEY=... quadwalk serve shop.qw --host 0.0.0.0 --port 8080
      quadwalk serve shop.qw --store postgresql://shop@db/shop
      quadwalk serve shop.qw --challenger popular.qw --share 0.1
    """
    if not model and not store:
        raise QuadwalkError("give the MODEL to serve, or a --store that holds one")
    if store and not store.startswith(("postgresql://", "postgres://")):
        raise QuadwalkError("--store takes a URL that starts with postgresql://")
    if read_only and (store or challenger or retention is not None):
        raise QuadwalkError("--read-only keeps no log: drop --store, --challenger and --retention")
    if share is not None and not 0 <= share < 1:
        raise QuadwalkError("--share must be at least 0 and below 1, such as 0.1")
    if share and not challenger:
        raise QuadwalkError("--share needs a --challenger")
    if model and challenger and model.resolve() == challenger.resolve():
        raise QuadwalkError("the challenger needs a file of its own, as refits rewrite both")
    from quadwalk.kernels.threads import thread_count
    from quadwalk.service import server

    server.serve(
        model,
        host,
        port,
        challenger=challenger and challenger.absolute(),
        share=_DEFAULT_SHARE if challenger and share is None else share,
        store=store,
        read_only=read_only,
        workers=workers or min(thread_count(), _MOST_WORKERS),
        refit_seconds=60 * refit_every,
        retention_seconds=retention and 86_400 * retention,
    )


def forget_posted(model: Path, users: Iterable[str]) -> None:
    """Erase users from the log beside a model now, in case no service is running to do so.

    Any other log learns of the erasure from the model, when its service next loads that.
    """
    from quadwalk.service.folder import Folder
    from quadwalk.service.store import Store
    from quadwalk.service.store.database import FORMAT_VERSION
    from quadwalk.service.store.sqlite import SqliteDatabase

    folder = Folder.beside(model)
    if not folder.log.exists():
        return
    with closing(SqliteDatabase(folder.log)) as log:
        if log.version < FORMAT_VERSION or log.host_value("replica"):
            return
    with closing(Store(folder)) as store:
        for user in users:
            store.writer.forget(user)
        store.local.checkpoint()
