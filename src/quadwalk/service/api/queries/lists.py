"""Routes that give a list for a place on a site. Each can be posted too, with a history."""

import asyncio
from typing import Any

import polars as pl
from fastapi import Request, Response

from quadwalk.service.api.dependencies import (
    PathId,
    Registry,
    new_router,
    parse_query,
    query_docs,
    registry_of,
)
from quadwalk.service.api.errors import documented
from quadwalk.service.api.lists import list_response
from quadwalk.service.api.queries import responses
from quadwalk.service.api.queries.calls import (
    ask,
    require_any,
    rules_of,
    unknown_items,
    visitor_of,
    with_categories,
)
from quadwalk.service.api.queries.requests import (
    AudienceBody,
    AudienceParams,
    ListBody,
    PersonalParams,
    PlaceBody,
    PlaceParams,
    RankBody,
    RuleParams,
    TrendingBody,
)
from quadwalk.service.api.responses import table_response
from quadwalk.service.registry import ModelRegistry, UserContext

router = new_router("lists")

_PERSONAL: dict[str, Any] = {
    "response_model": responses.Recommendations,
    "openapi_extra": query_docs(PersonalParams),
}
_PLACE: dict[str, Any] = _PERSONAL | {"openapi_extra": query_docs(PlaceParams)}
_NO_ITEM = documented({404: "The model knows none of the items asked about."})


@router.get("/users/{user:id}/recommendations", **_PERSONAL)
async def recommend(user: PathId, request: Request) -> Response:
    """A user's list, shaped by every event posted so far. An unknown user gets popular items."""
    registry = await registry_of(request)
    return _personal(registry.context(user), parse_query(PersonalParams, request))


@router.post("/recommendations", response_model=responses.Recommendations)
async def recommend_for(body: ListBody, registry: Registry) -> Response:
    """A list for a posted history or attributes. Neither is stored."""
    return _personal(registry.context(body.user, body.history), body)


@router.post("/rank", response_model=responses.Recommendations)
async def rank(body: RankBody, registry: Registry) -> Response:
    """The candidates that the rules allow, in this user's order."""
    context = registry.context(body.user, body.history)
    keywords = visitor_of(context, body) | rules_of(body)
    table = ask(context.model.rank, candidates=body.candidates, **keywords)
    return _respond(context, "recommendations", table.head(body.k), body, body.candidates)


@router.get("/items/{item:id}/similar", responses=_NO_ITEM, **_PLACE)
async def similar(item: PathId, request: Request) -> Response:
    """Alternatives to this item."""
    params = parse_query(PlaceParams, request)
    return _place((await registry_of(request)).context(params.user), "similar", params, [item])


@router.post("/similar", responses=_NO_ITEM, response_model=responses.Recommendations)
async def similar_to(body: PlaceBody, registry: Registry) -> Response:
    """Alternatives to several items."""
    return _place(registry.context(body.user, body.history), "similar", body, body.items)


@router.get("/items/{item:id}/together", responses=_NO_ITEM, **_PLACE)
async def together(item: PathId, request: Request) -> Response:
    """What is bought with this item."""
    params = parse_query(PlaceParams, request)
    return _place((await registry_of(request)).context(params.user), "together", params, [item])


@router.post("/together", responses=_NO_ITEM, response_model=responses.Recommendations)
async def together_with(body: PlaceBody, registry: Registry) -> Response:
    """What is bought with a cart."""
    return _place(registry.context(body.user, body.history), "together", body, body.items)


@router.get("/trending", **_PLACE)
async def trending(request: Request) -> Response:
    """What was rising at the last refit, and then what is popular."""
    params = parse_query(PlaceParams, request)
    return _place((await registry_of(request)).context(params.user), "trending", params, [])


@router.post("/trending", response_model=responses.Recommendations)
async def trending_for(body: TrendingBody, registry: Registry) -> Response:
    """What is rising, for a posted history or under long rules."""
    return _place(registry.context(body.user, body.history), "trending", body, [])


@router.get(
    "/items/{item:id}/audience",
    response_model=responses.AudienceList,
    responses=_NO_ITEM,
    openapi_extra=query_docs(AudienceParams),
)
async def audience(item: PathId, request: Request) -> Response:
    """The users most likely to take this item, as of the last refit. The rules apply to users."""
    params = parse_query(AudienceParams, request)
    return await _audience(await registry_of(request), [item], params)


@router.post("/audience", response_model=responses.AudienceList, responses=_NO_ITEM)
async def audience_for(body: AudienceBody, registry: Registry) -> Response:
    """The users most likely to take any of these items."""
    return await _audience(registry, body.items, body)


def _personal(context: UserContext, params: PersonalParams) -> Response:
    keywords = visitor_of(context, params) | rules_of(params)
    table = ask(context.model.recommend_for, k=params.k, **keywords)
    return _respond(context, "recommendations", table, params, [])


def _place(context: UserContext, place: Any, params: RuleParams, items: list[str]) -> Response:
    subjects = [require_any(context.model, items)] if items else []
    keywords = visitor_of(context, params) | rules_of(params)
    table = ask(getattr(context.model, place), *subjects, k=params.k, **keywords)
    return _respond(context, place, table, params, items)


def _respond(
    context: UserContext, place: Any, table: pl.DataFrame, params: RuleParams, items: list[str]
) -> Response:
    unknown = unknown_items(context, items, params.viewing, params.only)
    table = with_categories(context.model, table) if params.details else table
    return list_response(context, place, table, params.preview, unknown_items=unknown)


async def _audience(registry: ModelRegistry, items: list[str], params: AudienceParams) -> Response:
    context, rules = registry.context(), rules_of(params)
    require_any(context.model, items)
    while True:
        # It reads every user's history, so it runs in a thread while lists go on.
        table = await asyncio.to_thread(ask, context.model.audience, items, k=params.k, **rules)
        if not (erased := registry.erased_among(table["user"])):
            return table_response("users", table, unknown_items=unknown_items(context, items))
        rules["exclude"] = [*rules.get("exclude", ()), *erased]
