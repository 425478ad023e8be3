"""What the routes share."""

from collections.abc import Callable, Coroutine, Iterable
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import QueryParams

from quadwalk.model import Model
from quadwalk.service.api.faults import RESPONSES
from quadwalk.service.api.questions import Id, Rules
from quadwalk.service.live import Live

_ID: TypeAdapter[str] = TypeAdapter(Id)
_LISTS = {"categories", "only", "exclude", "viewing"}


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # slashes and line breaks too


register_url_convertor("id", _AnyText())


def new_router(tag: str, route_class: type[APIRoute] = APIRoute) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], responses=RESPONSES, route_class=route_class)


async def live_of(request: Request) -> Live:
    """A request that comes before the model is warm waits for it."""
    live: Live = request.scope["state"]["live"]
    await live.warm.wait()
    return live


Now = Annotated[Live, Depends(live_of)]
PathId = Annotated[Id, Path(description="Any id, percent-encoded.")]


class ListRoute(APIRoute):
    """FastAPI works out a query field by field on every request, at about the cost of a list.

    Here it is checked in one step, and remembered. Whatever fails that gets the usual treatment.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        async def quick(request: Request) -> Response:
            query = request.scope["query_string"]
            try:
                user = _ID.validate_python(request.path_params["user"])
                rules = (_remembered_rules if len(query) < 1000 else _rules)(query)
            except ValidationError:
                return await usual(request)
            return await self.endpoint(user, rules, await live_of(request))

        return quick


def _rules(query: bytes) -> Rules:
    given = QueryParams(query)
    return Rules.model_validate({n: given.getlist(n) if n in _LISTS else given[n] for n in given})


_remembered_rules = lru_cache(256)(_rules)


def unknown_among(model: Model, items: Iterable[str]) -> list[str]:
    return [item for item in dict.fromkeys(items) if not model.has_item(item)]
