"""One worker's application: the API, the pages, and the routes that operators watch."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import ASGIApp

from quadwalk.service.api import ROUTERS
from quadwalk.service.api.dependencies import Registry
from quadwalk.service.api.errors import HANDLERS
from quadwalk.service.api.examples import DESCRIPTION, Sample, sample_of, with_examples
from quadwalk.service.auth import ApiKeys, AuthMiddleware
from quadwalk.service.config import ServiceConfig
from quadwalk.service.metrics import MetricsMiddleware, exposition
from quadwalk.service.registry import ModelRegistry
from quadwalk.service.results import place_totals
from quadwalk.service.store import StoreError

_EXPLORER = Path(__file__).with_name("explorer")


def create_app(config: ServiceConfig, keys: ApiKeys, worker: int) -> ASGIApp:
    registry = ModelRegistry(config)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        jobs = registry.follow(), registry.keep_saving_lists(), _mark_warm(registry, config, worker)
        tasks = [asyncio.create_task(job) for job in jobs]
        yield {"registry": registry}
        for task in tasks:
            task.cancel()
        await registry.close()

    app = FastAPI(
        title="quadwalk",
        summary="Live recommendations, with reasons.",
        description=DESCRIPTION,
        version=version("quadwalk"),
        routes=[route for router in ROUTERS for route in router.routes],
        lifespan=lifespan,
        exception_handlers=HANDLERS,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # paths hold users' ids
        redirect_slashes=False,
        openapi_url=None,  # and so no pages either; `_add_pages` has them
        servers=[{"url": "."}],  # relative, so that /docs works behind a proxy's path prefix
    )
    _add_probes(app, config, registry)
    _add_pages(app, keys)
    schema = app.openapi()
    if keys.full:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return MetricsMiddleware(AuthMiddleware(app, keys), schema["paths"], worker)


async def _mark_warm(registry: ModelRegistry, config: ServiceConfig, worker: int) -> None:
    await registry.warm.wait()
    with suppress(OSError):
        config.folder.mark_warm(worker)


def _add_probes(app: FastAPI, config: ServiceConfig, registry: ModelRegistry) -> None:
    @app.get("/healthz", tags=["operations"])
    async def liveness() -> dict[str, str]:
        """The process answers."""
        return {"status": "alive"}

    @app.get("/readyz", tags=["operations"], responses={503: {"description": "Warming up"}})
    async def readiness() -> JSONResponse:
        """Every worker has loaded the model and run its kernels."""
        if registry.warm.is_set() and config.folder.warm_workers() >= config.workers:
            return JSONResponse({"status": "ready"})
        return JSONResponse({"status": "warming up"}, 503)

    @app.get("/metrics", tags=["operations"], response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics, over all workers."""
        totals = []
        with suppress(StoreError):  # the other metrics matter most while the store is down
            if not config.read_only:
                totals = await registry.on_store(lambda store: place_totals(store.primary))
        text = await asyncio.to_thread(exposition, registry.log.db.state(), totals)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _add_pages(app: FastAPI, keys: ApiKeys) -> None:
    @app.get("/", include_in_schema=False)
    async def explorer() -> FileResponse:
        return FileResponse(_EXPLORER / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(_EXPLORER / "docs.html")

    @app.get("/examples.json", include_in_schema=False)
    async def schema_with_real_ids(registry: Registry) -> JSONResponse:
        return JSONResponse(with_examples(app.openapi(), sample_of(registry)))

    @app.get("/openapi.json", include_in_schema=False)
    async def schema(registry: Registry) -> JSONResponse:
        """This path needs no key, so where there is one it must show no real id."""
        sample = Sample() if keys.full else sample_of(registry)
        return JSONResponse(with_examples(app.openapi(), sample))

    app.mount("/explorer", StaticFiles(directory=_EXPLORER))
    # Swagger UI from a package: a script from a CDN would run with this origin's rights.
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
