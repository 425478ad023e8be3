"""What the routes share."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request
from starlette.convertors import PathConvertor, register_url_convertor

from quadwalk.model import Model
from quadwalk.service.api.faults import RESPONSES
from quadwalk.service.api.questions import Id
from quadwalk.service.live import Live


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # slashes and line breaks too


register_url_convertor("id", _AnyText())


def new_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], responses=RESPONSES)


async def live_of(request: Request) -> Live:
    """A request that comes before the model is warm waits for it."""
    live: Live = request.scope["state"]["live"]
    await live.warm.wait()
    return live


Now = Annotated[Live, Depends(live_of)]
PathId = Annotated[Id, Path(description="Any id, percent-encoded.")]


def unknown_among(model: Model, items: Iterable[str]) -> list[str]:
    return [item for item in dict.fromkeys(items) if not model.has_item(item)]
