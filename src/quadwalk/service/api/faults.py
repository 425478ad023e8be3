"""Every failure as `{"detail": one line, "field": the part of the request at fault}`."""

import sqlite3
from difflib import get_close_matches
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from quadwalk.errors import QuadwalkError
from quadwalk.service import limits
from quadwalk.service.api.questions import FIELD_NAMES


class Fault(BaseModel):
    detail: str
    field: str | None


class Refusal(Exception):
    def __init__(self, status: int, field: str | None, reason: str) -> None:
        self.status, self.field, self.reason = status, field, reason


RESPONSES: dict[int | str, dict[str, Any]] = {
    400: {
        "model": Fault,
        "content": {"text/plain": {}},
        "description": "The body is not JSON or, in plain text, the URL or headers are too long.",
    },
    "4XX": {"model": Fault, "description": "The request is at fault."},
    "5XX": {"model": Fault, "description": "The event log cannot be written."},
}


def _respond(status: int, field: str | None, reason: str, headers: Any = None) -> JSONResponse:
    # A field's name is the client's text, which may not even be valid Unicode.
    field = field and field[: limits.TEXT].encode(errors="replace").decode()
    detail = f"{field}: {reason}" if field else reason
    return JSONResponse({"detail": detail, "field": field}, status, headers)


async def _refused(_: Request, fault: Refusal) -> JSONResponse:
    return _respond(fault.status, fault.field, fault.reason)


async def _invalid(request: Request, fault: RequestValidationError) -> JSONResponse:
    first = fault.errors()[0]
    place, *steps = first["loc"]
    if first["type"] == "json_invalid":
        return _respond(400, "body", f"not JSON: {first['ctx']['error']} at character {steps[0]}")
    if isinstance(fault.body, bytes):
        return _respond(415, "Content-Type", "send the body as application/json")
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    reason = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        nearest = get_close_matches(str(steps[-1])[:50], FIELD_NAMES - {steps[-1]}, 1)
        reason = f"no such field; did you mean {nearest[0]!r}?" if nearest else "no such field"
    return _respond(422, field.removeprefix(".") or place, reason)


async def _unanswerable(_: Request, fault: QuadwalkError) -> JSONResponse:
    return _respond(422, None, str(fault))


async def _http(_: Request, fault: HTTPException) -> JSONResponse:
    if fault.status_code == 413:
        return _respond(413, "body", limits.TOO_LARGE)
    field = "body" if fault.status_code == 400 else None
    return _respond(fault.status_code, field, fault.detail, fault.headers)


async def _unwritable(_: Request, fault: sqlite3.Error) -> JSONResponse:
    is_full = getattr(fault, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    reason = f"the event log cannot be written ({fault}); send this again later"
    return _respond(507 if is_full else 503, None, reason)


HANDLERS: dict[Any, Any] = {
    Refusal: _refused,
    RequestValidationError: _invalid,
    QuadwalkError: _unanswerable,
    HTTPException: _http,
    sqlite3.Error: _unwritable,
}
