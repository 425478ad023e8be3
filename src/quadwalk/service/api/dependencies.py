"""What the routes share: their router, the registry, and parsers of the URL."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import QueryParams

from quadwalk.model import Model
from quadwalk.service.api.errors import RESPONSES, STORE_RESPONSES
from quadwalk.service.api.fields import Id
from quadwalk.service.registry import ModelRegistry

Params = TypeVar("Params", bound=BaseModel)


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # slashes and line breaks too


register_url_convertor("id", _AnyText())


def new_router(tag: str, uses_store: bool = False) -> APIRouter:
    responses = RESPONSES | (STORE_RESPONSES if uses_store else {})
    return APIRouter(prefix="/v1", tags=[tag], responses=responses)


async def registry_of(request: Request) -> ModelRegistry:
    """A request that comes before the model is warm waits for it."""
    registry: ModelRegistry = request.scope["state"]["registry"]
    await registry.warm.wait()
    return registry


Registry = Annotated[ModelRegistry, Depends(registry_of)]
PathId = Annotated[Id, Path(description="The id, as it is in your data.")]


def parse_query(kind: type[Params], request: Request) -> Params:
    """The query string as a frozen model, for busy routes; `query_docs` documents it.

    FastAPI's `Query()` inspects every field's type on each request, which takes about 85 µs for
    eight fields: a fifth of the time of a list.
    """
    return _parse_query(kind, request.scope["query_string"])


def query_docs(kind: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `parse_query`."""
    schema = kind.model_json_schema()
    return {
        "parameters": [
            {
                "name": name,
                "in": "query",
                "required": name in schema.get("required", ()),
                "description": field.get("description", ""),
                "schema": _in_url(field),
            }
            for name, field in schema["properties"].items()
        ]
    }


def _in_url(field: dict[str, Any]) -> dict[str, Any]:
    """A field's schema without null and objects, which a query string cannot hold."""
    options = [o for o in field.get("anyOf", [field]) if o.get("type") not in ("null", "object")]
    return options[0] if len(options) == 1 else {"anyOf": options}


@lru_cache(128)  # a site sends few distinct queries, and each is at most limits.HEAD bytes
def _parse_query(kind: Any, query: bytes) -> Any:
    given, lists = QueryParams(query), _list_fields(kind)
    try:
        return kind.model_validate({n: given.getlist(n) if n in lists else given[n] for n in given})
    except ValidationError as invalid:
        errors = [{**error, "loc": ("query", *error["loc"])} for error in invalid.errors()]
        raise RequestValidationError(errors) from None


@lru_cache
def _list_fields(kind: Any) -> set[str]:
    return {
        name
        for name, field in kind.model_json_schema()["properties"].items()
        if any(option.get("type") == "array" for option in field.get("anyOf", [field]))
    }


def unknown_among(model: Model, items: Iterable[str]) -> list[str]:
    return [item for item in dict.fromkeys(items) if not model.has_item(item)]
