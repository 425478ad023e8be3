"""Routes that query the model. Each about a user can also be posted, with a history of its own."""

from collections.abc import Callable
from typing import Annotated, Any

import polars as pl
from fastapi import Query, Request, Response

from quadwalk.errors import QuadwalkError, UnknownError
from quadwalk.model import Model
from quadwalk.service.api import query_responses as responses
from quadwalk.service.api.dependencies import (
    PathId,
    Registry,
    new_router,
    parse_query,
    query_docs,
    registry_of,
    unknown_among,
)
from quadwalk.service.api.errors import ApiError
from quadwalk.service.api.lists import list_response
from quadwalk.service.api.query_requests import (
    ExplanationBody,
    ExplanationParams,
    FilterParams,
    ListBody,
    PredictionBody,
    PredictionParams,
    RuleParams,
    UserBody,
)
from quadwalk.service.api.responses import table_response
from quadwalk.service.registry import ModelRegistry, UserContext

router = new_router("queries")


@router.get(
    "/users/{user:id}/recommendations",
    response_model=responses.Recommendations,
    openapi_extra=query_docs(RuleParams),
)
async def recommend(user: PathId, request: Request) -> Response:
    """A user's list, shaped by every event posted so far. An unknown user gets popular items."""
    registry = await registry_of(request)
    return _list(registry.context(user), parse_query(RuleParams, request))


@router.post("/recommendations", response_model=responses.Recommendations)
async def recommend_for(body: ListBody, registry: Registry) -> Response:
    """A list for a posted history. The history is not stored."""
    return _list(registry.context(body.user, body.history), body)


@router.get(
    "/items/{item:id}/similar",
    response_model=responses.Recommendations,
    openapi_extra=query_docs(FilterParams),
)
async def similar(item: PathId, request: Request) -> Response:
    """Items like this one."""
    context, filters = (await registry_of(request)).context(), parse_query(FilterParams, request)
    _require_item(context.model, item)
    table = _filtered(context.model, filters, context.model.similar, item)
    return list_response(context, "similar", table, unknown_items=_unknown(context, filters.only))


@router.get("/users/{user:id}/history", response_model=responses.UserHistory)
async def history(user: PathId, registry: Registry) -> Response:
    """The user's items, newest first."""
    return _history(_known_user(registry, user))


@router.post("/history", response_model=responses.UserHistory)
async def history_for(body: UserBody, registry: Registry) -> Response:
    """A posted history as the model sees it."""
    return _history(registry.context(body.user, body.history))


@router.get("/users/{user:id}/profile", response_model=responses.Profile)
async def profile(user: PathId, registry: Registry) -> Response:
    """The user's categories and their shares, largest first."""
    return _profile(_known_user(registry, user))


@router.post("/profile", response_model=responses.Profile)
async def profile_for(body: UserBody, registry: Registry) -> Response:
    """The categories of a posted history."""
    return _profile(registry.context(body.user, body.history))


@router.get("/users/{user:id}/explanation", response_model=responses.Explanation)
async def explain(
    user: PathId, params: Annotated[ExplanationParams, Query()], registry: Registry
) -> Response:
    """The parts that sum to an item's score for the user."""
    return _explanation(registry.context(user), params)


@router.post("/explanation", response_model=responses.Explanation)
async def explain_for(body: ExplanationBody, registry: Registry) -> Response:
    """The parts that sum to an item's score for a posted history."""
    return _explanation(registry.context(body.user, body.history), body)


@router.get("/users/{user:id}/predictions", response_model=responses.Predictions)
async def predict(
    user: PathId, params: Annotated[PredictionParams, Query()], registry: Registry
) -> Response:
    """The rating that the user would give each item."""
    return _predictions(registry.context(user), params.item)


@router.post("/predictions", response_model=responses.Predictions)
async def predict_for(body: PredictionBody, registry: Registry) -> Response:
    """The rating that someone with a posted history would give each item."""
    return _predictions(registry.context(body.user, body.history), body.items)


def _known_user(registry: ModelRegistry, user: str) -> UserContext:
    context = registry.context(user)
    if not context.is_known:
        raise ApiError(404, "user", f"unknown user {user!r}")
    return context


def _require_item(model: Model, item: str) -> None:
    if not model.has_item(item):
        raise ApiError(404, "item", f"unknown item {item!r}")


def _unknown(context: UserContext, *more: list[str] | None) -> list[str]:
    given = [event["item"] for event in context.history or ()]
    return unknown_among(context.model, given + [item for items in more for item in items or ()])


def _with_categories(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    described = model.items.select("item", "categories")
    return table.join(described, on="item", how="left", maintain_order="left")


def _filtered(
    model: Model,
    filters: FilterParams,
    query: Callable[..., pl.DataFrame],
    subject: Any,
    **rules: Any,
) -> pl.DataFrame:
    rules |= {"categories": filters.categories, "only": filters.only, "exclude": filters.exclude}
    try:
        table = query(subject, filters.k, **rules)
    except UnknownError as error:
        raise ApiError(422, "categories", str(error)) from None
    return _with_categories(model, table) if filters.details else table


def _list(context: UserContext, rules: RuleParams) -> Response:
    model = context.model
    table = _filtered(
        model,
        rules,
        model.recommend_for,
        context.history,
        user=context.user,
        viewing=rules.viewing,
        calibration=rules.calibration,
        reasons=rules.reasons,
    )
    unknown = _unknown(context, rules.viewing, rules.only)
    return list_response(context, "recommendations", table, unknown_items=unknown)


def _history(context: UserContext) -> Response:
    table = context.model.history(context.user, history=context.history or [])
    return table_response(
        "items", _with_categories(context.model, table), unknown_items=_unknown(context)
    )


def _profile(context: UserContext) -> Response:
    table = context.model.profile(context.user, history=context.history or [])
    return table_response("categories", table, unknown_items=_unknown(context))


def _explanation(context: UserContext, params: ExplanationParams) -> Response:
    model, item = context.model, params.item
    _require_item(model, item)
    parts = model.explain(context.user, item, history=context.history, k=params.k)
    score = parts["contribution"].sum()
    return table_response("parts", parts, item=item, score=score, unknown_items=_unknown(context))


def _predictions(context: UserContext, items: list[str]) -> Response:
    try:
        pairs = [(context.user, item) for item in items]
        table = context.model.predict(pairs, history=context.history)
    except QuadwalkError as error:  # fitted without ratings
        raise ApiError(409, None, str(error)) from None
    return table_response("items", table.drop("user"), unknown_items=_unknown(context, items))
