"""One worker's application: the API, the pages, and the routes that operators watch."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from fastapi_swagger import patch_fastapi
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import ASGIApp

from quadwalk.service import limits
from quadwalk.service.api import ROUTERS
from quadwalk.service.api.faults import HANDLERS
from quadwalk.service.api.shortcut import Shortcut
from quadwalk.service.folder import Folder
from quadwalk.service.guard import Guard
from quadwalk.service.live import Live
from quadwalk.service.metrics import Measured, exposition

_EXPLORER = Path(__file__).with_name("explorer")


def create_app(folder: Folder, key: str | None, workers: int) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        live = Live(folder)
        tasks = [asyncio.create_task(job) for job in (live.follow(), _mark_warm(live, folder))]
        yield {"live": live}
        for task in tasks:
            task.cancel()
        live.close()

    app = FastAPI(
        title="quadwalk",
        summary="Live recommendations, with reasons.",
        version=version("quadwalk"),
        routes=[route for router in ROUTERS for route in router.routes],
        lifespan=lifespan,
        exception_handlers=HANDLERS,
        max_body_size=limits.BODY,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    _add_probes(app, folder, workers)
    _add_pages(app)
    schema = app.openapi()
    if key:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return Measured(Guard(Shortcut(app), key), schema["paths"])


async def _mark_warm(live: Live, folder: Folder) -> None:
    await live.warm.wait()
    with suppress(OSError):
        folder.mark_warm(os.getpid())


def _add_probes(app: FastAPI, folder: Folder, workers: int) -> None:
    @app.get("/healthz", tags=["operations"])
    async def liveness() -> dict[str, str]:
        """The process answers."""
        return {"status": "alive"}

    @app.get("/readyz", tags=["operations"], responses={503: {"description": "Warming up"}})
    async def readiness(request: Request) -> JSONResponse:
        """Every worker has loaded the model and run its kernels."""
        if request.state.live.warm.is_set() and folder.warm_workers() >= workers:
            return JSONResponse({"status": "ready"})
        return JSONResponse({"status": "warming up"}, 503)

    @app.get("/metrics", tags=["operations"], response_class=Response)
    async def metrics(request: Request) -> Response:
        """Prometheus metrics, over all workers."""
        text = await asyncio.to_thread(exposition, request.state.live.log.state())
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _add_pages(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def explorer() -> FileResponse:
        return FileResponse(_EXPLORER / "index.html")

    app.mount("/explorer", StaticFiles(directory=_EXPLORER))
    # Swagger UI from a package: a script from a CDN would run with this origin's rights.
    patch_fastapi(
        app, redirect_from_root_to_docs=False, swagger_ui_parameters={"tryItOutEnabled": True}
    )
