"""Every failure as `{"detail": one line, "field": the part of the request at fault}`."""

from difflib import get_close_matches
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from quadwalk.errors import QuadwalkError
from quadwalk.service import limits
from quadwalk.service.registry import ReadOnlyError
from quadwalk.service.store import StoreError


class ErrorResponse(BaseModel):
    detail: str = Field(description="What is wrong, in one line.")
    field: str | None = Field(description="The part of the request at fault, if one is.")


class ApiError(Exception):
    def __init__(self, status: int, field: str | None, reason: str) -> None:
        self.status, self.field, self.reason = status, field, reason


Responses = dict[int | str, dict[str, Any]]


def documented(meanings: dict[int | str, str]) -> Responses:
    """A route's `responses`, from what each status means."""
    return {code: {"model": ErrorResponse, "description": text} for code, text in meanings.items()}


RESPONSES = documented(
    {
        400: "The body is not JSON or, in plain text, the URL or headers are too long.",
        401: "The API key is missing or wrong.",
        403: "The limited key may not call this; the service is read-only; or, with no key set, "
        "the request names another host or comes from another origin.",
        413: f"The body is {limits.TOO_LARGE}.",
        415: "The body was not sent as `application/json`.",
        422: "A field is unknown, missing or invalid; `field` names it. Nothing was changed.",
        "4XX": "There is no such route or method.",
    }
)
RESPONSES[400]["content"] = {"text/plain": {}}
STORE_RESPONSES = documented(
    {
        503: "The event log cannot be reached or written. Send the request again later.",
        507: "The disk is full. Send the request again later.",
    }
)


def _respond(status: int, field: str | None, reason: str, headers: Any = None) -> JSONResponse:
    # A field's name is the client's text, which may not even be valid Unicode.
    field = field and field[: limits.TEXT].encode(errors="replace").decode()
    detail = f"{field}: {reason}" if field else reason
    return JSONResponse({"detail": detail, "field": field}, status, headers)


async def _api_error(_: Request, error: ApiError) -> JSONResponse:
    return _respond(error.status, error.field, error.reason)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    place, *steps = first["loc"]
    if first["type"] == "json_invalid":
        return _respond(400, "body", f"not JSON: {first['ctx']['error']} at character {steps[0]}")
    if isinstance(error.body, bytes):
        return _respond(415, "Content-Type", "send the body as application/json")
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    reason = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        nearest = get_close_matches(str(steps[-1])[:50], _field_names(request.app) - {steps[-1]}, 1)
        reason = f"no such field; did you mean {nearest[0]!r}?" if nearest else "no such field"
    return _respond(422, field.removeprefix(".") or place, reason)


def _field_names(app: FastAPI) -> set[str]:
    schemas = app.openapi()["components"]["schemas"].values()
    return {name for schema in schemas for name in schema.get("properties", ())}


async def _library_error(_: Request, error: QuadwalkError) -> JSONResponse:
    return _respond(422, None, str(error))


async def _http(_: Request, error: HTTPException) -> JSONResponse:
    if error.status_code == 413:
        return _respond(413, "body", limits.TOO_LARGE)
    field = "body" if error.status_code == 400 else None
    return _respond(error.status_code, field, error.detail, error.headers)


async def _unwritable(_: Request, error: StoreError) -> JSONResponse:
    reason = f"the event log cannot be written ({error}); send this again later"
    return _respond(507 if error.is_full else 503, None, reason)


async def _read_only(_: Request, __: ReadOnlyError) -> JSONResponse:
    return _respond(403, None, "this service is read-only: it keeps no log and no results")


HANDLERS: dict[Any, Any] = {
    ApiError: _api_error,
    RequestValidationError: _invalid,
    QuadwalkError: _library_error,
    HTTPException: _http,
    ReadOnlyError: _read_only,
    StoreError: _unwritable,
}
