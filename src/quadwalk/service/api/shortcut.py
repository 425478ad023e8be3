"""A short way to the busiest route: FastAPI's layers and query parsing cost as much as a list.

It calls the same function with the same checks. Whatever fails them goes the usual way.
"""

import re
from contextlib import suppress
from functools import lru_cache

from pydantic import TypeAdapter
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from quadwalk.service.api import asking
from quadwalk.service.api.faults import Refusal
from quadwalk.service.api.questions import Id, Rules

_ROUTE = next(r for r in asking.router.routes if getattr(r, "endpoint", None) is asking.recommend)
_PATH = re.compile(r"/v1/users/(.+)/recommendations")
_ID: TypeAdapter[str] = TypeAdapter(Id)
_LISTS = {"categories", "only", "exclude", "viewing"}
_LONGEST_QUERY = 1000  # bytes; this bounds the memory of remembered ones


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        if scope.get("method") == "GET" and (match := _PATH.fullmatch(scope["path"])):
            live, query = scope["state"]["live"], scope["query_string"]
            if live.warm.is_set() and len(query) <= _LONGEST_QUERY:
                scope["route"] = _ROUTE  # for the metrics
                with suppress(ValueError, Refusal):
                    user = _ID.validate_python(match[1])
                    respond = await asking.recommend(user, _rules(query), live)
        await respond(scope, receive, send)


@lru_cache(256)
def _rules(query: bytes) -> Rules:
    given = QueryParams(query)
    return Rules.model_validate({n: given.getlist(n) if n in _LISTS else given[n] for n in given})
